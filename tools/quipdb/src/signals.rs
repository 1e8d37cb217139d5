//! Stopping cleanly on SIGINT and SIGTERM.

use std::io;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, LazyLock};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::{flag, low_level};

/// The signal that has come, or 0.
static RECEIVED: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);

/// While this lives, a first signal only asks the command to stop. A second one ends the process,
/// as any does at other times: a database is safe to kill, and only uncommitted work is lost.
pub struct Patience {
    spent: Arc<AtomicBool>,
}

impl Patience {
    pub fn new() -> io::Result<Patience> {
        let spent = Arc::new(AtomicBool::new(false));
        for signal in [SIGINT, SIGTERM] {
            flag::register_conditional_default(signal, spent.clone())?;
            flag::register(signal, spent.clone())?;
            flag::register_usize(signal, RECEIVED.clone(), signal as usize)?;
        }
        Ok(Patience { spent })
    }
}

impl Drop for Patience {
    fn drop(&mut self) {
        self.spent.store(true, SeqCst);
    }
}

/// Whether a signal has asked the command to stop.
pub fn stop_requested() -> bool {
    RECEIVED.load(SeqCst) != 0
}

/// Dies of the signal that stopped the command, so that a shell's loop stops too.
pub fn pass_on() {
    if stop_requested() {
        _ = low_level::emulate_default_handler(RECEIVED.load(SeqCst) as i32);
    }
}

/// Makes a write past `ulimit -f` an error, as a full disk is, and not a core dump.
pub fn survive_file_size_limit() -> io::Result<()> {
    #[cfg(unix)]
    flag::register(signal_hook::consts::SIGXFSZ, Arc::default())?;
    Ok(())
}

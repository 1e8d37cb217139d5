//! Stopping cleanly on SIGINT and SIGTERM.

use std::io;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, LazyLock};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

use crate::system;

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
        system::die_of(RECEIVED.load(SeqCst) as i32);
    }
}

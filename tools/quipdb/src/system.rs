//! What the command does differently on each system.

use std::fs::DirBuilder;
use std::io;
use std::path::Path;

use quipdb::Key;

/// Creates a folder that only its owner may read. On Windows it inherits that from the user's profile.
pub fn create_private_folder(folder: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)
}

/// The names that shells give to pipes that already have a writer. Any other FIFO could block for ever.
pub fn is_pipe(path: &Path) -> bool {
    cfg!(unix) && (path == "/dev/stdin" || path.starts_with("/dev/fd") || path.starts_with("/proc/self/fd"))
}

/// A key as one word of a shell's command.
pub fn shell_word(key: &Key) -> String {
    let text = key.to_string();
    if text.chars().all(|c| c.is_alphanumeric() || "/._-".contains(c)) {
        text
    } else if cfg!(windows) {
        format!("\"{text}\"")
    } else if text.starts_with("$'") {
        text
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}

/// Ends the process as this signal would have, had it not been caught.
pub fn die_of(signal: i32) {
    /// What Windows's shells take for Ctrl+C. Its C library would exit with 3.
    const STATUS_CONTROL_C_EXIT: u32 = 0xC000_013A;
    if cfg!(windows) {
        std::process::exit(STATUS_CONTROL_C_EXIT as i32);
    }
    _ = signal_hook::low_level::emulate_default_handler(signal);
}

/// Makes a write past `ulimit -f` an error, as a full disk is, and not a core dump.
pub fn survive_file_size_limit() -> io::Result<()> {
    #[cfg(unix)]
    signal_hook::flag::register(signal_hook::consts::SIGXFSZ, std::sync::Arc::default())?;
    Ok(())
}

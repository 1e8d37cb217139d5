//! Syncing, locking and replacing files, as each system allows.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::Path;

/// Makes the content of a file that is open for writing durable.
pub(crate) fn sync_file(file: &File) -> io::Result<()> {
    let synced = file.sync_all();
    // That was `F_FULLFSYNC`, which SMB and some other drives refuse. A failure to write is not tried
    // again, since the system reports it only once.
    #[cfg(target_vendor = "apple")]
    if let Err(cause) = &synced {
        use rustix::io::Errno;
        if let Some(Errno::NOTSUP | Errno::OPNOTSUPP | Errno::NOTTY | Errno::INVAL) =
            Errno::from_io_error(cause)
        {
            return Ok(rustix::fs::fsync(file)?);
        }
    }
    synced
}

/// Makes durable a folder's entries, or the content of a closed file.
#[cfg(unix)]
pub(crate) fn sync_path(path: &Path) -> io::Result<()> {
    sync_file(&File::open(path)?)
}

/// Makes durable a folder's entries, or the content of a closed file.
#[cfg(windows)]
pub(crate) fn sync_path(path: &Path) -> io::Result<()> {
    use std::os::windows::fs::OpenOptionsExt;

    use windows_sys::Win32::Foundation::{
        ERROR_ACCESS_DENIED, ERROR_INVALID_FUNCTION, ERROR_INVALID_PARAMETER, ERROR_NOT_SUPPORTED,
    };
    use windows_sys::Win32::Storage::FileSystem::FILE_FLAG_BACKUP_SEMANTICS;

    const REFUSALS: [u32; 4] =
        [ERROR_ACCESS_DENIED, ERROR_INVALID_FUNCTION, ERROR_INVALID_PARAMETER, ERROR_NOT_SUPPORTED];
    // Only a handle that may write can be flushed, and only this flag opens a folder.
    let open = || File::options().write(true).custom_flags(FILE_FLAG_BACKUP_SEMANTICS).open(path);
    let is_refusal =
        |cause: &io::Error| cause.raw_os_error().is_some_and(|code| REFUSALS.contains(&(code as u32)));
    if !path.is_dir() {
        return sync_file(&patiently(open)?);
    }
    match open().and_then(|folder| sync_file(&folder)) {
        // Not every drive can flush a folder, and there is no other way to.
        Err(cause) if is_refusal(&cause) => Ok(()),
        synced => synced,
    }
}

/// Opens or creates a file that is only there to be locked.
pub(super) fn open_lock(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    options.append(true);
    // A handle that can only append cannot lock. Without `FILE_SHARE_DELETE`, nobody can take the
    // file or its folder from under the writer.
    #[cfg(windows)]
    {
        use std::os::windows::fs::OpenOptionsExt;

        use windows_sys::Win32::Storage::FileSystem::{FILE_SHARE_READ, FILE_SHARE_WRITE};
        options.write(true).share_mode(FILE_SHARE_READ | FILE_SHARE_WRITE);
    }
    options.create(true).truncate(false).open(path)
}

/// Repeats a call for a few seconds while Windows refuses it because the file is open elsewhere: a
/// reader has the manifest open for an instant, and a virus scanner any new file.
pub(super) fn patiently<T>(mut call: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    use std::time::{Duration, Instant};

    const PATIENCE: Duration = Duration::from_secs(3);
    const ERROR_SHARING_VIOLATION: i32 = 32;
    let is_busy = |cause: &io::Error| {
        cause.kind() == ErrorKind::PermissionDenied || cause.raw_os_error() == Some(ERROR_SHARING_VIOLATION)
    };
    let mut first_refusal = None;
    loop {
        match call() {
            Err(cause)
                if cfg!(windows)
                    && is_busy(&cause)
                    && first_refusal.get_or_insert_with(Instant::now).elapsed() < PATIENCE =>
            {
                std::thread::sleep(Duration::from_millis(1));
            }
            outcome => return outcome,
        }
    }
}

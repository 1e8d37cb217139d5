//! Renaming without replacing, and copying an owner, as each system allows.

use std::fs::{self, File, Metadata};
use std::io;
use std::path::Path;

/// Renames a file, unless the new name is taken.
#[cfg(unix)]
pub(super) fn rename_new(from: &Path, to: &Path) -> io::Result<()> {
    use std::io::ErrorKind;

    use tempfile::TempPath;

    use super::disk::is_absent;

    // This is tempfile's `RENAME_NOREPLACE`, or else its link and unlink. The file is not temporary.
    let mut file = TempPath::try_from_path(from)?;
    file.disable_cleanup(true);
    match file.persist_noclobber(to).map_err(|refusal| refusal.error) {
        // It does not report a failed unlink.
        Ok(()) if from.is_file() && same_file::is_same_file(from, to).unwrap_or(false) => {
            fs::remove_file(from).inspect_err(|_| {
                if File::open(from).is_ok() {
                    _ = fs::remove_file(to);
                }
            })
        }
        // Some drives, such as exFAT through FUSE, can do neither.
        Err(cause) if matches!(cause.kind(), ErrorKind::PermissionDenied | ErrorKind::Unsupported) => {
            if is_absent(to) {
                fs::rename(from, to)
            } else {
                Err(cause)
            }
        }
        renamed => renamed,
    }
}

/// Renames a file, unless the new name is taken. tempfile's way would reset the file's attributes.
#[cfg(windows)]
#[allow(unsafe_code, reason = "a system call")]
pub(super) fn rename_new(from: &Path, to: &Path) -> io::Result<()> {
    use std::os::windows::ffi::OsStrExt;

    use windows_sys::Win32::Storage::FileSystem::MoveFileExW;

    // The folder comes back with `\\?\`, which lifts the limit on a path's length.
    let wide = |path: &Path| -> io::Result<Vec<u16>> {
        let long = fs::canonicalize(super::disk::folder_of(path))?.join(path.file_name().unwrap_or_default());
        Ok(long.as_os_str().encode_wide().chain([0]).collect())
    };
    let (from, to) = (wide(from)?, wide(to)?);
    // SAFETY: both names end in a NUL and outlive the call. With no flags it neither replaces nor copies.
    match unsafe { MoveFileExW(from.as_ptr(), to.as_ptr(), 0) } {
        0 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

/// Gives a copy the owner and permissions of its source, as far as its drive keeps them.
pub(super) fn copy_permissions(source: &Metadata, copy: &File) {
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        _ = fchown(copy, Some(source.uid()), Some(source.gid()));
    }
    _ = copy.set_permissions(source.permissions());
}

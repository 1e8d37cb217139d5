//! What each system tells of a file: its real path, and what sets it apart from every other file.

use std::fs::{self, File, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use crate::model::{FileStamp, Key};

/// As [`fs::canonicalize`], but without Windows's `\\?\`, so that it equals the path of its key.
/// The standard library puts that back wherever a path is too long to do without.
pub(crate) fn canonicalize(path: &Path) -> io::Result<PathBuf> {
    fs::canonicalize(path).map(|real| if cfg!(windows) { Key::from(real).to_path() } else { real })
}

/// A file's metadata, with the parts that the standard library does not give on every system.
pub(crate) struct Status {
    /// All but the digest.
    pub stamp: FileStamp,
    /// How many names it has.
    pub links: u64,
    pub is_folder: bool,
}

impl FileStamp {
    /// All but the digest, of what this path leads to.
    pub(crate) fn at(path: &Path) -> io::Result<FileStamp> {
        Status::at(path).map(|status| status.stamp)
    }

    /// What tells one file or folder from all others that exist at the same time.
    pub(crate) fn identity(&self) -> (u64, u64) {
        (self.device, self.inode)
    }
}

/// The length and the time of the last write.
fn common_stamp(metadata: &Metadata) -> FileStamp {
    let since = metadata.modified().unwrap_or(UNIX_EPOCH).duration_since(UNIX_EPOCH);
    let modified_ns = since.map_or_else(
        |before| (before.duration().as_nanos() as i64).wrapping_neg(),
        |after| after.as_nanos() as i64,
    );
    FileStamp { bytes: metadata.len(), modified_ns, ..FileStamp::default() }
}

#[cfg(unix)]
mod unix {
    use std::os::unix::fs::MetadataExt;

    use super::*;

    impl Status {
        /// Of what this path leads to.
        pub fn at(path: &Path) -> io::Result<Status> {
            fs::metadata(path).map(Status::new)
        }

        /// Of the link itself, if the path ends in one.
        pub fn of_entry(path: &Path) -> io::Result<Status> {
            fs::symlink_metadata(path).map(Status::new)
        }

        pub fn of(file: &File) -> io::Result<Status> {
            file.metadata().map(Status::new)
        }

        fn new(metadata: Metadata) -> Status {
            let changed_ns = metadata.ctime().wrapping_mul(1_000_000_000).wrapping_add(metadata.ctime_nsec());
            let (device, inode) = (metadata.dev(), metadata.ino());
            let stamp = FileStamp { changed_ns, device, inode, ..common_stamp(&metadata) };
            Status { stamp, links: metadata.nlink(), is_folder: metadata.is_dir() }
        }
    }
}

#[cfg(windows)]
#[allow(unsafe_code, reason = "system calls")]
mod windows {
    use std::os::windows::fs::OpenOptionsExt;
    use std::os::windows::io::AsRawHandle;

    use windows_sys::Win32::Storage::FileSystem::{
        BY_HANDLE_FILE_INFORMATION, FILE_BASIC_INFO, FILE_FLAG_BACKUP_SEMANTICS,
        FILE_FLAG_OPEN_REPARSE_POINT, FILE_ID_INFO, FILE_INFO_BY_HANDLE_CLASS, FILE_READ_ATTRIBUTES,
        FileBasicInfo, FileIdInfo, GetFileInformationByHandle, GetFileInformationByHandleEx,
    };

    use super::*;

    /// Windows counts time in ticks of 100 ns from 1601.
    const TICKS_BEFORE_1970: i64 = 11_644_473_600 * 10_000_000;

    impl Status {
        /// Of what this path leads to.
        pub fn at(path: &Path) -> io::Result<Status> {
            Status::of(&open(path, 0)?)
        }

        /// Of the link itself, if the path ends in one.
        pub fn of_entry(path: &Path) -> io::Result<Status> {
            Status::of(&open(path, FILE_FLAG_OPEN_REPARSE_POINT)?)
        }

        pub fn of(file: &File) -> io::Result<Status> {
            let metadata = file.metadata()?;
            let mut found = BY_HANDLE_FILE_INFORMATION::default();
            // SAFETY: the handle is open, and `found` is of the type that the call fills.
            if unsafe { GetFileInformationByHandle(file.as_raw_handle(), &raw mut found) } == 0 {
                return Err(io::Error::last_os_error());
            }
            // SAFETY: each class is asked for with its own type.
            let (times, id) = unsafe {
                (query::<FILE_BASIC_INFO>(file, FileBasicInfo), query::<FILE_ID_INFO>(file, FileIdInfo))
            };
            let mut stamp = common_stamp(&metadata);
            // FAT keeps no change time.
            stamp.changed_ns = match times.map_or(0, |times| times.ChangeTime) {
                0 => stamp.modified_ns,
                ticks => ticks.wrapping_sub(TICKS_BEFORE_1970).wrapping_mul(100),
            };
            stamp.device = found.dwVolumeSerialNumber.into();
            // On ReFS only the number of 128 bits is unique, and FAT has only the other.
            stamp.inode = match id.map(|id| u128::from_le_bytes(id.FileId.Identifier)) {
                Some(wide) => wide as u64 ^ ((wide >> 64) as u64).rotate_left(32),
                None => u64::from(found.nFileIndexHigh) << 32 | u64::from(found.nFileIndexLow),
            };
            Ok(Status { stamp, links: found.nNumberOfLinks.into(), is_folder: metadata.is_dir() })
        }
    }

    /// Opens a file or a folder for its attributes alone, which no other program's lock prevents.
    fn open(path: &Path, flags: u32) -> io::Result<File> {
        File::options()
            .access_mode(FILE_READ_ATTRIBUTES)
            .custom_flags(FILE_FLAG_BACKUP_SEMANTICS | flags)
            .open(path)
    }

    /// `None` if the drive does not keep this class of information.
    ///
    /// # Safety
    /// `T` must be the type that Windows gives for `class`.
    unsafe fn query<T: Default>(file: &File, class: FILE_INFO_BY_HANDLE_CLASS) -> Option<T> {
        let (mut found, len) = (T::default(), size_of::<T>() as u32);
        // SAFETY: the handle is open, and the call writes at most `len` bytes of a `T`.
        let succeeded = unsafe {
            GetFileInformationByHandleEx(file.as_raw_handle(), class, (&raw mut found).cast(), len)
        };
        (succeeded != 0).then_some(found)
    }
}

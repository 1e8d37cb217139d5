//! The one error type, split by what the caller does next.

use std::path::{Path, PathBuf};
use std::{fmt, io};

/// The result of any quipdb call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An argument or a query is wrong. Nothing has changed.
    #[error("{0}")]
    Invalid(String),
    /// An array, a list of keys or a plan is not well formed. Mend it, or write it again.
    #[error("{0}")]
    Malformed(String),
    /// The database's schema does not serve for this. [`Database::alter`](crate::Database::alter) changes it.
    #[error("{0}")]
    Schema(String),
    /// Another record has the key. Nothing has changed.
    #[error("{0}")]
    KeyTaken(String),
    /// A record's file is gone or is no longer what was indexed. Add its folder again.
    #[error("{0}")]
    Stale(String),
    /// A query names a key that the database lacks.
    #[error("no record has the key {0}")]
    UnknownKey(String),
    /// A picture is damaged, is past a fixed limit, or is not a picture.
    #[error("{0}")]
    Unreadable(String),
    /// A picture has more pixels than the caller allows. Raise the limit to read it.
    #[error("too large: {width} x {height} is over the limit of {max_megapixels} megapixels")]
    TooManyPixels {
        /// Its width.
        width: u32,
        /// Its height.
        height: u32,
        /// The limit.
        max_megapixels: u32,
    },
    /// A picture is in this format, which this build cannot read.
    #[error("format not supported: {0}")]
    Unsupported(String),
    /// Nothing has been created at this path.
    #[error("there is no database at {0:?}")]
    NoDatabase(PathBuf),
    /// The path holds something else, which is left untouched.
    #[error("{0:?} is not a quipdb database and is not an empty folder")]
    NotADatabase(PathBuf),
    /// The time-out ran out while other writers had the turn. Try again, or allow more time.
    #[error(
        "another process is writing to {0:?}, and the time-out ran out; set a longer timeout, or stop that process, which may be suspended or of release 0.1"
    )]
    Locked(PathBuf),
    /// What a transaction read under this key has changed since, so it was rolled back. Run it again.
    #[error("the transaction was rolled back, since another commit has changed {0}; run it again")]
    Conflict(String),
    /// A later release wrote this database.
    #[error("{path:?} has format {found} but this release reads format {supported}; upgrade quipdb")]
    NewerFormat {
        /// The file that states the version.
        path: PathBuf,
        /// The version that it states.
        found: u32,
        /// The newest version that this release reads.
        supported: u32,
    },
    /// Stored bytes are missing or fail their checks.
    #[error("{path:?} is damaged: {problem}; restore a backup or salvage the database")]
    Damaged {
        /// The damaged file.
        path: PathBuf,
        /// What is wrong with it.
        problem: String,
    },
    /// An earlier write failed, so what the disk holds is unknown until the database is reopened.
    #[error("an earlier write failed ({0}); reopen the database")]
    MustReopen(String),
    /// The caller stopped the work. What was committed stays.
    #[error("interrupted")]
    Interrupted,
    /// The operating system refused.
    #[error("{path:?}: {cause}")]
    Io {
        /// The file or folder concerned.
        path: PathBuf,
        /// The system's error.
        #[source]
        cause: io::Error,
    },
}

impl Error {
    /// For `map_err`: names the path of an I/O error.
    pub(crate) fn at(path: &Path) -> impl Fn(io::Error) -> Error + '_ {
        move |cause| Error::Io { path: path.to_owned(), cause }
    }

    /// The message, for a caller that names the file itself.
    pub(crate) fn without_path(&self) -> String {
        if let Error::Io { cause, .. } = self { cause.to_string() } else { self.to_string() }
    }

    #[cold]
    pub(crate) fn damaged(path: &Path, problem: impl fmt::Display) -> Error {
        Error::Damaged { path: path.to_owned(), problem: problem.to_string() }
    }
}

/// An error of this variant, or else an [`Error::Invalid`], with a formatted message.
macro_rules! invalid {
    ($variant:ident: $($message:tt)+) => { $crate::error::Error::$variant(format!($($message)+)) };
    ($($message:tt)+) => { $crate::error::Error::Invalid(format!($($message)+)) };
}

/// Returns such an error unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::error::invalid!($($message)+));
        }
    };
}

pub(crate) use {invalid, require};

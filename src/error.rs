//! The one error type, split by what the caller does next.

use std::path::{Path, PathBuf};
use std::{fmt, io};

/// The result of any quipdb call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An argument, a query or an input file is wrong. Nothing has changed.
    #[error("{0}")]
    Invalid(String),
    /// A query names a key that the database lacks.
    #[error("no record has the key {0}")]
    UnknownKey(String),
    /// A picture is damaged, too large, or not a picture.
    #[error("{0}")]
    Unreadable(String),
    /// A picture is in a format that this build cannot read.
    #[error("{0}")]
    Unsupported(String),
    /// Nothing has been created at this path.
    #[error("there is no database at {0:?}")]
    NoDatabase(PathBuf),
    /// The path holds something else, which is left untouched.
    #[error("{0:?} is not a quipdb database and is not an empty folder")]
    NotADatabase(PathBuf),
    /// Another writer has the database open. Try again later, or open a snapshot.
    #[error(
        "another process is writing to {0:?}; wait for it or stop it, since a lock never outlives its process"
    )]
    Locked(PathBuf),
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
        cause: io::Error,
    },
}

impl Error {
    /// For `map_err`: names the path of an I/O error.
    pub(crate) fn at(path: &Path) -> impl Fn(io::Error) -> Error + '_ {
        move |cause| Error::Io { path: path.to_owned(), cause }
    }

    #[cold]
    pub(crate) fn damaged(path: &Path, problem: impl fmt::Display) -> Error {
        Error::Damaged { path: path.to_owned(), problem: problem.to_string() }
    }
}

/// An [`Error::Invalid`] with a formatted message.
macro_rules! invalid {
    ($($message:tt)+) => { $crate::error::Error::Invalid(format!($($message)+)) };
}

/// Returns an [`Error::Invalid`] unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::error::invalid!($($message)+));
        }
    };
}

pub(crate) use {invalid, require};

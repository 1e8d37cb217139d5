//! The library's errors as Python exceptions.

use pyo3::exceptions::{PyFileNotFoundError, PyKeyError, PyOSError, PyValueError};
use pyo3::prelude::*;
use quipdb::Error;

pub mod exceptions {
    pyo3::import_exception!(quipdb._errors, Error);
    pyo3::import_exception!(quipdb._errors, ConflictError);
    pyo3::import_exception!(quipdb._errors, DamagedError);
    pyo3::import_exception!(quipdb._errors, LockedError);
    pyo3::import_exception!(quipdb._errors, MustReopenError);
    pyo3::import_exception!(quipdb._errors, NewerFormatError);
    pyo3::import_exception!(quipdb._errors, NotADatabaseError);
    pyo3::import_exception!(quipdb._errors, PictureError);
    pyo3::import_exception!(quipdb._errors, UnsupportedFormatError);
}

pub fn raise(error: Error) -> PyErr {
    let message = error.to_string();
    match error {
        Error::Invalid(_) | Error::Malformed(_) | Error::Schema(_) | Error::KeyTaken(_) | Error::Stale(_) => {
            PyValueError::new_err(message)
        }
        Error::UnknownKey(key) => PyKeyError::new_err(key),
        Error::Unreadable(_) | Error::TooManyPixels { .. } => exceptions::PictureError::new_err(message),
        Error::Unsupported(_) => exceptions::UnsupportedFormatError::new_err(message),
        Error::NoDatabase(_) => PyFileNotFoundError::new_err(message),
        Error::NotADatabase(_) => exceptions::NotADatabaseError::new_err(message),
        Error::Locked(_) => exceptions::LockedError::new_err(message),
        Error::Conflict(_) => exceptions::ConflictError::new_err(message),
        Error::NewerFormat { .. } => exceptions::NewerFormatError::new_err(message),
        Error::Damaged { .. } => exceptions::DamagedError::new_err(message),
        Error::MustReopen(_) => exceptions::MustReopenError::new_err(message),
        Error::Io { cause, .. } if cause.get_ref().is_some_and(|inner| inner.is::<PyErr>()) => cause.into(),
        Error::Io { path, cause } => match cause.raw_os_error() {
            // Given the number, Python picks the subclass, such as `PermissionError`.
            Some(number) => {
                let reason = cause.to_string().replace(&format!(" (os error {number})"), "");
                if cfg!(windows) {
                    // Python works out `errno` from Windows's own number, which comes fourth.
                    PyOSError::new_err((0, reason, path.into_os_string(), number))
                } else {
                    PyOSError::new_err((number, reason, path.into_os_string()))
                }
            }
            None => std::io::Error::new(cause.kind(), message).into(),
        },
        _ => exceptions::Error::new_err(message),
    }
}

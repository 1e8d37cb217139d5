//! The caller's function from a key to a picture's bytes.

use std::io;

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use quipdb::Key;

use crate::convert::text;

/// An exception that it raises travels inside the I/O error, and is raised again as itself.
pub fn wrap(function: Py<PyAny>) -> impl Fn(&Key) -> io::Result<Option<Vec<u8>>> + Send + Sync {
    move |key| {
        let bytes = Python::attach(|py| {
            function
                .bind(py)
                .call1((text(py, key)?,))?
                .extract::<Option<PyBackedBytes>>()
                .map_err(PyErr::from)
        });
        Ok(bytes.map_err(io::Error::other)?.map(|bytes| bytes.to_vec()))
    }
}

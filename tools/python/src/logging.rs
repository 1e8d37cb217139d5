//! Passes the library's warnings to Python's `logging`.
//!
//! They wait in a queue until a call returns. A background thread must not take the GIL itself,
//! since the thread that holds it may be waiting for that one to end.

use std::{io, mem};

use parking_lot::Mutex;
use pyo3::prelude::*;

static WAITING: Mutex<Vec<String>> = Mutex::new(Vec::new());

struct Queue;

impl io::Write for Queue {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        WAITING.lock().push(String::from_utf8_lossy(line).trim().to_owned());
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub fn install() {
    let plain =
        tracing_subscriber::fmt().without_time().with_level(false).with_target(false).with_ansi(false);
    // It fails only if the module is imported a second time, when the first subscriber still serves.
    _ = plain.with_max_level(tracing::Level::WARN).with_writer(|| Queue).try_init();
}

pub fn deliver(py: Python) -> PyResult<()> {
    // Never waited for: a forked process can inherit it locked.
    let lines = WAITING.try_lock().map(|mut lines| mem::take(&mut *lines));
    for line in lines.into_iter().flatten() {
        py.import("logging")?.call_method1("getLogger", ("quipdb",))?.call_method1("warning", (line,))?;
    }
    Ok(())
}

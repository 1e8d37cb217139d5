//! Single changes, made to a database or in a transaction.

use std::collections::HashMap;

use parking_lot::Mutex;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyTuple;
use quipdb::{Entry, Error, Result, Transaction, frontend};

use crate::attributes;
use crate::convert::{self, Name, typed};
use crate::describer::{self, Additions, Picture};
use crate::errors::raise;
use crate::filter::{self, Filter};
use crate::job::brief;
use crate::reader::Reader;
use crate::writer::Writer;

#[pyclass(frozen, module = "quipdb._native")]
pub struct Editor {
    writer: Py<Writer>,
    /// Empty once the transaction has ended.
    transaction: Option<Mutex<Option<Transaction>>>,
}

/// Runs an expression on the transaction or else the database, whose methods have the same names.
macro_rules! change {
    ($editor:expr, $py:expr, |$target:ident| $call:expr) => {{
        let database = $editor.writer.get().own()?;
        brief($py, || match &$editor.transaction {
            Some(_) => $editor.within(|$target| $call),
            None => {
                let $target = &*database;
                $call
            }
        })
    }};
}

impl Editor {
    fn within<T>(&self, call: impl FnOnce(&mut Transaction) -> Result<T>) -> Result<T> {
        let mut slot = self.transaction.as_ref().map(Mutex::lock);
        call(slot.as_mut().and_then(|slot| slot.as_mut()).ok_or_else(ended)?)
    }

    fn end(&self) -> Option<Transaction> {
        self.transaction.as_ref()?.lock().take()
    }

    fn entry(&self, py: Python, key: Name) -> PyResult<Option<Entry>> {
        brief(py, || {
            self.within(|transaction| match transaction.get(&key.0)? {
                None => transaction.get(convert::resolve(transaction.snapshot(), key.0)?),
                found => Ok(found),
            })
        })
    }
}

fn ended() -> Error {
    Error::Invalid("the transaction has ended".into())
}

#[pymethods]
impl Editor {
    #[new]
    fn new(py: Python, writer: Py<Writer>, is_transaction: bool) -> PyResult<Editor> {
        let database = writer.get().own()?;
        let transaction = brief(py, || is_transaction.then(|| database.transaction()).transpose())?;
        Ok(Editor { writer, transaction: transaction.map(|transaction| Mutex::new(Some(transaction))) })
    }

    // The next five are for a transaction.

    fn commit(&self, py: Python) -> PyResult<()> {
        self.writer.get().own()?;
        brief(py, || self.end().ok_or_else(ended)?.commit())
    }

    fn roll_back(&self, py: Python) {
        py.detach(|| drop(self.end()));
    }

    fn reader(&self, py: Python) -> PyResult<Reader> {
        py.detach(|| self.within(|transaction| Ok(Reader(transaction.snapshot().clone())))).map_err(raise)
    }

    fn record<'py>(&self, py: Python<'py>, key: Name) -> PyResult<Option<Bound<'py, PyTuple>>> {
        self.entry(py, key)?.map(|entry| convert::record(py, &entry.record)).transpose()
    }

    fn features(&self, py: Python, key: Name) -> PyResult<Option<HashMap<String, Vec<u8>>>> {
        Ok(self.entry(py, key)?.map(|entry| convert::features(&entry.descriptor)))
    }

    fn insert(&self, py: Python, described: Option<&describer::Entry>, additions: Additions) -> PyResult<()> {
        let entry = additions.onto(described);
        change!(self, py, |target| target.insert(entry))
    }

    fn insert_unless_copy<'py>(
        &self,
        py: Python<'py>,
        picture: Picture,
        additions: Additions,
    ) -> PyResult<Option<Bound<'py, PyTuple>>> {
        let copy = change!(self, py, |target| picture.with(|picture| {
            let described = describer::Entry(target.snapshot().describer().entry("", &picture)?);
            target.insert_entry_unless_copy(additions.onto(Some(&described)), &picture)
        }))?;
        Ok(convert::matches(py, copy.as_slice())?.pop())
    }

    // The next four try the key as it is first, since a snapshot lacks one that is not committed yet.

    fn set_value(&self, py: Python, key: Name, value: Option<PyBackedBytes>) -> PyResult<bool> {
        let value = || value.as_deref().map(<[u8]>::to_vec);
        change!(self, py, |target| Ok(target.set_value(&key.0, value())?
            || target.set_value(convert::resolve(&target.snapshot().clone(), key.0)?, value())?))
    }

    fn set_attributes(&self, py: Python, key: Name, settings: attributes::Settings) -> PyResult<bool> {
        let settings: Vec<_> = attributes::settings(settings).collect();
        change!(self, py, |target| Ok(target.set_attributes(&key.0, settings.clone())?
            || target.set_attributes(convert::resolve(&target.snapshot().clone(), key.0)?, settings)?))
    }

    fn remove(&self, py: Python, key: Name) -> PyResult<bool> {
        change!(self, py, |target| Ok(
            target.remove(&key.0)? || target.remove(convert::resolve(&target.snapshot().clone(), key.0)?)?
        ))
    }

    fn rename(&self, py: Python, old: Name, new: Name) -> PyResult<bool> {
        change!(self, py, |target| Ok(target.rename(&old.0, &new.0)?
            || target.rename(convert::resolve(&target.snapshot().clone(), old.0)?, &new.0)?))
    }

    fn set_where(&self, py: Python, filter: &Filter, settings: attributes::Settings) -> PyResult<usize> {
        change!(self, py, |target| {
            let filter = filter::resolve(Some(filter), &target.snapshot().clone(), target)?;
            target.set_where(filter, attributes::settings(settings))
        })
    }

    fn remove_where(&self, py: Python, filter: &Filter) -> PyResult<usize> {
        change!(self, py, |target| target.remove_where(filter::resolve(
            Some(filter),
            &target.snapshot().clone(),
            target
        )?))
    }

    fn remove_prefix(&self, py: Python, prefix: Name) -> PyResult<usize> {
        change!(self, py, |target| target.remove_prefix(&frontend::resolve_prefix(target, typed(&prefix))?))
    }

    fn rename_prefix(&self, py: Python, old: Name, new: Name) -> PyResult<usize> {
        change!(self, py, |target| {
            let (old, new) = frontend::resolve_rename(target, typed(&old), typed(&new))?;
            target.rename_prefix(&old, &new)
        })
    }
}

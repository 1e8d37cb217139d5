//! Changing a database.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;
use std::{mem, process};

use parking_lot::RwLock;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyTuple;
use quipdb::copies::{CleanOptions, CleanPlan};
use quipdb::npy::{AttributeTable, Import};
use quipdb::{Alteration, Database, Error, Options, Reading, Result, frontend};

use crate::add_options::AddOptions;
use crate::arrays::Array;
use crate::attributes::Given;
use crate::convert::{self, Name, to_python};
use crate::describer::{Additions, Describer, Entry};
use crate::errors::{exceptions, raise};
use crate::job::{brief, long};
use crate::loader;
use crate::reader::Reader;

#[pyclass(frozen, module = "quipdb._native")]
pub struct Writer {
    /// `None` once closed. Each call holds a reference, so closing never pulls it from under one.
    database: RwLock<Option<Arc<Database>>>,
    /// The process that opened it. A forked one has none of its threads, and must not commit its changes.
    process: u32,
}

impl Writer {
    fn open(&self) -> PyResult<Arc<Database>> {
        self.database.read().clone().ok_or_else(|| PyValueError::new_err("the database is closed"))
    }

    fn is_inherited(&self) -> bool {
        self.process != process::id()
    }

    pub fn own(&self) -> PyResult<Arc<Database>> {
        if self.is_inherited() {
            return Err(exceptions::LockedError::new_err(
                "only the process that opened a database can change it; open it again in this one",
            ));
        }
        self.open()
    }

    /// Lets go of the database. In a forked process it is leaked, since a drop would unlock the parent's files.
    fn take(&self) -> Option<Arc<Database>> {
        let database = self.database.write().take();
        if self.is_inherited() {
            mem::forget(database);
            return None;
        }
        database
    }

    fn ingest<T: Send>(
        &self,
        options: &AddOptions,
        threads: usize,
        observer: &Bound<PyAny>,
        run: impl FnOnce(&Database, &quipdb::AddOptions) -> Result<T> + Send,
    ) -> PyResult<T> {
        let database = self.own()?;
        long(observer.py(), threads, Some(observer), move |link| {
            run(&database, &options.0.clone().observer(link.observer()).until(link.stop()))
        })
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        drop(self.take());
    }
}

#[pymethods]
impl Writer {
    #[new]
    fn new(
        py: Python,
        path: PathBuf,
        create: bool,
        describer: Option<&Describer>,
        loader: Option<Py<PyAny>>,
        timeout: f64,
    ) -> PyResult<Writer> {
        let schema = describer.map(|describer| describer.schema.clone());
        let options = schema.into_iter().fold(Options::new().create(create), Options::schema);
        let options = frontend::withdrawing(options).timeout(frontend::timeout(timeout).map_err(raise)?);
        let options = loader.map(loader::wrap).into_iter().fold(options, Options::loader);
        let database = brief(py, || options.open(path))?;
        Ok(Writer { database: RwLock::new(Some(Arc::new(database))), process: process::id() })
    }

    fn is_closed(&self) -> bool {
        self.database.read().is_none()
    }

    fn close(&self, py: Python, settle: bool) -> PyResult<()> {
        let Some(database) = self.take() else { return Ok(()) };
        long(py, 0, None, move |link| {
            database.commit()?;
            match database.settle_until(|| !settle || link.is_stopped()) {
                Ok(()) | Err(Error::Interrupted) => {}
                Err(cause) => {
                    tracing::warn!("maintenance failed, so searches may be slower for now: {cause}")
                }
            }
            Ok(())
        })
    }

    fn reader(&self) -> PyResult<Reader> {
        Ok(Reader(frontend::latest(&*self.open()?).map_err(raise)?))
    }

    fn commit(&self, py: Python) -> PyResult<()> {
        let database = self.own()?;
        brief(py, move || database.commit())
    }

    // The observer of the next four is told every count, as part of a commit.

    fn add(
        &self,
        paths: Vec<PathBuf>,
        options: &AddOptions,
        threads: usize,
        observer: &Bound<PyAny>,
    ) -> PyResult<()> {
        self.ingest(options, threads, observer, |database, options| database.add(paths, options).map(drop))
    }

    fn watch(
        &self,
        paths: Vec<PathBuf>,
        options: &AddOptions,
        threads: usize,
        observer: &Bound<PyAny>,
    ) -> PyResult<()> {
        self.ingest(options, threads, observer, |database, options| database.watch(paths, options).map(drop))
    }

    /// The files that are left to read.
    fn begin_add(
        &self,
        paths: Vec<PathBuf>,
        options: &AddOptions,
        observer: &Bound<PyAny>,
    ) -> PyResult<Vec<OsString>> {
        let (_, unread) =
            self.ingest(options, 0, observer, |database, options| database.begin_add(paths, options))?;
        Ok(unread.into_iter().map(PathBuf::into_os_string).collect())
    }

    fn add_readings(
        &self,
        readings: Vec<PyBackedBytes>,
        options: &AddOptions,
        observer: &Bound<PyAny>,
    ) -> PyResult<()> {
        let readings = readings.iter().map(|bytes| Reading::from_bytes(bytes));
        let readings = readings.collect::<Result<Vec<_>>>().map_err(raise)?;
        self.ingest(options, 1, observer, |database, options| {
            database.add_readings(readings, options).map(drop)
        })
    }

    fn import_rows<'py>(
        &self,
        py: Python<'py>,
        feature: String,
        array: Array,
        keys: Option<Vec<Name>>,
        columns: Vec<(String, Vec<Given>)>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let keys = keys.map(|keys| keys.into_iter().map(|key| key.0).collect());
        let import = keys.into_iter().fold(Import::new(array.rows()?).feature(feature), Import::keys);
        let with = |table: AttributeTable, (name, values): (_, Vec<Given>)| {
            table.with(name, values.into_iter().map(|value| value.0))
        };
        let import = import.attributes(columns.into_iter().fold(AttributeTable::new(), with));
        let database = self.own()?;
        to_python(py, &long(py, 0, None, move |link| database.import_until(&import, link.stop()))?)
    }

    fn update<'py>(
        &self,
        py: Python<'py>,
        described: &Entry,
        additions: Additions,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (database, entry) = (self.own()?, additions.onto(Some(described)));
        to_python(py, &brief(py, move || frontend::update(&database, entry))?)
    }

    /// `features` are those to add and those to drop.
    fn alter<'py>(
        &self,
        features: (Vec<String>, Vec<String>),
        levels: Option<u8>,
        attributes: Vec<(String, String)>,
        force: bool,
        threads: usize,
        observer: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let database = self.own()?;
        let altered = long(observer.py(), threads, Some(observer), move |link| {
            let mut alteration = levels.into_iter().fold(Alteration::new().force(force), Alteration::levels);
            alteration = features.1.into_iter().fold(alteration, Alteration::drop_feature);
            for spec in features.0 {
                alteration = alteration.add_feature(spec.parse()?);
            }
            for (name, kind) in attributes {
                alteration = alteration.add_attribute(name, kind.parse()?);
            }
            database.alter(&alteration.observer(link.observer()).until(link.stop()))
        })?;
        to_python(observer.py(), &altered)
    }

    fn merge<'py>(&self, py: Python<'py>, other: &Reader) -> PyResult<Bound<'py, PyAny>> {
        let database = self.own()?;
        to_python(py, &long(py, 0, None, move |link| database.merge_until(&other.0, link.stop()))?)
    }

    fn clean<'py>(
        &self,
        plan: PyBackedBytes,
        to: Option<PathBuf>,
        dry_run: bool,
        threads: usize,
        observer: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyTuple>> {
        let database = self.own()?;
        let options = to.into_iter().fold(CleanOptions::new().dry_run(dry_run), CleanOptions::to);
        let report = long(observer.py(), threads, Some(observer), move |link| {
            let options = options.observer(link.observer()).until(link.stop());
            database.clean(&CleanPlan::from_json(plan)?, &options)
        })?;
        convert::clean_report(observer.py(), &report)
    }

    fn undo_clean<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        let database = self.own()?;
        let report = long(py, 0, None, move |link| database.undo_clean_until(link.stop()))?;
        convert::clean_report(py, &report)
    }

    fn settle(&self, py: Python, threads: usize) -> PyResult<()> {
        let database = self.own()?;
        long(py, threads, None, move |link| database.settle_until(link.stop()))
    }

    fn compact(&self, py: Python, threads: usize) -> PyResult<()> {
        let database = self.own()?;
        long(py, threads, None, move |link| database.compact_until(link.stop()))
    }
}

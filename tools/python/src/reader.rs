//! Reading one commit, and checking or salvaging a whole database.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::path::PathBuf;

use numpy::PyArray3;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use quipdb::{DuplicateOptions, Snapshot};

use crate::arrays::Array;
use crate::batch::{self, Found};
use crate::convert::{self, Name, to_python};
use crate::describer::Describer;
use crate::filter::{self, Filter};
use crate::job::{abandonable, brief, long};
use crate::loader;
use crate::query::{Asked, Query, Settings};

type Tuples<'py> = Vec<Bound<'py, PyTuple>>;
type Report<'py> = Option<Bound<'py, PyAny>>;

#[pyclass(frozen, module = "quipdb._native")]
pub struct Reader(pub Snapshot);

impl Reader {
    fn resolve(&self, filter: Option<&Filter>) -> quipdb::Result<quipdb::Filter> {
        filter::resolve(filter, &self.0, &self.0)
    }
}

#[pymethods]
impl Reader {
    #[new]
    #[pyo3(signature = (path, loader=None))]
    fn new(py: Python, path: PathBuf, loader: Option<Py<PyAny>>) -> PyResult<Reader> {
        let snapshot = brief(py, || Snapshot::open(path))?;
        Ok(Reader(loader.map(loader::wrap).into_iter().fold(snapshot, Snapshot::with_loader)))
    }

    /// The latest commit, unless this is it.
    fn newer(&self, py: Python) -> PyResult<Option<Reader>> {
        let mut snapshot = self.0.clone();
        Ok(brief(py, || snapshot.refresh())?.then_some(Reader(snapshot)))
    }

    fn path(&self) -> &OsStr {
        self.0.path().as_os_str()
    }

    fn describer(&self) -> Describer {
        Describer::of(self.0.schema().clone())
    }

    /// Equal for readers with one schema.
    fn schema_bytes(&self) -> Vec<u8> {
        quipdb::frontend::schema_to_bytes(self.0.schema())
    }

    fn attributes(&self) -> Vec<(&str, String)> {
        self.0.attributes().map(|(name, kind)| (name, kind.to_string())).collect()
    }

    fn count(&self, py: Python, filter: Option<&Filter>) -> PyResult<usize> {
        brief(py, || self.0.count(self.resolve(filter)?))
    }

    fn __len__(&self) -> usize {
        self.0.len()
    }

    fn record<'py>(&self, py: Python<'py>, key: Name) -> PyResult<Option<Bound<'py, PyTuple>>> {
        let record = brief(py, || convert::lookup(&self.0, &key.0))?;
        record.map(|record| convert::record(py, &record)).transpose()
    }

    fn features(&self, py: Python, key: Name) -> PyResult<Option<HashMap<String, Vec<u8>>>> {
        let entry = brief(py, || self.0.get(convert::resolve(&self.0, key.0)?))?;
        Ok(entry.map(|entry| convert::features(&entry.descriptor)))
    }

    /// Up to `count` records past a key: as tuples, or else only their keys.
    fn page<'py>(
        &self,
        py: Python<'py>,
        filter: Option<&Filter>,
        after: Name,
        count: usize,
        whole: bool,
    ) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let records: Vec<_> = brief(py, || {
            self.0.list_where(&self.resolve(filter)?, after.0.as_bytes())?.take(count).collect()
        })?;
        let item = |record| match whole {
            true => convert::record(py, record).map(Bound::into_any),
            false => convert::text(py, &record.key).map(Bound::into_any),
        };
        records.iter().map(item).collect()
    }

    fn failures(&self, py: Python) -> PyResult<Vec<(Name, String)>> {
        let failures = brief(py, || self.0.failures())?;
        Ok(failures.into_iter().map(|(key, failure)| (Name(key), failure.problem)).collect())
    }

    /// The matches, what was passed over if anything was, and if asked the explanation.
    fn search<'py>(
        &self,
        py: Python<'py>,
        query: &Query,
        settings: Settings,
        filter: Option<&Filter>,
        explain: bool,
    ) -> PyResult<(Tuples<'py>, Report<'py>, Report<'py>)> {
        let search = |query: &quipdb::Query| {
            let (matches, explanation) = match explain {
                true => self.0.explain(query).map(|(matches, explanation)| (matches, Some(explanation)))?,
                false => (self.0.search(query)?, None),
            };
            Ok((matches, Some(self.0.passed_over(query)?).filter(|passed| !passed.is_empty()), explanation))
        };
        let (matches, passed, explanation) =
            brief(py, || query.run(&Asked::new(&self.0, &settings, filter)?, search))?;
        let passed = passed.map(|passed| to_python(py, &passed)).transpose()?;
        let explanation = explanation.map(|explanation| to_python(py, &explanation)).transpose()?;
        Ok((convert::matches(py, &matches)?, passed, explanation))
    }

    fn search_many(
        &self,
        py: Python,
        queries: Vec<Py<Query>>,
        settings: Settings,
        filter: Option<&Filter>,
        threads: usize,
    ) -> PyResult<Found> {
        let outcome = long(py, threads, None, |link| {
            Ok(batch::search(link, &Asked::new(&self.0, &settings, filter)?, queries.iter().map(Py::get)))
        });
        Found::new(py, outcome?)
    }

    fn search_rows(
        &self,
        py: Python,
        rows: (String, Array),
        settings: Settings,
        filter: Option<&Filter>,
        threads: usize,
    ) -> PyResult<Found> {
        let (feature, rows) = (&rows.0, rows.1.rows()?);
        let outcome = long(py, threads, None, |link| {
            let queries = rows.queries(self.0.schema().feature(feature)?)?.map(Query::ready);
            Ok(batch::search(link, &Asked::new(&self.0, &settings, filter)?, queries))
        });
        Found::new(py, outcome?)
    }

    fn duplicates<'py>(
        &self,
        filter: Option<&Filter>,
        preferred: Vec<Name>,
        protected: Vec<Name>,
        kinds: (bool, bool, bool),
        threads: usize,
        observer: &Bound<'py, PyAny>,
    ) -> PyResult<Tuples<'py>> {
        let (identical, crop, transforms) = kinds;
        let groups = long(observer.py(), threads, Some(observer), |link| {
            let mut options = DuplicateOptions::new().observer(link.observer()).until(link.stop());
            options = options.filter(self.resolve(filter)?);
            options =
                convert::prefixes(&self.0, &preferred)?.into_iter().fold(options, DuplicateOptions::prefer);
            options =
                convert::prefixes(&self.0, &protected)?.into_iter().fold(options, DuplicateOptions::protect);
            options = if identical { options.identical() } else { options };
            options = if crop { options.crop() } else { options };
            self.0.duplicates(&if transforms { options } else { options.no_transforms() })
        })?;
        groups.iter().map(|group| convert::group(observer.py(), group)).collect()
    }

    fn least_crop(&self, py: Python) -> PyResult<f64> {
        brief(py, || self.0.least_crop())
    }

    fn export<'py>(
        &self,
        py: Python<'py>,
        feature: String,
        filter: Option<&Filter>,
    ) -> PyResult<(Vec<Name>, Bound<'py, PyArray3<u8>>)> {
        let (snapshot, filter) = (self.0.clone(), brief(py, || self.resolve(filter))?);
        let (keys, array) = abandonable(py, move || snapshot.export_where(&feature, &filter))?;
        Ok((keys.into_iter().map(Name).collect(), PyArray3::from_owned_array(py, array)))
    }

    fn stats<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        to_python(py, &brief(py, || self.0.stats())?)
    }

    fn lines<'py>(&self, py: Python<'py>, node: &str) -> PyResult<Bound<'py, PyAny>> {
        to_python(py, &brief(py, || self.0.line_stats(node.parse()?))?)
    }
}

fn faults(faults: Vec<quipdb::report::Fault>) -> Vec<(Name, String)> {
    faults.into_iter().map(|fault| (Name(fault.file), fault.problem)).collect()
}

#[pyfunction]
pub fn verify(py: Python, path: PathBuf) -> PyResult<Vec<(Name, String)>> {
    abandonable(py, || quipdb::verify(path)).map(faults)
}

/// The images saved, the rows lost, and the damaged files.
type Salvaged = (usize, usize, Vec<(Name, String)>);

#[pyfunction]
pub fn salvage(py: Python, source: PathBuf, target: PathBuf) -> PyResult<Salvaged> {
    let report = long(py, 0, None, |_| quipdb::salvage(source, target))?;
    Ok((report.saved, report.lost, faults(report.faults)))
}

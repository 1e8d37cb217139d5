//! Queries going in, and a batch's matches coming out.

use numpy::{PyArray1, PyArray2, PyArrayMethods};
use pyo3::exceptions::PyIndexError;
use pyo3::prelude::*;
use pyo3::pybacked::{PyBackedBytes, PyBackedStr};
use pyo3::types::{PyString, PyTuple};
use quipdb::{Key, Match, Prefix, Result, Snapshot};

use crate::convert::{self, Features, Name};
use crate::describer::Picture;
use crate::errors::raise;

/// A query's example. A file is opened, and a key resolved, when the query runs.
#[pyclass(frozen, module = "quipdb._native")]
pub struct Query(pub Example);

pub enum Example {
    Picture(Picture),
    Key(Key),
    Ready(Box<quipdb::Query>),
}

impl Query {
    pub fn ready(query: quipdb::Query) -> Query {
        Query(Example::Ready(Box::new(query)))
    }

    /// Calls `search` with the whole query.
    pub fn run<T>(&self, asked: &Asked, search: impl FnOnce(&quipdb::Query) -> Result<T>) -> Result<T> {
        let finish = |query| search(&asked.apply(query)?);
        match &self.0 {
            Example::Picture(picture) => picture.with(|picture| finish(quipdb::Query::picture(picture))),
            Example::Key(key) => finish(quipdb::Query::key(convert::resolve(asked.snapshot, key.clone())?)),
            Example::Ready(query) => finish((**query).clone()),
        }
    }
}

#[pymethods]
impl Query {
    #[staticmethod]
    fn picture(picture: Picture) -> Query {
        Query(Example::Picture(picture))
    }

    #[staticmethod]
    fn key(key: Name) -> Query {
        Query(Example::Key(key.0))
    }

    #[staticmethod]
    fn descriptor(features: Features) -> Query {
        Query::ready(quipdb::Query::descriptor(convert::descriptor(features)))
    }

    #[staticmethod]
    fn paint(cells: &str) -> PyResult<Query> {
        quipdb::Query::parse_paint(cells).map(Query::ready).map_err(raise)
    }

    #[staticmethod]
    fn vectors(cells: Vec<(String, PyBackedBytes)>) -> PyResult<Query> {
        let cells = cells.iter().map(|(node, vector)| Ok((node.parse()?, vector.to_vec())));
        Ok(Query::ready(quipdb::Query::vectors(cells.collect::<Result<Vec<_>>>().map_err(raise)?)))
    }
}

/// Each setting's name and text form.
pub type Settings = Vec<(PyBackedStr, PyBackedStr)>;

/// All of a query but its example.
pub struct Asked<'a> {
    snapshot: &'a Snapshot,
    settings: &'a Settings,
    prefixes: Vec<Prefix>,
}

impl<'a> Asked<'a> {
    pub fn new(snapshot: &'a Snapshot, settings: &'a Settings, prefixes: &[Name]) -> Result<Asked<'a>> {
        Ok(Asked { snapshot, settings, prefixes: convert::prefixes(snapshot, prefixes)? })
    }

    pub fn apply(&self, query: quipdb::Query) -> Result<quipdb::Query> {
        let query = self.prefixes.iter().cloned().fold(query, quipdb::Query::prefix);
        self.settings.iter().try_fold(query, |query, (name, value)| query.set(name, value))
    }
}

/// The matches of a batch. Each column has those of all the queries, one query after another.
#[pyclass(frozen, module = "quipdb._native")]
pub struct Found(pub Vec<Vec<Match>>);

impl Found {
    fn all(&self) -> impl Iterator<Item = &Match> {
        self.0.iter().flatten()
    }
}

#[pymethods]
impl Found {
    fn matches<'py>(&self, py: Python<'py>, query: usize) -> PyResult<Vec<Bound<'py, PyTuple>>> {
        convert::matches(py, self.0.get(query).ok_or_else(|| PyIndexError::new_err(query))?)
    }

    fn counts<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<i64>> {
        PyArray1::from_iter(py, self.0.iter().map(|matches| matches.len() as i64))
    }

    fn keys<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyString>>> {
        self.all().map(|found| convert::text(py, &found.record.key)).collect()
    }

    fn distances<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        PyArray1::from_iter(py, self.all().map(|found| found.distance))
    }

    fn boxes<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let sides = self.all().flat_map(|found| <[f64; 4]>::from(convert::rect(found.rect)));
        PyArray1::from_iter(py, sides).reshape([self.all().count(), 4])
    }

    fn transforms<'py>(&self, py: Python<'py>) -> Vec<Bound<'py, PyString>> {
        self.all().map(|found| PyString::intern(py, &found.transform.to_string())).collect()
    }
}

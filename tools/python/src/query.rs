//! A query's example and settings.

use pyo3::prelude::*;
use pyo3::pybacked::{PyBackedBytes, PyBackedStr};
use quipdb::{Error, Key, Node, Result, Snapshot, frontend};

use crate::convert::{self, Features, Name};
use crate::describer::Picture;
use crate::errors::raise;
use crate::filter::{self, Filter};

/// A query's example. A file is opened, and a key resolved, when the query runs.
#[pyclass(frozen, module = "quipdb._native")]
pub struct Query(Example);

enum Example {
    Picture(Picture),
    Key(Key),
    Ready(Box<quipdb::Query>),
}

impl Query {
    pub fn ready(query: quipdb::Query) -> Query {
        Query(Example::Ready(Box::new(query)))
    }

    pub fn build(&self, asked: &Asked) -> Result<quipdb::Query> {
        asked.apply(match &self.0 {
            Example::Picture(picture) => quipdb::Query::picture(picture.open()?),
            Example::Key(key) => quipdb::Query::key(convert::resolve(asked.snapshot, key.clone())?),
            Example::Ready(query) => (**query).clone(),
        })
    }

    pub fn as_picture(&self) -> Option<&Picture> {
        if let Example::Picture(picture) = &self.0 { Some(picture) } else { None }
    }

    pub fn name_in(&self, error: Error) -> Error {
        self.as_picture().into_iter().fold(error, |error, picture| picture.name_in(error))
    }

    /// Calls `search` with the whole query.
    pub fn run<T>(&self, asked: &Asked, search: impl FnOnce(&quipdb::Query) -> Result<T>) -> Result<T> {
        self.build(asked).and_then(|query| search(&query)).map_err(|error| self.name_in(error))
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
        frontend::parse_paint(cells).map(Query::ready).map_err(raise)
    }

    #[staticmethod]
    fn vectors(cells: Vec<(String, PyBackedBytes)>) -> PyResult<Query> {
        let mut nodes = Vec::new();
        for (part, vector) in cells {
            nodes.extend(
                Node::parse_region(&part).map_err(raise)?.into_iter().map(|node| (node, vector.to_vec())),
            );
        }
        Ok(Query::ready(quipdb::Query::vectors(nodes)))
    }
}

/// Each setting's name and text form.
pub type Settings = Vec<(PyBackedStr, PyBackedStr)>;

/// All of a query but its example.
pub struct Asked<'a> {
    pub snapshot: &'a Snapshot,
    settings: &'a Settings,
    filter: quipdb::Filter,
}

impl<'a> Asked<'a> {
    pub fn new(snapshot: &'a Snapshot, settings: &'a Settings, filter: Option<&Filter>) -> Result<Asked<'a>> {
        Ok(Asked { snapshot, settings, filter: filter::resolve(filter, snapshot, snapshot)? })
    }

    fn apply(&self, query: quipdb::Query) -> Result<quipdb::Query> {
        let query = query.filter(&self.filter);
        self.settings.iter().try_fold(query, |query, (name, value)| frontend::set(query, name, value))
    }
}

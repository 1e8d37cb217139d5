//! Many queries at once.

use std::borrow::Borrow;
use std::time::Instant;

use numpy::{PyArray1, PyArray2, PyArrayMethods};
use pyo3::exceptions::PyIndexError;
use pyo3::prelude::*;
use pyo3::types::{PyString, PyTuple};
use quipdb::{Error, Match, Result};
use rayon::prelude::*;

use crate::convert;
use crate::errors::raise;
use crate::job::Link;
use crate::query::{Asked, Query};

/// About how long Ctrl-C may have to wait. Queries share more work in longer parts.
const PART_SECONDS: f64 = 0.5;
/// A part's picture files are all in memory.
const MOST_PICTURES_A_THREAD: usize = 16;

/// Each query's matches, or the position and error of one that failed.
pub type Outcome = Result<Vec<Vec<Match>>, (usize, Error)>;

/// Gives the library a part of the queries at a time, sized by how long the last part took.
pub fn search<Q: Borrow<Query> + Sync>(
    link: &Link,
    asked: &Asked,
    mut queries: impl Iterator<Item = Q>,
) -> Outcome {
    let threads = rayon::current_num_threads();
    let (mut answers, mut len) = (Vec::new(), 2 * threads);
    while !link.is_stopped() {
        let (part, start) = (queries.by_ref().take(len).collect::<Vec<_>>(), Instant::now());
        let Some(head) = part.first() else { return Ok(answers) };
        let first = answers.len();
        let blame = |position: usize| {
            let query: &Query = part[position].borrow();
            move |error| (first + position, query.name_in(error))
        };
        let build = |position: usize| part[position].borrow().build(asked).map_err(blame(position));
        let built = (0..part.len()).into_par_iter().map(build).collect::<Result<Vec<_>, _>>()?;
        for (position, answer) in asked.snapshot.search_all(&built).into_iter().enumerate() {
            answers.push(answer.map_err(blame(position))?);
        }
        let most =
            if head.borrow().as_picture().is_some() { MOST_PICTURES_A_THREAD * threads } else { 32 * len };
        len = ((len as f64 * PART_SECONDS / start.elapsed().as_secs_f64()) as usize).clamp(threads, most);
    }
    Err((answers.len(), Error::Interrupted))
}

/// The matches of a batch. Each column has those of all the queries, one query after another.
#[pyclass(frozen, module = "quipdb._native")]
pub struct Found(Vec<Vec<Match>>);

impl Found {
    pub fn new(py: Python, outcome: Outcome) -> PyResult<Found> {
        outcome.map(Found).or_else(|(position, error)| {
            let error = raise(error);
            error.value(py).call_method1("add_note", (format!("in query {position} of the batch"),))?;
            Err(error)
        })
    }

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

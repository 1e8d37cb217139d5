//! Attributes as Python values. `_attributes.py` has made them plain on their way in.

use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBool, PyDateTime, PyDelta, PyDict, PyFloat, PyInt, PyString, PyTuple, PyTzInfo};
use quipdb::{Attribute, Record, Timestamp};

const MICROSECONDS_A_DAY: i64 = 86_400_000_000;

/// A time comes as a tuple of its microseconds since 1970.
pub struct Given(pub Option<Attribute>);

pub type Settings = Vec<(String, Given)>;

pub fn settings(given: Settings) -> impl Iterator<Item = (String, Option<Attribute>)> {
    given.into_iter().map(|(name, value)| (name, value.0))
}

impl FromPyObject<'_, '_> for Given {
    type Error = PyErr;

    fn extract(given: Borrowed<'_, '_, PyAny>) -> PyResult<Given> {
        Ok(Given(Some(if given.is_none() {
            return Ok(Given(None));
        } else if given.is_instance_of::<PyBool>() {
            Attribute::Boolean(given.extract()?)
        } else if given.is_instance_of::<PyInt>() {
            Attribute::Integer(given.extract()?)
        } else if given.is_instance_of::<PyFloat>() {
            Attribute::Float(given.extract()?)
        } else if given.is_instance_of::<PyString>() {
            Attribute::Text(given.extract()?)
        } else if given.is_instance_of::<PyTuple>() {
            let time = Timestamp::from_microsecond(given.extract::<(i64,)>()?.0);
            Attribute::Time(time.map_err(|cause| PyValueError::new_err(cause.to_string()))?)
        } else {
            Attribute::Tags(given.extract()?)
        })))
    }
}

pub fn of_record<'py>(py: Python<'py>, record: &Record) -> PyResult<Bound<'py, PyDict>> {
    let all = PyDict::new(py);
    for (name, value) in record.all_attributes().iter() {
        let value = match value {
            Attribute::Integer(number) => number.into_bound_py_any(py),
            Attribute::Float(number) => number.into_bound_py_any(py),
            Attribute::Text(text) => text.into_bound_py_any(py),
            Attribute::Boolean(truth) => truth.into_bound_py_any(py),
            // Python has no year before 1.
            Attribute::Time(time) => datetime(py, *time).or_else(|_| time.to_string().into_bound_py_any(py)),
            Attribute::Tags(tags) => tags.into_bound_py_any(py),
        };
        all.set_item(name, value?)?;
    }
    Ok(all)
}

fn datetime(py: Python<'_>, time: Timestamp) -> PyResult<Bound<'_, PyAny>> {
    static EPOCH: PyOnceLock<Py<PyDateTime>> = PyOnceLock::new();
    let epoch = || PyDateTime::new(py, 1970, 1, 1, 0, 0, 0, 0, Some(&*PyTzInfo::utc(py)?)).map(Bound::unbind);
    let (days, rest) =
        (time.as_microsecond() / MICROSECONDS_A_DAY, time.as_microsecond() % MICROSECONDS_A_DAY);
    let since = PyDelta::new(py, days as i32, (rest / 1_000_000) as i32, (rest % 1_000_000) as i32, true)?;
    EPOCH.get_or_try_init(py, epoch)?.bind(py).add(since)
}

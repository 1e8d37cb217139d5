//! Keys, records and matches as Python values. The tuples follow the classes in `_results.py`.

use std::collections::HashMap;
use std::path::PathBuf;

use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyBool, PyBytes, PyString, PyTuple};
use quipdb::copies::{CleanReport, CleanedFile, Duplicate, Group};
use quipdb::{Descriptor, Key, Match, Prefix, Record, Rect, Snapshot, frontend};
use serde::Serialize;

use crate::attributes;

pub fn to_python<'py>(py: Python<'py>, value: &impl Serialize) -> PyResult<Bound<'py, PyAny>> {
    Ok(pythonize::pythonize(py, value)?)
}

/// A key as Python has it: a `str` in which bytes that are not UTF-8 are escaped, as in file names.
pub struct Name(pub Key);

impl FromPyObject<'_, '_> for Name {
    type Error = PyErr;

    fn extract(given: Borrowed<'_, '_, PyAny>) -> PyResult<Name> {
        if let Ok(text) = given.cast::<PyString>() {
            match text.to_str() {
                Ok(text) => Ok(Name(text.into())),
                Err(_) => text.call_method1("encode", ("utf-8", "surrogateescape"))?.extract(),
            }
        } else if let Ok(bytes) = given.cast::<PyBytes>() {
            Ok(Name(bytes.as_bytes().into()))
        } else if given.hasattr("__fspath__")? {
            let text = given.py().import("os")?.call_method1("fspath", (given,))?;
            // A path's key has `/` on every system.
            if cfg!(windows) { Ok(Name(text.extract::<PathBuf>()?.into())) } else { text.extract() }
        } else if given.hasattr("as_py")? {
            given.call_method0("as_py")?.extract()
        } else if given.hasattr("__index__")? && !given.is_instance_of::<PyBool>() {
            given.call_method0("__index__")?.str()?.extract()
        } else {
            let kind = given.get_type().name()?;
            Err(PyTypeError::new_err(format!("a key is a str, bytes, a path or an int, not {kind}")))
        }
    }
}

impl<'py> IntoPyObject<'py> for Name {
    type Target = PyString;
    type Output = Bound<'py, PyString>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Bound<'py, PyString>> {
        text(py, &self.0)
    }
}

pub fn text<'py>(py: Python<'py>, key: &Key) -> PyResult<Bound<'py, PyString>> {
    match str::from_utf8(key.as_bytes()) {
        Ok(text) => Ok(PyString::new(py, text)),
        Err(_) => {
            let bytes = PyBytes::new(py, key.as_bytes());
            PyString::from_encoded_object(&bytes, Some(c"utf-8"), Some(c"surrogateescape"))
        }
    }
}

/// The record that has this very key, or else that of the file at this path.
pub fn lookup(snapshot: &Snapshot, key: &Key) -> quipdb::Result<Option<Record>> {
    match snapshot.record(key)? {
        None => Key::of_file(key.to_path()).map_or(Ok(None), |file| snapshot.record(file)),
        found => Ok(found),
    }
}

/// The key of [`lookup`]'s record, or the key as it is if there is none.
pub fn resolve(snapshot: &Snapshot, key: Key) -> quipdb::Result<Key> {
    Ok(lookup(snapshot, &key)?.map_or(key, |record| record.key))
}

/// The library reads prefixes as typed text, so these are quoted where it would unquote them.
pub fn typed(name: &Name) -> String {
    name.0.to_string()
}

pub fn prefixes(keys: &impl frontend::Keys, names: &[Name]) -> quipdb::Result<Vec<Prefix>> {
    names.iter().map(|name| frontend::resolve_prefix(keys, typed(name))).collect()
}

/// Each feature's bytes, by name.
pub type Features = HashMap<String, PyBackedBytes>;

pub fn descriptor(features: Features) -> Descriptor {
    features.iter().fold(Descriptor::new(), |descriptor, (name, bytes)| descriptor.with(name, &bytes[..]))
}

pub fn features(descriptor: &Descriptor) -> HashMap<String, Vec<u8>> {
    descriptor.features().map(|(name, bytes)| (name.to_owned(), bytes.to_vec())).collect()
}

pub fn rect(rect: Rect) -> (f64, f64, f64, f64) {
    (rect.x, rect.y, rect.width, rect.height)
}

pub fn record<'py>(py: Python<'py>, record: &Record) -> PyResult<Bound<'py, PyTuple>> {
    let Record { key, width, height, value, file, .. } = record;
    (text(py, key)?, width, height, value.as_deref(), file.is_some(), attributes::of_record(py, record)?)
        .into_pyobject(py)
}

pub fn matches<'py>(py: Python<'py>, matches: &[Match]) -> PyResult<Vec<Bound<'py, PyTuple>>> {
    let mut rows = Vec::with_capacity(matches.len());
    // Most matches share their placement, and making it anew would be most of the cost of each.
    for alike in matches.chunk_by(|a, b| (a.rect, a.transform) == (b.rect, b.transform)) {
        let area = rect(alike[0].rect).into_pyobject(py)?;
        let transform = PyString::new(py, &alike[0].transform.to_string());
        for Match { record, distance, quadrant, query_rect, sameness, confirmed, .. } in alike {
            let Record { key, width, height, value, file, .. } = record;
            let (quadrant, query_area) = (quadrant.map(|node| node.to_string()), query_rect.map(rect));
            let (key, value, is_file) = (text(py, key)?, value.as_deref(), file.is_some());
            let sameness = sameness.map(|sameness| sameness.to_string());
            let attributes = attributes::of_record(py, record)?;
            // pyo3 converts tuples of up to twelve.
            macro_rules! objects { ($($field:expr),+) => { [$($field.into_bound_py_any(py)?),+] } }
            let row = objects![
                key, distance, &area, &transform, quadrant, query_area, width, height, value, is_file,
                sameness, confirmed, attributes
            ];
            rows.push(PyTuple::new(py, row)?);
        }
    }
    Ok(rows)
}

pub fn group<'py>(py: Python<'py>, group: &Group) -> PyResult<Bound<'py, PyTuple>> {
    let digest =
        |digest: Option<[u8; 16]>| digest.map(|digest| format!("{:032x}", u128::from_le_bytes(digest)));
    let member = |member: &Duplicate| {
        let Duplicate { key, sameness, why, distance, transform, width, height, bytes, .. } = member;
        let (key, sameness, transform) = (text(py, key)?, sameness.to_string(), transform.to_string());
        let (area, keep_area) = (member.rect.map(rect), member.keep_rect.map(rect));
        (
            key,
            sameness,
            distance,
            transform,
            width,
            height,
            bytes,
            area,
            keep_area,
            why,
            digest(member.digest),
        )
            .into_pyobject(py)
    };
    let [copies, versions] = [&group.copies, &group.versions]
        .map(|members| members.iter().map(member).collect::<PyResult<Vec<_>>>());
    (record(py, &group.keep)?, copies?, group.spare_bytes, versions?, &group.why, digest(group.digest))
        .into_pyobject(py)
}

pub fn clean_report<'py>(py: Python<'py>, report: &CleanReport) -> PyResult<Bound<'py, PyTuple>> {
    let file = |file: &CleanedFile| {
        let CleanedFile { key, outcome, bytes, to, why, .. } = file;
        (text(py, key)?, outcome.to_string(), bytes, to.clone().map(Name), why).into_pyobject(py)
    };
    (report.files.iter().map(file).collect::<PyResult<Vec<_>>>()?, report.not_copies).into_pyobject(py)
}

//! NumPy arrays of descriptors, borrowed as they lie.

use numpy::PyReadonlyArrayDyn;
use pyo3::prelude::*;
use quipdb::npy::Rows;
use quipdb::{FeatureSpec, frontend};

use crate::errors::raise;

/// The Python side converts every other type to one of these.
#[derive(FromPyObject)]
pub enum Array<'py> {
    Bytes(PyReadonlyArrayDyn<'py, u8>),
    Singles(PyReadonlyArrayDyn<'py, f32>),
    Doubles(PyReadonlyArrayDyn<'py, f64>),
}

impl Array<'_> {
    pub fn rows(&self) -> PyResult<Rows<'_>> {
        let rows = match self {
            Array::Bytes(array) => Rows::new(array.as_array()),
            Array::Singles(array) => Rows::new(array.as_array()),
            Array::Doubles(array) => Rows::new(array.as_array()),
        };
        rows.map_err(raise)
    }

    /// Every value as the feature's byte.
    pub fn quantise(&self, spec: &FeatureSpec) -> quipdb::Result<Vec<u8>> {
        let values: Vec<f64> = match self {
            Array::Bytes(array) => array.as_array().iter().map(|&value| value.into()).collect(),
            Array::Singles(array) => array.as_array().iter().map(|&value| value.into()).collect(),
            Array::Doubles(array) => array.as_array().iter().copied().collect(),
        };
        frontend::check_scale(spec, values.iter().copied())?;
        values.into_iter().map(|value| spec.quantise(value)).collect()
    }
}

//! The settings of `add` and `watch`.

use std::ffi::OsString;

use pyo3::prelude::*;
use quipdb::frontend;

use crate::job::brief;

#[pyclass(frozen, module = "quipdb._native")]
pub struct AddOptions(pub quipdb::AddOptions);

#[pymethods]
impl AddOptions {
    #[new]
    #[pyo3(signature = (*, prune=false, force=false, retry=false, hidden=false, exclude=Vec::new(), max_megapixels=None))]
    fn new(
        prune: bool,
        force: bool,
        retry: bool,
        hidden: bool,
        exclude: Vec<String>,
        max_megapixels: Option<u32>,
    ) -> AddOptions {
        let options = quipdb::AddOptions::new().prune(prune).force(force).retry(retry).hidden(hidden);
        let options = exclude.into_iter().fold(options, quipdb::AddOptions::exclude);
        AddOptions(max_megapixels.into_iter().fold(options, quipdb::AddOptions::max_megapixels))
    }

    fn select(&self, py: Python, root: OsString, paths: Vec<OsString>) -> PyResult<Vec<OsString>> {
        brief(py, || frontend::select(&self.0, root, paths))
    }
}

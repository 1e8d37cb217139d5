//! `quipdb._native`: the library's calls, in plain Python types and without the GIL.
//!
//! The package's Python files turn what users pass into these types, and these into results.

mod add_options;
mod arrays;
mod attributes;
mod batch;
mod convert;
mod describer;
mod editor;
mod errors;
mod filter;
mod job;
mod loader;
mod logging;
mod query;
mod reader;
mod writer;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use super::add_options::AddOptions;
    #[pymodule_export]
    use super::batch::Found;
    #[pymodule_export]
    use super::describer::{Describer, Entry, Picture, is_picture};
    #[pymodule_export]
    use super::editor::Editor;
    #[pymodule_export]
    use super::filter::Filter;
    #[pymodule_export]
    use super::query::Query;
    #[pymodule_export]
    use super::reader::{Reader, salvage, verify};
    #[pymodule_export]
    use super::writer::Writer;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    #[pymodule_export]
    const HEAD_BYTES: usize = quipdb::frontend::HEAD_BYTES;

    #[pyo3::pyfunction]
    fn search_settings() -> Vec<&'static str> {
        quipdb::frontend::SETTINGS.iter().map(|setting| setting.name).collect()
    }

    #[pyo3::pyfunction]
    fn printable(key: super::convert::Name) -> String {
        key.0.to_string()
    }

    #[pymodule_init]
    fn init() {
        super::logging::install();
    }
}

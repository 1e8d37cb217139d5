//! `quipdb._native`: the library's calls, in plain Python types and without the GIL.
//!
//! The package's Python files turn what users pass into these types, and these into results.

mod arrays;
mod batch;
mod convert;
mod describer;
mod errors;
mod job;
mod loader;
mod logging;
mod query;
mod reader;
mod writer;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use super::batch::Found;
    #[pymodule_export]
    use super::describer::{Describer, Picture, is_picture};
    #[pymodule_export]
    use super::query::Query;
    #[pymodule_export]
    use super::reader::{Reader, salvage, verify};
    #[pymodule_export]
    use super::writer::{AddOptions, Writer};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    #[pymodule_export]
    const HEAD_BYTES: usize = quipdb::Picture::HEAD_BYTES;

    #[pymodule_init]
    fn init() {
        super::logging::install();
    }
}

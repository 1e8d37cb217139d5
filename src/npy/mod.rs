//! Arrays of descriptors in and out, in memory or as NumPy's files.

mod contents;
pub(crate) mod export;
mod file;
mod import;
mod keys;
mod output;
mod rows;

pub use import::Import;
pub use keys::KeyList;
/// The version whose arrays these calls take and give.
pub use ndarray;
pub use rows::Rows;

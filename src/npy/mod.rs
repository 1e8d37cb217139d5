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
pub use rows::Rows;

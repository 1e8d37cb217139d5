//! Arrays of descriptors in and out, in memory or as NumPy's files.

pub(crate) mod cells;
mod contents;
mod csv_file;
pub(crate) mod export;
mod file;
mod import;
mod keys;
mod output;
mod rows;
mod table;

pub use import::Import;
pub use keys::KeyList;
/// The version whose arrays these calls take and give.
pub use ndarray;
pub use rows::Rows;
pub use table::AttributeTable;

//! What quipdb's own command, server and Python package share: the text forms of queries and keys,
//! and checks that they make early. It is no part of the API, and changes in any release.

mod keys;
mod query;

pub use keys::{resolve_key, resolve_prefix, resolve_rename};
pub use query::{first_feature, is_unbounded, parse_paint, set};

pub use crate::database::check_fills;
#[cfg(feature = "folders")]
pub use crate::ingest::{
    HEAD_BYTES, check_add, find_pictures, first_unindexed, is_picture, not_excluded, present, read_path_list,
    select,
};
pub use crate::model::text::parse_switch;
pub use crate::model::{check_scale, parse_range};
#[cfg(feature = "npy")]
pub use crate::npy::export::export_files;
pub use crate::search::{Arity, SETTINGS, Setting};

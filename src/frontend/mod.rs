//! What quipdb's own command, server and Python package share: the text forms of queries and keys,
//! and checks that they make early. It is no part of the API, and changes in any release.

mod entries;
mod keys;
mod query;

use std::time::Duration;

pub use entries::{entry_from_bytes, entry_to_bytes, update};
pub use keys::{Keys, resolve_key, resolve_prefix, resolve_rename};
pub use query::{first_feature, is_unbounded, parse_paint, set};

pub use crate::database::{check_fills, check_types, latest, withdrawing};
#[cfg(feature = "sql")]
pub use crate::filter::bind_all;
#[cfg(feature = "folders")]
pub use crate::ingest::{
    HEAD_BYTES, check_add, find_pictures, is_picture, not_excluded, present, read_path_list, select,
};
pub use crate::model::text::parse_switch;
pub use crate::model::{check_scale, parse_range};
#[cfg(feature = "npy")]
pub use crate::npy::{cells::parse_setting, export::export_files};
pub use crate::search::{Arity, SETTINGS, Setting};
pub use crate::store::{schema_from_bytes, schema_to_bytes};

/// A time-out from a number of seconds, which may be infinite.
///
/// # Errors
/// [`Error::Invalid`](crate::Error::Invalid) if it is negative or no number.
pub fn timeout(seconds: f64) -> crate::Result<Duration> {
    crate::error::require!(seconds >= 0.0, "a time-out is 0 or more seconds, not {seconds}");
    Ok(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX))
}

/// Whether a key passes those parts of a filter that are about keys alone.
pub fn covers(filter: &crate::Filter, key: &crate::Key) -> bool {
    filter.covers(key)
}

//! Searching borrowed segments and lines.
//!
//! A [`Query`] compiles to placements, each a list of terms. An image's distance is the least over
//! the placements. Lines and sieves only ever rule out rows by lower bounds, and whatever is left
//! gets the exact distance, so every plan returns what a brute-force scan would.

mod batch;
mod compile;
mod example;
mod executor;
mod explain;
mod placement;
mod planner;
mod query;
mod run;
mod schedule;
mod settings;
mod sieve;
mod sorted_access;
mod source;
mod top_k;

pub(crate) use compile::compared;
pub use explain::{Explanation, Stage};
pub use planner::Plan;
pub(crate) use query::Example;
pub use query::Query;
pub(crate) use run::{search, search_all};
pub(crate) use settings::Settings;
pub use settings::{Arity, SETTINGS, Setting};
pub(crate) use source::Source;
pub(crate) use top_k::{ByNumber, Hit, Limit, TopK};

#[cfg(doctest)]
#[doc = include_str!("../../docs/search.md")]
struct SearchPage;

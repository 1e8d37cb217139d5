//! Searching borrowed segments and lines.
//!
//! A [`Query`] compiles to placements, each a list of terms. An image's distance is the least over
//! the placements. Lines and filters only ever rule out rows by lower bounds, and whatever is left
//! gets the exact distance, so every plan returns what a brute-force scan would.

mod batch;
mod best;
mod compile;
mod example;
mod executor;
mod explain;
mod filter;
mod options;
mod placement;
mod planner;
mod query;
mod route;
mod run;
mod sweep;

pub(crate) use executor::Source;
pub use explain::{Explanation, Stage};
pub use planner::Plan;
pub use query::Query;
pub(crate) use query::{Example, Settings};
pub(crate) use run::{search, search_all};

#[cfg(doctest)]
#[doc = include_str!("../../docs/search.md")]
struct SearchPage;

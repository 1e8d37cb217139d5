//! Which records a call looks at: by key, by feature, or by a condition on their attributes.
//!
//! A [`Condition`] is parsed (`sql`), checked against a database's attributes (`bind`), and so becomes a
//! [`Test`], which the store applies to its columns and a draft to single records.

#[cfg(feature = "sql")]
mod bind;
mod clause;
mod numbers;
#[cfg(feature = "sql")]
mod sql;
mod test;

pub(crate) use clause::Clause;
pub use clause::{Filter, PassedOver};
pub(crate) use numbers::to_number;
#[cfg(feature = "sql")]
pub use sql::{Condition, bind_all};
pub(crate) use test::{Bound, Predicate, Term, Test};

#[cfg(all(doctest, feature = "sql"))]
#[doc = include_str!("../../docs/attributes.md")]
struct AttributesPage;

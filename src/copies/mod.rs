//! Copies, duplicate groups and crops. Unlike the rest of a search, these are heuristics.
//!
//! A `Sketch` of two descriptors raises a suspicion, and `rule` settles it: by the descriptors if they
//! are detailed and nearly equal, and otherwise by the aligned pixels (`confirm`). `query` applies that
//! to one picture and `groups` to a collection. `crop` finds where one picture lies in another.

pub(crate) mod clean;
mod collection;
mod confirm;
mod cosines;
mod crop;
pub(crate) mod distinct;
mod files;
mod groups;
mod pose;
mod query;
mod rule;
mod sketch;
mod tint;

pub(crate) use groups::duplicates;
pub use groups::{Duplicate, DuplicateEvent, DuplicateOptions, DuplicateStage, Group, Sameness};
pub(crate) use query::{first_copy, search};

//! Searches, against a brute force and against what the docs promise.

mod exact;
mod queries;
#[path = "../support/mod.rs"]
mod support;

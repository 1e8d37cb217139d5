//! Folders and arrays, through the library.

mod alter;
mod arrays;
mod attributes;
mod failures;
mod fixture;
mod folders;
mod moves;
mod paths;
mod prune;
#[path = "../support/mod.rs"]
mod support;
mod watch;

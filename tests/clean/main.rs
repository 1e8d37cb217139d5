//! `Database::clean` and its undo. The trash and kills are tested with the command, which has an
//! environment of its own.

mod checks;
mod fixture;
mod plans;
mod runs;
#[path = "../support/mod.rs"]
mod support;

//! `Database::clean` and its undo. The trash and kills are tested with the command, which has an
//! environment of its own.
#![cfg(unix)]

mod checks;
mod fixture;
mod plans;
mod runs;

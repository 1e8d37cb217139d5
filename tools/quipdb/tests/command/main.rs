//! The real program, run as its users run it.

mod clean;
mod contract;
mod crashes;
mod dups;
mod folders;
mod photos;
mod readers;
mod records;
mod sandbox;
mod search;

//! The distances of exact search, and the lower bounds on them that prune it.
//!
//! [`Minkowski`] gives the exact `f64` distance that is reported. Everything else works on tiles in
//! `f32`, never exceeds the exact distance by more than rounding, and is written once for every
//! instruction set.

mod codes;
mod cpu;
mod lines;
mod lower_bound;
mod minkowski;
mod prune;

pub(crate) use codes::find_codes;
pub use cpu::Cpu;
pub(crate) use cpu::{prefetch, vectorised};
pub(crate) use lines::{box_distances, distances, nearest};
pub(crate) use lower_bound::{LowerBound, Target};
pub(crate) use minkowski::Minkowski;
pub(crate) use prune::{Block, Candidates, Checked, Combine, Lane, Probe, Register, Step};

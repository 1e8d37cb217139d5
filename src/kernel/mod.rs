//! Distances, and the lower bounds on them that prune a search. Only this module computes either.
//!
//! [`Measure`] gives the exact `f64` distance that is reported. Everything else works on tiles in
//! `f32`, never exceeds the exact distance by more than rounding, and is written once for every
//! instruction set.

mod blocks;
mod cpu;
mod gauge;
mod least_squares;
mod lines;
mod measure;
mod patch;
mod shapes;
mod sift;

pub(crate) use blocks::{BLOCK, block_dct, map_axes, product, split_colours};
pub use cpu::Cpu;
pub(crate) use cpu::{prefetch, vectorised};
pub(crate) use gauge::{Gauge, Target};
pub(crate) use least_squares::least_squares;
pub(crate) use lines::{box_distances, distances, nearest};
pub(crate) use measure::Measure;
pub(crate) use patch::{Gate, Lanes, MOMENTS, Patch, Points, Template, nearest_points, screen};
pub(crate) use shapes::{
    Coefficients, ShapeTile, Signs, coefficient, correlate_shapes, expand_shapes, near_signs, parity_sums,
};
pub(crate) use sift::{Block, Checked, Combine, Lane, Probe, Register, Sieve, Step};

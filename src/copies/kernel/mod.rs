//! The SIMD loops of copy detection.

mod blocks;
mod least_squares;
mod patch;
mod shapes;

pub(super) use blocks::{BLOCK, block_dct, map_axes, product, split_colours};
pub(super) use least_squares::least_squares;
pub(super) use patch::{Gate, Lanes, MOMENTS, Patch, Points, Template, nearest_points, screen};
pub(super) use shapes::{
    Coefficients, ShapeTile, Signs, coefficient, correlate_shapes, expand_shapes, near_signs, parity_sums,
};

//! The kernels that compare two pictures as a JPEG encoder sees them: YCbCr, and the DCT of 8 x 8 blocks.

use std::array::from_fn;
use std::sync::LazyLock;

use fearless_simd::{dispatch, f32x8, prelude::*};

use super::Coefficients;
use crate::describe::formulas::cosine;
use crate::kernel::{Cpu, vectorised};

/// The pixels along a block.
pub(crate) const BLOCK: usize = 8;

/// The orthonormal DCT-II basis, by frequency and then position, and its transpose.
static BASIS: LazyLock<[Coefficients; 2]> = LazyLock::new(|| {
    let entry = |frequency: usize, position: usize| {
        (cosine(frequency, (position as f64 + 0.5) / BLOCK as f64) / (BLOCK as f64).sqrt()) as f32
    };
    [from_fn(|row| from_fn(|column| entry(row, column))), from_fn(|row| from_fn(|column| entry(column, row)))]
});

/// The product of two square matrices.
#[inline(always)]
pub(crate) fn product<const N: usize>(a: &[[f32; N]; N], b: &[[f32; N]; N]) -> [[f32; N]; N] {
    let mut rows = [[0.0; N]; N];
    for y in 0..N {
        let mut row = [0.0; N];
        for step in 0..N {
            for x in 0..N {
                row[x] += a[y][step] * b[step][x];
            }
        }
        rows[y] = row;
    }
    rows
}

/// `left` times `table` times `right`, which maps both axes of a table of coefficients.
#[inline(always)]
fn separable<S: Simd>(
    simd: S,
    left: &Coefficients,
    table: &Coefficients,
    right: &Coefficients,
) -> Coefficients {
    let (mut table_rows, mut right_rows) =
        ([f32x8::splat(simd, 0.0); BLOCK], [f32x8::splat(simd, 0.0); BLOCK]);
    for y in 0..BLOCK {
        right_rows[y] = f32x8::from_slice(simd, &right[y]);
    }
    for y in 0..BLOCK {
        for step in 0..BLOCK {
            table_rows[y] += right_rows[step] * table[y][step];
        }
    }
    let mut rows = Coefficients::default();
    for y in 0..BLOCK {
        let mut row = table_rows[0] * left[y][0];
        for step in 1..BLOCK {
            row += table_rows[step] * left[y][step];
        }
        rows[y] = row.into();
    }
    rows
}

/// As [`separable`], on the widest instruction set.
pub(crate) fn map_axes(left: &Coefficients, table: &Coefficients, right: &Coefficients) -> Coefficients {
    dispatch!(Cpu::best().0, simd => separable(simd, left, table, right))
}

/// A block's coefficients on JPEG's scale.
#[inline(always)]
pub(crate) fn block_dct(block: &[[u8; BLOCK]; BLOCK]) -> Coefficients {
    let ([basis, transposed], mut samples) = (&*BASIS, [[0.0; BLOCK]; BLOCK]);
    for (sample, &byte) in samples.as_flattened_mut().iter_mut().zip(block.as_flattened()) {
        *sample = f32::from(byte) - 128.0;
    }
    map_axes(basis, &samples, transposed)
}

/// Appends the luma of up to four rows. If there are four, it also appends for each 4 x 4 cell the
/// means of Cb and Cr, and the count of pixels with a channel at 0 or 255.
///
/// Returns the sum of the differences in Cb and Cr between horizontal neighbours.
pub(crate) fn split_colours(
    cpu: Cpu,
    band: &[[u8; 3]],
    width: usize,
    luma: &mut Vec<u8>,
    cells: [&mut Vec<u8>; 3],
) -> u64 {
    /// JFIF's factors, in units of 2^-14.
    const FACTORS: [[i32; 3]; 3] = [[4899, 9617, 1868], [-2765, -5427, 8192], [8192, -6860, -1332]];
    const SHIFT: u32 = 14;
    vectorised(
        cpu,
        #[inline(always)]
        || {
            let (mut sums, mut row_chroma) =
                ([(); 3].map(|()| vec![0; width]), [(); 2].map(|()| vec![0; width]));
            let mut detail = 0;
            for row in band.chunks_exact(width) {
                let start = luma.len();
                luma.resize(start + width, 0);
                let ([blue, red], [blue_sums, red_sums, clipped]) = (&mut row_chroma, &mut sums);
                let (row_luma, blue, red, clipped) = (
                    &mut luma[start..][..width],
                    &mut blue[..width],
                    &mut red[..width],
                    &mut clipped[..width],
                );
                for (x, pixel) in row.iter().enumerate().take(width) {
                    let (r, g, b) = (i32::from(pixel[0]), i32::from(pixel[1]), i32::from(pixel[2]));
                    row_luma[x] =
                        ((FACTORS[0][0] * r + FACTORS[0][1] * g + FACTORS[0][2] * b + (1 << (SHIFT - 1)))
                            >> SHIFT) as u8;
                    blue[x] = FACTORS[1][0] * r + FACTORS[1][1] * g + FACTORS[1][2] * b;
                    red[x] = FACTORS[2][0] * r + FACTORS[2][1] * g + FACTORS[2][2] * b;
                    clipped[x] += i32::from(r.min(g).min(b) == 0 || r.max(g).max(b) == 255);
                }
                for (sums, values) in [(blue_sums, blue), (red_sums, red)] {
                    sums.iter_mut().zip(&*values).for_each(|(sum, value)| *sum += value);
                    detail +=
                        values.iter().zip(&values[1..]).map(|(a, b)| u64::from(a.abs_diff(*b))).sum::<u64>();
                }
            }
            if band.len() == 4 * width {
                for (plane, (cells, sums)) in cells.into_iter().zip(&sums).enumerate() {
                    let totals = sums.as_chunks::<4>().0.iter().map(|four| four.iter().sum::<i32>());
                    let mean = |total: i32| (128 + ((total + (8 << SHIFT)) >> (SHIFT + 4))).clamp(0, 255);
                    cells.extend(totals.map(|total| if plane == 2 { total } else { mean(total) } as u8));
                }
            }
            detail >> SHIFT
        },
    )
}

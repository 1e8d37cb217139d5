//! What descriptors alone say about two pictures being copies: a suspicion, or near certainty.

use std::array::from_fn;
use std::sync::LazyLock;

use super::cosines::{Moves, OF_CELLS, transposed, views};
use super::tint::{chroma, luma};
use crate::kernel::{Cosines, MOMENTS, coefficient, parity_sums};
use crate::model::{Node, Transform};

/// Below this correlation of the shapes, no pair is suspected.
const LEAST_CORRELATION: f32 = 0.78;
/// The most doubt that leaves a pair suspected. 99.8% of edited copies have less.
const MOST_DOUBT: f32 = 0.29;
/// Transforms whose doubts are this close are all worth trying, as for a symmetric picture.
const TIED: f32 = 0.015;
/// What counts for the colours when one picture has none to compare.
const GREY_DOUBT: f32 = 0.1;
/// Nearly equal descriptors correlate this well, and no mean or deviation differs by more than this.
const NEARLY_EQUAL: (f32, u8) = (0.997, 8);

/// A value for each of 4 x 4 cells, row by row.
pub(super) type Map = [[f32; 4]; 4];

/// A pair that may be copies.
#[derive(Clone, Copy, Debug)]
pub(super) struct Suspicion {
    /// What would turn the first into the second.
    pub transform: Transform,
    /// 0 for equal descriptors.
    pub doubt: f32,
    /// Whether the descriptors are detailed and nearly equal, which must do where there are no pixels.
    pub proven: bool,
}

/// A descriptor in the form that edits change least.
pub(super) struct Sketch {
    /// The whole and the trimmed view.
    pub views: [Cosines; 2],
    /// Where the texture is, and the two colour differences, each without its overall strength.
    pub maps: [Map; 3],
    /// Each cell's means and deviations.
    cells: [[u8; 6]; 16],
    grey: bool,
}

/// For each transform, where each cell lands.
static LANDINGS: LazyLock<[[usize; 16]; 8]> = LazyLock::new(|| {
    Transform::ALL.map(|transform| {
        from_fn(|cell| {
            let (x, y) = transform.cell((cell as u32 % 4, cell as u32 / 4), 4);
            (4 * y + x) as usize
        })
    })
});

fn mean_size(values: &[f32]) -> f32 {
    values.iter().map(|value| value.abs()).sum::<f32>() / values.len() as f32
}

impl Sketch {
    /// From the `colour` vectors of level 1 or 2, and the root's `shape` if there is one.
    pub fn new(colour: &[u8], shape: Option<&[u8; 63]>) -> Sketch {
        static NODES: LazyLock<[usize; 16]> =
            LazyLock::new(|| from_fn(|cell| Node::from_cell(2, cell as u32 % 4, cell as u32 / 4).index()));
        // At level 1, four cells share a node.
        let shift = if colour.len() == 16 * MOMENTS { 0 } else { 2 };
        let (mut cells, mut maps, mut brightness) = ([[0; 6]; 16], [[[0.0; 4]; 4]; 3], [[0.0; 4]; 4]);
        for (at, node) in NODES.iter().enumerate() {
            cells[at].copy_from_slice(&colour[(node >> shift) * MOMENTS..][..6]);
            let (cell, y, x) = (&cells[at], at / 4, at % 4);
            let means = [cell[0].into(), cell[1].into(), cell[2].into()];
            brightness[y][x] = luma(means);
            maps[0][y][x] = luma([cell[3].into(), cell[4].into(), cell[5].into()]);
            [maps[1][y][x], maps[2][y][x]] = chroma(means);
        }
        let (texture, tint) =
            (mean_size(maps[0].as_flattened()), mean_size(maps[1..].as_flattened().as_flattened()));
        for (map, strength) in maps.iter_mut().zip([texture, tint, tint]) {
            map.as_flattened_mut().iter_mut().for_each(|value| *value /= strength + 3.0);
        }
        let mut coefficients = [[0.0; 8]; 8];
        match shape {
            // `shape` weighs each coefficient by the sum of its frequencies.
            Some(shape) => {
                for (value, &byte) in coefficients.as_flattened_mut()[1..].iter_mut().zip(shape) {
                    *value = coefficient(byte);
                }
                for (row, down) in coefficients.iter_mut().zip(0_u8..) {
                    row.iter_mut()
                        .zip(down..down + 8)
                        .for_each(|(value, sum)| *value /= f32::from(sum.max(1)));
                }
            }
            None => {
                let coarse = OF_CELLS.apply(&brightness);
                (1..16).for_each(|at| coefficients[at / 4][at % 4] = coarse[at / 4][at % 4] / 100.0);
            }
        }
        Sketch { views: views(&coefficients), maps, cells, grey: tint < 1.0 }
    }

    /// Whether it can stand for its picture, as it cannot for a page, an icon or a plain colour.
    pub fn is_detailed(&self) -> bool {
        let count = |test: &dyn Fn(usize) -> bool| (0..16).filter(|&cell| test(cell)).count();
        let means = |cell: usize| &self.cells[cell][..3];
        let textured = count(&|cell| self.cells[cell][3..].iter().any(|&deviation| deviation >= 4));
        let distinct =
            count(&|cell| (0..cell).all(|other| largest_difference(means(cell), means(other)) > 6));
        // Text only darkens paper or lightens a dark screen a little, and leaves it without colour.
        let blank = |levels: std::ops::RangeInclusive<u8>| {
            count(&|cell| {
                levels.contains(&means(cell)[1])
                    && means(cell).iter().all(|mean| mean.abs_diff(means(cell)[1]) <= 10)
            })
        };
        textured >= 10 && distinct >= 8 && blank(150..=255).max(blank(0..=80)) < 11
    }

    /// The transforms under which `other` may be a copy of this picture, in the order given.
    pub fn suspect(&self, other: &Sketch, transforms: &[Transform]) -> Vec<Suspicion> {
        let swapped = self.views.each_ref().map(transposed);
        let sums = [&self.views, &swapped]
            .map(|own| [(0, 0), (1, 0), (0, 1)].map(|(a, b)| parity_sums(&own[a], &other.views[b])));
        let mut found = Vec::new();
        for &transform in transforms {
            let moves = Moves::of(transform);
            let [whole, trimmed, padded] = sums[usize::from(moves.swaps)].map(|sums| moves.combine(sums));
            let correlation = whole.max(trimmed).max(padded);
            if correlation < LEAST_CORRELATION {
                continue;
            }
            let landings = &LANDINGS[transform as usize];
            let apart = |map: usize| {
                let (own, other) = (self.maps[map].as_flattened(), other.maps[map].as_flattened());
                mean_size(&from_fn::<_, 16, _>(|cell| own[cell] - other[landings[cell]]))
            };
            let colours = if self.grey == other.grey { (apart(1) + apart(2)) / 2.0 } else { GREY_DOUBT };
            let furthest = (0..16)
                .map(|cell| largest_difference(&self.cells[cell], &other.cells[landings[cell]]))
                .max()
                .unwrap_or(0);
            // The last term only ranks pictures that have nothing else to tell them apart.
            let doubt = 1.0 - correlation + 0.3 * (apart(0) + colours) + f32::from(furthest) / 10_000.0;
            if doubt <= MOST_DOUBT {
                let nearly_equal = whole >= NEARLY_EQUAL.0 && furthest <= NEARLY_EQUAL.1;
                let proven = nearly_equal && self.is_detailed() && other.is_detailed();
                // Rounding may leave equal descriptors a hair apart.
                found.push(Suspicion { transform, doubt: if doubt < 1e-5 { 0.0 } else { doubt }, proven });
            }
        }
        let least = found.iter().fold(MOST_DOUBT, |least, suspicion| suspicion.doubt.min(least));
        found.retain(|suspicion| suspicion.doubt <= least + TIED);
        found
    }
}

fn largest_difference(a: &[u8], b: &[u8]) -> u8 {
    a.iter().zip(b).map(|(a, b)| a.abs_diff(*b)).max().unwrap_or(0)
}

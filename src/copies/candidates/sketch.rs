//! A descriptor in the form that edits change least, and the distance between two.

use std::array::from_fn;
use std::sync::LazyLock;

use super::dct::{Moves, OF_CELLS, transposed, views};
use super::shape::{Guess, coefficients};
use crate::copies::colour::{chroma, luma};
use crate::copies::kernel::{Coefficients, MOMENTS, parity_sums};
use crate::copies::pose::Pose;
use crate::model::{Node, Transform};

/// Below this correlation of the shapes, no pair is a candidate.
const LEAST_CORRELATION: f32 = 0.78;
/// The largest distance of a candidate. 99.8% of lightly edited copies have less.
const MOST_DISTANCE: f32 = 0.29;
/// How much the texture and the colours count beside the shape.
const MAP_WEIGHT: f32 = 0.3;
/// What counts for the colours when one picture has none to compare.
const GREY_DISTANCE: f32 = 0.1;
/// The strength, in grey levels, below which a map is mostly noise.
const FAINT: f32 = 3.0;

/// A value for each of 4 x 4 cells, row by row.
type Map = [[f32; 4]; 4];

pub(in crate::copies) struct Sketch {
    /// Those of the brightness, without the constant one.
    pub(super) coefficients: Coefficients,
    /// The whole and the trimmed view.
    pub views: [Coefficients; 2],
    /// Where the texture is, and the two colour differences, each without its overall strength.
    pub maps: [Map; 3],
    /// Each cell's means and deviations.
    pub(super) cells: [[u8; 6]; 16],
    grey: bool,
}

/// For each transform, where each cell lands.
pub(super) static LANDINGS: LazyLock<[[usize; 16]; 8]> = LazyLock::new(|| {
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
            map.as_flattened_mut().iter_mut().for_each(|value| *value /= strength + FAINT);
        }
        let coefficients = shape.map_or_else(
            || {
                let (coarse, mut coefficients) = (OF_CELLS.apply(&brightness), Coefficients::default());
                (1..16).for_each(|at| coefficients[at / 4][at % 4] = coarse[at / 4][at % 4] / 100.0);
                coefficients
            },
            coefficients,
        );
        Sketch { views: views(&coefficients), coefficients, maps, cells, grey: tint < 1.0 }
    }

    /// How far the textures are apart, and the colours, once this picture is transformed.
    pub(super) fn map_distances(&self, other: &Sketch, transform: Transform) -> [f32; 2] {
        let landings = &LANDINGS[transform as usize];
        let apart = |map: usize| {
            let (own, other) = (self.maps[map].as_flattened(), other.maps[map].as_flattened());
            mean_size(&from_fn::<_, 16, _>(|cell| own[cell] - other[landings[cell]]))
        };
        [apart(0), if self.grey == other.grey { (apart(1) + apart(2)) / 2.0 } else { GREY_DISTANCE }]
    }

    /// The transforms under which `other` may be all of this picture, nearest first.
    pub fn guesses(&self, other: &Sketch, transforms: &[Transform]) -> Vec<Guess> {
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
            let cells =
                (0..16).map(|cell| largest_difference(&self.cells[cell], &other.cells[landings[cell]]));
            // This only ranks pictures that have nothing else to tell them apart.
            let tie_break = f32::from(cells.max().unwrap_or(0)) / 10_000.0;
            let [texture, colours] = self.map_distances(other, transform);
            let distance = 1.0 - correlation + MAP_WEIGHT * (texture + colours) + tie_break;
            if distance <= MOST_DISTANCE {
                found.push(Guess::new(Pose::whole(transform), distance));
            }
        }
        Guess::best(found)
    }
}

pub(super) fn largest_difference(a: &[u8], b: &[u8]) -> u8 {
    a.iter().zip(b).map(|(a, b)| a.abs_diff(*b)).max().unwrap_or(0)
}

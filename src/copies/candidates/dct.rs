//! Tables of DCT coefficients, and what trimming, fading and turning a picture does to them.

use std::array::from_fn;
use std::f32::consts::PI;
use std::sync::LazyLock;

use crate::copies::kernel::{Coefficients, map_axes, product};
use crate::describe::formulas;
use crate::model::Transform;

/// The share of each side that the trimmed view keeps. With the whole view, it covers trims of up to 7% an edge.
const TRIMMED: f32 = 0.91;
/// Frequencies just past the table's leak into its last ones when a picture is trimmed, so those count for less.
const TAPER: [f32; 8] = [1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 0.9, 0.5];

/// A transform as an optional swap of the axes, followed by reversals of the new ones.
#[derive(Clone, Copy)]
pub(in crate::copies) struct Moves {
    pub swaps: bool,
    pub reverses_across: bool,
    pub reverses_down: bool,
}

impl Moves {
    #[inline]
    pub fn of(transform: Transform) -> Moves {
        let (x, y) = transform.cell((0, 0), 2);
        Moves { swaps: transform.quarter_turns() % 2 == 1, reverses_across: x == 1, reverses_down: y == 1 }
    }

    /// The correlation after the reversals, from the sums by parity before them.
    pub fn combine(self, [[even, across], [down, both]]: [[f32; 2]; 2]) -> f32 {
        let [x, y] =
            [self.reverses_across, self.reverses_down].map(|reverses| if reverses { -1.0 } else { 1.0 });
        even + x * across + y * down + x * y * both
    }
}

pub(in crate::copies) fn transposed<const N: usize>(table: &[[f32; N]; N]) -> [[f32; N]; N] {
    from_fn(|row| from_fn(|column| table[column][row]))
}

/// A linear map that acts alike on both axes.
pub(in crate::copies) struct Separable<const N: usize>([[[f32; N]; N]; 2]);

impl<const N: usize> Separable<N> {
    fn new(entry: impl Fn(usize, usize) -> f32) -> Separable<N> {
        let matrix = from_fn(|to| from_fn(|from| entry(to, from)));
        Separable([matrix, transposed(&matrix)])
    }

    pub fn apply(&self, table: &[[f32; N]; N]) -> [[f32; N]; N] {
        product(&product(&self.0[0], table), &self.0[1])
    }
}

pub(super) fn cosine(frequency: usize, position: f32) -> f32 {
    formulas::cosine(frequency, position.into()) as f32
}

/// From the values of 4 x 4 cells to their coefficients.
pub(in crate::copies) static OF_CELLS: LazyLock<Separable<4>> =
    LazyLock::new(|| Separable::new(|frequency, cell| cosine(frequency, (cell as f32 + 0.5) / 4.0) / 4.0));

/// From a picture's coefficients to those of its whole and of its trimmed view. Both fade toward the
/// edges, where trims, turned corners and watermarks do most.
static VIEWS: LazyLock<[Separable<8>; 2]> = LazyLock::new(|| {
    [1.0, TRIMMED].map(|kept| {
        let faded = cropping::<8>((1.0 - kept) / 2.0, kept, |x| (PI * x).sin());
        Separable::new(|to, from| TAPER[to] * faded[to][from])
    })
});

/// From the coefficients along one axis to those of a span of it, seen through a window function.
pub(super) fn cropping<const N: usize>(
    start: f32,
    length: f32,
    window: impl Fn(f32) -> f32,
) -> [[f32; N]; N] {
    const STEPS: usize = 64;
    let mut map = [[0.0; N]; N];
    for x in (0..STEPS).map(|step| (step as f32 + 0.5) / STEPS as f32) {
        let (weight, sources): (_, [f32; N]) =
            (window(x) / STEPS as f32, from_fn(|from| cosine(from, start + length * x)));
        for (to, row) in map.iter_mut().enumerate() {
            let factor = weight * cosine(to, x);
            row.iter_mut().zip(sources).for_each(|(entry, source)| *entry += factor * source);
        }
    }
    map
}

/// What stands in for the constant coefficient, so that two flat pictures correlate.
const FLATNESS: f32 = 0.005;

/// Scaled to a length of 1.
fn unit(mut table: Coefficients) -> Coefficients {
    table[0][0] = FLATNESS;
    let squares =
        table.iter().fold([0.0; 8], |sums, row| from_fn(|across| sums[across] + row[across] * row[across]));
    let scale = 1.0 / squares.iter().sum::<f32>().sqrt();
    table.map(|row| row.map(|value| value * scale))
}

/// The whole and the trimmed view of a picture, with each frequency given about the same say.
pub(super) fn views(coefficients: &Coefficients) -> [Coefficients; 2] {
    static FREQUENCY: LazyLock<Coefficients> =
        LazyLock::new(|| from_fn(|down| from_fn(|across| (across as f32).hypot(down as f32))));
    let frequency = &*FREQUENCY;
    VIEWS.each_ref().map(|view| {
        let seen = map_axes(&view.0[0], coefficients, &view.0[1]);
        unit(from_fn(|down| from_fn(|across| seen[down][across] * frequency[down][across])))
    })
}

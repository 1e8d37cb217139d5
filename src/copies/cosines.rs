//! Tables of cosine coefficients, and what trimming, fading and turning a picture does to them.

use std::array::from_fn;
use std::f32::consts::PI;
use std::sync::LazyLock;

use crate::kernel::Cosines;
use crate::model::Transform;

/// The share of each side that the trimmed view keeps. With the whole view, it covers trims of up to 7% an edge.
const TRIMMED: f32 = 0.91;
/// Frequencies just past the table's leak into its last ones when a picture is trimmed, so those count for less.
const TAPER: [f32; 8] = [1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 0.9, 0.5];

/// A transform as an optional swap of the axes, followed by reversals of the new ones.
#[derive(Clone, Copy)]
pub(super) struct Moves {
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

pub(super) fn transposed<const N: usize>(table: &[[f32; N]; N]) -> [[f32; N]; N] {
    from_fn(|row| from_fn(|column| table[column][row]))
}

fn product<const N: usize>(a: &[[f32; N]; N], b: &[[f32; N]; N]) -> [[f32; N]; N] {
    let mut rows = [[0.0; N]; N];
    for (row, factors) in rows.iter_mut().zip(a) {
        for (factor, b) in factors.iter().zip(b) {
            (0..N).for_each(|column| row[column] += factor * b[column]);
        }
    }
    rows
}

/// A linear map that acts alike on both axes.
pub(super) struct Separable<const N: usize>([[[f32; N]; N]; 2]);

impl<const N: usize> Separable<N> {
    fn new(entry: impl Fn(usize, usize) -> f32) -> Separable<N> {
        let matrix = from_fn(|to| from_fn(|from| entry(to, from)));
        Separable([matrix, transposed(&matrix)])
    }

    pub fn apply(&self, table: &[[f32; N]; N]) -> [[f32; N]; N] {
        product(&product(&self.0[0], table), &self.0[1])
    }
}

fn cosine(frequency: usize, position: f32) -> f32 {
    if frequency == 0 { 1.0 } else { 2_f32.sqrt() * (PI * frequency as f32 * position).cos() }
}

/// From the values of 4 x 4 cells to their coefficients.
pub(super) static OF_CELLS: LazyLock<Separable<4>> =
    LazyLock::new(|| Separable::new(|frequency, cell| cosine(frequency, (cell as f32 + 0.5) / 4.0) / 4.0));

/// From a picture's coefficients to those of its whole and of its trimmed view. Both fade toward the
/// edges, where trims, turned corners and watermarks do most.
static VIEWS: LazyLock<[Separable<8>; 2]> = LazyLock::new(|| {
    const STEPS: usize = 64;
    [1.0, TRIMMED].map(|kept| {
        Separable::new(|to, from| {
            let term = |x: f32| cosine(to, x) * (PI * x).sin() * cosine(from, 0.5 + kept * (x - 0.5));
            TAPER[to] * (0..STEPS).map(|step| term((step as f32 + 0.5) / STEPS as f32)).sum::<f32>()
                / STEPS as f32
        })
    })
});

/// What stands in for the constant coefficient, so that two flat pictures correlate.
pub(super) const FLATNESS: f32 = 0.005;

/// Scaled to a length of 1.
pub(super) fn unit(mut table: Cosines) -> Cosines {
    table[0][0] = FLATNESS;
    let squares =
        table.iter().fold([0.0; 8], |sums, row| from_fn(|across| sums[across] + row[across] * row[across]));
    let scale = 1.0 / squares.iter().sum::<f32>().sqrt();
    table.map(|row| row.map(|value| value * scale))
}

/// The whole and the trimmed view of a picture, with each frequency given about the same say.
pub(super) fn views(coefficients: &Cosines) -> [Cosines; 2] {
    static FREQUENCY: LazyLock<Cosines> =
        LazyLock::new(|| from_fn(|down| from_fn(|across| (across as f32).hypot(down as f32))));
    let frequency = &*FREQUENCY;
    VIEWS.each_ref().map(|view| {
        let seen = view.apply(coefficients);
        unit(from_fn(|down| from_fn(|across| seen[down][across] * frequency[down][across])))
    })
}

//! The windows that the shortlist tries.
//!
//! A window is always held against one patch of 4 x 4 cells. At level 2 that is the whole picture.
//! Smaller details are the same windows on patches of the deeper levels, slid across the picture.

use itertools::{Itertools, iproduct};

use super::predict::{PATCH_SIDE, Span};
use crate::model::Node;

/// The level whose cells make up one patch.
pub(super) const PATCH_LEVEL: u8 = 2;
const SIDE: f32 = PATCH_SIDE as f32;
/// The fewest cells that a window spans, which is the least that always holds a whole one.
const LEAST_CELLS: f32 = 2.0;

/// One way for the query and a stored picture to be related.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Scale {
    /// The query is a part of the stored picture, a few cells of this level across.
    Part(u8),
    /// The stored picture is a part of the query.
    Surround,
}

/// The least share of each side that a crop must keep for cells of this level to find it.
pub(super) fn least_share(level: u8) -> f64 {
    f64::from(LEAST_CELLS / Scale::Part(level).side())
}

/// Every span of at least half of a patch, in steps of a quarter of a cell.
fn halves() -> impl Iterator<Item = Span> + Clone {
    let edges = (0..=4 * PATCH_SIDE).map(|quarters| quarters as f32 / 4.0);
    iproduct!(edges.clone(), edges).map(<[f32; 2]>::from).filter(|[start, end]| end - start >= LEAST_CELLS)
}

/// The spans that are centred within a cell of a patch's centre. Long ones take longer steps.
fn centred() -> impl Iterator<Item = Span> + Clone {
    let sizes = (8..=16).map(|size| (size, 1)).chain([18, 20, 22, 24, 28, 32].map(|size| (size, 2)));
    let spans =
        sizes.flat_map(|(size, step)| (-16..=8).step_by(step).map(move |start| [start, start + size]));
    spans
        .filter(|[start, end]| (8..=24).contains(&(start + end)))
        .map(|span| span.map(|quarters: i32| quarters as f32 / 4.0))
}

impl Scale {
    pub fn level(self) -> u8 {
        match self {
            Scale::Part(level) => level,
            Scale::Surround => PATCH_LEVEL,
        }
    }

    /// The cells along the picture.
    pub fn side(self) -> f32 {
        f32::from(1_u8 << self.level())
    }

    /// Evidence that can be compared between scales. A whole picture has many cells, which repeat each other.
    pub fn discount(self, evidence: f32) -> f32 {
        const PRIOR_BITS: f32 = 3.0;
        if self == Scale::Surround { evidence.min(evidence / 2.0) - PRIOR_BITS } else { evidence }
    }

    /// Its windows, across and down, in cells from a patch's corner.
    pub fn windows(self) -> Vec<[Span; 2]> {
        let spans = match self {
            Scale::Part(PATCH_LEVEL) => halves().collect_vec(),
            Scale::Part(_) => centred().collect(),
            Scale::Surround => halves()
                .map(|[start, end]| [-start, SIDE - start].map(|edge| edge * SIDE / (end - start)))
                .collect(),
        };
        // What is large in both directions belongs to the level above.
        let own = |window: &[Span; 2]| {
            self.level() == PATCH_LEVEL || window.iter().any(|[start, end]| end - start < SIDE)
        };
        iproduct!(spans.clone(), spans).map(<[Span; 2]>::from).filter(own).collect()
    }

    /// The first cell of each of its patches.
    pub fn corners(self) -> impl Iterator<Item = [u32; 2]> {
        let starts = (0..=(1 << self.level()) - PATCH_SIDE as u32).step_by(2);
        iproduct!(starts.clone(), starts).map(<[u32; 2]>::from)
    }

    /// The cell of its patch that a window shows whole, or `None` if it shows the whole picture.
    pub fn gate(self, window: [Span; 2]) -> Option<Node> {
        let [x, y] = window.map(|[start, end]| if start + end <= SIDE { 1 } else { 2 });
        (self != Scale::Surround).then(|| Node::from_cell(PATCH_LEVEL, x, y))
    }

    /// The nearest span that it allows, in fractions of the picture, unless the size is out of its range.
    pub fn confine(self, [start, end]: Span) -> Option<Span> {
        // A little past the stated limits, so that a window at a limit is not pressed against it.
        const LEEWAY: f32 = 0.93;
        match self {
            Scale::Part(_) => Some([start.max(0.0), end.min(1.0)])
                .filter(|[start, end]| (end - start) * self.side() >= LEAST_CELLS * LEEWAY),
            Scale::Surround => {
                Some([start.min(0.0), end.max(1.0)]).filter(|[start, end]| (end - start) * LEEWAY <= 2.0)
            }
        }
    }
}

//! Moves a hypothesis's window to where the stored cells support it best.

use itertools::{Itertools, iproduct};

use super::cells;
use super::predict::{PATCH_SIDE, Precision, Predictor, Span};
use super::shortlist::Hypothesis;
use super::windows::Scale;
use crate::copies::candidates::Collection;
use crate::copies::kernel::Patch;
use crate::error::Result;
use crate::kernel::Cpu;

/// The steps by which edges move, in cells.
const STEPS: [f32; 3] = [0.125, 0.0625, 0.03];
/// How a span's two edges move together: one, the other, both along, and both apart.
const MOVES: [Span; 4] = [[1.0, 0.0], [0.0, 1.0], [1.0, 1.0], [-1.0, 1.0]];
/// How far, in cells, the restarts are from the window.
const LEAP: f32 = 0.35;

/// One stored picture's cells at one level.
pub(super) struct Refiner<'a> {
    cpu: Cpu,
    query: &'a Predictor,
    scale: Scale,
    /// The cells along the picture.
    side: f32,
    /// Each patch, and its first cell.
    patches: Vec<([f32; 2], Patch)>,
}

impl<'a> Refiner<'a> {
    pub fn new(
        collection: &Collection,
        query: &'a Predictor,
        scale: Scale,
        hypothesis: Hypothesis,
        level: u8,
    ) -> Result<Refiner<'a>> {
        let starts = (0..1 << level).step_by(PATCH_SIDE);
        let patch = |(x, y): (u32, u32)| {
            Ok::<_, crate::Error>((
                [x as f32, y as f32],
                cells::patches(collection, &[hypothesis.row], level, [x, y])?[0],
            ))
        };
        let patches = iproduct!(starts.clone(), starts).map(patch).try_collect()?;
        Ok(Refiner { cpu: collection.source.cpu, query, scale, side: f32::from(1_u8 << level), patches })
    }

    fn weigh(&self, hypothesis: Hypothesis, window: [Span; 2]) -> Hypothesis {
        let mut evidence = 0.0;
        for (corner, patch) in &self.patches {
            let spans = [0, 1].map(|axis| window[axis].map(|edge| edge * self.side - corner[axis]));
            if spans.iter().all(|&[start, end]| end > 0.0 && start < PATCH_SIDE as f32) {
                evidence += self.query.template(spans, Precision::FINE).evidence(self.cpu, patch);
            }
        }
        // Each level has four times the cells, but neighbours repeat much of what they say.
        Hypothesis {
            window,
            evidence: self.scale.discount(evidence * self.scale.side() / self.side),
            ..hypothesis
        }
    }

    fn shifted(&self, span: Span, by: Span, cells: f32) -> Option<Span> {
        self.scale.confine([0, 1].map(|edge| span[edge] + by[edge] * cells / self.side))
    }

    /// Climbs from the hypothesis's window to the nearest peak.
    pub fn climb(&self, hypothesis: Hypothesis) -> Hypothesis {
        let mut best = self.weigh(hypothesis, hypothesis.window);
        for step in STEPS {
            for _ in 0..3 {
                let before = best.evidence;
                for (axis, by) in iproduct!(0..2, MOVES) {
                    let spans = [step, -step]
                        .into_iter()
                        .filter_map(|step| self.shifted(best.window[axis], by, step));
                    let mut trials = spans.filter(|&span| span != best.window[axis]).map(|span| {
                        self.weigh(
                            best,
                            if axis == 0 { [span, best.window[1]] } else { [best.window[0], span] },
                        )
                    });
                    best = trials.find(|trial| trial.evidence > best.evidence).unwrap_or(best);
                }
                if best.evidence == before {
                    break;
                }
            }
        }
        best
    }

    /// Also climbs from larger and smaller windows, since a cell looks much the same at another scale.
    pub fn polish(&self, hypothesis: Hypothesis) -> Hypothesis {
        const GROWTH: [Span; 2] = [[-1.0, 0.0], [0.0, 1.0]];
        let starts = iproduct!([LEAP, -LEAP], GROWTH, GROWTH).filter_map(|(leap, across, down)| {
            Some([
                self.shifted(hypothesis.window[0], across, leap)?,
                self.shifted(hypothesis.window[1], down, leap)?,
            ])
        });
        starts
            .map(|window| self.climb(Hypothesis { window, ..hypothesis }))
            .fold(hypothesis, |best, other| if other.evidence > best.evidence { other } else { best })
    }
}

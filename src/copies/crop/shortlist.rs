//! Tries a scale's windows on the stored pictures, and keeps the most promising.
//!
//! Every window shows one cell whole, its gate. Only pictures whose cell is near the gate are
//! compared in full, and in a large collection only those on the gate's nearest lines are read.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::cells;
use super::predict::{PATCH_SIDE, Precision, Predictor, Span};
use super::windows::Scale;
use crate::copies::candidates::Collection;
use crate::copies::kernel::{Gate, Patch, Points, Template, nearest_points, screen};
use crate::error::Result;
use crate::model::tile::LANES;
use crate::model::{Content, Node};
use crate::search::{ByNumber, Hit, Limit, TopK};
use crate::store::Row;
use crate::tree::{Checkpoint, Keyspace};

/// How far a stored cell may be from a gate: this much, and this share of the gate's texture.
const RADIUS: (f32, f32) = (7.0, 0.35);
/// A radius that lets every cell through.
const OPEN_RADIUS: f32 = 1000.0;
/// Up to this many pictures, every window is tried on every one.
const FEW: usize = 256;
/// Up to this many pictures, a scan takes no longer than the lines.
const SCANNED: usize = 50_000;
/// The lines that are read for each gate that is a cell, and for each that is the root.
const NEAREST_LINES: (usize, usize) = (132, 44);
/// The rows that a scan compares at once.
const BATCH: usize = 64;

/// A picture and a window on it, in fractions, that are worth a closer look.
#[derive(Clone, Copy, Debug)]
pub(super) struct Hypothesis {
    pub row: Row,
    pub window: [Span; 2],
    pub evidence: f32,
}

/// More evidence than sixteen cells can give. A shortlist keeps the least of what is left of this.
const CERTAINTY: f64 = 1024.0;

/// The `wanted` best hypotheses of one scale, best first.
pub(super) fn shortlist(
    collection: &Collection,
    query: &Predictor,
    scale: Scale,
    wanted: usize,
    scan: bool,
) -> Result<Vec<Hypothesis>> {
    let windows = scale.windows();
    let templates = windows.iter().map(|&window| query.template(window, Precision::COARSE)).collect();
    let shortlist = Shortlist { collection, scale, corners: scale.corners().collect(), windows, templates };
    let gates = shortlist.gates(query);
    let attempt = |checkpoints: &[&Checkpoint]| shortlist.run(&gates, checkpoints, wanted);
    if scan || collection.eligible.len() <= SCANNED {
        attempt(&[])
    } else {
        collection.source.with_lines(&[collection.colour], attempt)
    }
}

/// Gates by the cell of the patch that they predict; `None` is the root.
type Gates = BTreeMap<Option<Node>, Vec<Gate>>;

struct Shortlist<'a> {
    collection: &'a Collection<'a>,
    scale: Scale,
    /// Ascending.
    corners: Vec<[u32; 2]>,
    windows: Vec<[Span; 2]>,
    templates: Vec<Template>,
}

impl Shortlist<'_> {
    fn gates(&self, query: &Predictor) -> Gates {
        let mut gates = Gates::new();
        for (template, &window) in self.windows.iter().enumerate() {
            let cell = self.scale.gate(window);
            let (cells, lane) = match cell {
                Some(cell) => (*self.templates[template].cells(), cell.index()),
                None => (query.cells(window, PATCH_SIDE as f32).0, 0),
            };
            // A whole picture's colours change less than a cell's when the window is a little off.
            let slip = if cell.is_some() { 1.0 } else { 0.5 };
            let radius = if self.collection.eligible.len() <= FEW {
                OPEN_RADIUS
            } else {
                slip * (RADIUS.0 + RADIUS.1 * cells.texture()[lane])
            };
            gates.entry(cell).or_default().push(Gate {
                components: cells.gate(lane),
                squared_radius: radius * radius,
                template: template as u32,
            });
        }
        gates
    }

    /// A template's window on the patch at `corner`, in fractions of the picture.
    fn window(&self, template: u32, corner: [u32; 2]) -> [Span; 2] {
        let window = self.windows[template as usize];
        [0, 1].map(|axis| window[axis].map(|edge| (edge + corner[axis] as f32) / self.scale.side()))
    }

    fn run(&self, gates: &Gates, checkpoints: &[&Checkpoint], wanted: usize) -> Result<Vec<Hypothesis>> {
        let mut hypotheses = TopK::new(ByNumber, Limit { nearest: wanted, within: f64::INFINITY });
        let unindexed = self.collection.source.unindexed(checkpoints).flatten();
        let loose = unindexed.filter(|&row| self.collection.eligible.contains(row)).collect_vec();
        for &corner in &self.corners {
            let fits = |gate: &Gate| {
                self.window(gate.template, corner)
                    .into_iter()
                    .all(|span| self.scale.confine(span) == Some(span))
            };
            let gates = gates
                .iter()
                .map(|(&cell, gates)| (cell, gates.iter().copied().filter(fits).collect_vec()))
                .collect_vec();
            for rows in loose.chunks(BATCH) {
                self.compare(
                    rows,
                    corner,
                    gates.iter().map(|(cell, gates)| (*cell, &gates[..])),
                    &mut hypotheses,
                )?;
            }
            for (checkpoint, (cell, gates)) in checkpoints.iter().cartesian_product(&gates) {
                self.follow_lines(checkpoint, corner, (*cell, gates), &mut hypotheses)?;
            }
        }
        let Ok(hits) = hypotheses.finish();
        let hypothesis = |Hit { row, distance, placement }| {
            let corner = self.corners[placement / self.windows.len()];
            let window = self.window((placement % self.windows.len()) as u32, corner);
            Hypothesis { row, window, evidence: (CERTAINTY - distance) as f32 }
        };
        Ok(hits.into_iter().map(hypothesis).collect())
    }

    /// Compares the rows on each gate's nearest lines, in the keyspace of the gates' node.
    fn follow_lines(
        &self,
        checkpoint: &Checkpoint,
        corner: [u32; 2],
        (cell, gates): (Option<Node>, &[Gate]),
        hypotheses: &mut TopK<ByNumber>,
    ) -> Result<()> {
        let source = self.collection.source;
        let node = cell.map_or(Node::ROOT, |cell| {
            Node::from_cell(self.scale.level(), corner[0] + cell.cell().0, corner[1] + cell.cell().1)
        });
        let lines = checkpoint.lines(Keyspace::new(source.view.schema(), self.collection.colour, node));
        let mut middles = Vec::new();
        for tile in 0..lines.count.div_ceil(LANES) {
            let corners = lines.corners(Content::Vector, 0, tile)?;
            let (low, high) = corners.split_at(corners.len() / 2);
            middles.extend(low.iter().zip(high).map(|(low, high)| low.midpoint(*high)));
        }
        let points = cells::points(self.collection, &middles, lines.count);
        let mut chosen = vec![Vec::new(); points.len() * LANES];
        let count = if cell.is_some() { NEAREST_LINES.0 } else { NEAREST_LINES.1 };
        nearest_points(source.cpu, gates, &points, count, |gate, line| chosen[line].push(gates[gate]));
        let mut rows = Vec::new();
        for (line, gates) in chosen[..lines.count].iter().enumerate().filter(|(_, gates)| !gates.is_empty()) {
            rows.clear();
            lines.postings([line].into_iter(), |stretch| {
                rows.extend(stretch.filter(|&row| self.collection.eligible.contains(row)))
            })?;
            rows.chunks(2 * BATCH)
                .try_for_each(|rows| self.compare(rows, corner, [(cell, &gates[..])], hypotheses))?;
        }
        Ok(())
    }

    fn compare<'a>(
        &self,
        rows: &[Row],
        corner: [u32; 2],
        gates: impl IntoIterator<Item = (Option<Node>, &'a [Gate])>,
        hypotheses: &mut TopK<ByNumber>,
    ) -> Result<()> {
        let patches = cells::patches(self.collection, rows, self.scale.level(), corner)?;
        let mut best = vec![((CERTAINTY - hypotheses.threshold()) as f32, u32::MAX); rows.len()];
        for (cell, gates) in gates {
            let of_cell = |cell: Node, patches: &[Patch]| {
                Points::new(patches.iter().map(|patch| patch.gate(cell.index())))
            };
            let points = match cell {
                Some(cell) => patches.chunks(LANES).map(|patches| of_cell(cell, patches)).collect(),
                None => cells::roots(self.collection, rows)?,
            };
            screen(self.collection.source.cpu, (&self.templates, gates), (&patches, &points), &mut best);
        }
        for (&row, (evidence, template)) in rows.iter().zip(best).filter(|(_, best)| best.1 != u32::MAX) {
            let placement = self.corners.partition_point(|&other| other < corner) * self.windows.len()
                + template as usize;
            let Ok(()) = hypotheses.offer(Hit { row, distance: CERTAINTY - f64::from(evidence), placement });
        }
        Ok(())
    }
}

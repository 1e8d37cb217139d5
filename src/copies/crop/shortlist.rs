//! Tries a family's windows on the stored pictures, and keeps the most promising.
//!
//! Every window shows one cell whole, its anchor. Only pictures whose cell is near the anchor are
//! compared in full, and in a large collection only those on the anchor's nearest lines are read.

use std::collections::{BTreeMap, HashMap};

use itertools::Itertools;

use super::cells;
use super::predict::{PATCH_SIDE, Precision, Predictor, Span};
use super::windows::Family;
use crate::copies::candidates::Collection;
use crate::error::Result;
use crate::kernel::{Anchor, Moorings, Patch, Pattern, nearest_moorings, screen};
use crate::model::tile::LANES;
use crate::model::{Content, Node};
use crate::store::Row;
use crate::tree::{Checkpoint, Keyspace};

/// How far a stored cell may be from an anchor: this much, and this share of the anchor's texture.
const REACH: (f32, f32) = (7.0, 0.35);
/// Up to this many pictures, every window is tried on every one.
const FEW: usize = 256;
/// Up to this many pictures, a scan takes no longer than the lines.
const SCANNED: usize = 50_000;
/// The lines that are read for each anchor that is a cell, and for each that is the root.
const NEAREST_LINES: (usize, usize) = (132, 44);
/// The rows that a scan compares at once.
const BATCH: usize = 64;

/// A picture and a window on it, in fractions, that are worth a closer look.
#[derive(Clone, Copy, Debug)]
pub(super) struct Lead {
    pub row: Row,
    pub window: [Span; 2],
    pub evidence: f32,
}

/// The best lead of each of the best pictures so far.
struct Leads {
    wanted: usize,
    /// No lead below this will be among them.
    floor: f32,
    best: HashMap<Row, Lead>,
}

impl Leads {
    fn offer(&mut self, lead: Lead) {
        let best = self.best.entry(lead.row).or_insert(lead);
        if lead.evidence > best.evidence {
            *best = lead;
        }
        if self.best.len() >= 2 * self.wanted {
            let kept = self.take();
            self.floor = kept.last().map_or(self.floor, |lead| lead.evidence);
            self.best.extend(kept.into_iter().map(|lead| (lead.row, lead)));
        }
    }

    fn take(&mut self) -> Vec<Lead> {
        let leads = self.best.drain().map(|(_, lead)| lead);
        leads
            .sorted_by(|a, b| b.evidence.total_cmp(&a.evidence).then(a.row.cmp(&b.row)))
            .take(self.wanted)
            .collect()
    }
}

/// The `wanted` best leads of one family, best first.
pub(super) fn shortlist(
    collection: &Collection,
    query: &Predictor,
    family: Family,
    wanted: usize,
    scan: bool,
) -> Result<Vec<Lead>> {
    let windows = family.windows();
    let patterns = windows.iter().map(|&window| query.pattern(window, Precision::COARSE)).collect();
    let shortlist = Shortlist { collection, family, windows, patterns };
    let anchors = shortlist.anchors(query);
    let attempt = |checkpoint| shortlist.run(&anchors, checkpoint, wanted);
    match collection
        .source
        .checkpoint
        .filter(|checkpoint| !scan && collection.len() > SCANNED && checkpoint.is_sound())
    {
        Some(checkpoint) => {
            attempt(Some(checkpoint)).or_else(|error| checkpoint.blame(error).and_then(|()| attempt(None)))
        }
        None => attempt(None),
    }
}

/// Anchors by the cell of the patch that they predict; `None` is the root.
type Anchors = BTreeMap<Option<Node>, Vec<Anchor>>;

struct Shortlist<'a> {
    collection: &'a Collection<'a>,
    family: Family,
    windows: Vec<[Span; 2]>,
    patterns: Vec<Pattern>,
}

impl Shortlist<'_> {
    fn anchors(&self, query: &Predictor) -> Anchors {
        let mut anchors = Anchors::new();
        for (pattern, &window) in self.windows.iter().enumerate() {
            let cell = self.family.anchor(window);
            let (cells, lane) = match cell {
                Some(cell) => (*self.patterns[pattern].cells(), cell.index()),
                None => (query.cells(window, PATCH_SIDE as f32).0, 0),
            };
            // A whole picture's colours change less than a cell's when the window is a little off.
            let slip = if cell.is_some() { 1.0 } else { 0.5 };
            let reach = if self.collection.len() <= FEW {
                1000.0
            } else {
                slip * (REACH.0 + REACH.1 * cells.texture()[lane])
            };
            anchors.entry(cell).or_default().push(Anchor {
                traits: cells.anchor(lane),
                reach: reach * reach,
                pattern: pattern as u32,
            });
        }
        anchors
    }

    /// A pattern's window on the patch at `corner`, in fractions of the picture.
    fn window(&self, pattern: u32, corner: [u32; 2]) -> [Span; 2] {
        let window = self.windows[pattern as usize];
        [0, 1].map(|axis| window[axis].map(|edge| (edge + corner[axis] as f32) / self.family.side()))
    }

    fn run(&self, anchors: &Anchors, checkpoint: Option<&Checkpoint>, wanted: usize) -> Result<Vec<Lead>> {
        let mut leads = Leads { wanted, floor: f32::MIN, best: HashMap::new() };
        let first_loose = checkpoint.map_or(0, |checkpoint| checkpoint.now().rows);
        let loose = self.collection.rows().filter(|&row| row >= first_loose).collect_vec();
        for corner in self.family.corners() {
            let fits = |anchor: &Anchor| {
                self.window(anchor.pattern, corner)
                    .into_iter()
                    .all(|span| self.family.confine(span) == Some(span))
            };
            let anchors = anchors
                .iter()
                .map(|(&cell, anchors)| (cell, anchors.iter().copied().filter(fits).collect_vec()))
                .collect_vec();
            for rows in loose.chunks(BATCH) {
                self.compare(
                    rows,
                    corner,
                    anchors.iter().map(|(cell, anchors)| (*cell, &anchors[..])),
                    &mut leads,
                )?;
            }
            for (checkpoint, (cell, anchors)) in checkpoint.into_iter().cartesian_product(&anchors) {
                self.follow_lines(checkpoint, corner, (*cell, anchors), &mut leads)?;
            }
        }
        Ok(leads.take())
    }

    /// Compares the rows on each anchor's nearest lines, in the keyspace of the anchors' node.
    fn follow_lines(
        &self,
        checkpoint: &Checkpoint,
        corner: [u32; 2],
        (cell, anchors): (Option<Node>, &[Anchor]),
        leads: &mut Leads,
    ) -> Result<()> {
        let source = self.collection.source;
        let node = cell.map_or(Node::ROOT, |cell| {
            Node::from_cell(self.family.level(), corner[0] + cell.cell().0, corner[1] + cell.cell().1)
        });
        let lines = checkpoint.lines(Keyspace::new(source.view.schema(), self.collection.colour, node));
        let mut middles = Vec::new();
        for tile in 0..lines.count.div_ceil(LANES) {
            let corners = lines.corners(Content::Vector, 0, tile)?;
            let (low, high) = corners.split_at(corners.len() / 2);
            middles.extend(low.iter().zip(high).map(|(low, high)| low.midpoint(*high)));
        }
        let moorings = cells::moorings(self.collection, &middles, lines.count);
        let mut chosen = vec![Vec::new(); moorings.len() * LANES];
        let count = if cell.is_some() { NEAREST_LINES.0 } else { NEAREST_LINES.1 };
        nearest_moorings(source.cpu, anchors, &moorings, count, |anchor, line| {
            chosen[line].push(anchors[anchor])
        });
        let mut rows = Vec::new();
        for (line, anchors) in
            chosen[..lines.count].iter().enumerate().filter(|(_, anchors)| !anchors.is_empty())
        {
            rows.clear();
            lines.runs(&[line], |run| rows.extend(run.filter(|&row| self.collection.contains(row))))?;
            rows.chunks(2 * BATCH)
                .try_for_each(|rows| self.compare(rows, corner, [(cell, &anchors[..])], leads))?;
        }
        Ok(())
    }

    fn compare<'a>(
        &self,
        rows: &[Row],
        corner: [u32; 2],
        anchors: impl IntoIterator<Item = (Option<Node>, &'a [Anchor])>,
        leads: &mut Leads,
    ) -> Result<()> {
        let patches = cells::patches(self.collection, rows, self.family.level(), corner)?;
        let mut best = vec![(leads.floor, u32::MAX); rows.len()];
        for (cell, anchors) in anchors {
            let of_cell = |cell: Node, patches: &[Patch]| {
                Moorings::new(patches.iter().map(|patch| patch.anchor(cell.index())))
            };
            let moorings = match cell {
                Some(cell) => patches.chunks(LANES).map(|patches| of_cell(cell, patches)).collect(),
                None => cells::roots(self.collection, rows)?,
            };
            screen(self.collection.source.cpu, (&self.patterns, anchors), (&patches, &moorings), &mut best);
        }
        for (&row, (evidence, pattern)) in rows.iter().zip(best).filter(|(_, best)| best.1 != u32::MAX) {
            leads.offer(Lead { row, window: self.window(pattern, corner), evidence });
        }
        Ok(())
    }
}

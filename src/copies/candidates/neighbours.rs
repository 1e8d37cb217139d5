//! Scans shapes for those that correlate best with one picture's, under crops, turns and mirrors.

use std::collections::HashMap;

use itertools::Itertools;

use super::collection::Collection;
use super::dct::transposed;
use super::shape::{ALL, Guess, OFF_AXIS, Shape};
use crate::copies::kernel::{Coefficients, ShapeTile, correlate_shapes, expand_shapes};
use crate::copies::pose::Pose;
use crate::error::Result;
use crate::kernel::Cpu;
use crate::model::Transform;
use crate::model::tile::LANES;
use crate::search::{ByNumber, Hit, Limit, TopK};
use crate::store::Row;

/// Among more pictures than this, heavy crops and frames are not looked for: it would take too long, and
/// too many strangers would come first.
pub(in crate::copies) const MOST_SCANNED: usize = 250_000;
/// A scan's probes are coarse, so its correlations may be this much below a pair's own.
const SCAN_LOSS: f32 = 0.15;
/// The tiles that are expanded at a time.
const BATCH: usize = 64;

/// The correlation that makes a pair worth decoding among so many pictures. A fifth or so of pictures
/// have a stranger above it.
fn least_correlation(pictures: usize) -> f32 {
    const AMONG_A_THOUSAND: f32 = 0.7;
    const EACH_DOUBLING: f32 = 0.018;
    AMONG_A_THOUSAND + EACH_DOUBLING * (pictures.max(16) as f32 / 1000.0).log2()
}

/// Whether a pair is worth decoding. Of all the poses tried, only one leaves a picture in place, so far
/// fewer strangers reach a correlation there.
fn is_likely(guesses: &[Guess], least: f32) -> bool {
    const IN_PLACE: f32 = 0.12;
    let allowance = |pose| if pose == Pose::whole(Transform::None) { IN_PLACE } else { 0.0 };
    guesses.iter().any(|guess| guess.distance <= 1.0 - least + allowance(guess.pose))
}

/// The best few so far, and all that reach a ceiling.
struct Shortlist {
    best: TopK<ByNumber>,
    ceiling: f32,
    plain: Vec<Row>,
}

impl Shortlist {
    fn new(wanted: usize, floor: f32, ceiling: f32) -> Shortlist {
        let limit = Limit { nearest: wanted, within: f64::from(1.0 - floor) };
        Shortlist { best: TopK::new(ByNumber, limit), ceiling, plain: Vec::new() }
    }

    /// The correlation that a later one must exceed.
    fn floor(&self) -> f32 {
        self.ceiling.min(1.0 - self.best.threshold() as f32)
    }

    fn offer(&mut self, row: Row, correlation: f32) {
        self.plain.extend((correlation >= self.ceiling).then_some(row));
        let Ok(()) =
            self.best.offer(Hit { row, distance: (1.0 - correlation).max(0.0).into(), placement: 0 });
    }

    fn rows(self) -> impl Iterator<Item = Row> {
        let Ok(best) = self.best.finish();
        best.into_iter().map(|hit| hit.row).chain(self.plain).unique()
    }
}

fn with_transposes(probes: impl IntoIterator<Item = Coefficients>) -> Vec<[Coefficients; 2]> {
    probes.into_iter().map(|probe| [probe, transposed(&probe)]).collect()
}

/// Shapes in memory, for finding the neighbours of each.
pub(in crate::copies) struct Shapes {
    shapes: Vec<Shape>,
    tiles: Vec<ShapeTile>,
}

impl Shapes {
    pub fn new(shapes: Vec<Shape>) -> Shapes {
        let mut tiles = vec![[[0.0; LANES]; 64]; shapes.len().div_ceil(LANES)];
        for (position, shape) in shapes.iter().enumerate() {
            for (lanes, &value) in tiles[position / LANES].iter_mut().zip(shape.unit(&ALL).as_flattened()) {
                lanes[position % LANES] = value;
            }
        }
        Shapes { shapes, tiles }
    }

    /// Of the shapes that `counts` lets through, the nearest few that may be this one or a part of it.
    /// A picture that this one is a part of finds it in turn.
    pub fn neighbours(
        &self,
        cpu: Cpu,
        own: usize,
        transforms: &[Transform],
        counts: impl Fn(usize) -> bool,
    ) -> Vec<(usize, Vec<Guess>)> {
        /// How many are looked at closely, and how many are returned.
        const WANTED: (usize, usize) = (10, 4);
        let (shape, least) = (&self.shapes[own], least_correlation(self.shapes.len()));
        let mut shortlist = Shortlist::new(WANTED.0, least - SCAN_LOSS, f32::INFINITY);
        correlate_shapes(
            cpu,
            &self.tiles,
            &with_transposes(shape.probes_of_parts(true)),
            shortlist.floor(),
            |other, correlation| {
                if counts(other) {
                    shortlist.offer(other as Row, correlation);
                }
                shortlist.floor()
            },
        );
        let guessed = shortlist
            .rows()
            .map(|row| row as usize)
            .map(|other| (other, shape.guesses(&self.shapes[other], transforms)));
        let near = guessed.filter(|found| is_likely(&found.1, least));
        near.k_smallest_by(WANTED.1, |a, b| {
            Guess::least_distance(&a.1).total_cmp(&Guess::least_distance(&b.1))
        })
        .collect()
    }
}

/// The stored pictures that may be related to one with this shape, each with how that one may lie on it.
/// With `in_frames`, also the few that are likeliest to show it inside a frame.
pub(in crate::copies) fn stored_neighbours(
    collection: &Collection,
    shape: &Shape,
    transforms: &[Transform],
    in_frames: bool,
) -> Result<HashMap<Row, Vec<Guess>>> {
    /// How many are looked at closely, besides all that plainly correlate, and how many as frames.
    const WANTED: (usize, usize) = (32, 6);
    /// A frame and its text leave less of a correlation.
    const FRAME_LOSS: f32 = 0.05;
    let (is_wide, least) =
        (collection.eligible.len() <= MOST_SCANNED, least_correlation(collection.eligible.len()));
    let stored = |row: Row| {
        let record = collection.record(row)?;
        Ok::<_, crate::Error>(Shape::of_sketch(&collection.sketch(row)?, (record.width, record.height)))
    };
    let mut found = HashMap::new();
    let probes = with_transposes(shape.probes_of_parts(is_wide).chain(shape.probes_of_wholes(is_wide)));
    for row in scan(collection, &probes, &ALL, Shortlist::new(WANTED.0, least - SCAN_LOSS, least))? {
        found.insert(row, shape.guesses(&stored(row)?, transforms));
    }
    found.retain(|_, guesses| is_likely(guesses, least));
    if in_frames && is_wide {
        let frames = shape.probes_of_frames();
        let probes = with_transposes(frames.iter().map(|frame| frame.1));
        let shortlist = Shortlist::new(WANTED.1 + found.len(), least - FRAME_LOSS, f32::INFINITY);
        for row in scan(collection, &probes, &OFF_AXIS, shortlist)? {
            found.entry(row).or_default().extend(stored(row)?.guess_as_frame(&frames, transforms));
        }
    }
    Ok(found)
}

fn scan(
    collection: &Collection,
    probes: &[[Coefficients; 2]],
    kept: &Coefficients,
    mut shortlist: Shortlist,
) -> Result<Vec<Row>> {
    let (cpu, mut expanded) = (collection.source.cpu, Vec::new());
    for part in collection.shape_tiles() {
        let (rows, tiles) = part?;
        for (tiles, first) in tiles.chunks(BATCH).zip(rows.clone().step_by(BATCH * LANES)) {
            expanded.clear();
            expanded.extend(tiles.iter().map(|tile| expand_shapes(cpu, tile, kept)));
            correlate_shapes(cpu, &expanded, probes, shortlist.floor(), |position, correlation| {
                let row = first + position as Row;
                if rows.contains(&row) && collection.eligible.contains(row) {
                    shortlist.offer(row, correlation);
                }
                shortlist.floor()
            });
        }
    }
    Ok(shortlist.rows().collect())
}

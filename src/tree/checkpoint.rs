//! Reading a checkpoint: one run's lines as flat arrays, with the index over them.
//!
//! The index boxes each sixteen neighbouring lines, then each sixteen of those boxes, and so on
//! up to a single tile. Its *tier* 0 is the lines' own boxes.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};

use serde::{Deserialize, Serialize};

use super::line::{Corners, Line};
use super::{Keyspace, postings};
use crate::error::{Error, Result};
use crate::kernel::prefetch;
use crate::model::tile::{self, LANES};
use crate::model::{Content, FeatureSpec, Schema};
use crate::store::{FileEntry, Folder, Paged, Row, Run, Section, format1};

/// Vector boxes, summary boxes, spheres, offsets and postings.
const SECTIONS_PER_KEYSPACE: usize = 5;

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Meta {
    pub rows: Range<Row>,
    /// How many lines each keyspace has.
    pub lines: Vec<u32>,
}

#[derive(Debug)]
pub(crate) struct Checkpoint {
    pub entry: FileEntry,
    file: Paged,
    meta: Meta,
    pub(super) features: Vec<Option<usize>>,
    damaged: AtomicBool,
}

impl Checkpoint {
    pub fn open(folder: &Folder, run: &Run, schema: &Schema) -> Result<Checkpoint> {
        let file = Paged::open(folder.checkpoint(run.checkpoint.number), Some(run.checkpoint))?;
        let convert = |old: format1::CheckpointFooter| Meta { rows: 0..old.rows, lines: old.lines };
        let meta = if file.is_format_1() { convert(file.fields()?) } else { file.fields()? };
        let keyspaces = meta.lines.len();
        let is_inside = |(place, spec): (&Option<usize>, &FeatureSpec)| {
            place.is_none_or(|first| first.saturating_add(spec.nodes().count()) <= keyspaces)
        };
        let fits = meta.rows == run.rows
            && run.features.iter().zip(schema.features()).all(is_inside)
            && meta.lines.iter().all(|&lines| (1..=run.rows.len()).contains(&(lines as usize)))
            && file.section_count() == keyspaces * SECTIONS_PER_KEYSPACE;
        if fits {
            Ok(Checkpoint {
                entry: run.checkpoint,
                file,
                meta,
                features: run.features.clone(),
                damaged: AtomicBool::new(false),
            })
        } else {
            Err(file.damaged("it does not fit the store"))
        }
    }

    pub fn file(&self) -> &Paged {
        &self.file
    }

    /// Whether no damage has been found in it so far.
    pub fn is_sound(&self) -> bool {
        !self.damaged.load(Ordering::Relaxed)
    }

    /// Takes the checkpoint out of use if `error` is damage to it. Any other error comes back.
    pub fn mark_corrupt(&self, error: Error) -> Result<()> {
        if !matches!(&error, Error::Damaged { path, .. } if path == self.file.path()) {
            return Err(error);
        }
        if !self.damaged.swap(true, Ordering::Relaxed) {
            Checkpoint::warn(&error);
        }
        Ok(())
    }

    pub fn warn(error: &Error) {
        let cause = match error {
            Error::Damaged { path, problem } => format!("{path:?} is damaged: {problem}"),
            other => other.to_string(),
        };
        tracing::warn!(
            "{cause}; searches scan its rows until a writer finds that too, or `compact` rebuilds it"
        );
    }

    /// The rows of its run.
    pub fn rows(&self) -> Range<Row> {
        self.meta.rows.clone()
    }

    /// Whether it has lines for a feature. If not, none of its rows has that.
    pub fn has(&self, feature: usize) -> bool {
        self.features[feature].is_some()
    }

    pub fn keyspaces(&self, schema: &Schema) -> impl Iterator<Item = Keyspace> {
        Keyspace::all(schema, &self.features)
    }

    /// `keyspace` is one of its own.
    pub fn lines(&self, keyspace: Keyspace) -> Lines<'_> {
        let place = self.features[keyspace.feature].expect("the run has the feature") + keyspace.position;
        let section = |position| self.file.section(place * SECTIONS_PER_KEYSPACE + position);
        Lines {
            checkpoint: self,
            keyspace,
            count: self.meta.lines[place] as usize,
            boxes: [section(0), section(1)],
            spheres: section(2),
            offsets: section(3),
            postings: section(4),
        }
    }
}

/// One keyspace of a checkpoint.
#[derive(Clone, Copy)]
pub(crate) struct Lines<'a> {
    checkpoint: &'a Checkpoint,
    pub keyspace: Keyspace,
    pub count: usize,
    boxes: [Section<'a>; 2],
    spheres: Section<'a>,
    offsets: Section<'a>,
    postings: Section<'a>,
}

impl<'a> Lines<'a> {
    /// How many boxes a tier has.
    pub(super) fn tier_len(&self, tier: u32) -> usize {
        ((self.count - 1) >> (LANES.ilog2() * tier)) + 1
    }

    /// The tier that is a single tile.
    pub(super) fn top_tier(&self) -> u32 {
        (self.count - 1).max(1).ilog(LANES)
    }

    /// A tile of low corners and one of high.
    #[inline]
    pub fn corners(&self, content: Content, tier: u32, tile: usize) -> Result<&'a [u8]> {
        let (start, len) = self.corners_at(tier, tile);
        self.boxes[content as usize].read(start, len)
    }

    #[inline]
    fn corners_at(&self, tier: u32, tile: usize) -> (usize, usize) {
        let below: usize = (1..=tier).map(|above| self.tier_len(above)).sum();
        let len = 2 * LANES * self.keyspace.dims;
        ((below + tile) * len, len)
    }

    /// Starts loading what a search reads when it reaches a line (depth 0) or a tile of the tier below `depth`.
    #[inline]
    pub(super) fn prefetch(&self, content: Content, depth: u32, position: usize) {
        let Some(tier) = depth.checked_sub(1) else { return self.offsets.prefetch(8 * position, 8) };
        let (start, len) = self.corners_at(tier, position);
        self.boxes[content as usize].prefetch(start, len);
    }

    /// The centroids of sixteen lines as a tile, and their radii.
    pub(super) fn spheres(&self, tile: usize) -> Result<(&'a [u8], [f32; LANES])> {
        let size = LANES * (self.keyspace.dims + 4);
        let (centroids, radii) = self.spheres.read(tile * size, size)?.split_at(LANES * self.keyspace.dims);
        Ok((centroids, std::array::from_fn(|lane| f32::from_le_bytes(radii.as_chunks().0[lane]))))
    }

    /// The mean number of rows on a line.
    pub fn mean_rows(&self) -> usize {
        self.checkpoint.meta.rows.len() / self.count
    }

    /// Hands over each stretch of neighbouring rows on these lines.
    #[inline]
    pub fn postings(
        &self,
        mut lines: impl Iterator<Item = usize>,
        mut each: impl FnMut(Range<Row>),
    ) -> Result<()> {
        // Finding several lists before reading any lets their cache misses overlap.
        loop {
            let (mut lists, mut found) = ([&[][..]; LANES], 0);
            for (list, line) in lists.iter_mut().zip(&mut lines) {
                *list = self.postings.between(&self.offsets, line)?;
                prefetch(list, 0, list.len());
                found += 1;
            }
            for list in &lists[..found] {
                postings::decode(
                    self.postings.onwards(list),
                    list.len(),
                    self.checkpoint.meta.rows.end,
                    &mut each,
                )
                .ok_or_else(|| self.damaged("a posting list is malformed"))?;
            }
            if found < LANES {
                return Ok(());
            }
        }
    }

    /// A line's centroid and radius.
    pub fn sphere(&self, line: usize) -> Result<(Vec<u8>, f32)> {
        let (centroids, radii) = self.spheres(line / LANES)?;
        Ok((self.lane(centroids, line), radii[line % LANES]))
    }

    pub(super) fn box_at(&self, content: Content, tier: u32, position: usize) -> Result<Corners> {
        let (low, high) = self.corners(content, tier, position / LANES)?.split_at(LANES * self.keyspace.dims);
        Ok(Corners { low: self.lane(low, position), high: self.lane(high, position) })
    }

    fn lane(&self, tile: &[u8], position: usize) -> Vec<u8> {
        let mut vector = vec![0; self.keyspace.dims];
        tile::get(tile, position % LANES, &mut vector);
        vector
    }

    pub(super) fn line(&self, line: usize) -> Result<Line> {
        let (centroid, radius) = self.sphere(line)?;
        let boxes = self
            .keyspace
            .contents()
            .iter()
            .map(|&content| self.box_at(content, 0, line))
            .collect::<Result<_>>()?;
        Ok(Line { centroid, radius, boxes, postings: self.postings.between(&self.offsets, line)?.to_vec() })
    }

    pub(super) fn all(&self) -> Result<Vec<Line>> {
        (0..self.count).map(|line| self.line(line)).collect()
    }

    pub(super) fn damaged(&self, problem: &str) -> Error {
        self.checkpoint.file.damaged(format_args!("in the lines of node {}, {problem}", self.keyspace.node))
    }
}

//! Reading a checkpoint: every keyspace's lines as flat arrays, with the index over them.
//!
//! The index boxes each sixteen neighbouring lines, then each sixteen of those boxes, and so on
//! up to a single tile. Its *tier* 0 is the lines' own boxes.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};

use serde::{Deserialize, Serialize};

use super::line::{Corners, Line};
use super::sled_folder::FileDigest;
use super::{Keyspace, postings};
use crate::error::{Error, Result};
use crate::kernel::prefetch;
use crate::model::Content;
use crate::model::tile::{self, LANES};
use crate::store::{FileEntry, Folder, Paged, Row, Section, View};

/// Vector boxes, summary boxes, spheres, offsets and postings.
const SECTIONS_PER_KEYSPACE: usize = 5;

/// What decides when the lines are built anew.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Shape {
    pub rows: Row,
    /// The mean side of the boxes of the keyspace that orders the rows.
    pub width: f32,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Meta {
    pub numbering: u64,
    pub now: Shape,
    pub clustered: Shape,
    /// How many lines each keyspace has.
    pub lines: Vec<u32>,
    /// The files of the sled folder as it was closed.
    pub sled_files: Vec<FileDigest>,
}

#[derive(Debug)]
pub(crate) struct Checkpoint {
    pub entry: FileEntry,
    file: Paged,
    pub(super) meta: Meta,
    damaged: AtomicBool,
}

impl Checkpoint {
    pub fn open(folder: &Folder, entry: FileEntry, view: &View) -> Result<Checkpoint> {
        let (file, meta): (_, Meta) = Paged::open(folder.checkpoint(entry.number), Some(entry))?;
        let keyspaces = Keyspace::all(view.schema()).count();
        let fits = meta.numbering == view.manifest.numbering
            && meta.clustered.rows <= meta.now.rows
            && meta.now.rows <= view.rows()
            && meta.lines.len() == keyspaces
            && meta.lines.iter().all(|lines| (1..=meta.now.rows).contains(lines))
            && file.section_count() == keyspaces * SECTIONS_PER_KEYSPACE;
        if fits {
            Ok(Checkpoint { entry, file, meta, damaged: AtomicBool::new(false) })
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
        tracing::warn!("{cause}; searches scan until the next writer rebuilds it");
    }

    /// The lines as they are. Rows from `rows` on are on no line.
    pub fn now(&self) -> Shape {
        self.meta.now
    }

    /// The lines as the last re-clustering left them.
    pub fn clustered(&self) -> Shape {
        self.meta.clustered
    }

    pub fn lines(&self, keyspace: Keyspace) -> Lines<'_> {
        let section = |position| self.file.section(keyspace.position * SECTIONS_PER_KEYSPACE + position);
        Lines {
            checkpoint: self,
            keyspace,
            count: self.meta.lines[keyspace.position] as usize,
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
        self.checkpoint.meta.now.rows as usize / self.count
    }

    /// Hands over each run of rows on these lines.
    #[inline]
    pub fn runs(&self, lines: &[usize], mut each: impl FnMut(Range<Row>)) -> Result<()> {
        // Finding several lists before reading any lets their cache misses overlap.
        for lines in lines.chunks(LANES) {
            let mut lists = [&[][..]; LANES];
            for (list, &line) in lists.iter_mut().zip(lines) {
                *list = self.postings.between(&self.offsets, line)?;
                prefetch(list, 0, list.len());
            }
            for list in &lists[..lines.len()] {
                postings::decode(
                    self.postings.onwards(list),
                    list.len(),
                    self.checkpoint.meta.now.rows,
                    &mut each,
                )
                .ok_or_else(|| self.damaged("a posting list is malformed"))?;
            }
        }
        Ok(())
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

    pub(super) fn damaged(&self, problem: &str) -> Error {
        self.checkpoint.file.damaged(format_args!("in the lines of node {}, {problem}", self.keyspace.node))
    }
}

//! Sizes and shapes, for people to look at.

use std::collections::BTreeMap;

use serde::Serialize;
use walkdir::WalkDir;

use super::Snapshot;
use crate::error::{Result, require};
use crate::filter::Filter;
use crate::model::{AttributeType, Node};
use crate::store::Run;
use crate::tree::{Keyspace, Lines};

/// The size and shape of a database.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Stats {
    /// The number of images.
    pub images: usize,
    /// The size of all its files.
    pub bytes: u64,
    /// The part of that in the descriptor store.
    pub store_bytes: u64,
    /// The part in checkpoints.
    pub checkpoint_bytes: u64,
    /// The part in sled.
    pub sled_bytes: u64,
    /// The levels of the quadtree.
    pub levels: u8,
    /// Each feature, in the text form of a [`FeatureSpec`](crate::FeatureSpec).
    pub features: Vec<String>,
    /// For each feature that some records lack, how many do.
    pub lacking: BTreeMap<String, usize>,
    /// The type of each of the caller's own attributes.
    pub attributes: BTreeMap<String, AttributeType>,
    /// The number of segment files.
    pub segments: usize,
    /// The number of runs, each of which has lines of its own.
    pub runs: usize,
    /// Rows that were removed or replaced and still take space.
    pub removed: usize,
    /// Images that are on no line yet, which searches scan.
    pub unindexed: usize,
    /// Files that could not be decoded.
    pub failed: usize,
    /// Every keyspace; none if the database is too small to have lines.
    pub nodes: Vec<NodeStats>,
}

/// One keyspace.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct NodeStats {
    /// The feature's name.
    pub feature: String,
    /// The node.
    pub node: Node,
    /// How many lines it has, in all runs.
    pub lines: usize,
}

/// One line.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct LineStats {
    /// The feature's name.
    pub feature: String,
    /// The line's position in its keyspace, counted across the runs.
    pub line: usize,
    /// The mean of its vectors when it was made.
    pub centroid: Vec<u8>,
    /// The default distance from the centroid to its furthest vector.
    pub radius: f32,
    /// How many images are on it.
    pub images: usize,
}

impl Snapshot {
    /// Counts and sizes, without reading the descriptors.
    ///
    /// # Errors
    /// [`Error::Damaged`](crate::Error::Damaged).
    pub fn stats(&self) -> Result<Stats> {
        let (manifest, schema) = (&self.view.manifest, self.schema());
        let store_bytes = manifest.segments.iter().map(|segment| segment.file.len).sum();
        let checkpoints: Vec<_> = self.checkpoints.iter().flatten().map(|checkpoint| &**checkpoint).collect();
        let checkpoint_bytes = checkpoints.iter().map(|checkpoint| checkpoint.entry.len).sum();
        let sleds = manifest.runs.iter().filter_map(|run| run.sled);
        let sled_files = sleds.flat_map(|sled| WalkDir::new(self.folder.tree(sled.number))).flatten();
        let sled_bytes = sled_files
            .filter_map(|entry| entry.metadata().ok())
            .filter(|file| file.is_file())
            .map(|file| file.len())
            .sum();
        let places =
            Run::places(schema, |feature| checkpoints.iter().any(|checkpoint| checkpoint.has(feature)));
        let nodes = Keyspace::all(schema, &places).map(|keyspace| NodeStats {
            feature: schema.features()[keyspace.feature].name().to_owned(),
            node: keyspace.node,
            lines: self.lines(keyspace).map(|lines| lines.count).sum(),
        });
        let mut lacking = BTreeMap::new();
        for spec in schema.features() {
            let count = self.count(Filter::lacking(spec.name()))?;
            lacking.extend((count > 0).then(|| (spec.name().to_owned(), count)));
        }
        Ok(Stats {
            images: self.len(),
            bytes: manifest.bytes.len() as u64 + store_bytes + checkpoint_bytes + sled_bytes,
            store_bytes,
            checkpoint_bytes,
            sled_bytes,
            levels: schema.levels(),
            features: schema.features().iter().map(ToString::to_string).collect(),
            lacking,
            attributes: manifest.catalogue.0.iter().cloned().collect(),
            segments: manifest.segments.len(),
            runs: manifest.runs.len(),
            removed: self.view.removed.len(),
            unindexed: self
                .source()
                .unindexed(&checkpoints)
                .map(|rows| self.view.live_rows(rows).count())
                .sum(),
            failed: self.view.failures()?.len(),
            nodes: nodes.collect(),
        })
    }

    /// A keyspace's lines in each run that has them.
    fn lines(&self, keyspace: Keyspace) -> impl Iterator<Item = Lines<'_>> {
        let checkpoints =
            self.checkpoints.iter().flatten().filter(move |checkpoint| checkpoint.has(keyspace.feature));
        checkpoints.map(move |checkpoint| checkpoint.lines(keyspace))
    }

    /// The lines of one node, for each feature that covers it.
    ///
    /// # Errors
    /// [`Error::Invalid`](crate::Error::Invalid) if none does, and [`Error::Damaged`](crate::Error::Damaged).
    pub fn line_stats(&self, node: Node) -> Result<Vec<LineStats>> {
        let schema = self.schema();
        require!(schema.features().iter().any(|spec| spec.covers(node)), "the database has no node {node}");
        let mut stats = Vec::new();
        let places = Run::places(schema, |_| true);
        let keyspaces = Keyspace::all(schema, &places).filter(|keyspace| keyspace.node == node);
        for keyspace in keyspaces {
            let own = self
                .lines(keyspace)
                .flat_map(|lines| (0..lines.count).map(move |position| (lines, position)));
            for (line, (lines, position)) in own.enumerate() {
                let ((centroid, radius), mut images) = (lines.sphere(position)?, 0);
                lines.postings([position].into_iter(), |rows| images += self.view.live_rows(rows).count())?;
                let feature = schema.features()[keyspace.feature].name().to_owned();
                stats.push(LineStats { feature, line, centroid, radius, images });
            }
        }
        Ok(stats)
    }
}

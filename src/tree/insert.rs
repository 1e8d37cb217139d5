//! Incremental insert: each new row joins its nearest line, which splits when it is overfull.

use std::collections::BTreeMap;

use super::build::{Job, child_key, enclose_all, writes};
use super::checkpoint::Lines;
use super::checkpoint_writer::CheckpointWriter;
use super::cluster::{Clusterer, LINE_ROWS};
use super::line::Line;
use super::points::Space;
use super::sled_thread::{Pairs, Write};
use super::sled_writer::SledWriter;
use super::{BestFirst, Checkpoint, Keyspace, LineQuery, postings, sled_folder};
use crate::error::Result;
use crate::kernel::{Cpu, Minkowski};
use crate::store::{FileEntry, Row, View};

const OVERFULL_ROWS: usize = 2 * LINE_ROWS;

type KeyedLines = Vec<(Vec<u8>, Line)>;

/// Puts the rows that `old` does not cover on its lines, in a new sled folder and checkpoint.
/// If `old`'s sled folder is damaged or was never filled, the new one is filled from `old` itself.
pub(crate) fn insert(job: Job, view: &View, old: &Checkpoint) -> Result<FileEntry> {
    let (source, files) = (job.disk.folder.tree(old.entry.number), &old.meta.sled_files);
    let intact = !files.is_empty()
        && sled_folder::check(&source, files)
            .inspect_err(|damage| tracing::info!(%damage, "filling a fresh sled folder from the checkpoint"))
            .is_ok();
    let mut sled =
        SledWriter::open(
            job,
            |folder| if intact { sled_folder::copy(&source, folder, files) } else { Ok(()) },
        )?;
    let mut checkpoint = CheckpointWriter::create(job.disk, job.number)?;
    let new_rows: Vec<_> = (old.now().rows..view.rows()).filter(|&row| !view.removed.contains(row)).collect();
    for keyspace in Keyspace::all(view.schema()) {
        let _span = tracing::debug_span!("insert", node = %keyspace.node).entered();
        let (name, mapped) = (keyspace.name(view.schema()), old.lines(keyspace));
        let inserter = Inserter {
            job,
            view,
            space: Space::mapped(view, keyspace),
            minkowski: Minkowski::euclidean(keyspace.dims),
        };
        let arrivals = inserter.assign(mapped, &new_rows)?;
        let pairs = if intact { sled.read(&name)? } else { None };
        let stored = if let Some(pairs) = pairs {
            decode(pairs, mapped)?.ok_or_else(|| mapped.damaged("sled differs"))?
        } else {
            let lines = (0..mapped.count).map(|line| mapped.line(line)).collect::<Result<Vec<_>>>()?;
            sled.write(&name, writes(&[], &lines))?;
            lines.into_iter().enumerate().map(|(position, line)| (child_key(&[], position), line)).collect()
        };
        let (mut lines, mut changes) = (Vec::with_capacity(stored.len()), Vec::new());
        for (position, (key, line)) in stored.into_iter().enumerate() {
            match arrivals.get(&position) {
                Some(rows) => lines.extend(inserter.extend(mapped, key, line, rows, &mut changes)?),
                None => lines.push(line),
            }
        }
        sled.write(&name, changes)?;
        checkpoint.keyspace(keyspace, &lines)?;
    }
    checkpoint.finish(view, Some(old.clustered()), sled.finish()?)
}

/// A keyspace's keys and lines, from what sled holds, or `None` if they are not the checkpoint's.
pub(super) fn decode(pairs: Pairs, mapped: Lines) -> Result<Option<KeyedLines>> {
    if pairs.len() != mapped.count {
        return Ok(None);
    }
    let mut lines = Vec::with_capacity(pairs.len());
    for (position, (key, value)) in pairs.into_iter().enumerate() {
        match Line::decode(mapped.keyspace, &value) {
            Ok(line) if line == mapped.line(position)? => lines.push((key, line)),
            _ => return Ok(None),
        }
    }
    Ok(Some(lines))
}

struct Inserter<'a> {
    job: Job<'a>,
    view: &'a View,
    space: Space<'a>,
    minkowski: Minkowski,
}

impl Inserter<'_> {
    /// The new rows of each line that gets any.
    fn assign(&self, lines: Lines, rows: &[Row]) -> Result<BTreeMap<usize, Vec<Row>>> {
        let mut arrivals: BTreeMap<_, Vec<_>> = BTreeMap::new();
        let (mut buffer, cpu) = (vec![0; lines.keyspace.dims], Cpu::best());
        for &row in rows {
            (self.job.proceed)()?;
            let vector = self.space.clustered().get(row, &mut buffer)?;
            let line = match self.view.schema().lines() {
                // A few large lines overlap everywhere, so their boxes tell nothing.
                Some(_) => lines.nearest_centroid(cpu, self.minkowski.lower_bound(), vector)?,
                None => BestFirst::new(
                    cpu,
                    lines,
                    LineQuery::at(self.minkowski.lower_bound(), lines.keyspace.clusters, vector),
                )
                .near_line()?,
            };
            arrivals.entry(line).or_default().push(row);
        }
        Ok(arrivals)
    }

    /// The line or lines that take the place of `line` once it has these rows too.
    fn extend(
        &self,
        mapped: Lines,
        key: Vec<u8>,
        mut line: Line,
        arrivals: &[Row],
        changes: &mut Vec<Write>,
    ) -> Result<Vec<Line>> {
        let rows = postings::rows(&line.postings, arrivals[0]);
        let mut rows = rows.ok_or_else(|| mapped.damaged("a posting list is malformed"))?;
        rows.retain(|&row| !self.view.removed.contains(row));
        rows.extend(arrivals);
        if rows.len() <= OVERFULL_ROWS || self.view.schema().lines().is_some() {
            line.widen(&self.space, &self.minkowski, arrivals)?;
            line.postings = postings::encode(&rows);
            changes.push((key, Some(line.encode())));
            return Ok(vec![line]);
        }
        let lengths = Clusterer::new(self.space.clustered(), &self.minkowski, false, self.job.proceed)
            .run(&mut rows, None)?;
        let pieces = enclose_all(&self.space, &self.minkowski, &mut rows, &lengths)?;
        changes.extend(writes(&key, &pieces));
        changes.push((key, None));
        Ok(pieces)
    }
}

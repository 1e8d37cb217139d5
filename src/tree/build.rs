//! Building every keyspace anew.

use rayon::prelude::*;

use super::Keyspace;
use super::checkpoint_writer::CheckpointWriter;
use super::cluster::Clusterer;
use super::line::Line;
use super::points::Space;
use super::sled_thread::Write;
use super::sled_writer::SledWriter;
use crate::error::Result;
use crate::kernel::Minkowski;
use crate::store::{Disk, FileEntry, Row, View};

/// The rows, over all the keyspaces being worked on at once, that keep memory within bounds.
const ROWS_AT_ONCE: usize = 16_000_000;

/// What a job that writes lines works with.
#[derive(Clone, Copy)]
pub(crate) struct Job<'a> {
    pub disk: &'a Disk,
    /// The number of the checkpoint and sled folder to write.
    pub number: u64,
    /// Whether to use every thread of the pool, which a background job leaves to others.
    pub parallel: bool,
    /// Fails when the job should stop.
    pub proceed: &'a (dyn Fn() -> Result<()> + Sync),
}

impl Job<'_> {
    /// The schema's keyspaces in order, in groups to work on side by side.
    pub(super) fn groups(&self, view: &View) -> Vec<Vec<Keyspace>> {
        let threads = if self.parallel { rayon::current_num_threads() } else { 1 };
        let size = threads.min(ROWS_AT_ONCE / view.rows().max(1) as usize).max(1);
        Keyspace::all(view.schema()).collect::<Vec<_>>().chunks(size).map(<[_]>::to_vec).collect()
    }
}

/// The order in which to store the live rows, and the lengths of the lines that it strings together.
pub(crate) fn row_order(job: Job, view: &View) -> Result<(Vec<Row>, Vec<usize>)> {
    let space = Space::loaded(view, Keyspace::ordering(view.schema()))?;
    cluster(job, view, &space, &Minkowski::euclidean(space.keyspace.dims))
}

fn cluster(job: Job, view: &View, space: &Space, minkowski: &Minkowski) -> Result<(Vec<Row>, Vec<usize>)> {
    let _span = tracing::debug_span!("cluster", node = %space.keyspace.node).entered();
    let mut rows = Vec::with_capacity(view.len());
    rows.extend(view.live_rows());
    let clusterer = Clusterer::new(space.clustered(), minkowski, space.keyspace.orders_rows, job.proceed);
    let lengths = clusterer.run(&mut rows, view.schema().lines())?;
    Ok((rows, lengths))
}

/// Writes a sled folder and its checkpoint for a view that has rows, all in [`row_order`].
pub(crate) fn build(job: Job, view: &View, ordered_lengths: &[usize]) -> Result<FileEntry> {
    let mut sled = SledWriter::open(job, |_| Ok(()))?;
    let mut checkpoint = CheckpointWriter::create(job.disk, job.number)?;
    let lines_of = |&keyspace: &Keyspace| {
        let (space, minkowski) = (Space::loaded(view, keyspace)?, Minkowski::euclidean(keyspace.dims));
        let (mut rows, lengths) = match keyspace.orders_rows {
            true => ((0..view.rows()).collect(), ordered_lengths.to_vec()),
            false => cluster(job, view, &space, &minkowski)?,
        };
        enclose_all(&space, &minkowski, &mut rows, &lengths)
    };
    for group in job.groups(view) {
        let built: Vec<_> = group.par_iter().map(lines_of).collect::<Result<_>>()?;
        for (keyspace, lines) in group.into_iter().zip(built) {
            checkpoint.keyspace(keyspace, &lines)?;
            sled.write(&keyspace.name(view.schema()), writes(&[], &lines))?;
        }
    }
    checkpoint.finish(view, None, sled.finish()?)
}

/// A line around each stretch of `rows`.
pub(super) fn enclose_all(
    space: &Space,
    minkowski: &Minkowski,
    mut rows: &mut [Row],
    lengths: &[usize],
) -> Result<Vec<Line>> {
    let enclose = |&len: &usize| {
        let (members, rest) = std::mem::take(&mut rows).split_at_mut(len);
        rows = rest;
        members.sort_unstable();
        Line::enclose(space, minkowski, members)
    };
    lengths.iter().map(enclose).collect()
}

/// Keys for lines that take the place of `parent`: its key and a counter, so sled's order is theirs.
pub(super) fn child_key(parent: &[u8], position: usize) -> Vec<u8> {
    [parent, &(position as u32).to_be_bytes()].concat()
}

pub(super) fn writes(parent: &[u8], lines: &[Line]) -> Vec<Write> {
    lines
        .iter()
        .enumerate()
        .map(|(position, line)| (child_key(parent, position), Some(line.encode())))
        .collect()
}

//! Building a run's lines anew.

use std::ops::Range;
use std::sync::atomic::AtomicBool;

use rayon::prelude::*;

use super::checkpoint_writer::CheckpointWriter;
use super::cluster::Clusterer;
use super::line::Line;
use super::points::Space;
use super::sled_writer::SledWriter;
use super::{Checkpoint, Keyspace};
use crate::error::Result;
use crate::kernel::Minkowski;
use crate::model::Schema;
use crate::store::{Disk, Row, Run, SledEntry, View};

/// The rows, over all the keyspaces being worked on at once, that keep memory within bounds.
const ROWS_AT_ONCE: usize = 16_000_000;

/// What a job that writes lines works with.
#[derive(Clone, Copy)]
pub(crate) struct Job<'a> {
    pub disk: &'a Disk,
    /// Whether to use every thread of the pool, which a background job leaves to others.
    pub parallel: bool,
    /// Fails when the job should stop.
    pub proceed: &'a (dyn Fn() -> Result<()> + Sync),
    /// Set when the job has gone on without sled.
    pub sled_failed: &'a AtomicBool,
}

impl Job<'_> {
    pub(super) fn threads(&self) -> usize {
        if self.parallel { rayon::current_num_threads() } else { 1 }
    }
}

/// The order in which to store the live ones of these rows, and the lengths of the lines that it strings together.
pub(crate) fn row_order(job: Job, view: &View, rows: Range<Row>) -> Result<(Vec<Row>, Vec<usize>)> {
    if !view.holds(view.schema().primary(), rows.clone()) {
        return Ok((view.live_rows(rows).collect(), Vec::new()));
    }
    let space = Space::loaded(view, Keyspace::ordering(view.schema()), rows.clone())?;
    cluster(job, view, rows, &space, &Minkowski::euclidean(space.keyspace.dims))
}

fn cluster(
    job: Job,
    view: &View,
    among: Range<Row>,
    space: &Space,
    minkowski: &Minkowski,
) -> Result<(Vec<Row>, Vec<usize>)> {
    let _span = tracing::debug_span!("cluster", node = %space.keyspace.node).entered();
    let mut rows = Vec::with_capacity(among.len());
    rows.extend(view.live_rows(among));
    let clusterer = Clusterer::new(space.clustered(), minkowski, space.keyspace.orders_rows, job.proceed);
    let lengths = clusterer.run(&mut rows, view.schema().lines())?;
    Ok((rows, lengths))
}

/// Writes the sled folder and the checkpoint of a new run, whose rows are all live and in [`row_order`].
pub(crate) fn build(
    job: Job,
    view: &View,
    rows: Range<Row>,
    ordered_lengths: &[usize],
    [sled_number, checkpoint_number]: [u64; 2],
) -> Result<Run> {
    let mut sled = SledWriter::open(job, view.schema(), sled_number)?;
    let mut checkpoint = CheckpointWriter::create(job.disk, checkpoint_number)?;
    let lines_of = |&keyspace: &Keyspace| {
        let (space, minkowski) =
            (Space::loaded(view, keyspace, rows.clone())?, Minkowski::euclidean(keyspace.dims));
        let (mut rows, lengths) = match keyspace.orders_rows {
            true => (rows.clone().collect(), ordered_lengths.to_vec()),
            false => cluster(job, view, rows.clone(), &space, &minkowski)?,
        };
        enclose_all(&space, &minkowski, &mut rows, &lengths)
    };
    let features = Run::places(view.schema(), |feature| view.holds(feature, rows.clone()));
    let keyspaces: Vec<_> = Keyspace::all(view.schema(), &features).collect();
    for group in keyspaces.chunks(job.threads().min(ROWS_AT_ONCE / rows.len()).max(1)) {
        let built: Vec<_> = group.par_iter().map(lines_of).collect::<Result<_>>()?;
        for (&keyspace, lines) in group.iter().zip(built) {
            checkpoint.keyspace(keyspace, &lines)?;
            sled.write(keyspace, lines.iter().enumerate())?;
        }
    }
    Ok(Run { sled: sled.finish()?, checkpoint: checkpoint.finish(rows.clone())?, features, rows })
}

/// Fills a new sled folder with a checkpoint's lines.
pub(crate) fn refill(
    job: Job,
    schema: &Schema,
    checkpoint: &Checkpoint,
    number: u64,
) -> Result<Option<SledEntry>> {
    let mut sled = SledWriter::open(job, schema, number)?;
    for keyspace in checkpoint.keyspaces(schema) {
        sled.write(keyspace, checkpoint.lines(keyspace).all()?.iter().enumerate())?;
    }
    sled.finish()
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

//! Which maintenance is due. Each run adds to the time of a search, and each merge to the bytes written.

use std::ops::Range;

use super::Snapshot;
use crate::store::{Manifest, Row, SegmentEntry, View};

/// What follows a run is merged into it at this share of its size: the first run, and a later one.
const GROWTH_SHARES: (f64, f64) = (0.28, 0.5);
/// Past this many rows, the tail that is left without lines grows with their square root, as a narrow
/// search's time does.
const TAIL_GROWS_FROM: f64 = 16_384.0;
const REMOVED_SHARE: f64 = 0.12;
/// An insert exports all its run's lines again, so the run may be only so many times the size of the tail.
const INSERT_RATIO: u64 = 3;
/// Inserts widen a run's lines and scatter their rows, so it grows to at most this many times the rows
/// that were clustered.
const INSERT_GROWTH: usize = 2;
/// The fewest segments that are worth merging.
const MERGE_WIDTH: usize = 8;

/// A number is a run's position.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Task {
    /// Check the lines that others left, since readers that find damage cannot say so.
    Audit,
    /// Make one run of this one, those after it and the tail. Past the last run, of the tail alone.
    Recluster(usize),
    /// Put the tail on the last run's lines.
    Insert,
    /// Replace a damaged checkpoint from sled.
    Export(usize),
    /// Replace a sled folder from the checkpoint.
    Refill(usize),
    /// Join segments of the tail.
    Merge,
}

impl Task {
    pub fn takes_the_tail(self) -> bool {
        matches!(self, Task::Recluster(_) | Task::Insert | Task::Merge)
    }
}

/// What is due, the most useful first. The later ones matter only while an earlier one fails.
/// `needs_refill` tells of each run's sled folder.
pub(super) fn due(snapshot: &Snapshot, least_rows: u32, needs_refill: impl Fn(usize) -> bool) -> Vec<Task> {
    let (view, runs) = (&*snapshot.view, 0..snapshot.view.manifest.runs.len());
    let mut tasks: Vec<_> = thinned(view, least_rows).map(Task::Recluster).into_iter().collect();
    tasks.extend(runs.clone().filter(|&run| snapshot.sound_checkpoint(run).is_none()).map(Task::Export));
    if view.tail().len() as f64
        >= f64::from(least_rows) * (f64::from(view.rows()) / TAIL_GROWS_FROM).sqrt().max(1.0)
    {
        tasks.extend(for_the_tail(view));
    }
    tasks.extend(
        runs.filter(|&run| needs_refill(run) && snapshot.sound_checkpoint(run).is_some()).map(Task::Refill),
    );
    tasks.extend(mergeable(&view.manifest, view.part_from(view.tail().start), u64::MAX).map(|_| Task::Merge));
    tasks
}

/// The first run, or else the tail, that has lost enough rows, if the database has.
fn thinned(view: &View, least_rows: u32) -> Option<usize> {
    let is_thin = |removed: usize, rows: usize| removed as f64 >= REMOVED_SHARE * rows as f64;
    if view.removed.len() < least_rows as usize || !is_thin(view.removed.len(), view.rows() as usize) {
        return None;
    }
    let runs = &view.manifest.runs;
    let stretches = runs.iter().map(|run| run.rows.clone()).chain((!straddles(view)).then(|| view.tail()));
    let mut shares = stretches.map(|rows| (view.removed.count_in(rows.clone()), rows.len()));
    Some(shares.position(|(removed, rows)| removed > 0 && is_thin(removed, rows)).unwrap_or(0))
}

/// Whether the last run ends inside a segment, as format 1 allowed. A new run cannot start there.
fn straddles(view: &View) -> bool {
    view.first_of(view.part_from(view.tail().start)) != view.tail().start
}

/// The ways to give the tail lines. Sizes are in bytes, since amendments are rewritten too.
fn for_the_tail(view: &View) -> Vec<Task> {
    let runs = &view.manifest.runs;
    let bytes_from = |row: Row| view.manifest.segments[view.part_from(row)..].iter().map(len).sum::<u64>();
    let (mut tasks, mut takes_inserts) = (Vec::new(), false);
    for (position, run) in runs.iter().enumerate() {
        let later = bytes_from(run.rows.end);
        let (own, share) = (
            bytes_from(run.rows.start) - later,
            if position == 0 { GROWTH_SHARES.0 } else { GROWTH_SHARES.1 },
        );
        tasks.extend((later as f64 >= share * own as f64).then_some(Task::Recluster(position)));
        let clustered = view.parts.get(view.part_from(run.rows.start)).map_or(0, |part| part.segment.rows());
        takes_inserts = own <= INSERT_RATIO * later
            && (run.rows.start..view.rows()).len() <= INSERT_GROWTH * clustered as usize;
    }
    tasks.extend((takes_inserts || straddles(view)).then_some(Task::Insert));
    tasks
        .extend((runs.len() < Manifest::MAX_RUNS && !straddles(view)).then_some(Task::Recluster(runs.len())));
    tasks
}

fn len(segment: &SegmentEntry) -> u64 {
    segment.file.len
}

/// The longest stretch at the end, from `first` on, whose first segment is no larger than the rest
/// together. Each merge thus doubles a row's segment, and the sizes of those that stay fall by half or more.
pub(super) fn mergeable(manifest: &Manifest, first: usize, most_bytes: u64) -> Option<Range<usize>> {
    let segments = &manifest.segments;
    let (mut rest, mut start) = (0, None);
    for (position, segment) in segments.iter().enumerate().skip(first).rev() {
        if rest + len(segment) > most_bytes {
            break;
        }
        if len(segment) <= rest && segments.len() - position >= MERGE_WIDTH {
            start = Some(position);
        }
        rest += len(segment);
    }
    Some(start?..segments.len())
}

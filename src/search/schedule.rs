//! Feeding executors their candidates: each from its own lines, then all from one scan.

use std::ops::Range;

use super::Plan;
use super::Source;
use super::executor::{Executor, Scratch};
use super::explain::STAGE_NAMES;
use super::filter::{Filter, scan_groups};
use super::planner::Costs;
use super::sorted_access::SortedAccess;
use super::top_k::Hit;
use crate::error::Result;
use crate::kernel::Candidates;
use crate::model::tile::LANES;
use crate::store::Row;
use crate::tree::Checkpoint;

/// The rows that each sorted access hands over first, to set a threshold before any goes far.
const SEED_ROWS: usize = 32;
const FULL_BATCH_ROWS: Row = (Candidates::CAPACITY * LANES) as Row;

/// Finds each executor's hits. Queries that scan share each stretch of rows while it is in the cache.
pub(super) fn execute<'a>(
    source: Source<'a>,
    checkpoints: &[&'a Checkpoint],
    executors: Vec<(Executor<'a>, Plan)>,
) -> Result<Vec<Vec<Hit>>> {
    let (mut scratch, queries) = (Scratch::default(), executors.len());
    let mut tasks: Vec<_> =
        executors.into_iter().map(|(executor, plan)| Task::new(source, executor, plan)).collect();
    for task in tasks.iter_mut().filter(|task| task.plan != Plan::Scan && !checkpoints.is_empty()) {
        task.follow_lines(source, checkpoints, queries, &mut scratch)?;
    }
    checkpoints.iter().try_for_each(|checkpoint| scan(&mut tasks, checkpoint.rows(), &mut scratch))?;
    let plans: Vec<_> = tasks.iter().map(Task::plan_followed).collect();
    tasks.iter_mut().for_each(|task| task.scanned.fill(true));
    source.unindexed(checkpoints).try_for_each(|rows| scan(&mut tasks, rows, &mut scratch))?;
    tasks.into_iter().zip(plans).map(|(task, plan)| task.executor.finish(plan)).collect()
}

fn scan(tasks: &mut [Task], mut rows: Range<Row>, scratch: &mut Scratch) -> Result<()> {
    let filters = tasks.iter().flat_map(|task| &task.scanned).filter(|scanned| **scanned).count();
    let most = if filters > 1 { FULL_BATCH_ROWS / 4 } else { FULL_BATCH_ROWS };
    // Without a threshold every row goes through every step, so the first batches are small.
    let open = tasks.iter().any(|task| task.executor.top_k.threshold().is_infinite());
    let mut step = if open { 4 * LANES as Row } else { most };
    while !rows.is_empty() && filters > 0 {
        let end = rows.end.min(rows.start + step);
        for Task { executor, filters, scanned, .. } in
            tasks.iter_mut().filter(|task| task.scanned.contains(&true))
        {
            executor.batch.add(rows.start..end);
            executor.drain(
                filters.iter().zip(&*scanned).filter(|(_, scanned)| **scanned).map(|(filter, _)| filter),
                scratch,
            )?;
        }
        (rows.start, step) = (end, most.min(2 * step));
    }
    Ok(())
}

struct Task<'a> {
    executor: Executor<'a>,
    plan: Plan,
    /// The filters of a scan, and whether each is left to it.
    filters: Vec<Filter<'a>>,
    scanned: Vec<bool>,
}

impl<'a> Task<'a> {
    fn new(source: Source<'a>, executor: Executor<'a>, plan: Plan) -> Task<'a> {
        let placements = executor.placements;
        let filter =
            |group: &Vec<usize>| Filter::shared(source.view.schema(), placements, group, plan != Plan::Paper);
        let filters: Vec<_> = scan_groups(placements).iter().map(filter).collect();
        Task { executor, plan, scanned: vec![true; filters.len()], filters }
    }

    fn plan_followed(&self) -> Plan {
        match self.plan {
            _ if self.scanned.contains(&true) => Plan::Scan,
            Plan::Auto => Plan::Lines,
            plan => plan,
        }
    }

    /// Searches the covered rows through lines, except where a scan shared by `queries` is cheaper.
    fn follow_lines(
        &mut self,
        source: Source<'a>,
        checkpoints: &[&'a Checkpoint],
        queries: usize,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let mut cursors = self.cursors(source, checkpoints, queries);
        // They take turns, so that none goes far on a threshold that another would have tightened.
        let first_rows = if self.executor.can_tighten() { SEED_ROWS } else { usize::MAX };
        let mut rows = first_rows;
        while !cursors.is_empty() {
            for mut cursor in std::mem::take(&mut cursors) {
                if self.take_turn(&mut cursor, first_rows..rows, scratch)? {
                    cursors.push(cursor);
                }
            }
            rows = rows.saturating_mul(4);
        }
        Ok(())
    }

    /// One for each placement that is not plainly quicker to scan.
    fn cursors(
        &mut self,
        source: Source<'a>,
        checkpoints: &[&'a Checkpoint],
        queries: usize,
    ) -> Vec<Cursor<'a>> {
        let (schema, placements) = (source.view.schema(), self.executor.placements);
        let (paper, auto) = (self.plan == Plan::Paper, self.plan == Plan::Auto);
        let covered = checkpoints.iter().map(|checkpoint| checkpoint.rows().len()).sum();
        let eligible = self.executor.batch.eligible.len();
        // Fewer terms match more closely, so they go first and set a tighter threshold.
        let mut groups: Vec<_> = self.filters.iter().enumerate().collect();
        groups.sort_by_key(|(_, filter)| placements[filter.placements[0]].terms.len());
        let mut cursors = Vec::new();
        for (group, filter) in groups {
            let costs = Costs::new(filter, queries, covered, eligible);
            self.scanned[group] = auto && costs.scan_is_trivial();
            if self.scanned[group] {
                continue;
            }
            cursors.extend(filter.placements.iter().map(|&position| Cursor {
                group,
                filter:
                    (filter.placements.len() > 1).then(|| Filter::new(schema, placements, position, !paper)),
                access: SortedAccess::new(source.cpu, schema, checkpoints, &placements[position], paper),
                on_trial: auto.then_some(costs),
            }));
        }
        cursors
    }

    /// Follows a cursor up to `rows.end` in all, or to the end of its trial. Returns whether it has more.
    fn take_turn(
        &mut self,
        cursor: &mut Cursor<'a>,
        rows: Range<usize>,
        scratch: &mut Scratch,
    ) -> Result<bool> {
        let Cursor { group, filter, access, on_trial } = cursor;
        let filter = filter.as_ref().unwrap_or(&self.filters[*group]);
        let goal = on_trial.map_or(rows.end, |costs| rows.end.min(costs.trial_rows(access).max(SEED_ROWS)));
        if self.scanned[*group] || !follow(&mut self.executor, access, filter, rows.start..goal, scratch)? {
            return Ok(false);
        }
        if let Some(costs) = on_trial.take_if(|_| goal < rows.end) {
            self.scanned[*group] = costs.prefers_scan(access, self.executor.threshold(filter))?;
        }
        Ok(true)
    }
}

/// One placement on its way through the lines.
struct Cursor<'a> {
    /// The position of the filter that would scan for it.
    group: usize,
    /// Its own, if that one is shared with other placements.
    filter: Option<Filter<'a>>,
    access: SortedAccess<'a>,
    /// Until the planner has judged whether a scan would be cheaper.
    on_trial: Option<Costs>,
}

/// Goes on until the sorted access has handed over `rows.end` in all, in batches that grow from `rows.start`.
/// Returns whether it has more.
fn follow(
    executor: &mut Executor,
    access: &mut SortedAccess,
    filter: &Filter,
    rows: Range<usize>,
    scratch: &mut Scratch,
) -> Result<bool> {
    let most =
        if access.contiguous { FULL_BATCH_ROWS as usize * 3 / 4 } else { Candidates::CAPACITY * 3 / 4 };
    while access.rows < rows.end {
        let (threshold, wanted) =
            (executor.threshold(filter), access.rows.max(rows.start).min(most).min(rows.end - access.rows));
        let span = tracing::trace_span!("stage", name = STAGE_NAMES[0]);
        let more = span.in_scope(|| access.advance(threshold, wanted, &mut executor.batch))?;
        executor.drain([filter].into_iter(), scratch)?;
        if !more {
            return Ok(false);
        }
    }
    Ok(true)
}

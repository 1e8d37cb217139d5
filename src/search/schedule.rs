//! Feeding executors their candidates: each from its own lines, then all from one scan.

use std::ops::Range;

use super::Plan;
use super::Source;
use super::executor::{Executor, Scratch};
use super::explain::STAGE_NAMES;
use super::planner::Costs;
use super::sieve::{Sieve, scan_groups};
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
    let sieves = tasks.iter().flat_map(|task| &task.scanned).filter(|scanned| **scanned).count();
    let most = if sieves > 1 { FULL_BATCH_ROWS / 4 } else { FULL_BATCH_ROWS };
    // Without a threshold every row goes through every step, so the first batches are small.
    let open = tasks.iter().any(|task| task.executor.top_k.threshold().is_infinite());
    // A batch is sized by the rows that it holds, of which a filter may leave few.
    let passing = tasks.iter().map(|task| task.executor.batch.eligible.len()).max().unwrap_or(0);
    let spread =
        (tasks.first().map_or(0, |task| task.executor.batch.eligible.among()) / passing.max(1)).max(1);
    let most = most.saturating_mul((spread / LANES).max(1) as Row);
    let mut step = if open { most.min((4 * LANES as Row).saturating_mul(spread as Row)) } else { most };
    while !rows.is_empty() && sieves > 0 {
        let end = rows.end.min(rows.start.saturating_add(step));
        for Task { executor, sieves, scanned, .. } in
            tasks.iter_mut().filter(|task| task.scanned.contains(&true))
        {
            executor.batch.add_scanned(rows.start..end);
            executor.drain(
                sieves.iter().zip(&*scanned).filter(|(_, scanned)| **scanned).map(|(sieve, _)| sieve),
                scratch,
            )?;
        }
        (rows.start, step) = (end, most.min(step.saturating_mul(2)));
    }
    Ok(())
}

struct Task<'a> {
    executor: Executor<'a>,
    plan: Plan,
    /// The sieves of a scan, and whether each is left to it.
    sieves: Vec<Sieve<'a>>,
    scanned: Vec<bool>,
}

impl<'a> Task<'a> {
    fn new(source: Source<'a>, executor: Executor<'a>, plan: Plan) -> Task<'a> {
        let placements = executor.placements;
        let sieve =
            |group: &Vec<usize>| Sieve::shared(source.view.schema(), placements, group, plan != Plan::Paper);
        let sieves: Vec<_> = scan_groups(placements).iter().map(sieve).collect();
        Task { executor, plan, scanned: vec![true; sieves.len()], sieves }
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
        let mut groups: Vec<_> = self.sieves.iter().enumerate().collect();
        groups.sort_by_key(|(_, sieve)| placements[sieve.placements[0]].terms.len());
        let mut cursors = Vec::new();
        for (group, sieve) in groups {
            let costs = Costs::new(sieve, queries, covered, eligible);
            self.scanned[group] = auto && costs.scan_is_trivial();
            if self.scanned[group] {
                continue;
            }
            cursors.extend(sieve.placements.iter().map(|&position| Cursor {
                group,
                sieve: (sieve.placements.len() > 1).then(|| Sieve::new(schema, placements, position, !paper)),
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
        let Cursor { group, sieve, access, on_trial } = cursor;
        let sieve = sieve.as_ref().unwrap_or(&self.sieves[*group]);
        let goal = on_trial.map_or(rows.end, |costs| rows.end.min(costs.trial_rows(access).max(SEED_ROWS)));
        if self.scanned[*group] || !follow(&mut self.executor, access, sieve, rows.start..goal, scratch)? {
            return Ok(false);
        }
        if let Some(costs) = on_trial.take_if(|_| goal < rows.end) {
            self.scanned[*group] = costs.prefers_scan(access, self.executor.threshold(sieve))?;
        }
        Ok(true)
    }
}

/// One placement on its way through the lines.
struct Cursor<'a> {
    /// The position of the sieve that would scan for it.
    group: usize,
    /// Its own, if that one is shared with other placements.
    sieve: Option<Sieve<'a>>,
    access: SortedAccess<'a>,
    /// Until the planner has judged whether a scan would be cheaper.
    on_trial: Option<Costs>,
}

/// Goes on until the sorted access has handed over `rows.end` in all, in batches that grow from `rows.start`.
/// Returns whether it has more.
fn follow(
    executor: &mut Executor,
    access: &mut SortedAccess,
    sieve: &Sieve,
    rows: Range<usize>,
    scratch: &mut Scratch,
) -> Result<bool> {
    let most =
        if access.contiguous { FULL_BATCH_ROWS as usize * 3 / 4 } else { Candidates::CAPACITY * 3 / 4 };
    while access.rows < rows.end {
        let (threshold, wanted) =
            (executor.threshold(sieve), access.rows.max(rows.start).min(most).min(rows.end - access.rows));
        let span = tracing::trace_span!("stage", name = STAGE_NAMES[0]);
        let more = span.in_scope(|| access.advance(threshold, wanted, &mut executor.batch))?;
        executor.drain([sieve].into_iter(), scratch)?;
        if !more {
            return Ok(false);
        }
    }
    Ok(true)
}

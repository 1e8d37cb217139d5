//! The one executor: candidates from lines or a scan, then filters, then exact distances.

use std::ops::Range;
use std::time::Instant;

use super::best::{Best, Hit, Limit};
use super::explain::STAGE_NAMES;
use super::filter::{Filter, scan_groups};
use super::placement::Placement;
use super::planner::Costs;
use super::route::Route;
use super::{Explanation, Plan};
use crate::describe::Describer;
use crate::error::{Error, Result};
use crate::kernel::{Block, Cpu, Sieve};
use crate::model::Prefix;
use crate::model::tile::LANES;
use crate::store::{Part, Row, RowSet, View};
use crate::tree::Checkpoint;

/// The rows that each route hands over first, to set a threshold before any goes far.
const SEED_ROWS: usize = 32;

/// What a search reads.
#[derive(Clone, Copy)]
pub(crate) struct Source<'a> {
    pub view: &'a View,
    pub checkpoint: Option<&'a Checkpoint>,
    pub describer: &'a Describer,
    pub cpu: Cpu,
}

#[derive(Clone, Copy)]
pub(crate) struct Scope<'a> {
    pub limit: Limit,
    pub plan: Plan,
    /// Only keys under one of these count, unless there are none.
    pub prefixes: &'a [Prefix],
}

/// The rows nearest to any of the placements, by distance and then key.
pub(crate) fn execute(
    source: Source,
    placements: &[Placement],
    scope: Scope,
    mut explanation: Option<&mut Explanation>,
) -> Result<Vec<Hit>> {
    let only = (!scope.prefixes.is_empty()).then(|| source.view.rows_under(scope.prefixes)).transpose()?;
    let mut attempt = |checkpoint| {
        let mut executor = Executor {
            source,
            placements,
            plan: scope.plan,
            batch: Batch {
                view: source.view,
                only: only.as_ref(),
                blocks: vec![Vec::new(); source.view.parts.len()],
            },
            sieve: Sieve::default(),
            survivors: Vec::new(),
            buffer: Vec::new(),
            best: Best::new(source.view, scope.limit),
            meter: explanation
                .as_deref_mut()
                .map(|explanation| Meter::new(explanation, source, placements.len())),
        };
        executor.run(checkpoint)?;
        let hits = executor.best.finish()?;
        if let Some(meter) = &mut executor.meter {
            meter.lap(3, 0);
            meter.explanation.stages[3].images = hits.len();
        }
        Ok(hits)
    };
    match source.checkpoint.filter(|checkpoint| scope.plan != Plan::Scan && checkpoint.is_sound()) {
        Some(checkpoint) => attempt(Some(checkpoint)).or_else(|error: Error| {
            checkpoint.blame(error)?;
            attempt(None)
        }),
        None => attempt(None),
    }
}

/// Candidate rows, as blocks of each segment.
struct Batch<'a> {
    view: &'a View,
    only: Option<&'a RowSet>,
    blocks: Vec<Vec<Block>>,
}

impl Batch<'_> {
    #[inline]
    fn add(&mut self, mut rows: Range<Row>) {
        while !rows.is_empty() {
            let position = self.view.part_of(rows.start);
            let (first, end) =
                (self.view.parts[position].first, self.view.parts[position].end().min(rows.end));
            let blocks = &mut self.blocks[position];
            let (mut start, stop) = (rows.start - first, end - first);
            while start < stop {
                let base = start / LANES as u32 * LANES as u32;
                let wanted =
                    (u32::MAX << (start - base) & !(u32::MAX << (stop - base).min(LANES as u32))) as u16;
                let mask = wanted
                    & self.only.map_or_else(
                        || !self.view.removed.sixteen(first + base),
                        |only| only.sixteen(first + base),
                    );
                match blocks.last_mut() {
                    Some(last) if last.index == base / LANES as u32 => last.mask |= mask,
                    _ if mask != 0 => blocks.push(Block::new(base / LANES as u32, mask)),
                    _ => {}
                }
                start = base + LANES as u32;
            }
            rows.start = end;
        }
    }
}

/// Fills in an explanation as the search goes.
struct Meter<'a> {
    explanation: &'a mut Explanation,
    last: Instant,
}

impl<'a> Meter<'a> {
    fn new(explanation: &'a mut Explanation, source: Source, placements: usize) -> Meter<'a> {
        *explanation = Explanation {
            kernel: source.cpu.name(),
            images: source.view.len(),
            placements,
            ..Explanation::default()
        };
        Meter { explanation, last: Instant::now() }
    }

    /// Charges the time since the last lap to a stage, which has left `images` more.
    fn lap(&mut self, stage: usize, images: usize) {
        let (stage, now) = (&mut self.explanation.stages[stage], Instant::now());
        stage.seconds += (now - std::mem::replace(&mut self.last, now)).as_secs_f64();
        stage.images += images;
    }
}

struct Executor<'a> {
    source: Source<'a>,
    placements: &'a [Placement<'a>],
    plan: Plan,
    batch: Batch<'a>,
    sieve: Sieve,
    survivors: Vec<(f32, u32)>,
    buffer: Vec<u8>,
    best: Best<'a>,
    meter: Option<Meter<'a>>,
}

impl<'a> Executor<'a> {
    fn run(&mut self, checkpoint: Option<&'a Checkpoint>) -> Result<()> {
        let (view, placements, look_ahead) = (self.source.view, self.placements, self.plan != Plan::Paper);
        let groups = scan_groups(placements);
        let shared: Vec<_> =
            groups.iter().map(|group| Filter::shared(view.schema(), placements, group, look_ahead)).collect();
        let mut covered = 0;
        if let Some(checkpoint) = checkpoint {
            covered = checkpoint.now().rows;
            let scanned = self.follow_lines(checkpoint, &shared)?;
            if let (Some(meter), true) = (&mut self.meter, scanned.is_empty()) {
                meter.explanation.plan = if look_ahead { Plan::Lines } else { Plan::Paper };
            }
            self.scan(0..covered, &scanned)?;
        }
        self.scan(covered..view.rows(), &shared.iter().collect::<Vec<_>>())
    }

    /// Searches the covered rows through lines. Returns the filters for which a scan is cheaper.
    fn follow_lines<'f>(
        &mut self,
        checkpoint: &'a Checkpoint,
        shared: &'f [Filter<'a>],
    ) -> Result<Vec<&'f Filter<'a>>> {
        let Source { view, cpu, .. } = self.source;
        let (placements, paper, auto) = (self.placements, self.plan == Plan::Paper, self.plan == Plan::Auto);
        let (covered, eligible) =
            (checkpoint.now().rows as usize, self.batch.only.map_or(view.len(), RowSet::len));
        let mut scanned = vec![false; shared.len()];
        let mut open = Vec::new();
        // Fewer terms match more closely, so they go first and set a tighter threshold.
        let mut groups: Vec<_> = shared.iter().enumerate().collect();
        groups.sort_by_key(|(_, filter)| placements[filter.placements[0]].terms.len());
        for (group, filter) in groups {
            let costs = Costs::new(filter, filter.placements.len(), covered, eligible);
            scanned[group] = auto && costs.scan_is_trivial();
            for &position in filter.placements.iter().filter(|_| !scanned[group]) {
                let own = (filter.placements.len() > 1)
                    .then(|| Filter::new(view.schema(), placements, position, !paper));
                let mut route = Route::new(cpu, view.schema(), checkpoint, &placements[position], paper);
                if self.follow(&mut route, own.as_ref().unwrap_or(filter), SEED_ROWS)? {
                    open.push((group, own, route, costs));
                }
            }
        }
        for (group, own, mut route, costs) in open {
            let (filter, trial_rows) = (own.as_ref().unwrap_or(&shared[group]), costs.trial_rows(&route));
            if !scanned[group] && self.follow(&mut route, filter, trial_rows)? {
                scanned[group] = auto && costs.prefers_scan(&route, self.threshold(filter))?;
                if !scanned[group] {
                    self.follow(&mut route, filter, usize::MAX)?;
                }
            }
        }
        Ok(shared.iter().zip(scanned).filter_map(|(filter, scanned)| scanned.then_some(filter)).collect())
    }

    fn threshold(&self, filter: &Filter) -> f64 {
        self.best.threshold().min(filter.ceiling)
    }

    /// Goes on until the route has handed over `rows` in all. Returns whether it has more.
    fn follow(&mut self, route: &mut Route, filter: &Filter, rows: usize) -> Result<bool> {
        let full_batch = if route.contiguous { Sieve::CAPACITY / 2 * LANES } else { Sieve::CAPACITY / 2 };
        while route.rows < rows {
            // Batches start small, while the threshold is falling fast.
            let wanted = route.rows.clamp(SEED_ROWS, full_batch).min(rows - route.rows);
            let span = tracing::trace_span!("stage", name = STAGE_NAMES[0]);
            let more =
                span.in_scope(|| route.advance(self.threshold(filter), wanted, |run| self.batch.add(run)))?;
            self.drain(&[filter])?;
            if !more {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn scan(&mut self, mut rows: Range<Row>, filters: &[&Filter]) -> Result<()> {
        // With several filters, a batch stays in the cache until the last one is done with it.
        let full_batch = (Sieve::CAPACITY * LANES / if filters.len() > 1 { 4 } else { 1 }) as Row;
        let mut step = if self.best.threshold().is_finite() { full_batch } else { 4 * LANES as Row };
        while !rows.is_empty() && !filters.is_empty() {
            let end = rows.end.min(rows.start + step);
            self.batch.add(rows.start..end);
            self.drain(filters)?;
            (rows.start, step) = (end, full_batch.min(2 * step));
        }
        Ok(())
    }

    /// Runs the batch through each filter, and empties it.
    fn drain(&mut self, filters: &[&Filter]) -> Result<()> {
        for (position, part) in self.source.view.parts.iter().enumerate() {
            let mut blocks = std::mem::take(&mut self.batch.blocks[position]);
            for blocks in blocks.chunks(Sieve::CAPACITY) {
                filters.iter().try_for_each(|filter| self.sift(part, blocks, filter))?;
            }
            blocks.clear();
            self.batch.blocks[position] = blocks;
        }
        Ok(())
    }

    fn sift(&mut self, part: &Part, blocks: &[Block], filter: &Filter) -> Result<()> {
        self.sieve.load(blocks);
        let (threshold, mut passes) = (self.threshold(filter), filter.passes.iter().peekable());
        for (stage, name) in STAGE_NAMES.into_iter().enumerate() {
            let _span = tracing::trace_span!("stage", name).entered();
            while let Some(pass) = passes.next_if(|pass| pass.stage <= stage && !self.sieve.is_empty()) {
                self.sieve.sift(
                    self.source.cpu,
                    &pass.step,
                    &part.segment.column(pass.column).section,
                    threshold,
                )?;
            }
            if stage == STAGE_NAMES.len() - 1 {
                self.measure(part, filter)?;
            }
            if let Some(meter) = &mut self.meter {
                meter.lap(stage, self.sieve.rows() * filter.placements.len());
            }
        }
        Ok(())
    }

    /// Offers the survivors at their exact distances, most promising first.
    fn measure(&mut self, part: &Part, filter: &Filter) -> Result<()> {
        self.survivors.clear();
        self.survivors.extend(self.sieve.survivors());
        self.survivors.sort_unstable_by_key(|(bound, _)| bound.to_bits());
        for &(bound, local) in &self.survivors {
            let row = part.first + local;
            if bound > Sieve::cutoff(self.best.threshold()) {
                break;
            }
            // Among many exact copies, the key alone rules most out.
            if self.best.beats(0.0, row)? {
                continue;
            }
            for &placement in &filter.placements {
                if let Some(distance) =
                    self.placements[placement].distance(&part.segment, local, &mut self.buffer)?
                {
                    self.best.offer(Hit { row, distance, placement })?;
                }
            }
        }
        Ok(())
    }
}

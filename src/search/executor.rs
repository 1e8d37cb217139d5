//! Stages 1(b) to 2(b) of one query: candidates go through sieves, then get exact distances.

use std::time::Instant;

use super::batch::Batch;
use super::explain::STAGE_NAMES;
use super::placement::Placement;
use super::sieve::Sieve;
use super::top_k::{Hit, Limit, TopK};
use super::{Explanation, Source};
use crate::error::Result;
use crate::kernel::{Block, Candidates};
use crate::store::{Eligible, Part, View};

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

/// Working memory, which the queries of a scan share so that it stays in the cache.
#[derive(Default)]
pub(super) struct Scratch {
    candidates: Candidates,
    survivors: Vec<(f32, u32)>,
    vector: Vec<u8>,
}

pub(super) struct Executor<'a> {
    source: Source<'a>,
    pub placements: &'a [Placement<'a>],
    /// The candidates that wait for [`Executor::drain`].
    pub batch: Batch<'a>,
    pub top_k: TopK<&'a View>,
    meter: Option<Meter<'a>>,
}

impl<'a> Executor<'a> {
    pub fn new(
        source: Source<'a>,
        placements: &'a [Placement<'a>],
        limit: Limit,
        eligible: &'a Eligible<'a>,
        explanation: Option<&'a mut Explanation>,
    ) -> Executor<'a> {
        let meter = explanation.map(|explanation| Meter::new(explanation, source, placements.len()));
        Executor {
            source,
            placements,
            batch: Batch::new(source.view, eligible),
            top_k: TopK::new(source.view, limit),
            meter,
        }
    }

    /// Whether the threshold can fall as hits come in.
    pub fn can_tighten(&self) -> bool {
        self.top_k.nearest < self.source.view.len()
    }

    pub fn threshold(&self, sieve: &Sieve) -> f64 {
        self.top_k.threshold().min(sieve.ceiling)
    }

    /// Runs the batch through each sieve, and empties it.
    pub fn drain<'f>(
        &mut self,
        sieves: impl Iterator<Item = &'f Sieve<'f>> + Clone,
        scratch: &mut Scratch,
    ) -> Result<()> {
        for (position, part) in self.source.view.parts.iter().enumerate() {
            let blocks = self.batch.take(position);
            for blocks in blocks.chunks(Candidates::CAPACITY) {
                sieves.clone().try_for_each(|sieve| self.prune(part, blocks, sieve, scratch))?;
            }
            self.batch.recycle(position, blocks);
        }
        Ok(())
    }

    fn prune(&mut self, part: &Part, blocks: &[Block], sieve: &Sieve, scratch: &mut Scratch) -> Result<()> {
        scratch.candidates.load(blocks);
        let (threshold, mut passes) = (self.threshold(sieve), sieve.passes.iter().peekable());
        for (stage, name) in STAGE_NAMES.into_iter().enumerate() {
            let _span = tracing::trace_span!("stage", name).entered();
            while let Some(pass) =
                passes.next_if(|pass| pass.stage <= stage && !scratch.candidates.is_empty())
            {
                let column = part.segment.column(pass.column).section;
                scratch.candidates.prune(self.source.cpu, &pass.step, &column, threshold)?;
            }
            if stage == STAGE_NAMES.len() - 1 {
                self.refine(part, sieve, scratch)?;
            }
            if let Some(meter) = &mut self.meter {
                meter.lap(stage, scratch.candidates.rows() * sieve.placements.len());
            }
        }
        Ok(())
    }

    /// Offers the survivors at their exact distances, most promising first.
    fn refine(&mut self, part: &Part, sieve: &Sieve, scratch: &mut Scratch) -> Result<()> {
        let Scratch { candidates, survivors, vector } = scratch;
        survivors.clear();
        survivors.extend(candidates.survivors());
        if self.can_tighten() {
            survivors.sort_unstable_by_key(|(bound, _)| bound.to_bits());
        }
        for &(bound, local) in &*survivors {
            let row = part.first + local;
            // Among many exact copies, the key alone rules most out.
            if bound > Candidates::cutoff(self.top_k.threshold()) || self.top_k.beats(0.0, row)? {
                continue;
            }
            for &placement in &sieve.placements {
                if let Some(distance) = self.placements[placement].distance(&part.segment, local, vector)? {
                    self.top_k.offer(Hit { row, distance, placement })?;
                }
            }
        }
        Ok(())
    }

    /// The hits by distance and then key. `plan` is the one that was followed.
    pub fn finish(self, plan: super::Plan) -> Result<Vec<Hit>> {
        let hits = self.top_k.finish()?;
        if let Some(mut meter) = self.meter {
            meter.lap(3, 0);
            // Rows that came through lines before the planner turned to a scan were counted twice.
            let all = meter.explanation.images * meter.explanation.placements;
            meter.explanation.stages.iter_mut().for_each(|stage| stage.images = stage.images.min(all));
            (meter.explanation.plan, meter.explanation.stages[3].images) = (plan, hits.len());
        }
        Ok(hits)
    }
}

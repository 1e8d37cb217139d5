//! Stage 1(a): the lines that can hold a match for one placement.
//!
//! This is the sorted access of Fagin's threshold algorithm: a best-first search of one keyspace for each
//! of the placement's topmost nodes. A row that none has reached is at least the sum of their frontiers
//! away, so it ends when that sum passes the threshold. It never intersects the keyspaces' candidates.

use itertools::Itertools;

use super::batch::Batch;
use super::placement::{Placement, Term};
use super::sieve::Summary;
use crate::error::Result;
use crate::kernel::{Candidates, Cpu, Target};
use crate::model::{Content, Schema, tile};
use crate::tree::{BestFirst, Checkpoint, Keyspace, LineQuery, Lookahead, Place};

pub(super) struct SortedAccess<'a> {
    searches: Vec<BestFirst<'a>>,
    /// The lines that each search has reached and not yet handed over.
    reached: Vec<Vec<Place>>,
    turn: usize,
    /// The rows handed over so far.
    pub rows: usize,
    /// Whether each line's rows are stored side by side.
    pub contiguous: bool,
    /// Whether every search bounds by what its lines cluster.
    pub tight: bool,
}

impl<'a> SortedAccess<'a> {
    pub fn new(
        cpu: Cpu,
        schema: &Schema,
        checkpoints: &[&'a Checkpoint],
        placement: &'a Placement<'a>,
        paper: bool,
    ) -> SortedAccess<'a> {
        let mut tops: Vec<&Term> = Vec::new();
        for term in &placement.terms {
            if !tops.iter().any(|top| top.feature == term.feature && top.node.contains(term.node)) {
                tops.push(term);
            }
        }
        let mut tops =
            tops.into_iter().map(|term| (term, Keyspace::new(schema, term.feature, term.node))).collect_vec();
        // Rows in stored order are read so much faster that no other keyspace's help is worth it.
        if let Some(&root) =
            tops.iter().find(|(term, keyspace)| keyspace.orders_rows && term.node.level() == 0)
        {
            tops = vec![root];
        }
        let contiguous = matches!(tops[..], [(_, keyspace)] if keyspace.orders_rows);
        let mut tight = true;
        let search = |(term, keyspace): (&'a Term<'a>, Keyspace)| {
            let summary = Summary::of(schema, placement, term).filter(|_| !paper);
            let (mut weight, mut limit) = (placement.share(term), placement.limit(term));
            if paper && !term.minkowski.is_euclidean() {
                (weight, limit) = (0.0, f64::INFINITY);
            }
            // Lines that cluster summaries box the node's own vector too loosely to add anything.
            if keyspace.clusters == Content::Summary
                && summary.as_ref().is_some_and(|summary| summary.weight > 2.0 * weight)
            {
                weight = 0.0;
            }
            tight &= keyspace.clusters == Content::Vector || summary.is_some();
            let lookahead = summary.map(|Summary { vector, weight, slack, .. }| Lookahead {
                target: Target::splat(&vector),
                weight: weight as f32,
                slack: slack as f32,
            });
            let (lower_bound, target) = (term.minkowski.lower_bound(), Target::splat(&term.vector));
            let query = LineQuery {
                lower_bound,
                target,
                weight: weight as f32,
                limit: Candidates::cutoff(limit),
                lookahead,
                spheres: paper,
            };
            BestFirst::new(
                cpu,
                checkpoints.iter().map(|checkpoint| checkpoint.lines(keyspace)).collect(),
                query,
            )
        };
        let searches = tops.into_iter().map(search).collect_vec();
        SortedAccess {
            reached: vec![Vec::new(); searches.len()],
            searches,
            turn: 0,
            rows: 0,
            contiguous,
            tight,
        }
    }

    /// Hands over about `wanted` more rows, or all that are left within `threshold`.
    /// Returns whether any may be left.
    pub fn advance(&mut self, threshold: f64, wanted: usize, batch: &mut Batch) -> Result<bool> {
        let (cutoff, mut more, mut expected) = (Candidates::cutoff(threshold).min(f32::MAX), true, 0);
        while more && expected < wanted {
            // There can be thousands of searches, which is more rounding than a cutoff allows an `f32` sum.
            let frontier =
                self.searches.iter().map(|search| f64::from(search.frontier())).sum::<f64>() as f32;
            more = frontier <= cutoff;
            if more {
                let search = &mut self.searches[self.turn];
                let others = frontier - search.frontier();
                let ((run, first), mask) = search.advance(cutoff - others, self.contiguous)?;
                self.reached[self.turn].extend(tile::lanes(mask).map(|lane| (run, first + lane)));
                expected += mask.count_ones() as usize * search.runs[run].mean_rows();
                if mask != 0 && self.searches.len() > 1 {
                    self.turn = (self.turn + 1) % self.searches.len();
                }
            }
        }
        // Neighbouring lines' rows are often neighbours too, and one long stretch is cheaper than many.
        let (mut rows, mut open) = (0, 0..0);
        for (search, reached) in self.searches.iter().zip(&mut self.reached) {
            for (run, lines) in search.runs.iter().enumerate() {
                lines.postings(
                    reached.iter().filter(|place| place.0 == run).map(|place| place.1),
                    #[inline(always)]
                    |stretch| {
                        rows += stretch.len();
                        if stretch.start == open.end {
                            open.end = stretch.end;
                        } else {
                            batch.add(std::mem::replace(&mut open, stretch));
                        }
                    },
                )?;
            }
            reached.clear();
        }
        batch.add(open);
        self.rows += rows;
        Ok(more)
    }

    /// Where the first keyspace's index starts to look. Queries that are close in this read the same rows.
    pub fn start(mut self) -> Result<usize> {
        self.searches.swap_remove(0).near_line()
    }

    /// About how many times over the sorted access hands over the covered rows before it ends.
    pub fn estimate(&self, threshold: f64) -> Result<f64> {
        const STEPS: usize = 256;
        let samples: Vec<_> = self.searches.iter().map(BestFirst::sample).try_collect()?;
        let frontier =
            |step: usize| samples.iter().map(|sample| sample[step * sample.len() / STEPS]).sum::<f32>();
        let steps = (0..STEPS).take_while(|&step| frontier(step) <= Candidates::cutoff(threshold)).count();
        Ok((steps * self.searches.len()) as f64 / STEPS as f64)
    }
}

//! Running queries, one or many, from their text to their matches.

use itertools::{Itertools, izip};
use rayon::prelude::*;

use super::Source;
use super::compile::Compiled;
use super::executor::Executor;
use super::schedule::execute;
use super::sorted_access::SortedAccess;
use super::{Explanation, Query};
use crate::error::Result;
use crate::model::Match;
use crate::store::Eligible;
use crate::tree::Checkpoint;

/// How many queries of a batch are compiled and sorted together, which bounds its memory.
const WINDOW: usize = 4096;
/// How many share one scan.
const GROUP: usize = 64;
const RECORDS_AT_ONCE: usize = 32;

/// Runs an exact query.
pub(crate) fn search(
    source: Source,
    query: &Query,
    explanation: Option<&mut Explanation>,
) -> Result<Vec<Match>> {
    let _span = tracing::debug_span!("search").entered();
    Ok(run(source, &[&Compiled::new(source, query)?], explanation)?.swap_remove(0))
}

/// Runs exact queries on the current pool, those that read the same rows together.
pub(crate) fn search_all(source: Source, queries: &[&Query]) -> Vec<Result<Vec<Match>>> {
    let _span = tracing::debug_span!("search", queries = queries.len()).entered();
    queries.chunks(WINDOW).flat_map(|window| search_window(source, window)).collect()
}

fn search_window(source: Source, queries: &[&Query]) -> Vec<Result<Vec<Match>>> {
    let compiled: Vec<_> = queries
        .par_iter()
        .map(|query| Compiled::new(source, query).and_then(|query| Ok((locality(source, &query)?, query))))
        .collect();
    let (mut sound, mut outcomes) = (Vec::new(), Vec::new());
    for (position, query) in compiled.into_iter().enumerate() {
        match query {
            Ok((locality, query)) => sound.push((locality, position, query)),
            Err(error) => outcomes.push((position, Err(error))),
        }
    }
    sound.sort_by_key(|(locality, ..)| *locality);
    let size = sound.len().div_ceil(4 * rayon::current_num_threads()).clamp(1, GROUP);
    outcomes.par_extend(sound.par_chunks(size).with_max_len(1).flat_map_iter(|group| {
        let (positions, queries): (Vec<_>, Vec<_>) =
            group.iter().map(|(_, position, query)| (*position, query)).unzip();
        // Damage that one query meets need not fail the others.
        let found = match run(source, &queries, None) {
            Ok(found) => found.into_iter().map(Ok).collect_vec(),
            Err(_) => queries.iter().map(|query| Ok(run(source, &[query], None)?.swap_remove(0))).collect(),
        };
        positions.into_iter().zip(found)
    }));
    outcomes.into_iter().sorted_by_key(|(position, _)| *position).map(|(_, outcome)| outcome).collect()
}

/// A number that is close for queries which read the same rows.
fn locality(source: Source, query: &Compiled) -> Result<usize> {
    let placements = query.placements()?;
    let start = |checkpoint| {
        SortedAccess::new(source.cpu, source.view.schema(), &[checkpoint], &placements[0], false).start()
    };
    // Damaged lines are reported by the search itself.
    Ok(source.sound_for(&query.positions).next().and_then(|checkpoint| start(checkpoint).ok()).unwrap_or(0))
}

/// Each query's matches. Only a single query can be explained.
fn run(
    source: Source,
    queries: &[&Compiled],
    mut explanation: Option<&mut Explanation>,
) -> Result<Vec<Vec<Match>>> {
    let placements: Vec<_> = queries.iter().map(|query| query.placements()).try_collect()?;
    let eligible =
        |query: &&Compiled| source.view.eligible(&query.settings.scope(), &query.positions, source.cpu);
    let eligible: Vec<_> = queries.iter().map(eligible).map_ok(Eligible::told).try_collect()?;
    let attempt = |checkpoints: &[&Checkpoint]| {
        let mut explanation = explanation.as_deref_mut();
        let executors = izip!(queries, &placements, &eligible).map(|(query, placements, eligible)| {
            (
                Executor::new(source, placements, query.limit, eligible, explanation.take()),
                query.settings.plan,
            )
        });
        execute(source, checkpoints, executors.collect())
    };
    let features = queries.iter().flat_map(|query| &query.positions).copied().collect_vec();
    let hits = source.with_lines(&features, attempt)?;
    let matches = izip!(hits, &placements, queries).map(|(hits, placements, query)| {
        let hits = hits.get(query.settings.offset..).unwrap_or_default();
        let (mut rects, mut found) = (vec![None; placements.len()], Vec::with_capacity(hits.len()));
        for hits in hits.chunks(RECORDS_AT_ONCE) {
            source.view.prefetch_records(hits.iter().map(|hit| hit.row))?;
            for hit in hits {
                let (placement, record) =
                    (&placements[hit.placement], source.view.stored(hit.row)?.record()?);
                let rect = *rects[hit.placement].get_or_insert_with(|| placement.rect());
                found.push(Match::new(record, hit.distance, rect, placement.transform, placement.quadrant));
            }
        }
        Ok(found)
    });
    matches.collect()
}

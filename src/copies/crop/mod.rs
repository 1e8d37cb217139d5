//! Finds the pictures that a query was cut from, or that were cut from it.
//!
//! For a supposed window, the query's own pixels predict the stored cells inside it (`predict`).
//! Thousands of windows make a shortlist, the best leads' windows are refined, and the very best are
//! checked on their files.

mod cells;
mod predict;
mod refine;
mod shortlist;
mod windows;

use itertools::Itertools;

use predict::Predictor;
use refine::Refiner;
use shortlist::{Lead, shortlist};
use windows::{Family, PATCH_LEVEL};

use super::collection::Collection;
use super::confirm::{self, Finding, Pixels};
use super::files;
use super::pose::Pose;
use super::rule::PATIENCE;
use crate::error::{Result, require};
use crate::model::{Match, Rect, Transform};
use crate::store::Row;

/// The least and the most leads that each family refines. A large collection has more strangers ahead of the source.
const LEADS: (usize, usize) = (32, 1000);
/// How many of the best leads are refined further, and have their files checked whatever their evidence.
const FINALISTS: usize = 4;
/// The distance above which a picture is not the source.
const ABSENT: f64 = 0.5;
/// The evidence that gives that distance, and how much more brings the odds up by a factor of e.
const EVIDENCE: (f64, f64) = (7.0, 5.0);
/// How many pictures are suspected of being a crop's source, in copy detection.
pub(super) const SUSPECTS: usize = 8;

/// What a search for crops tries.
#[derive(Clone, Copy)]
pub(super) struct Scope<'a> {
    pub transforms: &'a [Transform],
    /// Whether the stored picture may be the smaller one.
    pub reverse: bool,
    /// Whether to leave the lines alone.
    pub scan: bool,
    pub wanted: usize,
}

/// A picture whose cells match the query's in some pose.
#[derive(Clone, Copy)]
pub(super) struct Found {
    pub row: Row,
    pub pose: Pose,
    pub distance: f64,
}

/// The likeliest pictures by their descriptors alone, nearest first, of those that `counts` lets through.
fn find(
    collection: &Collection,
    query: &Pixels,
    scope: Scope,
    counts: impl Fn(Row) -> bool,
) -> Result<Vec<Found>> {
    let levels = collection.source.view.schema().features()[collection.colour].levels();
    require!(
        levels.contains(&0) && levels.contains(&PATCH_LEVEL),
        "crop needs the feature colour at levels 0 to {PATCH_LEVEL}, but this database has it at {} to {}",
        levels.start(),
        levels.end()
    );
    let predictors = scope
        .transforms
        .iter()
        .map(|&transform| Predictor::new(query.canvas().transformed(transform)))
        .collect_vec();
    let wanted = scope.wanted.max(collection.len().isqrt() / 8).clamp(LEADS.0, LEADS.1);
    let mut leads: Vec<(Family, usize, Lead)> = Vec::new();
    for family in
        (PATCH_LEVEL..=*levels.end()).map(Family::Part).chain(scope.reverse.then_some(Family::Surround))
    {
        let mut rough = Vec::new();
        for (turn, predictor) in predictors.iter().enumerate() {
            let found = shortlist(collection, predictor, family, wanted, scope.scan)?;
            rough.extend(found.into_iter().filter(|lead| counts(lead.row)).map(|lead| (family, turn, lead)));
        }
        for (_, turn, lead) in best_first(rough).take(wanted) {
            leads.push((
                family,
                turn,
                Refiner::new(collection, &predictors[turn], family, lead, family.level())?.climb(lead),
            ));
        }
    }
    let mut leads = best_first(leads).collect_vec();
    for (family, turn, lead) in leads.iter_mut().take(FINALISTS) {
        let query = &predictors[*turn];
        *lead = Refiner::new(collection, query, *family, *lead, family.level())?.polish(*lead);
        let longest = lead.window.iter().fold(0.0, |longest, [start, end]| f32::max(longest, end - start));
        for level in (family.level() + 1..=*levels.end())
            .filter(|level| query.resolves(longest * f32::from(1_u8 << level)))
        {
            *lead = Refiner::new(collection, query, *family, *lead, level)?.climb(*lead);
        }
    }
    let found = best_first(leads).unique_by(|(_, _, lead)| lead.row).map(|(_, turn, lead)| {
        let [[x, right], [y, bottom]] = lead.window.map(|span| span.map(f64::from));
        let pose = Pose {
            transform: scope.transforms[turn],
            window: Rect { x, y, width: right - x, height: bottom - y },
        };
        let distance = 1.0 / (1.0 + ((f64::from(lead.evidence) - EVIDENCE.0) / EVIDENCE.1).exp());
        Found { row: lead.row, pose, distance }
    });
    Ok(found.collect())
}

fn best_first(leads: Vec<(Family, usize, Lead)>) -> impl Iterator<Item = (Family, usize, Lead)> {
    leads.into_iter().sorted_by(|a, b| b.2.evidence.total_cmp(&a.2.evidence))
}

/// The pictures that copy detection should compare with the query, pixel by pixel.
pub(super) fn suspects(
    collection: &Collection,
    query: &Pixels,
    scope: Scope,
    counts: impl Fn(Row) -> bool,
) -> Result<Vec<Found>> {
    /// Further than this, even the nearest picture is not worth decoding.
    const UNLIKELY: f64 = 0.85;
    let found = find(collection, query, scope, counts)?.into_iter().enumerate();
    let likely = found.filter(|(rank, found)| found.distance < if *rank < 2 { UNLIKELY } else { ABSENT });
    Ok(likely.map(|(_, found)| found).collect())
}

/// The matches of a crop search, nearest first and then by key.
pub(super) fn search(collection: &Collection, query: &Pixels, scope: Scope) -> Result<Vec<Match>> {
    let (mut matches, mut confirmed, mut refuted) = (Vec::new(), 0, 0);
    for (rank, Found { row, mut pose, mut distance }) in
        find(collection, query, scope, |_| true)?.into_iter().enumerate()
    {
        let record = collection.record(row)?;
        let promising = distance < ABSENT || rank < FINALISTS && confirmed == 0;
        let verdict = match record.file {
            Some(_) if refuted >= PATIENCE || confirmed >= scope.wanted => Finding::Refuted,
            Some(_) if promising => {
                files::pixels(&record).map_or(Finding::Unsure, |stored| confirm::crop(query, &stored, pose))
            }
            _ => Finding::Unsure,
        };
        // The pixels outrank the descriptors either way, but the order that those gave is kept.
        match verdict {
            Finding::Confirmed(aligned) => {
                (pose, distance, confirmed) = (aligned, distance / 10.0, confirmed + 1)
            }
            Finding::Refuted => {
                (distance, refuted) = (distance.max(ABSENT + (0.5 + distance) / 10.0), refuted + 1)
            }
            Finding::Unsure => {}
        }
        matches.push(pose.into_match(record, distance));
    }
    matches.sort_by(|a, b| a.distance.total_cmp(&b.distance).then_with(|| a.record.key.cmp(&b.record.key)));
    Ok(matches)
}

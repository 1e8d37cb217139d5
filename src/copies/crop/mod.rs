//! Finds the pictures that a query was cut from, or that were cut from it.
//!
//! For a supposed window, the query's own pixels predict the stored cells inside it (`predict`).
//! Thousands of windows make a shortlist, the best hypotheses' windows are refined, and the very best are
//! checked on their files. The constants were tuned on the `tune` half of `benches/copies/crops.py`.

mod cells;
mod predict;
mod refine;
mod shortlist;
mod windows;

use std::collections::HashMap;
use std::ops::RangeInclusive;

use itertools::Itertools;

use predict::Predictor;
use refine::Refiner;
use shortlist::{Hypothesis, shortlist};
use windows::{PATCH_LEVEL, Scale};

use super::candidates::{Collection, Guess};
use super::files::Loader;
use super::pixels::{Finding, Thumbnail, overlap};
use super::pose::{Pose, area};
use super::subject::PATIENCE;
use crate::describe::Picture;
use crate::error::{Result, require};
use crate::filter::Filter;
use crate::model::{Match, Rect, Transform};
use crate::search::Source;
use crate::store::Row;

/// The least and the most hypotheses that each scale refines. A large collection has more strangers ahead of the source.
const HYPOTHESES: (usize, usize) = (32, 1000);
/// How many of the best hypotheses are refined further, and have their files checked whatever their evidence.
const FINALISTS: usize = 4;
/// The distance above which a picture is not the source.
const ABSENT: f64 = 0.5;
/// The evidence that gives that distance, and how much more brings the odds up by a factor of e.
const EVIDENCE: (f64, f64) = (7.0, 5.0);
/// How many pictures are candidates for a crop's source, where the caller gives no number.
pub(super) const CANDIDATES: usize = 8;
/// The side at which a crop and its source are compared, so that a small crop still has some pixels.
const SIDE: u32 = 256;
/// The agreement that confirms a crop. A small part of a picture matches by chance more easily than a whole.
const CONFIRMED: f32 = 0.7;
/// The sizes, relative to the guess, from which alignment starts again if the guess itself fails.
const RETRIED_SIZES: [f64; 3] = [1.0, 0.88, 1.14];

/// A picture that may have been cut from another.
pub(super) struct Cropped {
    thumbnail: Thumbnail,
    digest: Option<[u8; 16]>,
}

impl Cropped {
    pub fn new(picture: &Picture) -> Result<Cropped> {
        Ok(Cropped {
            thumbnail: Thumbnail::new(picture, SIDE)?,
            digest: picture.encoded().map(|_| picture.digest()),
        })
    }
}

/// What a search for crops tries.
#[derive(Clone, Copy)]
pub(super) struct Scope<'a> {
    pub transforms: &'a [Transform],
    /// Whether the stored picture may be the smaller one.
    pub reverse: bool,
    /// Whether to leave the lines alone.
    pub scan: bool,
    pub wanted: usize,
    /// Fails once the caller no longer wants the answer.
    pub proceed: &'a (dyn Fn() -> Result<()> + Sync),
}

/// A picture whose cells match the query's in some pose.
#[derive(Clone, Copy)]
struct Found {
    row: Row,
    pose: Pose,
    distance: f64,
}

fn colour_levels(collection: &Collection) -> Result<RangeInclusive<u8>> {
    let levels = collection.source.view.schema().features()[collection.colour].levels();
    require!(
        levels.contains(&0) && levels.contains(&PATCH_LEVEL),
        Schema: "crop needs the feature colour at levels 0 to {PATCH_LEVEL}, but this database has it at {} to {}",
        levels.start(),
        levels.end()
    );
    Ok(levels)
}

/// The least share of each side of its source that a crop must keep to be found.
pub(crate) fn least_crop(source: Source) -> Result<f64> {
    Ok(windows::least_share(*colour_levels(&Collection::new(source, Filter::under([]))?)?.end()))
}

/// The likeliest pictures by their descriptors alone, nearest first, of those that `counts` lets through.
fn find(
    collection: &Collection,
    query: &Cropped,
    scope: Scope,
    counts: impl Fn(Row) -> bool,
) -> Result<Vec<Found>> {
    let levels = colour_levels(collection)?;
    let predictors = scope
        .transforms
        .iter()
        .map(|&transform| Predictor::new(query.thumbnail.whole.canvas.transformed(transform)))
        .collect_vec();
    let wanted = (collection.eligible.len().isqrt() / 8)
        .clamp(HYPOTHESES.0, HYPOTHESES.1)
        .max(scope.wanted.min(collection.eligible.len()));
    let mut hypotheses: Vec<(Scale, usize, Hypothesis)> = Vec::new();
    for scale in
        (PATCH_LEVEL..=*levels.end()).map(Scale::Part).chain(scope.reverse.then_some(Scale::Surround))
    {
        let mut rough = Vec::new();
        for (turn, predictor) in predictors.iter().enumerate() {
            (scope.proceed)()?;
            let found = shortlist(collection, predictor, scale, wanted, scope.scan)?;
            rough.extend(
                found
                    .into_iter()
                    .filter(|hypothesis| counts(hypothesis.row))
                    .map(|hypothesis| (scale, turn, hypothesis)),
            );
        }
        for (_, turn, hypothesis) in best_first(rough).take(wanted) {
            (scope.proceed)()?;
            hypotheses.push((
                scale,
                turn,
                Refiner::new(collection, &predictors[turn], scale, hypothesis, scale.level())?
                    .climb(hypothesis),
            ));
        }
    }
    let mut hypotheses = best_first(hypotheses).collect_vec();
    for (scale, turn, hypothesis) in hypotheses.iter_mut().take(FINALISTS) {
        let query = &predictors[*turn];
        *hypothesis =
            Refiner::new(collection, query, *scale, *hypothesis, scale.level())?.polish(*hypothesis);
        let longest =
            hypothesis.window.iter().fold(0.0, |longest, [start, end]| f32::max(longest, end - start));
        for level in (scale.level() + 1..=*levels.end())
            .filter(|level| query.resolves(longest * f32::from(1_u8 << level)))
        {
            *hypothesis = Refiner::new(collection, query, *scale, *hypothesis, level)?.climb(*hypothesis);
        }
    }
    let found =
        best_first(hypotheses).unique_by(|(_, _, hypothesis)| hypothesis.row).map(|(_, turn, hypothesis)| {
            let [[x, right], [y, bottom]] = hypothesis.window.map(|span| span.map(f64::from));
            let pose = Pose {
                transform: scope.transforms[turn],
                window: Rect { x, y, width: right - x, height: bottom - y },
            };
            let distance = 1.0 / (1.0 + ((f64::from(hypothesis.evidence) - EVIDENCE.0) / EVIDENCE.1).exp());
            Found { row: hypothesis.row, pose, distance }
        });
    Ok(found.collect())
}

fn best_first(
    hypotheses: Vec<(Scale, usize, Hypothesis)>,
) -> impl Iterator<Item = (Scale, usize, Hypothesis)> {
    hypotheses.into_iter().sorted_by(|a, b| b.2.evidence.total_cmp(&a.2.evidence))
}

/// The pictures that copy detection should compare with the query, pixel by pixel.
pub(super) fn candidates(
    collection: &Collection,
    query: &Cropped,
    scope: Scope,
    counts: impl Fn(Row) -> bool,
) -> Result<Vec<(Row, Guess)>> {
    /// Further than this, even the nearest picture is not worth decoding.
    const UNLIKELY: f64 = 0.85;
    let found = find(collection, query, scope, counts)?.into_iter().enumerate();
    let likely = found.filter(|(rank, found)| found.distance < if *rank < 2 { UNLIKELY } else { ABSENT });
    Ok(likely.map(|(_, found)| (found.row, Guess::new(found.pose, found.distance as f32))).collect())
}

/// What the pixels say of a supposed crop.
enum Verdict {
    /// With how the query lies on the picture, and the share of their blocks that match.
    Confirmed(Pose, f32),
    Refuted,
    /// There are no pixels, or the part that the two share has too little detail to tell.
    Unsure,
}

/// Tries the guess, and then windows of a few sizes about it that have the shape of an unstretched crop.
fn verify(query: &Cropped, stored: &Picture, guess: Pose) -> Result<Verdict> {
    if query.digest == Some(stored.digest()) {
        return Ok(Verdict::Confirmed(Pose::whole(Transform::None), 1.0));
    }
    let stored = Thumbnail::new(stored, SIDE)?;
    let aspect = |(width, height): (u32, u32)| f64::from(width) / f64::from(height);
    let own = aspect(query.thumbnail.size());
    let ratio =
        if guess.transform.quarter_turns() % 2 == 1 { 1.0 / own } else { own } / aspect(stored.size());
    let reshaped = |scale: f64| {
        let Rect { x, y, width, height } = guess.window;
        let across = scale * (area(guess.window) * ratio).sqrt();
        let down = across / ratio;
        Pose {
            window: Rect {
                x: x + (width - across) / 2.0,
                y: y + (height - down) / 2.0,
                width: across,
                height: down,
            },
            ..guess
        }
    };
    let mut verdict = Verdict::Unsure;
    for guess in [guess].into_iter().chain(RETRIED_SIZES.map(reshaped)) {
        match overlap(&query.thumbnail, &stored, guess) {
            Finding::Related(found) if found.agreement >= CONFIRMED => {
                return Ok(Verdict::Confirmed(found.pose, found.agreement));
            }
            Finding::Related(_) | Finding::Unrelated(_) => verdict = Verdict::Refuted,
            Finding::Plain => {}
        }
    }
    Ok(verdict)
}

/// The matches of a crop search: those that it believes in, nearest first and then by key, and then the
/// rest if `within` reaches past [`ABSENT`].
///
/// `wholes` are the pictures that look like all or the centre of the query, which the cells of a page cannot show.
pub(super) fn search(
    collection: &Collection,
    loader: &Loader,
    query: &Cropped,
    scope: Scope,
    wholes: HashMap<Row, Vec<Guess>>,
    within: Option<f64>,
) -> Result<Vec<Match>> {
    /// The distance of the shapes within which a picture is looked at before any that the cells suggest.
    const ALIKE: f32 = 0.05;
    let wholes = wholes
        .into_iter()
        .filter_map(|(row, guesses)| Some((row, *guesses.first()?)))
        .filter(|whole| whole.1.distance <= ALIKE);
    let wholes = wholes.sorted_by_key(|(row, guess)| (guess.distance.to_bits(), *row));
    // Without pixels, a whole is believed only if its cells agree too.
    let wholes = wholes.map(|(row, guess)| (true, Found { row, pose: guess.pose, distance: 1.0 }));
    let parts = find(collection, query, scope, |_| true)?.into_iter().enumerate();
    let parts = parts.map(|(rank, found)| (found.distance < ABSENT || rank < FINALISTS, found));
    let (mut matches, mut confirmed) = (HashMap::<Row, (bool, Match)>::new(), 0);
    for list in [wholes.collect_vec(), parts.collect_vec()] {
        let mut refuted = 0;
        for (is_promising, Found { row, mut pose, mut distance }) in list {
            (scope.proceed)()?;
            if matches.get(&row).is_some_and(|known| known.1.confirmed == Some(true)) {
                continue;
            }
            let record = collection.record(row)?;
            let is_open = refuted < PATIENCE && (within.is_some() || confirmed < scope.wanted);
            let verdict = match (loader.reaches(&record), is_promising) {
                (true, true) if is_open => {
                    loader.read(&record, |stored| verify(query, &stored, pose))?.unwrap_or(Verdict::Unsure)
                }
                (true, true) => Verdict::Refuted,
                _ => Verdict::Unsure,
            };
            let is_believed = match verdict {
                Verdict::Confirmed(aligned, agreement) => {
                    (pose, distance, confirmed, refuted) =
                        (aligned, distance.min(1.0 - f64::from(agreement)), confirmed + 1, 0);
                    true
                }
                Verdict::Refuted => {
                    refuted += 1;
                    false
                }
                Verdict::Unsure => distance <= ABSENT,
            };
            let found = Match {
                confirmed: Some(matches!(verdict, Verdict::Confirmed(..))),
                ..pose.into_match(record, distance)
            };
            matches.insert(row, (is_believed, found));
        }
    }
    let within = within.unwrap_or(ABSENT);
    let shown = matches
        .into_values()
        .filter(|(is_believed, found)| (*is_believed || within > ABSENT) && found.distance <= within);
    let order = |(is_believed, found): &(bool, Match)| {
        (!is_believed, found.confirmed != Some(true), found.distance.to_bits(), found.record.key.clone())
    };
    Ok(shown.sorted_by_cached_key(order).map(|(_, found)| found).collect())
}

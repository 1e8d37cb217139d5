//! Searches for the pictures that are related to one, or that it was cut from.

use std::collections::HashMap;

use super::candidates::{Collection, Guess};
use super::crop::{self, Cropped};
use super::files::Loader;
use super::subject::{Breadth, Candidate, PATIENCE, Subject};
use crate::error::{Error, Result, invalid, require};
use crate::filter::{Filter, PassedOver};
use crate::model::{Entry, Match, Sameness, Transform};
use crate::search::{Example, Plan, Query, Settings, Source};
use crate::store::Row;

/// Runs a query that asks for crops, copies or both.
pub(crate) fn search(source: Source, loader: &Loader, query: &Query) -> Result<Vec<Match>> {
    let _span = tracing::debug_span!("copies").entered();
    Ok(from_the_first(source, loader, query)?.into_iter().skip(query.settings.offset).collect())
}

/// What a search for crops or copies, or for duplicates, passes over.
pub(crate) fn passed_over(source: Source, filter: Filter) -> Result<PassedOver> {
    Ok(Collection::new(source, filter)?.eligible.passed_over)
}

fn from_the_first(source: Source, loader: &Loader, query: &Query) -> Result<Vec<Match>> {
    let settings = &query.settings;
    let Settings { nearest, offset, within, rotate, mirror, crop, copies, plan, .. } = *settings;
    let (prefixes, filter) = (settings.prefixes.clone(), settings.filter.clone());
    require!(
        *settings
            == Settings {
                nearest,
                within,
                rotate,
                mirror,
                crop,
                copies,
                plan,
                offset,
                prefixes,
                filter,
                ..Settings::default()
            },
        "crop and copies choose what to compare themselves, so they take no region, sub-image, quadrant, features, metric, weights or thresholds per node"
    );
    let limit = settings.limit()?;
    require!(matches!(plan, Plan::Auto | Plan::Scan), "crop and copies take only the plans auto and scan");
    let proceed = || query.callbacks.proceed();
    proceed()?;
    let collection = Collection::new(source, settings.scope())?;
    let transforms: Vec<_> = if copies { Transform::ALL.into() } else { settings.transforms().collect() };
    let subject = subject(source, loader, &query.example, transforms)?;
    let mut guesses =
        subject.stored_guesses(&collection, if copies { Breadth::Screenshots } else { Breadth::Alike })?;
    let cropped = || {
        let pixels = subject.pixels.as_ref().ok_or_else(|| {
            let cause =
                "crop needs the query's pixels: give a picture, or the key of an unchanged file".to_owned();
            // Without pixels, only a file's record has a digest.
            if subject.digest().is_some() { Error::Stale(cause) } else { Error::Invalid(cause) }
        })?;
        Cropped::new(&pixels.0)
    };
    let scope = |wanted| crop::Scope {
        transforms: &subject.transforms,
        reverse: true,
        scan: plan == Plan::Scan,
        wanted,
        proceed: &proceed,
    };
    if !copies {
        // With a threshold and no count, there is no telling how many are wanted.
        let wanted = if limit.nearest == usize::MAX { crop::CANDIDATES } else { limit.nearest };
        let mut matches = crop::search(&collection, loader, &cropped()?, scope(wanted), guesses, within)?;
        matches.truncate(limit.nearest);
        return Ok(matches);
    }
    if crop {
        for (row, guess) in crop::candidates(&collection, &cropped()?, scope(crop::CANDIDATES), |_| true)? {
            guesses.entry(row).or_default().push(guess);
        }
    }
    let (mut matches, mut failures) = (Vec::new(), 0);
    for candidate in candidates(&collection, &subject, guesses)? {
        proceed()?;
        let is_opened = subject.pixels.is_some() && loader.reaches(&candidate.entry.record);
        let is_too_far =
            f64::from(candidate.distance()) > limit.within && !subject.has_the_bytes_of(&candidate);
        if is_too_far || nearest.is_some() && matches.len() == limit.nearest {
            break;
        }
        // Crops and frames are the least likely by their descriptors, and are few.
        let is_whole = candidate.guesses.iter().all(|guess| guess.pose.part().is_none());
        if is_opened && is_whole && failures >= PATIENCE {
            continue;
        }
        let evidence = subject.judge(&collection, loader, &candidate)?;
        failures = if evidence.is_some() { 0 } else { failures + usize::from(is_opened) };
        matches.extend(evidence.map(|evidence| evidence.to_match(&candidate)));
    }
    matches.sort_by_key(|found| (found.distance.to_bits(), found.sameness != Some(Sameness::Identical)));
    Ok(matches)
}

fn subject(
    source: Source,
    loader: &Loader,
    example: &Example,
    transforms: Vec<Transform>,
) -> Result<Subject> {
    match example {
        Example::Picture(picture) => {
            Subject::new(&source.describer.entry("query", picture)?, Some(picture.clone()), transforms)
        }
        Example::Descriptor(descriptor) => {
            Subject::new(&Entry::new("query", descriptor.clone()), None, transforms)
        }
        Example::Key(key) => {
            let found =
                source.view.find(key.as_bytes())?.ok_or_else(|| Error::UnknownKey(key.to_string()))?;
            let entry = found.1.entry()?;
            Subject::new(&entry, loader.read(&entry.record, Ok)?, transforms)
        }
        Example::Paint(_) | Example::Vectors(_) => {
            Err(invalid!("crop and copies need a whole picture, not paint or vectors"))
        }
    }
}

/// The likeliest first.
fn candidates(
    collection: &Collection,
    subject: &Subject,
    guesses: HashMap<Row, Vec<Guess>>,
) -> Result<Vec<Candidate>> {
    let candidate =
        |(row, guesses)| Ok(Subject::candidate(collection.source.view.stored(row)?.entry()?, guesses));
    let mut candidates = guesses.into_iter().map(candidate).collect::<Result<Vec<_>>>()?;
    subject.sort(&mut candidates);
    Ok(candidates)
}

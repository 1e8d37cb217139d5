//! Searches for the copies of one picture, or for the pictures that it was cut from.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use super::collection::Collection;
use super::confirm::Pixels;
use super::rule::{Case, PATIENCE};
use super::sketch::Sketch;
use super::{crop, files};
use crate::describe::Picture;
use crate::error::{Error, Result, invalid, require};
use crate::model::{Descriptor, Entry, Key, Match, Record, Transform};
use crate::search::{Example, Plan, Query, Settings, Source};
use crate::store::Row;

/// The picture whose copies are wanted.
struct Subject<'a> {
    descriptor: Descriptor,
    /// Decodes it, if it has pixels.
    open: Box<dyn Fn() -> Option<Pixels> + 'a>,
    pixels: OnceCell<Option<Arc<Pixels>>>,
}

impl<'a> Subject<'a> {
    fn new(descriptor: Descriptor, open: impl Fn() -> Option<Pixels> + 'a) -> Subject<'a> {
        Subject { descriptor, open: Box::new(open), pixels: OnceCell::new() }
    }

    fn of_picture(entry: &Entry, picture: &'a Picture) -> Subject<'a> {
        let size = Some((entry.record.width, entry.record.height)).filter(|size| size.0 > 0);
        Subject::new(entry.descriptor.clone(), move || Pixels::new(picture.clone(), size).ok())
    }

    fn of_example(source: Source, example: &'a Example) -> Result<Subject<'a>> {
        Ok(match example {
            Example::Picture(picture) => {
                Subject::of_picture(&source.describer.entry("query", picture)?, picture)
            }
            Example::Descriptor(descriptor) => Subject::new(descriptor.clone(), || None),
            Example::Key(key) => {
                let (_, stored) =
                    source.view.find(key.as_bytes())?.ok_or_else(|| Error::UnknownKey(key.to_string()))?;
                let record = stored.record()?;
                Subject::new(stored.descriptor()?, move || files::pixels(&record))
            }
            Example::Paint(_) | Example::Vectors(_) => {
                return Err(invalid!("crop and copies need a whole picture, not paint or vectors"));
            }
        })
    }

    fn pixels(&self) -> Option<&Arc<Pixels>> {
        self.pixels.get_or_init(|| (self.open)().map(Arc::new)).as_ref()
    }

    fn pixels_to_crop(&self) -> Result<&Arc<Pixels>> {
        self.pixels().ok_or_else(|| {
            invalid!("crop needs the query's pixels: give a picture, or the key of an unchanged file")
        })
    }

    /// Up to `wanted` suspects that are copies, nearest first.
    fn confirm(&self, mut suspects: Vec<(Record, Case)>, wanted: usize) -> Vec<Match> {
        suspects
            .sort_by(|a, b| a.1.distance().total_cmp(&b.1.distance()).then_with(|| a.0.key.cmp(&b.0.key)));
        let mut failures = 0;
        let copies = suspects.into_iter().filter_map(|(record, case)| {
            if failures >= PATIENCE && record.file.is_some() {
                return None;
            }
            let pose = case.judge(|| {
                Some([record.file.and_then(|_| self.pixels())?.clone(), Arc::new(files::pixels(&record)?)])
            });
            failures = if pose.is_some() { 0 } else { failures + usize::from(record.file.is_some()) };
            Some(pose?.into_match(record, case.distance()))
        });
        copies.take(wanted).collect()
    }
}

fn case(own: &Sketch, other: &Sketch) -> Option<Case> {
    Case::new(own.suspect(other, &Transform::ALL), None)
}

/// The stored pictures that look like whole copies.
fn cases(collection: &Collection, own: &Sketch, descriptor: &Descriptor) -> Result<BTreeMap<Row, Case>> {
    let rows = collection.resembling(descriptor)?;
    let suspect =
        |&row: &Row| collection.sketch(row).map(|sketch| Some((row, case(own, &sketch)?))).transpose();
    rows.iter().filter_map(suspect).collect()
}

fn with_records(collection: &Collection, cases: BTreeMap<Row, Case>) -> Result<Vec<(Record, Case)>> {
    cases.into_iter().map(|(row, case)| Ok((collection.record(row)?, case))).collect()
}

/// Runs a query that asks for crops, copies or both.
pub(crate) fn search(source: Source, query: &Query) -> Result<Vec<Match>> {
    let _span = tracing::debug_span!("copies").entered();
    let settings = &query.settings;
    let Settings { nearest, within, rotate, mirror, crop, copies, plan, .. } = *settings;
    let prefixes = settings.prefixes.clone();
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
                prefixes,
                ..Settings::default()
            },
        "crop and copies choose what to compare themselves, so they take no region, sub-image, quadrant, features, metric, weights or thresholds per node"
    );
    let limit = settings.limit()?;
    let collection = Collection::new(source, &settings.prefixes)?;
    let subject = Subject::of_example(source, &query.example)?;
    let transforms: Vec<_> = if copies { Transform::ALL.into() } else { settings.transforms().collect() };
    let mut scope = crop::Scope {
        transforms: &transforms,
        reverse: true,
        scan: plan == Plan::Scan,
        wanted: crop::SUSPECTS,
    };
    let (mut matches, wanted) = if copies {
        let wanted = nearest.unwrap_or(usize::MAX);
        let mut cases = cases(&collection, &collection.sketch_of(&subject.descriptor)?, &subject.descriptor)?;
        if crop {
            for found in crop::suspects(&collection, subject.pixels_to_crop()?, scope, |_| true)? {
                cases.entry(found.row).or_default().crop = Some((found.pose, found.distance));
            }
        }
        (subject.confirm(with_records(&collection, cases)?, wanted), wanted)
    } else {
        scope.wanted = limit.nearest;
        (crop::search(&collection, subject.pixels_to_crop()?, scope)?, limit.nearest)
    };
    matches.retain(|found| found.distance <= limit.within);
    matches.truncate(wanted);
    Ok(matches)
}

/// The nearest copy of a picture among the stored pictures that `stands` lets through, and `pending` ones.
pub(crate) fn first_copy<'e>(
    source: Source,
    (entry, picture): (&Entry, &Picture),
    pending: impl Iterator<Item = &'e Entry>,
    stands: impl Fn(&Key) -> bool,
) -> Result<Option<Match>> {
    let collection = Collection::new(source, &[])?;
    let own = collection.sketch_of(&entry.descriptor)?;
    let mut suspects = with_records(&collection, cases(&collection, &own, &entry.descriptor)?)?;
    suspects.retain(|(record, _)| stands(&record.key));
    for Entry { record, descriptor } in pending {
        suspects.extend(case(&own, &collection.sketch_of(descriptor)?).map(|case| (record.clone(), case)));
    }
    Ok(Subject::of_picture(entry, picture).confirm(suspects, 1).into_iter().next())
}

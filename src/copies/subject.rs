//! One picture whose relatives are wanted: which stored pictures may be, and whether each is.

use std::cell::OnceCell;
use std::collections::HashMap;

use itertools::iproduct;

use super::candidates::{Collection, Guess, Resemblance, Shape, Sketch, TRIMS, stored_neighbours, zoomed};
use super::files::Loader;
use super::pixels::{Thumbnail, is_document};
use super::pose::{Pose, area};
use super::relation::{Decoded, Relation};
use super::resave::{self, Descent, Samples};
use crate::describe::Picture;
use crate::error::Result;
use crate::model::{Descriptor, Entry, Match, Record, Sameness, Transform};
use crate::search::{self, Query};
use crate::store::Row;

/// After this many pictures in a row have proved unrelated, the less likely ones are not opened.
/// It keeps the work linear among thousands that look alike, such as pages of one book.
pub(super) const PATIENCE: usize = 16;

/// A picture that may be related to the subject.
pub(super) struct Candidate {
    pub entry: Entry,
    /// Of its bytes, if that is known.
    pub digest: Option<[u8; 16]>,
    /// How the subject may lie on it.
    pub guesses: Vec<Guess>,
}

impl Candidate {
    pub fn distance(&self) -> f32 {
        Guess::least_distance(&self.guesses)
    }
}

/// What settled that a candidate is related.
pub(super) enum Evidence {
    Bytes,
    /// The descriptors and sizes are equal.
    EqualDescriptors,
    Descriptors(Resemblance),
    Pixels {
        relation: Relation,
        sameness: Sameness,
        picture: Picture,
        decoded: Box<Decoded>,
    },
}

impl Evidence {
    pub fn to_match(&self, candidate: &Candidate) -> Match {
        let whole = Pose::whole(Transform::None);
        let (pose, distance, sameness) = match self {
            Evidence::Bytes => (whole, 0.0, Sameness::Identical),
            Evidence::EqualDescriptors => (whole, 0.0, Sameness::Unverified),
            Evidence::Descriptors(found) => (found.pose, candidate.distance(), Sameness::Unverified),
            Evidence::Pixels { relation, sameness, .. } => (relation.pose, candidate.distance(), *sameness),
        };
        Match { sameness: Some(sameness), ..pose.into_match(candidate.entry.record.clone(), distance.into()) }
    }
}

/// How far from the subject a candidate may be. Each is dearer than the last.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Breadth {
    Alike,
    Edits,
    Screenshots,
}

pub(super) struct Subject {
    descriptor: Descriptor,
    size: (u32, u32),
    digest: Option<[u8; 16]>,
    pub pixels: Option<(Picture, Decoded)>,
    pub transforms: Vec<Transform>,
    is_document: OnceCell<bool>,
    samples: OnceCell<Samples>,
    reframed: OnceCell<Vec<(Pose, Sketch)>>,
}

impl Subject {
    pub fn new(entry: &Entry, picture: Option<Picture>, transforms: Vec<Transform>) -> Result<Subject> {
        let pixels = picture
            .map(|picture| Decoded::new(&picture, Thumbnail::SIDE).map(|decoded| (picture, decoded)))
            .transpose()?;
        let Entry { record, descriptor } = entry;
        Ok(Subject {
            descriptor: descriptor.clone(),
            size: (record.width, record.height),
            digest: pixels.as_ref().map_or(record.content_digest(), |pixels| pixels.1.summary.digest),
            pixels,
            transforms,
            is_document: OnceCell::new(),
            samples: OnceCell::new(),
            reframed: OnceCell::new(),
        })
    }

    pub fn digest(&self) -> Option<[u8; 16]> {
        self.digest
    }

    /// The whole picture's shape and then those of its other views, each with how the picture lies on that view.
    fn shapes(&self, sketch: &Sketch) -> Vec<(Pose, Shape)> {
        let Some((_, decoded)) = &self.pixels else {
            return vec![(Pose::whole(Transform::None), Shape::of_sketch(sketch, self.size))];
        };
        decoded
            .thumbnail
            .views()
            .map(|view| (Pose::onto(view.part).reversed(), Shape::of_canvas(&view.canvas, view.size())))
            .collect()
    }

    /// The stored candidates, and how the subject may lie on each.
    pub fn stored_guesses(
        &self,
        collection: &Collection,
        breadth: Breadth,
    ) -> Result<HashMap<Row, Vec<Guess>>> {
        let own = collection.sketch_of(&self.descriptor)?;
        let mut found: HashMap<Row, Vec<Guess>> = HashMap::new();
        let shapes = if collection.has_shape { self.shapes(&own) } else { Vec::new() };
        for (view, (pose, shape)) in shapes.iter().enumerate() {
            for (row, guesses) in stored_neighbours(
                collection,
                shape,
                &self.transforms,
                breadth == Breadth::Screenshots && view == 0,
            )? {
                found.entry(row).or_default().extend(guesses.iter().map(|guess| guess.after(*pose)));
            }
        }
        let rows = if collection.has_shape || breadth == Breadth::Alike {
            self.nearest_in_colour(collection)?
        } else {
            collection.eligible.rows().collect()
        };
        for row in rows {
            let guesses = own.guesses(&collection.sketch(row)?, &self.transforms);
            if !guesses.is_empty() {
                found.entry(row).or_insert(guesses);
            }
        }
        found.values_mut().for_each(|guesses| guesses.sort_by(|a, b| a.distance.total_cmp(&b.distance)));
        Ok(found)
    }

    /// From the index: every picture with this one's colours, as equal bytes have, and the nearest few,
    /// which is all that a picture too plain to have a shape can be found by.
    fn nearest_in_colour(&self, collection: &Collection) -> Result<Vec<Row>> {
        const NEAR: (usize, f64) = (8, 0.02);
        let query = collection.restrict(Query::descriptor(self.descriptor.clone()));
        let mut matches =
            search::search(collection.source, &query.clone().nearest(NEAR.0).within(NEAR.1), None)?;
        if matches.get(NEAR.0 - 1).is_some_and(|last| last.distance == 0.0) {
            matches = search::search(collection.source, &query.within(0.0), None)?;
        }
        let row = |found: &Match| collection.source.view.find(found.record.key.as_bytes()).transpose();
        matches.iter().filter_map(row).map(|found| Ok(found?.0)).collect()
    }

    /// Those of some entries that are not stored yet, which are candidates.
    pub fn guesses<'e>(
        &self,
        collection: &Collection,
        entries: impl Iterator<Item = &'e Entry>,
    ) -> Result<Vec<Candidate>> {
        let own = collection.sketch_of(&self.descriptor)?;
        let mut found = Vec::new();
        for entry in entries {
            // It may lack a feature.
            let Ok(sketch) = collection.sketch_of(&entry.descriptor) else { continue };
            let guesses = own.guesses(&sketch, &self.transforms);
            found.extend((!guesses.is_empty()).then(|| Subject::candidate(entry.clone(), guesses)));
        }
        Ok(found)
    }

    pub fn candidate(entry: Entry, guesses: Vec<Guess>) -> Candidate {
        Candidate { digest: entry.record.content_digest(), entry, guesses }
    }

    /// Puts those with the subject's bytes first, and then the nearest.
    pub fn sort(&self, candidates: &mut [Candidate]) {
        let order =
            |candidate: &Candidate| (!self.has_the_bytes_of(candidate), candidate.distance().to_bits());
        candidates.sort_by(|a, b| (order(a), &a.entry.record.key).cmp(&(order(b), &b.entry.record.key)));
    }

    pub fn has_the_bytes_of(&self, candidate: &Candidate) -> bool {
        self.digest.is_some() && self.digest == candidate.digest
    }

    /// Whether the subject is a page or the like, by its pixels if it has them.
    fn is_document(&self, sketch: &Sketch) -> bool {
        *self.is_document.get_or_init(|| match &self.pixels {
            Some((picture, _)) => is_document(picture).unwrap_or(true),
            None => sketch.may_be_a_document(),
        })
    }

    /// Pixels decide where both have them, and descriptors elsewhere.
    pub fn judge(
        &self,
        collection: &Collection,
        loader: &Loader,
        candidate: &Candidate,
    ) -> Result<Option<Evidence>> {
        if self.has_the_bytes_of(candidate) {
            return Ok(Some(Evidence::Bytes));
        }
        let Entry { record, descriptor } = &candidate.entry;
        if let Some(own) = &self.pixels
            && let Some(evidence) =
                loader.read(record, |picture| self.compare(own, picture, &candidate.guesses))?
        {
            return Ok(evidence);
        }
        let may_be_equal = self.digest.is_none() || candidate.digest.is_none();
        if may_be_equal && *descriptor == self.descriptor && self.has_the_size_of(record) {
            return Ok(Some(Evidence::EqualDescriptors));
        }
        let own = collection.sketch_of(&self.descriptor)?;
        let other = collection.sketch_of(descriptor)?;
        let found = Resemblance::new(&own, &other, &self.transforms).or_else(|| {
            self.reframed(collection).iter().find_map(|(pose, sketch)| {
                let compare =
                    if area(pose.window) < TRIMS[1] { Resemblance::of_extended } else { Resemblance::new };
                let found = compare(sketch, &other, &self.transforms)?;
                Some(Resemblance { pose: pose.then(found.pose), differs_locally: false })
            })
        });
        Ok(found.filter(|_| !self.is_document(&own)).map(Evidence::Descriptors))
    }

    /// The sketches of the subject with a little taken off or added at each edge, and how it lies on each.
    /// A descriptor foretells those far less well than pixels do.
    fn reframed(&self, collection: &Collection) -> &[(Pose, Sketch)] {
        self.reframed.get_or_init(|| {
            let describer = collection.source.describer;
            let windows = TRIMS.iter().flat_map(|&kept| [1.0 / kept, kept]).map(zoomed);
            let sketches = iproduct!(&self.pixels, windows).filter_map(|((_, decoded), window)| {
                let canvases =
                    describer.canvases(|side| Ok(decoded.thumbnail.whole.canvas.resized(window, side)));
                let descriptor = describer.describe_canvases(&canvases.ok()?);
                Some((Pose::onto(window).reversed(), collection.sketch_of(&descriptor).ok()?))
            });
            sketches.collect()
        })
    }

    pub fn has_the_size_of(&self, record: &Record) -> bool {
        self.size == (record.width, record.height) || self.size.0 == 0 || record.width == 0
    }

    fn compare(
        &self,
        (own_picture, own): &(Picture, Decoded),
        picture: Picture,
        guesses: &[Guess],
    ) -> Result<Option<Evidence>> {
        let decoded = Decoded::new(&picture, Thumbnail::SIDE)?;
        let [own_summary, summary] = [own, &decoded].map(|decoded| &*decoded.summary);
        if own_summary.digest.is_some() && own_summary.digest == summary.digest {
            return Ok(Some(Evidence::Bytes));
        }
        let descent = || {
            if self.samples.get().is_none() {
                _ = self.samples.set(Samples::new(own_picture, own_summary.contents.coding)?);
            }
            let other = Samples::new(&picture, summary.contents.coding)?;
            Ok(self.samples.get().map_or(Descent::Neither, |own| resave::descent([own, &other])))
        };
        let Some(relation) = Relation::find([own, &decoded], guesses, descent)? else { return Ok(None) };
        let contents = [&own_summary.contents, &summary.contents];
        let is_resaved = relation.is_in_place()
            && contents[0].other_shot(contents[1]).is_none()
            && own_summary.preview.distance(&summary.preview).is_some()
            && descent()? != Descent::Neither;
        let sameness = if is_resaved { Sameness::Similar } else { relation.explain(contents).0 };
        Ok(Some(Evidence::Pixels { relation, sameness, picture, decoded: decoded.into() }))
    }
}

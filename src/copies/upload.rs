//! Whether a new picture is one that is here already. A wrong "yes" loses it, so doubt says "no".

use super::candidates::{Collection, Guess};
use super::files::Loader;
use super::pixels::is_document;
use super::relation::{Decoded, Relation};
use super::resave::Descent;
use super::subject::{Breadth, Candidate, Evidence, PATIENCE, Subject};
use crate::describe::Picture;
use crate::error::Result;
use crate::filter::Filter;
use crate::model::{Entry, Key, Match, Sameness, Transform};
use crate::search::Source;

/// The side at which two photos are searched for other captions and for things that have moved.
const CLOSE_SIDE: u32 = 1024;

/// A stored picture, and how an upload may lie on it.
pub(crate) type Guessed = (Entry, Vec<Guess>);

pub(crate) struct Upload {
    subject: Subject,
    /// The entries that have proved to be other pictures.
    cleared: Vec<Entry>,
}

/// The pictures that an upload still has to be compared with, the likeliest first.
pub(crate) struct Unsettled(Vec<Candidate>);

impl Unsettled {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn first_key(self) -> Option<Key> {
        self.0.into_iter().next().map(|candidate| candidate.entry.record.key)
    }
}

impl Upload {
    /// Decodes the picture.
    pub fn new(entry: &Entry, picture: &Picture) -> Result<Upload> {
        Ok(Upload {
            subject: Subject::new(entry, Some(picture.clone()), Transform::ALL.into())?,
            cleared: Vec::new(),
        })
    }

    pub fn digest(&self) -> Option<[u8; 16]> {
        self.subject.digest()
    }

    /// The candidates among the stored pictures. It reads no picture.
    pub fn stored(&self, source: Source) -> Result<Vec<Guessed>> {
        let guesses =
            self.subject.stored_guesses(&Collection::new(source, Filter::all())?, Breadth::Edits)?;
        guesses.into_iter().map(|(row, guesses)| Ok((source.view.stored(row)?.entry()?, guesses))).collect()
    }

    /// Those of the stored candidates and of `pending` that have not been cleared. It reads no picture.
    pub fn unsettled<'e>(
        &self,
        source: Source,
        stored: impl Iterator<Item = &'e Guessed>,
        pending: impl Iterator<Item = &'e Entry>,
    ) -> Result<Unsettled> {
        let mut candidates = self.subject.guesses(&Collection::new(source, Filter::all())?, pending)?;
        candidates.extend(stored.map(|(entry, guesses)| Subject::candidate(entry.clone(), guesses.clone())));
        let is_cleared = |entry: &Entry| {
            let position = self.cleared.binary_search_by(|cleared| cleared.record.key.cmp(&entry.record.key));
            position.is_ok_and(|position| self.cleared[position] == *entry)
        };
        candidates.retain(|candidate| !is_cleared(&candidate.entry));
        self.subject.sort(&mut candidates);
        Ok(Unsettled(candidates))
    }

    /// The first of these that the upload is a copy of. If there is none, they are all cleared.
    pub fn settle(
        &mut self,
        source: Source,
        loader: &Loader,
        Unsettled(candidates): Unsettled,
    ) -> Result<Option<Match>> {
        let (collection, mut opened) = (Collection::new(source, Filter::all())?, 0);
        for candidate in &candidates {
            let is_opened = loader.reaches(&candidate.entry.record);
            opened += usize::from(is_opened);
            if is_opened && opened > PATIENCE && !self.subject.has_the_bytes_of(candidate) {
                continue;
            }
            if let Some(evidence) = self.subject.judge(&collection, loader, candidate)?
                && self.is_a_copy(candidate, &evidence)?
            {
                return Ok(Some(evidence.to_match(candidate)));
            }
        }
        // An entry that has changed since it was cleared comes first, and takes its place.
        self.cleared.splice(..0, candidates.into_iter().map(|candidate| candidate.entry));
        self.cleared.sort_by(|a, b| a.record.key.cmp(&b.record.key));
        self.cleared.dedup_by(|a, b| a.record.key == b.record.key);
        Ok(None)
    }

    fn is_a_copy(&self, candidate: &Candidate, evidence: &Evidence) -> Result<bool> {
        let Some((own_picture, own)) = &self.subject.pixels else { return Ok(false) };
        let has_more_pictures = own.summary.contents.has_more_pictures();
        let (relation, sameness, picture, decoded) = match evidence {
            Evidence::Bytes | Evidence::EqualDescriptors => return Ok(true),
            _ if has_more_pictures => return Ok(false),
            Evidence::Descriptors(resemblance) => {
                // A descriptor cannot tell the next frame of a burst or a bracket from an edit.
                let may_be_a_shot = own.summary.contents.has_capture_data()
                    && self.subject.has_the_size_of(&candidate.entry.record);
                return Ok(!resemblance.differs_locally && !may_be_a_shot);
            }
            Evidence::Pixels { relation, sameness, picture, decoded } => {
                (relation, *sameness, picture, decoded)
            }
        };
        if sameness == Sameness::Similar {
            return Ok(true);
        }
        let is_another_shot = own.summary.contents.other_shot(&decoded.summary.contents).is_some();
        if is_another_shot || relation.shifted || is_document(own_picture)? || is_document(picture)? {
            return Ok(false);
        }
        let close = [Decoded::new(own_picture, CLOSE_SIDE)?, Decoded::new(picture, CLOSE_SIDE)?];
        let guess = Guess::new(relation.pose, 0.0);
        let closer =
            Relation::find([&close[0], &close[1]], &[guess], || Ok(Descent::Neither))?.unwrap_or(*relation);
        let is_next_frame = relation.is_in_place()
            && own.summary.preview.is_written_like(&decoded.summary.preview)
            && (relation.is_loose() || own.summary.preview.has_the_exposure_of(&decoded.summary.preview))
            && !are_mostly_equal(&close);
        Ok(!closer.changes.mutual && !closer.changes.object && !is_next_frame)
    }
}

/// A mark that is saved with the same encoder leaves the other pixels alone. A sensor's noise changes them all.
fn are_mostly_equal(both: &[Decoded; 2]) -> bool {
    let [own, other] = both.each_ref().map(|decoded| decoded.thumbnail.whole.canvas.pixels());
    2 * own.iter().zip(other).filter(|(a, b)| a == b).count() > own.len()
}

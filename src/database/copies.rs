//! The doors to copy detection that are not a search.

use std::io;
use std::sync::Arc;

use super::{Database, Options, Snapshot};
use crate::copies::{self, DuplicateOptions, Group, Loader, Upload};
use crate::describe::Picture;
use crate::error::{Result, require};
use crate::model::{Key, Match};

impl Options {
    /// As [`Snapshot::with_loader`](crate::Snapshot::with_loader), for [`Database::insert_unless_copy`] and every snapshot.
    pub fn loader(
        self,
        load: impl Fn(&Key) -> io::Result<Option<Vec<u8>>> + Send + Sync + 'static,
    ) -> Options {
        Options { loader: Loader::new(load), ..self }
    }
}

impl Snapshot {
    /// The groups of related pictures, in the order of their keepers' keys. Finding them is a heuristic,
    /// and a file is listed as a spare copy only if deleting it is shown to lose nothing.
    ///
    /// It uses every thread of the current rayon pool. It reads files and changes none. A file that is
    /// missing, has changed or cannot be read is in no group, and the observer is told.
    ///
    /// # Errors
    /// [`Error::Schema`](crate::Error::Schema) if it lacks `colour`, [`Error::Invalid`](crate::Error::Invalid) if the
    /// options do not go together,
    /// [`Error::Interrupted`](crate::Error::Interrupted) and [`Error::Damaged`](crate::Error::Damaged).
    pub fn duplicates(&self, options: &DuplicateOptions) -> Result<Vec<Group>> {
        copies::duplicates(self.source(), &self.loader, self.path(), options)
    }

    /// The least share of each side of its source that a crop must keep for [`Query::crop`](crate::Query::crop)
    /// to find it here. Each further level of the schema halves it.
    ///
    /// # Errors
    /// [`Error::Schema`](crate::Error::Schema) if the schema can find no crop.
    pub fn least_crop(&self) -> Result<f64> {
        copies::least_crop(self.source())
    }

    /// Lets pixels decide copies and crops for records that have no file. `load` gives the bytes of the
    /// picture under a key, or `None` if it has none. It is called from any thread, and each key must
    /// stand for an object of its own.
    #[must_use]
    pub fn with_loader(
        self,
        load: impl Fn(&Key) -> io::Result<Option<Vec<u8>>> + Send + Sync + 'static,
    ) -> Snapshot {
        Snapshot { loader: Loader::new(load), ..self }
    }
}

impl Database {
    /// Inserts a picture with an optional value, unless it is here already, committed or not: as the
    /// same bytes, resized or encoded again, or as an edited version of a photo. Then it changes nothing
    /// and returns that one. Another shot, and a page that is not shown to be the same, are inserted.
    ///
    /// Of several threads that bring one picture, one inserts it. No picture is read while other writes
    /// wait. What is inserted has no file, so later uploads meet it by its descriptor, and the match is
    /// [`Sameness::Unverified`](crate::copies::Sameness::Unverified), unless there is an [`Options::loader`](crate::Options::loader).
    ///
    /// # Errors
    /// As [`Database::insert_picture`]. [`Error::KeyTaken`](crate::Error::KeyTaken) if another picture has
    /// this key, [`Error::Schema`](crate::Error::Schema) if the schema lacks `colour`,
    /// and [`Error::Io`](crate::Error::Io) if the loader fails.
    pub fn insert_unless_copy(
        &self,
        key: impl Into<Key>,
        picture: &Picture,
        value: Option<Vec<u8>>,
    ) -> Result<Option<Match>> {
        let mut entry = self.describer().entry(key, picture)?;
        entry.record.value = value;
        entry.check(self.schema())?;
        let (key, mut upload) = (&entry.record.key, Upload::new(&entry, picture)?);
        let mut snapshot = self.snapshot();
        let mut stored = upload.stored(snapshot.source())?;
        // Pictures are compared outside the lock, so the insert waits for a round in which no new one turns up.
        loop {
            let unsettled = self.edit(|draft| {
                if !Arc::ptr_eq(&draft.committed.view, &snapshot.view) {
                    snapshot = draft.committed.clone();
                    stored = upload.stored(snapshot.source())?;
                }
                let earlier = draft
                    .committing
                    .entries
                    .iter()
                    .filter(|(key, _)| !draft.pending.entries.contains_key(*key));
                let uncommitted =
                    earlier.chain(&draft.pending.entries).filter_map(|(_, entry)| entry.as_ref());
                let unchanged =
                    stored.iter().filter(|(entry, _)| draft.change(entry.record.key.as_bytes()).is_none());
                let unsettled = upload.unsettled(snapshot.source(), unchanged, uncommitted, |key| {
                    draft.digests.peek(key).copied()
                })?;
                if unsettled.is_empty() {
                    require!(
                        !draft.contains(key.as_bytes())?,
                        KeyTaken: "another picture has the key {key}; choose a new key, or replace it with insert"
                    );
                    draft.put(entry.clone());
                    upload.digest().into_iter().for_each(|digest| draft.digests.insert(key.clone(), digest));
                }
                Ok(unsettled)
            })?;
            if unsettled.is_empty() {
                return Ok(None);
            }
            if let Some(copy) = upload.settle(snapshot.source(), &snapshot.loader, unsettled)? {
                return Ok(Some(copy));
            }
        }
    }
}

//! The doors to copy detection that are not a search.

use super::{Database, Snapshot};
use crate::copies::{self, DuplicateOptions, Group};
use crate::describe::Picture;
use crate::error::Result;
use crate::model::{Key, Match};

impl Snapshot {
    /// The groups of copies, in the order of their keepers' keys. This is a heuristic.
    ///
    /// It uses every thread of the current rayon pool, and about 200 bytes for each picture. It reads
    /// the files of suspected copies and changes none. A file that is missing or has changed is in no group.
    ///
    /// # Errors
    /// [`Error::Invalid`](crate::Error::Invalid) if the schema lacks `colour`,
    /// [`Error::Interrupted`](crate::Error::Interrupted) and [`Error::Damaged`](crate::Error::Damaged).
    pub fn duplicates(&self, options: &DuplicateOptions) -> Result<Vec<Group>> {
        copies::duplicates(self.source(), options)
    }
}

impl Database {
    /// Inserts a picture with an optional value, unless it is a copy of one that is here already,
    /// committed or not. Then it changes nothing and returns that one.
    ///
    /// No other change comes between the test and the insert, so of several threads that bring one
    /// picture, one inserts it. Other writes wait meanwhile, for a scan of `shape` and of what is not
    /// committed. Pictures inserted this way have no file, so they are compared by descriptor alone,
    /// which takes two captions on one photo for copies.
    ///
    /// # Errors
    /// As [`Database::insert_picture`], and [`Error::Invalid`](crate::Error::Invalid) if the schema lacks `colour`.
    pub fn insert_unless_copy(
        &self,
        key: impl Into<Key>,
        picture: &Picture,
        value: Option<Vec<u8>>,
    ) -> Result<Option<Match>> {
        let mut entry = self.describer().entry(key, picture)?;
        entry.record.value = value;
        entry.check(self.schema())?;
        self.edit(|draft| {
            let earlier =
                draft.committing.entries.iter().filter(|(key, _)| !draft.pending.entries.contains_key(*key));
            let uncommitted = earlier.chain(&draft.pending.entries).filter_map(|(_, entry)| entry.as_ref());
            let unchanged = |key: &Key| draft.change(key.as_bytes()).is_none();
            let copy =
                copies::first_copy(draft.committed.source(), (&entry, picture), uncommitted, unchanged)?;
            if copy.is_none() {
                draft.put(entry);
            }
            Ok(copy)
        })
    }
}

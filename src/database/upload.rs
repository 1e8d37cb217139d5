//! Inserting a picture unless it is a copy, whoever else is inserting.

use std::sync::Arc;
use std::time::Instant;

use super::{Database, Draft, Snapshot, Transaction};
use crate::copies::{Guessed, Unsettled, Upload};
use crate::describe::Picture;
use crate::error::{Result, require};
use crate::model::{Entry, Key, Match};

impl Database {
    /// Inserts a picture with an optional value, unless it is here already, committed or not: as the
    /// same bytes, resized or encoded again, or as an edited version of a photo. Then it changes nothing
    /// and returns that one. Another shot, and a page that is not shown to be the same, are inserted.
    ///
    /// Of several threads or processes that bring one picture, one inserts it. For that, this writer keeps
    /// its turn after an insert, and commits by itself if another asks for it. No picture is read while
    /// other writes wait.
    ///
    /// What is inserted has no file, so later uploads meet it by its digest or its descriptor. By the latter,
    /// the match is [`Sameness::Unverified`](crate::copies::Sameness::Unverified), unless there is an
    /// [`Options::loader`](crate::Options::loader).
    ///
    /// # Errors
    /// As [`Database::insert_picture`]. [`Error::KeyTaken`](crate::Error::KeyTaken) if another picture has
    /// this key, [`Error::Schema`](crate::Error::Schema) if the schema lacks `colour`,
    /// [`Error::Locked`](crate::Error::Locked), and [`Error::Io`](crate::Error::Io) if the loader fails.
    pub fn insert_unless_copy(
        &self,
        key: impl Into<Key>,
        picture: &Picture,
        value: Option<Vec<u8>>,
    ) -> Result<Option<Match>> {
        self.insert_entry_unless_copy(with_value(self.describer().entry(key, picture)?, value), picture)
    }

    /// As [`Database::insert_unless_copy`], for the picture's [entry](crate::Describer::entry), to which the
    /// caller may have added a value, attributes and external features.
    ///
    /// # Errors
    /// As [`Database::insert_unless_copy`].
    pub fn insert_entry_unless_copy(&self, entry: Entry, picture: &Picture) -> Result<Option<Match>> {
        let mut arrival = Arrival::new(self.shared.latest()?, entry, picture)?;
        // Pictures are compared outside the turn, so the insert waits for a round in which no new one turns up.
        loop {
            let (start, mut turn) = (Instant::now(), self.shared.queue());
            turn.take(start)?;
            let mut pending = self.shared.pending.lock();
            pending.catch_up(self.shared.follow()?);
            let unsettled = arrival.unsettled(&pending.draft)?;
            if unsettled.is_empty() {
                let entry = arrival.admit(&pending.draft)?;
                turn.claim(&self.shared)?;
                return pending.apply(move |draft: &mut Draft| draft.put_all([entry.clone()]).map(|()| None));
            }
            drop((pending, turn));
            if let Some(copy) = arrival.settle(unsettled)? {
                return Ok(Some(copy));
            }
        }
    }
}

impl Transaction {
    /// Inserts a picture, unless it is a copy of one that the transaction sees. Then it returns that one.
    /// The commit conflicts if a picture that may be a copy has been committed meanwhile, so this
    /// one stays in memory until then.
    ///
    /// # Errors
    /// As [`Database::insert_unless_copy`].
    pub fn insert_unless_copy(
        &mut self,
        key: impl Into<Key>,
        picture: &Picture,
        value: Option<Vec<u8>>,
    ) -> Result<Option<Match>> {
        self.insert_entry_unless_copy(
            with_value(self.snapshot().describer.entry(key, picture)?, value),
            picture,
        )
    }

    /// As [`Transaction::insert_unless_copy`], for the picture's entry.
    ///
    /// # Errors
    /// As [`Database::insert_entry_unless_copy`].
    pub fn insert_entry_unless_copy(&mut self, entry: Entry, picture: &Picture) -> Result<Option<Match>> {
        let mut arrival = Arrival::new(self.draft.base.clone(), entry, picture)?;
        let unsettled = arrival.unsettled(&self.draft)?;
        if let Some(copy) = arrival.settle(unsettled)? {
            // The answer rests on this record.
            return self.draft.contains(copy.record.key.as_bytes()).map(|_| Some(copy));
        }
        self.draft.put_all([arrival.admit(&self.draft)?])?;
        self.checks.push(Box::new(move |draft, later| arrival.newcomer(draft, later)));
        Ok(None)
    }
}

fn with_value(mut entry: Entry, value: Option<Vec<u8>>) -> Entry {
    entry.record.value = value;
    entry
}

/// A picture on its way in.
struct Arrival {
    entry: Arc<Entry>,
    upload: Upload,
    /// The last commit that was searched, and its candidates.
    searched: (Snapshot, Vec<Guessed>),
}

impl Arrival {
    fn new(snapshot: Snapshot, mut entry: Entry, picture: &Picture) -> Result<Arrival> {
        entry.check(snapshot.schema())?;
        let upload = Upload::new(&entry, picture)?;
        entry.record.digest = upload.digest();
        let stored = upload.stored(snapshot.source())?;
        Ok(Arrival { entry: entry.into(), upload, searched: (snapshot, stored) })
    }

    fn search(&mut self, base: &Snapshot) -> Result<()> {
        if base.commit() != self.searched.0.commit() {
            self.searched = (base.clone(), self.upload.stored(base.source())?);
        }
        Ok(())
    }

    fn unchanged<'a>(&'a self, draft: &'a Draft) -> impl Iterator<Item = &'a Guessed> {
        self.searched.1.iter().filter(|(entry, _)| draft.change(entry.record.key.as_bytes()).is_none())
    }

    /// The pictures that it has still to be compared with.
    fn unsettled(&mut self, draft: &Draft) -> Result<Unsettled> {
        self.search(&draft.base)?;
        self.upload.unsettled(draft.base.source(), self.unchanged(draft), draft.uncommitted())
    }

    /// The key of a candidate that a later commit has brought.
    fn newcomer(&mut self, draft: &Draft, later: &Snapshot) -> Result<Option<Key>> {
        self.search(later)?;
        Ok(self.upload.unsettled(later.source(), self.unchanged(draft), std::iter::empty())?.first_key())
    }

    fn settle(&mut self, unsettled: Unsettled) -> Result<Option<Match>> {
        self.upload.settle(self.searched.0.source(), &self.searched.0.loader, unsettled)
    }

    fn admit(&self, draft: &Draft) -> Result<Arc<Entry>> {
        let key = &self.entry.record.key;
        require!(
            !draft.contains(key.as_bytes())?,
            KeyTaken: "another picture has the key {key}; choose a new key, or replace it with insert"
        );
        Ok(self.entry.clone())
    }
}

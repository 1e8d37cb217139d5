//! The doors for pictures, as against descriptors.

use std::sync::Arc;

use super::{Database, Options, Snapshot, Transaction};
use crate::describe::{Describer, Feature, Picture};
use crate::error::Result;
use crate::model::Key;

impl Options {
    /// Computes one of the schema's features from pictures with the caller's own code.
    pub fn feature(mut self, feature: Arc<dyn Feature>) -> Options {
        self.features.push(feature);
        self
    }
}

impl Database {
    /// What turns pictures into this database's entries, as of the last commit.
    pub fn describer(&self) -> &Describer {
        &self.schemas.of(&self.snapshot()).describer
    }

    /// Describes a picture and inserts it.
    ///
    /// # Errors
    /// As [`Describer::entry`] and [`Database::insert`].
    pub fn insert_picture(&self, key: impl Into<Key>, picture: &Picture) -> Result<()> {
        self.insert(self.describer().entry(key, picture)?)
    }
}

impl Transaction {
    /// Describes a picture and inserts it.
    ///
    /// # Errors
    /// As [`Database::insert_picture`].
    pub fn insert_picture(&mut self, key: impl Into<Key>, picture: &Picture) -> Result<()> {
        self.insert(self.snapshot().describer.entry(key, picture)?)
    }
}

impl Snapshot {
    /// Lets queries by picture use a feature that the caller's own code computes.
    ///
    /// # Errors
    /// [`Error::Invalid`](crate::Error::Invalid) if the schema has no such feature.
    pub fn with_feature(self, feature: Arc<dyn Feature>) -> Result<Snapshot> {
        Ok(Snapshot { describer: self.describer.with_feature(feature)?, ..self })
    }

    /// What turns pictures into this database's descriptors.
    pub fn describer(&self) -> &Describer {
        &self.describer
    }
}

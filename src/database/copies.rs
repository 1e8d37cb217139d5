//! The doors to copy detection that are not a search.

use std::io;

use super::{Options, Snapshot};
use crate::copies::{self, DuplicateOptions, Group, Loader};
use crate::error::Result;
use crate::model::Key;

impl Options {
    /// As [`Snapshot::with_loader`](crate::Snapshot::with_loader), for [`Database::insert_unless_copy`](crate::Database::insert_unless_copy) and every snapshot.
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

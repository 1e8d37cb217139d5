//! How a database is opened.

use std::path::Path;
use std::sync::Arc;
use std::{fmt, io};

use super::Database;
use crate::copies::Loader;
use crate::describe::Feature;
use crate::error::Result;
use crate::model::{Key, Schema};
use crate::store::{FileSystem, RealFileSystem};

/// Settings for opening a [`Database`]. By default a missing one is created with the default schema.
#[derive(Clone)]
#[must_use]
pub struct Options {
    pub(super) schema: Option<Schema>,
    pub(super) create: bool,
    pub(super) background: bool,
    pub(super) features: Vec<Arc<dyn Feature>>,
    pub(super) loader: Loader,
    pub(super) fs: Arc<dyn FileSystem>,
    /// Fewer rows than this are scanned so quickly that they are not worth a tree's upkeep.
    pub(super) least_rows: u32,
}

impl Default for Options {
    fn default() -> Options {
        let fs = Arc::new(RealFileSystem);
        Options {
            schema: None,
            create: true,
            background: true,
            features: Vec::new(),
            loader: Loader::default(),
            fs,
            least_rows: 1024,
        }
    }
}

impl Options {
    /// The defaults.
    pub fn new() -> Options {
        Options::default()
    }

    /// The schema of a new database. One that exists must have this schema.
    pub fn schema(self, schema: Schema) -> Options {
        Options { schema: Some(schema), ..self }
    }

    /// Whether to create a database that is missing.
    pub fn create(self, create: bool) -> Options {
        Options { create, ..self }
    }

    /// Whether a thread keeps the lines up to date after commits. Without it, only
    /// [`Database::settle`], [`Database::compact`] and [`Database::close`] do.
    pub fn background(self, background: bool) -> Options {
        Options { background, ..self }
    }

    /// Computes one of the schema's features from pictures with the caller's own code.
    pub fn feature(mut self, feature: Arc<dyn Feature>) -> Options {
        self.features.push(feature);
        self
    }

    /// As [`Snapshot::with_loader`](crate::Snapshot::with_loader), for [`Database::insert_unless_copy`] and every snapshot.
    pub fn loader(
        self,
        load: impl Fn(&Key) -> io::Result<Option<Vec<u8>>> + Send + Sync + 'static,
    ) -> Options {
        Options { loader: Loader::new(load), ..self }
    }

    /// Opens the database for writing.
    ///
    /// # Errors
    /// As [`Database::open`], and [`Error::Invalid`](crate::Error::Invalid) if it has another schema.
    pub fn open(self, path: impl AsRef<Path>) -> Result<Database> {
        Database::open_with(path.as_ref(), self)
    }
}

impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Options { schema, create, background, .. } = self;
        f.debug_struct("Options")
            .field("schema", schema)
            .field("create", create)
            .field("background", background)
            .finish_non_exhaustive()
    }
}

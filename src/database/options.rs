//! How a database is opened.

use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::Database;
#[cfg(feature = "copies")]
use crate::copies::Loader;
#[cfg(feature = "pictures")]
use crate::describe::Feature;
use crate::error::Result;
use crate::model::Schema;
use crate::store::{FileSystem, RealFileSystem};

/// Settings for opening a [`Database`]. By default a missing one is created with the default schema.
#[derive(Clone)]
#[must_use]
pub struct Options {
    pub(super) schema: Option<Schema>,
    pub(super) create: bool,
    pub(super) background: bool,
    pub(super) timeout: Duration,
    pub(super) withdraws: bool,
    #[cfg(feature = "pictures")]
    pub(super) features: Vec<Arc<dyn Feature>>,
    #[cfg(feature = "copies")]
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
            timeout: Duration::from_secs(30),
            withdraws: false,
            #[cfg(feature = "pictures")]
            features: Vec::new(),
            #[cfg(feature = "copies")]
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

    /// How long a call waits for other writers before it gives [`Error::Locked`](crate::Error::Locked).
    /// The default is 30 seconds.
    pub fn timeout(self, timeout: Duration) -> Options {
        Options { timeout, ..self }
    }

    /// Opens the database for writing.
    ///
    /// # Errors
    /// As [`Database::open`], and [`Error::Schema`](crate::Error::Schema) if it has another schema.
    pub fn open(self, path: impl AsRef<Path>) -> Result<Database> {
        Database::open_with(path.as_ref(), self)
    }
}

/// Has a commit that times out discard its thread's changes, for callers that have no `commit` to repeat.
pub fn withdrawing(options: Options) -> Options {
    Options { withdraws: true, ..options }
}

impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Options { schema, create, background, timeout, .. } = self;
        f.debug_struct("Options")
            .field("schema", schema)
            .field("create", create)
            .field("background", background)
            .field("timeout", timeout)
            .finish_non_exhaustive()
    }
}

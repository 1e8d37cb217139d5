//! The options that every command takes, and the database that they name.

use std::ffi::OsString;
use std::path::Path;

use anyhow::{Context as _, Result};
use quipdb::{Database, Error, Options, Schema, Snapshot};

use crate::output::Output;
use crate::progress::Progress;
use crate::{messages, system};

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Options for every command")]
pub struct Context {
    /// The database's folder
    #[arg(long, global = true, env = "QUIPDB_DB", hide_env_values = true, value_name = "DIR")]
    db: Option<OsString>,
    /// Write one JSON object per line instead of a table
    #[arg(long, global = true)]
    pub json: bool,
    /// Work on at most N threads, up to 1024 [default: one per core]
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    /// Show no progress bar
    #[arg(short, long, global = true)]
    pub quiet: bool,
    /// Show each step and its time on standard error; repeat for more
    #[arg(short, long, global = true, action = clap::ArgAction::Count)]
    verbose: u8,
}

impl Context {
    /// Sets up the process. The thread pool is otherwise left to start when something needs it.
    pub fn start(&self) -> Result<()> {
        messages::show_tracing(self.verbose);
        system::survive_file_size_limit()?;
        if let Some(threads) = self.threads {
            rayon::ThreadPoolBuilder::new().num_threads(threads.into()).build_global()?;
        }
        Ok(())
    }

    /// The database's folder, if one is named.
    pub fn named(&self) -> Option<&Path> {
        self.db.as_deref().filter(|path| !path.is_empty()).map(Path::new)
    }

    pub fn path(&self) -> Result<&Path> {
        self.named().context("no database is named: give --db DIR, or set QUIPDB_DB")
    }

    pub fn snapshot(&self) -> Result<Snapshot> {
        Ok(Snapshot::open(self.path()?)?)
    }

    /// Opens a database that exists, for one job. `close` does the upkeep after it, on every core.
    pub fn writer(&self) -> Result<Database> {
        Ok(Options::new().create(false).background(false).open(self.path()?)?)
    }

    /// As `writer`, but a missing database is created with this schema.
    pub fn writer_or_new(&self, schema: impl FnOnce() -> Result<Schema>) -> Result<Database> {
        match self.writer() {
            Err(error) if matches!(error.downcast_ref(), Some(Error::NoDatabase(_))) => {
                Ok(Options::new().schema(schema()?).background(false).open(self.path()?)?)
            }
            opened => opened,
        }
    }

    pub fn progress(&self) -> Progress {
        Progress::new(self.quiet)
    }

    pub fn output(&self) -> Output {
        Output::new(self.json)
    }
}

//! The options that every command takes, and the database that they name.

use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context as _, Result};
use quipdb::{Database, Error, Options, Schema, Snapshot, frontend};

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
    /// Wait this long for other writers before giving up [default: 30]
    #[arg(long, global = true, env = "QUIPDB_TIMEOUT", value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    /// Show no progress bar
    #[arg(short, long, global = true)]
    pub quiet: bool,
    /// Show each step and its time on standard error; repeat for more
    #[arg(short, long, global = true, action = clap::ArgAction::Count)]
    verbose: u8,
}

fn seconds(text: &str) -> Result<Duration> {
    Ok(frontend::timeout(text.trim().parse().context("it is a number of seconds, such as 30 or 0.5")?)?)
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

    /// How every writer is opened.
    pub fn options(&self) -> Options {
        self.timeout.into_iter().fold(Options::new(), Options::timeout)
    }

    /// Opens a database that exists, for one job. `close` does the upkeep after it, on every core.
    pub fn writer(&self) -> Result<Database> {
        Ok(self.options().create(false).background(false).open(self.path()?)?)
    }

    /// As `writer`, but a missing database is created with this schema.
    pub fn writer_or_new(&self, schema: impl FnOnce() -> Result<Schema>) -> Result<Database> {
        match self.writer() {
            Err(error) if matches!(error.downcast_ref(), Some(Error::NoDatabase(_))) => {
                Ok(self.options().schema(schema()?).background(false).open(self.path()?)?)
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

//! `--in` and `--prefix`: which records a command looks at, brought up to date.

use std::ffi::OsString;
use std::fs::DirBuilder;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result};
use quipdb::{Database, Error, Event, Prefix, Problem, Snapshot};

use crate::context::Context;
use crate::folders::{FolderArgs, observed, say_problems};
use crate::progress::Progress;
use crate::{Status, messages};

/// How long to wait for another command to finish with the cache, which nobody chose to share.
const CACHE_WAIT: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub struct ScopeArgs {
    /// Bring this folder's index up to date, and look only at the files that are in it now (repeatable)
    #[arg(long = "in", value_name = "DIR")]
    folders: Vec<PathBuf>,
    /// Look only at keys under this prefix (repeatable)
    #[arg(long = "prefix", value_name = "P")]
    prefixes: Vec<OsString>,
    #[command(flatten)]
    pub reading: FolderArgs,
}

pub struct Scope {
    pub snapshot: Snapshot,
    /// The keys to look at. None means all.
    pub prefixes: Vec<Prefix>,
    /// How the update went.
    pub status: Status,
}

impl ScopeArgs {
    pub fn open(&self, context: &Context) -> Result<Scope> {
        for prefix in &self.prefixes {
            Prefix::bytes(prefix.as_encoded_bytes())?;
        }
        let (snapshot, status) =
            if self.folders.is_empty() { (context.snapshot()?, Status::Done) } else { self.update(context)? };
        let resolve = |prefix: &OsString| snapshot.resolve_prefix(prefix.as_encoded_bytes());
        let mut prefixes = self.prefixes.iter().map(resolve).collect::<Result<Vec<_>, _>>()?;
        if !self.folders.is_empty() {
            prefixes = snapshot.present(&self.folders, &prefixes, &self.reading.options())?;
        }
        Ok(Scope { snapshot, prefixes, status })
    }

    fn update(&self, context: &Context) -> Result<(Snapshot, Status)> {
        let is_cache = context.named().is_none();
        // The cache is ours to tidy. The user's own database loses records only when told to.
        let options = self.reading.options().prune(is_cache);
        options.check(&self.folders)?;
        let path = context.named().map_or_else(cache, |path| Ok(path.to_owned()))?;
        let database = match open_within(&path, if is_cache { CACHE_WAIT } else { Duration::ZERO }) {
            Err(locked @ Error::Locked(_)) => {
                messages::say(format_args!("{locked}, so new and changed files are left out"));
                return Ok((Snapshot::open(path)?, Status::Flawed));
            }
            database => database?,
        };
        let observer = move |event| match event {
            Event::Problem(Problem::Kept { .. }) => ControlFlow::Continue(()),
            Event::Problem(problem @ Problem::FailedBefore(_)) if is_cache => {
                messages::say(format_args!("{problem}; `quipdb --db {path:?} list --failed` names them"));
                ControlFlow::Continue(())
            }
            event => say_problems(event),
        };
        let tally = observed(context, options, observer, |options| database.add(&self.folders, options))?;
        let path = database.path().to_owned();
        Progress::new(context).busy("clustering", || database.close())?;
        Ok((Snapshot::open(path)?, Status::flawed_if(tally.failed > 0)))
    }
}

fn open_within(path: &Path, patience: Duration) -> quipdb::Result<Database> {
    let start = Instant::now();
    loop {
        match Database::open(path) {
            Err(Error::Locked(_)) if start.elapsed() < patience => thread::sleep(Duration::from_millis(20)),
            opened => return opened,
        }
    }
}

/// The database for `--in` when none is named. It tells of private pictures, so only its owner may read it.
fn cache() -> Result<PathBuf> {
    let folders = etcetera::choose_base_strategy().context("there is no cache folder: give --db DIR")?;
    let folder = etcetera::BaseStrategy::cache_dir(&folders).join("quipdb");
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(&folder).with_context(|| format!("cannot create the cache {folder:?}"))?;
    Ok(folder.join("index"))
}

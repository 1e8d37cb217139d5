//! `--in`, `--prefix` and the filters: which records a command looks at, brought up to date.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::{Context as _, Result, ensure};
use quipdb::report::{Event, Problem};
use quipdb::{Filter, Key, Prefix, Snapshot, frontend};

use crate::context::Context;
use crate::filter::FilterArgs;
use crate::folders::{FolderArgs, Reads, observed, say_problems};
use crate::system::create_private_folder;
use crate::{Status, messages};

#[derive(clap::Args)]
pub struct ScopeArgs {
    /// Bring this folder's index up to date, and look only at the files that are in it now (repeatable)
    #[arg(long = "in", value_name = "DIR")]
    folders: Vec<PathBuf>,
    /// Look only at keys under this prefix (repeatable)
    #[arg(long = "prefix", value_name = "P")]
    prefixes: Vec<OsString>,
    #[command(flatten)]
    filter: FilterArgs,
    #[command(flatten)]
    pub reading: FolderArgs,
}

pub struct Scope {
    pub snapshot: Snapshot,
    pub filter: Filter,
    /// How the update went.
    pub status: Status,
}

impl From<FolderArgs> for ScopeArgs {
    fn from(reading: FolderArgs) -> ScopeArgs {
        ScopeArgs { folders: Vec::new(), prefixes: Vec::new(), filter: FilterArgs::default(), reading }
    }
}

impl ScopeArgs {
    /// As if each of these had been given with `--in` too.
    pub fn with_folders(mut self, more: Vec<PathBuf>) -> ScopeArgs {
        self.folders.extend(more);
        self
    }

    /// Fails rather than leave out a picture that could have been indexed.
    pub fn open(&self, context: &Context) -> Result<Scope> {
        self.open_beside(context, Reads::default())
    }

    /// As `open`, for a command that has uses of its own for the options that read folders.
    pub fn open_beside(&self, context: &Context, reads: Reads) -> Result<Scope> {
        self.reading.check_used(Reads { folders: reads.folders || !self.folders.is_empty(), ..reads })?;
        for prefix in &self.prefixes {
            Prefix::bytes(prefix.as_encoded_bytes())?;
        }
        let (snapshot, status) =
            if self.folders.is_empty() { (context.snapshot()?, Status::Done) } else { self.update(context)? };
        let resolve = |prefix: &OsString| resolve_prefix(&snapshot, prefix);
        let prefixes = self.prefixes.iter().map(resolve).collect::<Result<Vec<_>>>()?;
        let mut filter = self.filter.filter(&snapshot)?;
        if !prefixes.is_empty() {
            filter = filter.and(Filter::under(prefixes));
        }
        if !self.folders.is_empty() {
            filter = filter.and(frontend::present(&snapshot, &self.folders, &self.reading.options())?);
        } else if !self.reading.exclude.is_empty() {
            filter = filter.and(frontend::not_excluded(&snapshot, &self.reading.options())?);
        }
        Ok(Scope { snapshot, filter, status })
    }

    fn update(&self, context: &Context) -> Result<(Snapshot, Status)> {
        let is_cache = context.named().is_none();
        // The cache is ours to tidy. The user's own database loses records only when told to.
        let options = self.reading.options().prune(is_cache).confined(true);
        frontend::check_add(&options, &self.folders)?;
        for folder in self.folders.iter().filter(|folder| folder.is_dir()) {
            fs::read_dir(folder).with_context(|| format!("cannot index {folder:?}"))?;
        }
        let path = context.named().map_or_else(cache, |path| Ok(path.to_owned()))?;
        let database = context.options().open(&path)?;
        let (cache, failed_before) = (path.clone(), Arc::new(AtomicBool::new(false)));
        let noted = failed_before.clone();
        let observer = move |event| {
            noted.fetch_or(matches!(event, Event::Problem(Problem::FailedBefore(_))), Relaxed);
            match event {
                // Records of files that are not there are no part of the scope.
                Event::Problem(Problem::Kept { .. } | Problem::Stranded { .. }) => {}
                Event::Problem(problem @ Problem::FailedBefore(_)) if is_cache => {
                    messages::say(format_args!(
                        "{problem}; `quipdb --db {cache:?} list --failed` names them"
                    ));
                }
                event => say_problems(event),
            }
        };
        let tally = observed(context, options, observer, |options| database.add(&self.folders, options))?;
        context.progress().busy("clustering", || database.close())?;
        let indexed = tally.added + tally.updated + tally.moved + tally.unchanged;
        ensure!(
            indexed > 0 || tally.failed == 0 && !failed_before.load(Relaxed),
            "no picture in {:?} could be read, so there is nothing to look at",
            self.folders[0]
        );
        Ok((Snapshot::open(path)?, Status::flawed_if(tally.failed > 0)))
    }
}

/// The prefix that was typed. One that covers nothing is likely a slip, so that is said.
pub fn resolve_prefix(snapshot: &Snapshot, typed: &OsStr) -> Result<Prefix> {
    let prefix = frontend::resolve_prefix(snapshot, typed.as_encoded_bytes())?;
    if snapshot.list(Some(&prefix)).next().is_none() {
        say_uncovered(typed);
    }
    Ok(prefix)
}

pub fn say_uncovered(typed: &OsStr) {
    let remedy = if Path::new(typed).is_dir() {
        "`quipdb add` indexes a folder"
    } else {
        "a prefix is whole names, and `quipdb list` shows the keys"
    };
    messages::say(format_args!("no record is under {}; {remedy}", Key::from_text(typed.as_encoded_bytes())));
}

/// The database for `--in` when none is named. It tells of private pictures, so only its owner may read it.
pub fn cache() -> Result<PathBuf> {
    let folders = etcetera::choose_base_strategy().context("there is no cache folder: give --db DIR")?;
    let folder = etcetera::BaseStrategy::cache_dir(&folders).join("quipdb");
    create_private_folder(&folder).with_context(|| format!("cannot create the cache {folder:?}"))?;
    Ok(folder.join("index"))
}

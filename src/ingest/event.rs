//! What a run tells its observer.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;
use std::time::{Duration, Instant};

use itertools::Itertools;

use super::AddOptions;
use crate::error::{Error, Result};
use crate::model::{Key, Tally};

/// The least time between two reports of progress.
const PULSE: Duration = Duration::from_millis(40);
/// The most extensions that one line names.
const MOST_NAMED: usize = 5;

/// One step of an `add` or a `watch`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event {
    /// Folders are being listed and compared with the records.
    Scanning {
        /// The files found so far.
        files: usize,
    },
    /// New and changed files are being read.
    Reading {
        /// How many have been.
        done: usize,
        /// How many there are.
        total: usize,
    },
    /// `watch` has nothing to do.
    Waiting,
    /// Something was left out, and the run goes on.
    Problem(Problem),
    /// These changes, made since the last such event, are durable. `watch` sends one when its first
    /// scan is complete, even if all counts are 0.
    Committed(Tally),
}

/// Something that a run left out. It displays as one line that is harmless on a terminal.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Problem {
    /// A picture was newly found to be unreadable, and counts as failed.
    Unreadable {
        /// The file.
        key: Key,
        /// Why.
        cause: String,
    },
    /// A link, a folder or a special file could not be looked into.
    Skipped {
        /// Its path.
        key: Key,
        /// Why.
        cause: String,
    },
    /// How many pictures there were of each format that this build does not read.
    Unsupported(BTreeMap<String, usize>),
    /// How many files of each extension were passed over as no pictures. It is told only if there are
    /// archives among them, or a folder that was given holds nothing else.
    NotPictures(BTreeMap<String, usize>),
    /// Links were not followed, because the run is [confined](AddOptions::confined).
    LinksOut {
        /// How many.
        links: usize,
        /// Where one of them leads.
        target: Key,
    },
    /// New files have the names and content of records whose own files are gone. They may be a backup
    /// of a drive that is away, so both records stay until
    /// [`Database::rename_prefix`](crate::Database::rename_prefix) merges them.
    Stranded {
        /// Where the files were.
        old: Key,
        /// Where their copies are.
        new: Key,
        /// How many.
        records: usize,
    },
    /// This many files failed in earlier runs and have not changed.
    /// [`Snapshot::failures`](crate::Snapshot::failures) lists them.
    FailedBefore(usize),
    /// Records were not pruned, because their drive may be unplugged or swapped.
    Kept {
        /// The folder that was scanned.
        root: Key,
        /// The records that were kept although their files are missing.
        missing: usize,
        /// All the folder's records.
        records: usize,
    },
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let files = |count: usize| format!("{count} file{}", if count == 1 { "" } else { "s" });
        match self {
            Problem::Unreadable { key, cause } => write!(f, "{key}: {cause}"),
            Problem::Skipped { key, cause } => write!(f, "{key}: skipped: {cause}"),
            Problem::Unsupported(formats) => {
                let each = formats.iter().map(|(format, count)| format!("{count} {format}")).join(", ");
                write!(f, "skipped {} in unsupported formats: {each}", files(formats.values().sum()))
            }
            Problem::NotPictures(extensions) => {
                let commonest =
                    extensions.iter().sorted_by_key(|(_, count)| Reverse(**count)).take(MOST_NAMED);
                let each = commonest.map(|(extension, count)| format!("{count} {}", Key::from(&**extension)));
                let more = (extensions.len() > MOST_NAMED).then(|| "others".to_owned());
                let all = files(extensions.values().sum());
                write!(f, "skipped {all} with no picture format: {}", each.chain(more).format(", "))
            }
            Problem::LinksOut { links: 1, target } => {
                write!(f, "skipped a link that leads outside, to {target}")
            }
            Problem::LinksOut { links, target } => {
                write!(f, "skipped {links} links that lead outside, as to {target}")
            }
            Problem::Stranded { old, new, records } => {
                write!(f, "{old}: {} gone, with copies in {new}, and the old records stay", files(*records))
            }
            Problem::FailedBefore(count) => write!(f, "skipped {} that failed before", files(*count)),
            Problem::Kept { root, missing, records } => write!(
                f,
                "{root}: {missing} of {} missing, as when a drive is unplugged, so the records stay",
                files(*records)
            ),
        }
    }
}

/// Tells the observer, and turns its wish to stop into [`Error::Interrupted`].
pub(super) struct Reporter<'a> {
    pub options: &'a AddOptions,
    pulsed_at: Option<Instant>,
}

impl<'a> Reporter<'a> {
    pub fn new(options: &'a AddOptions) -> Reporter<'a> {
        Reporter { options, pulsed_at: None }
    }

    pub fn tell(&self, event: Event) -> Result<()> {
        let stop = self.options.observer.as_ref().is_some_and(|observer| observer(event).is_break());
        if stop { Err(Error::Interrupted) } else { Ok(()) }
    }

    /// Tells of progress, unless that was done a moment ago.
    pub fn pulse(&mut self, event: Event) -> Result<()> {
        if self.pulsed_at.is_some_and(|at| at.elapsed() < PULSE) {
            return Ok(());
        }
        self.pulsed_at = Some(Instant::now());
        self.tell(event)
    }

    pub fn problem(&self, problem: Problem) -> Result<()> {
        self.tell(Event::Problem(problem))
    }

    pub fn skipped(&self, key: impl Into<Key>, cause: impl fmt::Display) -> Result<()> {
        self.problem(Problem::Skipped { key: key.into(), cause: cause.to_string() })
    }
}

//! What a long call passes over, and goes on from.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;

use itertools::Itertools;

use super::Key;

/// The most extensions that one line names.
const MOST_NAMED: usize = 5;

/// Something that a long call left out. It displays as one line that is harmless on a terminal.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Problem {
    /// A picture was newly found to be unreadable, and counts as failed.
    Unreadable {
        /// The file.
        key: Key,
        /// Why.
        cause: String,
        /// Whether a higher limit on megapixels would let it be read.
        over_limit: bool,
    },
    /// A file is in no group of duplicates, since it could not be checked.
    Unchecked {
        /// The file.
        key: Key,
        /// Why.
        cause: String,
        /// Whether it is only gone or changed, as against unreadable.
        stale: bool,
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
    /// Links were not followed, because the run is confined to its folders.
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
            Problem::Unreadable { key, cause, .. } => write!(f, "{key}: {cause}"),
            Problem::Unchecked { key, cause, .. } => write!(f, "{key} is left out: {cause}"),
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

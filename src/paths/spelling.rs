//! Paths as their folders list them. A drive that ignores case finds a file under many spellings, and
//! only the listed one is its key.

use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};

/// Respells paths, and remembers what it learns of their folders.
#[derive(Default)]
pub(crate) struct Spellings {
    folders: HashMap<PathBuf, PathBuf>,
    listings: HashMap<PathBuf, Names>,
}

/// What one folder lists.
struct Names {
    exact: HashSet<OsString>,
    by_lower_case: HashMap<String, OsString>,
}

impl Spellings {
    /// An absolute path without dots, in the listed spelling as far as it exists.
    pub fn listed(&mut self, path: &Path) -> PathBuf {
        let Some((parent, name)) = path.parent().zip(path.file_name()) else { return path.to_owned() };
        let folder = self.folders.get(parent).cloned().unwrap_or_else(|| {
            let folder = self.listed(parent);
            self.folders.insert(parent.to_owned(), folder.clone());
            folder
        });
        folder.join(self.other_name(&folder, name).unwrap_or(name))
    }

    /// The listed spelling, if this is not it.
    pub fn respelt(&mut self, path: &Path) -> Option<PathBuf> {
        Some(self.listed(path)).filter(|listed| listed != path)
    }

    fn other_name(&mut self, folder: &Path, name: &OsStr) -> Option<&OsStr> {
        let text = name.to_str()?;
        let exists = |name: &str| fs::symlink_metadata(folder.join(name)).is_ok();
        // Listing a large folder is slow, and is needed only if it answers to another case.
        let swapped = with_one_case_swapped(text)?;
        if !(exists(&swapped) && exists(text)) {
            return None;
        }
        let names = self.listings.entry(folder.to_owned()).or_insert_with(|| Names::of(folder));
        names
            .by_lower_case
            .get(&text.to_lowercase())
            .filter(|_| !names.exact.contains(name))
            .map(|name| &**name)
    }
}

impl Names {
    fn of(folder: &Path) -> Names {
        let exact: HashSet<_> =
            fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.file_name()).collect();
        let lower = |name: &OsString| Some((name.to_str()?.to_lowercase(), name.clone()));
        Names { by_lower_case: exact.iter().filter_map(lower).collect(), exact }
    }
}

/// `None` if no letter has another case of one letter.
fn with_one_case_swapped(name: &str) -> Option<String> {
    name.char_indices().find_map(|(at, letter)| {
        let other = if letter.is_lowercase() {
            letter.to_uppercase().to_string()
        } else {
            letter.to_lowercase().to_string()
        };
        (other.chars().count() == 1 && !other.starts_with(letter))
            .then(|| [&name[..at], &other, &name[at + letter.len_utf8()..]].concat())
    })
}

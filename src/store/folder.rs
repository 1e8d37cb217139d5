//! The names of a database's files.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};

const MANIFEST: &str = "MANIFEST";
const NEW_MANIFEST: &str = "MANIFEST.new";
const LOCK: &str = "LOCK";
const LOCKS: &str = "locks";
const SEGMENTS: &str = "segments";
const TREES: &str = "tree";
const CHECKPOINT_PREFIX: &str = "lines-";
const JOURNAL_PREFIX: &str = "import-";
/// No counter gets this far, so a name with a larger number is not ours.
const MAX_NUMBER: u64 = 1 << 60;

/// A database's folder. Segments, checkpoints and trees draw their numbers from one counter.
#[derive(Clone, Debug)]
pub(crate) struct Folder(PathBuf);

impl Folder {
    /// The path is made absolute, so that a later change of working folder does no harm.
    pub fn new(path: &Path) -> Result<Folder> {
        std::path::absolute(path).map(Folder).map_err(Error::at(path))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn manifest(&self) -> PathBuf {
        self.0.join(MANIFEST)
    }

    pub fn new_manifest(&self) -> PathBuf {
        self.0.join(NEW_MANIFEST)
    }

    pub fn lock(&self) -> PathBuf {
        self.0.join(LOCK)
    }

    /// The folder of the other files by which writers keep out of one another's way.
    pub(super) fn locks(&self) -> PathBuf {
        self.0.join(LOCKS)
    }

    pub fn segments(&self) -> PathBuf {
        self.0.join(SEGMENTS)
    }

    pub fn segment(&self, number: u64) -> PathBuf {
        self.segments().join(number.to_string())
    }

    pub fn trees(&self) -> PathBuf {
        self.0.join(TREES)
    }

    pub fn tree(&self, number: u64) -> PathBuf {
        self.trees().join(number.to_string())
    }

    pub fn checkpoint(&self, number: u64) -> PathBuf {
        self.0.join(format!("{CHECKPOINT_PREFIX}{number}"))
    }

    pub(super) fn journal(&self, number: u64) -> PathBuf {
        self.0.join(format!("{JOURNAL_PREFIX}{number}"))
    }

    pub(super) fn journals(&self) -> Result<Vec<(u64, PathBuf)>> {
        numbered(&self.0, JOURNAL_PREFIX)
    }

    /// Wherever a file of this number may be.
    pub fn paths_of(&self, number: u64) -> [PathBuf; 3] {
        [self.segment(number), self.checkpoint(number), self.tree(number)]
    }

    /// The numbers of the segment files that are there.
    pub fn segment_numbers(&self) -> Result<Vec<u64>> {
        Ok(numbered(&self.segments(), "")?.into_iter().map(|(number, _)| number).collect())
    }

    /// Every segment, checkpoint and tree that is there, named by a manifest or not.
    pub fn numbered_files(&self) -> Result<Vec<(u64, PathBuf)>> {
        Ok([
            numbered(&self.segments(), "")?,
            numbered(&self.trees(), "")?,
            numbered(&self.0, CHECKPOINT_PREFIX)?,
        ]
        .concat())
    }

    /// Why there is no manifest. A folder with only what a cut-short creation leaves has no database.
    pub(super) fn explain_absence(&self) -> Error {
        let names = match names(&self.0) {
            Ok(names) => names,
            Err(_) if self.0.is_file() => return Error::NotADatabase(self.0.clone()),
            Err(error) => return error,
        };
        let has = |name: &str| names.iter().any(|found| found == name);
        let ours =
            |name: &String| [LOCK, LOCKS, NEW_MANIFEST, "lost+found", ".DS_Store"].contains(&name.as_str());
        if names.iter().all(ours) {
            Error::NoDatabase(self.0.clone())
        } else if has(SEGMENTS) && (has(LOCK) || has(TREES)) {
            Error::damaged(&self.manifest(), "it is missing")
        } else {
            Error::NotADatabase(self.0.clone())
        }
    }
}

/// A missing folder has no names.
fn names(folder: &Path) -> Result<Vec<String>> {
    let entries = match fs::read_dir(folder) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries.map_err(Error::at(folder))?,
    };
    entries
        .map(|entry| Ok(entry.map_err(Error::at(folder))?.file_name().to_string_lossy().into_owned()))
        .collect()
}

fn numbered(folder: &Path, prefix: &str) -> Result<Vec<(u64, PathBuf)>> {
    let number = |name: &String| {
        let number = name.strip_prefix(prefix)?.parse().ok().filter(|&number| number < MAX_NUMBER)?;
        Some((number, folder.join(name)))
    };
    Ok(names(folder)?.iter().filter_map(number).collect())
}

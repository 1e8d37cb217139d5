//! Which files and folders a walk passes over.

use std::path::{MAIN_SEPARATOR, Path, PathBuf};

use globset::{GlobBuilder, GlobSet};

use super::AddOptions;
use super::options::MAX_THREADS;
use crate::error::{Result, invalid, require};
use crate::paths::resolve;

/// Where systems and NAS boxes keep thumbnails, resource forks, deleted files and old versions.
const HOUSEKEEPING: [&str; 13] = [
    "@eaDir",
    "@__thumb",
    ".@__thumb",
    ".thumbnails",
    ".AppleDouble",
    "__MACOSX",
    "#recycle",
    "#snapshot",
    "@Recycle",
    "@Recently-Snapshot",
    "$RECYCLE.BIN",
    "System Volume Information",
    "lost+found",
];

/// Whether this is the name of something that a system keeps beside people's pictures.
pub(super) fn is_housekeeping(name: &[u8]) -> bool {
    name.starts_with(b"._") || HOUSEKEEPING.iter().any(|known| known.as_bytes() == name)
        // As Windows spells it on its own drive.
        || cfg!(windows) && name == b"$Recycle.Bin"
}

pub(super) struct Rules {
    hidden: bool,
    database: Option<PathBuf>,
    /// The excludes, for a path from its root's name on. Folders above the root never match.
    endings: GlobSet,
    /// The excludes as paths from the working folder.
    wholes: GlobSet,
}

impl Rules {
    pub fn new(options: &AddOptions, database: Option<&Path>) -> Result<Rules> {
        let threads = options.threads.map_or(0, usize::from);
        require!(threads <= MAX_THREADS, "at most {MAX_THREADS} threads can read files, not {threads}");
        let (mut endings, mut wholes) = (Vec::new(), Vec::new());
        for typed in &options.excludes {
            let bad = |cause: globset::Error| invalid!("{typed:?} is not a valid glob: {}", cause.kind());
            let glob = |text: &str| GlobBuilder::new(text).literal_separator(true).build().map_err(bad);
            let pattern = typed.replace(MAIN_SEPARATOR, "/");
            let pattern = pattern.trim_end_matches('/');
            require!(!pattern.is_empty(), "a glob to exclude is empty");
            endings.push(glob(&format!("**/{}", pattern.trim_start_matches("./")))?);
            let parts: Vec<_> = pattern.split('/').collect();
            let plain = parts.iter().take_while(|part| !part.contains(['*', '?', '[', '{', '\\'])).count();
            if plain > 0 && parts.len() > 1 {
                let start = resolve(Path::new(&(parts[..plain].join("/") + "/")))?;
                let start = start.to_string_lossy().replace(MAIN_SEPARATOR, "/");
                let start = globset::escape(start.trim_end_matches('/'));
                wholes.push(glob(&[&[start.as_str()], &parts[plain..]].concat().join("/"))?);
            }
        }
        let set = |globs| GlobSet::new(globs).map_err(|cause| invalid!("too many globs: {}", cause.kind()));
        let database = database.map(resolve).transpose()?;
        Ok(Rules { hidden: options.hidden, database, endings: set(endings)?, wholes: set(wholes)? })
    }

    /// Whether to pass over this entry of a folder at or below `root`.
    pub fn skip(&self, path: &Path, root: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().as_encoded_bytes();
        !self.hidden && name.starts_with(b".")
            || is_housekeeping(name)
            || self.database.as_ref().is_some_and(|database| database == path)
            || !self.endings.is_empty()
                && self.exclude(path.strip_prefix(root.parent().unwrap_or(root)).unwrap_or(path), path)
    }

    /// Whether a walk from `root` would never come to this path.
    pub fn skip_below(&self, path: &Path, root: &Path) -> bool {
        path.ancestors().take_while(|ancestor| *ancestor != root).any(|ancestor| self.skip(ancestor, root))
    }

    /// Whether to pass over a file that was named. Only the caller's own excludes can do that.
    pub fn skip_named(&self, typed: &Path, resolved: &Path) -> bool {
        !self.endings.is_empty()
            && typed.ancestors().zip(resolved.ancestors()).any(|(ending, whole)| self.exclude(ending, whole))
    }

    /// Whether the caller's excludes match this path or a folder above it.
    pub fn excludes(&self, path: &Path) -> bool {
        self.skip_named(path, path)
    }

    fn exclude(&self, ending: &Path, whole: &Path) -> bool {
        self.endings.is_match(ending) || self.wholes.is_match(whole)
    }
}

//! The system's watches on folders.
//!
//! Linux needs one for each folder, and has few to give. There each is set as a walk enters its folder,
//! so none goes to a folder that is passed over, and one that was closed to us gets its own once it opens.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use notify::{Config, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use parking_lot::Mutex;

use super::debouncer::Debouncer;
use super::walk::is_not_found;
use crate::error::{Error, Result};

const ONE_PER_FOLDER: bool = cfg!(any(target_os = "linux", target_os = "android"));

pub(super) struct Watches(RecommendedWatcher);

impl Watches {
    pub fn new(debouncer: Arc<Mutex<Debouncer>>) -> notify::Result<Watches> {
        let kinds = EventKindMask::CORE | EventKindMask::ACCESS_CLOSE;
        let config = Config::default().with_follow_symlinks(false).with_event_kinds(kinds);
        RecommendedWatcher::new(move |event| debouncer.lock().record(event), config).map(Watches)
    }

    pub fn add_root(&mut self, root: &Path) -> Result<()> {
        let mode = if ONE_PER_FOLDER { RecursiveMode::NonRecursive } else { RecursiveMode::Recursive };
        self.0.watch(root, mode).map_err(|error| watch_error(root, error))
    }

    /// For a folder that is about to be listed. If it is gone or closed, the listing says so.
    pub fn enter(&mut self, folder: &Path) -> Result<()> {
        if !ONE_PER_FOLDER {
            return Ok(());
        }
        self.0.watch(folder, RecursiveMode::NonRecursive).or_else(|error| match &error.kind {
            notify::ErrorKind::PathNotFound => Ok(()),
            notify::ErrorKind::Io(cause)
                if is_not_found(cause.kind()) || cause.kind() == ErrorKind::PermissionDenied =>
            {
                Ok(())
            }
            _ => Err(watch_error(folder, error)),
        })
    }

    /// Ends the watches at and below a root.
    pub fn remove_root(&mut self, root: &Path) {
        for watched in self.0.watched_paths().unwrap_or_default() {
            if watched.path == root || ONE_PER_FOLDER && watched.path.starts_with(root) {
                _ = self.0.unwatch(&watched.path);
            }
        }
    }
}

pub(super) fn watch_error(path: &Path, error: notify::Error) -> Error {
    let cause = match error.kind {
        notify::ErrorKind::MaxFilesWatch => {
            "too many folders to watch; raise fs.inotify.max_user_watches".into()
        }
        kind => format!("cannot be watched: {}", notify::Error::new(kind)),
    };
    Error::at(error.paths.first().map_or(path, PathBuf::as_path))(io::Error::other(cause))
}

//! Keeping the index in step with folders.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{fs, mem, thread};

use parking_lot::Mutex;

use super::AddOptions;
use super::debouncer::Debouncer;
use super::diff::Place;
use super::missing::MissingFiles;
use super::mounts::Mounts;
use super::prepare::MoveScope;
use super::rules::Rules;
use super::run::Run;
use super::walk::{Listing, Start, walk_entering};
use super::watches::{Watches, watch_error};
use crate::database::Database;
use crate::describe::workers::TICK;
use crate::error::{Error, Result, require};
use crate::model::Event;
use crate::model::{Key, Tally};
use crate::paths::Spellings;
use crate::paths::Status;
use crate::paths::as_path;

/// How long a record outlives its file, in case that turns up again, here or under another name.
const GRACE: Duration = Duration::from_millis(500);

impl Database {
    /// Scans these folders as [`Database::add`] does when it prunes, then follows the file system's
    /// events [until](AddOptions::until) it is stopped. Returns the counts of the whole run.
    ///
    /// A change is committed within about a second of the file being closed. A folder that goes
    /// away keeps its records, and is scanned again when it is back.
    ///
    /// # Errors
    /// As [`Database::add`], but being stopped is no error. [`Error::Io`] if the system cannot watch a folder.
    pub fn watch(
        &self,
        folders: impl IntoIterator<Item = impl AsRef<Path>>,
        options: &AddOptions,
    ) -> Result<Tally> {
        let _span = tracing::info_span!("watch").entered();
        let mut watch = Watch::new(self, options)?;
        for Start { path, .. } in Start::named(folders, &watch.rules)? {
            require!(path.is_dir(), "{path:?} is not a folder, so it cannot be watched");
            watch.adopt(path)?;
        }
        require!(!watch.roots.is_empty(), "there is no folder to watch");
        let outcome = match watch.follow() {
            Err(Error::Interrupted) => Ok(()),
            outcome => outcome,
        };
        watch.run.finish(outcome)
    }
}

/// A watched folder: one that was named, or that a link leads to.
struct Root {
    path: PathBuf,
    /// The device and inode of the folder that is watched, or `None` while it is away.
    identity: Option<(u64, u64)>,
}

impl Root {
    /// Whether a scan of it would come to this path.
    fn reaches(&self, path: &Path, rules: &Rules) -> bool {
        self.identity.is_some() && path.starts_with(&self.path) && !rules.skip_below(path, &self.path)
    }
}

fn identity(folder: &Path) -> Option<(u64, u64)> {
    Status::at(folder).ok().filter(|status| status.is_folder).map(|status| status.stamp.identity())
}

struct Watch<'a> {
    run: Run<'a>,
    rules: Rules,
    watches: Watches,
    mounts: Mounts,
    /// Whether the first scan is over. Until then, a folder that cannot be watched ends the run.
    following: bool,
    debouncer: Arc<Mutex<Debouncer>>,
    roots: Vec<Root>,
    /// Records whose files have gone, and since when.
    leaving: HashMap<Key, Instant>,
    /// Records that a scan dared not remove. An event on their folder must not do so either.
    kept: HashSet<Key>,
}

impl<'a> Watch<'a> {
    fn new(database: &'a Database, options: &'a AddOptions) -> Result<Watch<'a>> {
        let debouncer = Arc::new(Mutex::new(Debouncer::default()));
        let watches = Watches::new(debouncer.clone()).map_err(|error| watch_error(database.path(), error))?;
        let mut run = Run::new(database, options);
        run.unfinished = Some(Vec::new());
        let rules = Rules::new(options, Some(database.path()))?;
        Ok(Watch {
            run,
            rules,
            watches,
            mounts: Mounts::default(),
            following: false,
            debouncer,
            roots: Vec::new(),
            leaving: HashMap::new(),
            kept: HashSet::new(),
        })
    }

    /// Starts to watch a folder. That comes before its scan, so that no change falls in between.
    fn adopt(&mut self, path: PathBuf) -> Result<()> {
        let identity = identity(&path);
        self.watches.add_root(&path)?;
        self.debouncer.lock().roots.insert(path.clone());
        self.roots.push(Root { path, identity });
        Ok(())
    }

    fn follow(&mut self) -> Result<()> {
        // This first look notes the drives that the scan is about to see.
        self.drives_have_changed();
        self.scan()?;
        self.following = true;
        self.run.announce()?;
        loop {
            self.run.summarise()?;
            self.run.reporter.tell(Event::Waiting)?;
            thread::sleep(TICK);
            let (rescan, errors, ready) = {
                let mut debouncer = self.debouncer.lock();
                (mem::take(&mut debouncer.rescan), mem::take(&mut debouncer.errors), debouncer.take_ready())
            };
            for error in errors {
                self.complain(watch_error(self.run.database.path(), error))?;
            }
            let rescan = self.drives_have_changed() || rescan;
            if self.check_roots(rescan)? {
                // Deletions that events vouch for need no guard, so they still get their turn.
                ready.into_iter().for_each(|path| self.debouncer.lock().postpone(path));
                self.scan()?;
            } else {
                self.update(ready)?;
            }
            self.run.commit()?;
            self.run.total.unchanged += mem::take(&mut self.run.uncommitted.unchanged);
        }
    }

    fn drives_have_changed(&mut self) -> bool {
        let (roots, rules) = (&self.roots, &self.rules);
        self.mounts.have_changed(|point| roots.iter().any(|root| root.reaches(point, rules)))
    }

    fn complain(&self, error: Error) -> Result<()> {
        match error {
            Error::Io { path, cause } => self.run.reporter.skipped(path, cause),
            other => Err(other),
        }
    }

    /// Watches afresh the roots that have been replaced, or all if events were `lost`, since those may
    /// have told of new folders. Returns whether a scan is due.
    fn check_roots(&mut self, lost: bool) -> Result<bool> {
        let changed = |root: &mut Root| lost || root.identity != identity(&root.path);
        let roots: Vec<_> = self.roots.extract_if(.., changed).collect();
        let due = !roots.is_empty();
        roots.iter().for_each(|root| self.watches.remove_root(&root.path));
        for Root { path, identity: before } in roots {
            self.leaving.retain(|key, _| lost || !as_path(key).starts_with(&path));
            match identity(&path) {
                None if before.is_some() => {
                    self.run.reporter.skipped(path.as_path(), "the folder has gone; its records stay")?;
                }
                None => {}
                Some(_) => match self.adopt(path.clone()) {
                    Ok(()) => continue,
                    Err(error) => self.complain(error)?,
                },
            }
            self.roots.push(Root { identity: identity(&path), path });
        }
        Ok(due)
    }

    fn scan(&mut self) -> Result<()> {
        let present = self.roots.iter().filter(|root| root.identity.is_some());
        let starts = present.map(|root| Start::root(root.path.clone())).collect();
        let (unread, places) = self.prepare(starts, MoveScope::Everywhere)?;
        let kept = self.run.prune(places)?;
        self.kept = kept.into_iter().collect();
        self.read(&unread)?;
        self.run.flush()
    }

    /// Looks at the paths that events named, and at those of the records that are leaving.
    fn update(&mut self, ready: Vec<PathBuf>) -> Result<()> {
        let mut spellings = Spellings::default();
        let mut starts: Vec<_> =
            ready.into_iter().filter_map(|path| self.start(path, &mut spellings)).collect();
        let is_due = |since: &Instant| since.elapsed() >= GRACE;
        if starts.is_empty() && !self.leaving.values().any(is_due) {
            return Ok(());
        }
        starts.iter().for_each(|start| _ = self.kept.remove(&Key::from(start.path.as_path())));
        starts.extend(self.leaving.keys().filter_map(|key| self.start(key.to_path(), &mut spellings)));
        let (unread, places) = self.prepare(starts, MoveScope::Listed)?;
        let (mut missing_files, mut due, earlier) =
            (MissingFiles::default(), Vec::new(), mem::take(&mut self.leaving));
        // A root that has gone since it was last checked took its files along; nobody deleted them.
        let away: Vec<_> = self.roots.iter().filter(|root| root.identity != identity(&root.path)).collect();
        for key in places.into_iter().flat_map(|place| place.missing(&mut missing_files).0) {
            let since = earlier.get(&key).copied().unwrap_or_else(Instant::now);
            if self.kept.contains(&key) || away.iter().any(|root| as_path(&key).starts_with(&root.path)) {
            } else if is_due(&since) {
                due.push(key);
            } else {
                self.leaving.insert(key, since);
            }
        }
        self.run.remove(&due)?;
        self.read(&unread)
    }

    /// Where to walk from for a path that an event named, unless no scan would come to it.
    fn start(&self, mut path: PathBuf, spellings: &mut Spellings) -> Option<Start> {
        let root = self.roots.iter().find(|root| root.reaches(&path, &self.rules))?.path.clone();
        // A name that has changed only in case still leads to the file, so its folder has to tell.
        while path != root && spellings.respelt(&path).is_some() {
            path.pop();
        }
        // Below a folder that has given way to a link, the path would be a second key for a file.
        let is_link = |folder: &&Path| *folder != path && folder.is_symlink();
        let link = path.ancestors().take_while(|folder| *folder != root).filter(is_link).last();
        Some(Start { path: link.unwrap_or(&path).to_owned(), root, named: false })
    }

    fn prepare(&mut self, starts: Vec<Start>, reach: MoveScope) -> Result<(Vec<Key>, Vec<Place>)> {
        let mut unwatched = None;
        let enter = |folder: &Path| match self.watches.enter(folder) {
            Err(error) if self.following => Ok(_ = unwatched.get_or_insert(error)),
            outcome => outcome,
        };
        let listing = walk_entering(starts, &self.rules, &mut self.run.reporter, enter)?;
        unwatched.map_or(Ok(()), |error| self.complain(error))?;
        self.adopt_linked(&listing)?;
        let (mut unread, places) = self.run.prepare(listing, reach)?;
        // Their own events bring back the files that are being written, and new ones that have no content yet.
        let snapshot = self.run.database.snapshot();
        let is_awaited = |key: &Key| {
            fs::metadata(as_path(key)).is_ok_and(|file| file.len() == 0)
                && matches!(snapshot.record(key), Ok(None))
        };
        unread.retain(|key| !self.debouncer.lock().has(as_path(key)));
        unread.retain(|key| !is_awaited(key));
        Ok((unread, places))
    }

    fn adopt_linked(&mut self, listing: &Listing) -> Result<()> {
        for place in &listing.places {
            if !self.roots.iter().any(|root| place.starts_with(&root.path)) && place.is_dir() {
                self.adopt(place.clone()).or_else(|error| self.complain(error))?;
                // It was walked before it was watched.
                self.debouncer.lock().postpone(place.clone());
            }
        }
        Ok(())
    }

    fn read(&mut self, unread: &[Key]) -> Result<()> {
        self.run.read(unread)?;
        let mut debouncer = self.debouncer.lock();
        self.run.unfinished.iter_mut().flat_map(mem::take).for_each(|key| debouncer.postpone(key.to_path()));
        Ok(())
    }
}

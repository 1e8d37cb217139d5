//! The paths that file-system events have named, and when each is ready to be looked at.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use notify::event::{AccessKind, AccessMode, EventKind, ModifyKind, RenameMode};

use crate::model::FileStamp;

/// How long a path must be left alone. The events of one save, copy or move come closer than this.
const QUIET: Duration = Duration::from_millis(200);
/// The same for a file that was written to and has not been closed. Only Linux tells of closing.
const QUIET_WHILE_OPEN: Duration = Duration::from_secs(if cfg!(target_os = "linux") { 5 } else { 1 });
/// A file that fails to decode this soon after a change may be only half written.
const YOUTH: Duration = Duration::from_secs(2);

impl FileStamp {
    pub(super) fn is_recent(&self) -> bool {
        let now_ns = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos() as i64;
        Duration::from_nanos(now_ns.abs_diff(self.changed_ns)) < YOUTH
    }
}

/// What last happened at a path.
#[derive(Clone, Copy, PartialEq)]
enum State {
    Changed,
    Open,
    /// It is looked at without delay, so that its record is at hand wherever the file turns up.
    Left,
}

#[derive(Clone, Copy)]
struct Change {
    at: Instant,
    state: State,
}

/// Events are folded in as they come, so a long scan meanwhile costs no more than a note per path.
#[derive(Default)]
pub(super) struct Debouncer {
    paths: HashMap<PathBuf, Change>,
    /// The watched folders. A watch ends with its folder, even if another takes its place at once.
    pub roots: HashSet<PathBuf>,
    /// Events were lost, or a drive or root has gone, so only a scan can tell what changed.
    pub rescan: bool,
    pub errors: Vec<notify::Error>,
}

impl Debouncer {
    pub fn record(&mut self, event: notify::Result<notify::Event>) {
        let event = match event {
            Ok(event) => event,
            Err(error) => return self.errors.push(error),
        };
        let state = match event.kind {
            EventKind::Modify(ModifyKind::Data(_)) => Some(State::Open),
            EventKind::Modify(ModifyKind::Metadata(_)) => None,
            EventKind::Remove(_) | EventKind::Modify(ModifyKind::Name(RenameMode::From)) => Some(State::Left),
            // Each end of a move has had an event of its own.
            EventKind::Modify(ModifyKind::Name(RenameMode::Both)) => return,
            EventKind::Access(kind) if kind != AccessKind::Close(AccessMode::Write) => return,
            _ => Some(State::Changed),
        };
        let root_left =
            state == Some(State::Left) && event.paths.iter().any(|path| self.roots.contains(path));
        if root_left || event.need_rescan() || event.info() == Some("unmount") {
            return self.rescan = true;
        }
        for path in event.paths {
            let change = self.note(path);
            change.state = state.unwrap_or(change.state);
        }
    }

    fn note(&mut self, path: PathBuf) -> &mut Change {
        let at = Instant::now();
        let new = Change { at, state: State::Changed };
        self.paths.entry(path).and_modify(|change| change.at = at).or_insert(new)
    }

    /// Has a path looked at again shortly.
    pub fn postpone(&mut self, path: PathBuf) {
        self.note(path);
    }

    /// Whether a path is still to be looked at.
    pub fn has(&self, path: &Path) -> bool {
        self.paths.contains_key(path)
    }

    pub fn take_ready(&mut self) -> Vec<PathBuf> {
        let now = Instant::now();
        let is_ready = |change: &Change| match change.state {
            State::Changed => now - change.at >= QUIET,
            State::Open => now - change.at >= QUIET_WHILE_OPEN,
            State::Left => true,
        };
        self.paths.extract_if(|_, change| is_ready(change)).map(|(path, _)| path).collect()
    }
}

#[cfg(test)]
mod tests {
    use notify::event::{Event, Flag, RemoveKind};

    use super::*;

    #[test]
    fn an_overflow_or_an_unmount_asks_for_a_scan_and_names_no_path() {
        let unmount =
            Event::new(EventKind::Remove(RemoveKind::Other)).add_path("/d".into()).set_info("unmount");
        for event in [Event::new(EventKind::Other).set_flag(Flag::Rescan), unmount] {
            let mut debouncer = Debouncer::default();
            debouncer.record(Ok(event));
            assert!(debouncer.rescan && debouncer.paths.is_empty());
        }
    }
}

//! The paths that file-system events have named, and when each is ready to be looked at.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use notify::event::{AccessKind, AccessMode, EventKind, ModifyKind, RemoveKind};

use crate::model::FileStamp;

/// How long a path must be left alone. The events of one save, copy or move come closer than this.
const QUIET: Duration = Duration::from_millis(200);
/// The same for a file that was written to and has not been closed. Only Linux tells of closing.
const QUIET_WHILE_OPEN: Duration = Duration::from_secs(if cfg!(target_os = "linux") { 5 } else { 1 });
/// A file that fails to decode this soon after a change may be only half written.
const YOUTH: Duration = Duration::from_secs(2);

impl FileStamp {
    pub(super) fn is_young(&self) -> bool {
        let now_ns = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos() as i64;
        Duration::from_nanos(now_ns.abs_diff(self.changed_ns)) < YOUTH
    }
}

#[derive(Clone, Copy)]
struct Notice {
    at: Instant,
    open: bool,
}

/// Events are folded in as they come, so a long scan meanwhile costs no more than a note per path.
#[derive(Default)]
pub(super) struct Notices {
    paths: HashMap<PathBuf, Notice>,
    /// Events were lost, or a drive has come or gone, so only a scan can tell what changed.
    pub rescan: bool,
    pub errors: Vec<notify::Error>,
}

impl Notices {
    pub fn record(&mut self, event: notify::Result<notify::Event>) {
        let event = match event {
            Ok(event) => event,
            Err(error) => return self.errors.push(error),
        };
        let open = match event.kind {
            _ if event.need_rescan() => return self.rescan = true,
            EventKind::Remove(RemoveKind::Other) if event.info() == Some("unmount") => {
                return self.rescan = true;
            }
            EventKind::Modify(ModifyKind::Data(_)) => Some(true),
            EventKind::Modify(ModifyKind::Metadata(_)) => None,
            EventKind::Access(kind) if kind != AccessKind::Close(AccessMode::Write) => return,
            _ => Some(false),
        };
        for path in event.paths {
            let notice = self.note(path);
            notice.open = open.unwrap_or(notice.open);
        }
    }

    fn note(&mut self, path: PathBuf) -> &mut Notice {
        let at = Instant::now();
        self.paths.entry(path).and_modify(|notice| notice.at = at).or_insert(Notice { at, open: false })
    }

    /// Has a path looked at again shortly.
    pub fn postpone(&mut self, path: PathBuf) {
        self.note(path);
    }

    /// Whether a path is still to be looked at.
    pub fn has(&self, path: &Path) -> bool {
        !self.paths.is_empty() && self.paths.contains_key(path)
    }

    pub fn take_ready(&mut self) -> Vec<PathBuf> {
        let now = Instant::now();
        let is_ready =
            |notice: &Notice| now - notice.at >= if notice.open { QUIET_WHILE_OPEN } else { QUIET };
        self.paths.extract_if(|_, notice| is_ready(notice)).map(|(path, _)| path).collect()
    }
}

#[cfg(test)]
mod tests {
    use notify::event::{Event, Flag};

    use super::*;

    #[test]
    fn an_overflow_or_an_unmount_asks_for_a_scan_and_names_no_path() {
        let unmount =
            Event::new(EventKind::Remove(RemoveKind::Other)).add_path("/d".into()).set_info("unmount");
        for event in [Event::new(EventKind::Other).set_flag(Flag::Rescan), unmount] {
            let mut notices = Notices::default();
            notices.record(Ok(event));
            assert!(notices.rescan && notices.paths.is_empty());
        }
    }
}

//! The drives that are mounted at or below the watched folders. Mounting one raises no event there.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use bstr::ByteSlice;

/// Only Linux has it. Elsewhere the system reports mounts as events.
const TABLE: &str = "/proc/self/mountinfo";
const INTERVAL: Duration = Duration::from_millis(500);

#[derive(Default)]
pub(super) struct Mounts {
    /// The table as it was last read, and when.
    last: Option<(Vec<u8>, Instant)>,
}

impl Mounts {
    /// Whether a drive has come or gone at a path that `matters`, since the last look.
    pub fn have_changed(&mut self, matters: impl Fn(&Path) -> bool) -> bool {
        if self.last.as_ref().is_some_and(|(_, at)| at.elapsed() < INTERVAL) {
            return false;
        }
        let Ok(table) = fs::read(TABLE) else { return false };
        let changed = self.last.as_ref().is_some_and(|(last, _)| differ(last, &table, matters));
        self.last = Some((table, Instant::now()));
        changed
    }
}

fn differ(old: &[u8], new: &[u8], matters: impl Fn(&Path) -> bool) -> bool {
    let is_ours = |line: &&[u8]| {
        let point = line.split_str(" ").nth(4).unwrap_or_default();
        let point =
            point.replace(r"\040", " ").replace(r"\011", "\t").replace(r"\012", "\n").replace(r"\134", "\\");
        point.to_path().is_ok_and(&matters)
    };
    old != new && !old.lines().filter(is_ours).eq(new.lines().filter(is_ours))
}

#[cfg(test)]
mod tests {
    use super::differ;

    #[test]
    fn only_a_mount_below_the_folder_counts() {
        let old = "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n";
        let with = |point: &str| format!("{old}90 22 8:17 / {point} rw - exfat /dev/sdb1 rw\n");
        let counts =
            |a: &str, b: &str| differ(a.as_bytes(), b.as_bytes(), |path| path.starts_with("/my photos"));
        assert!(counts(old, &with(r"/my\040photos/card")) && counts(&with(r"/my\040photos/card"), old));
        assert!(!counts(old, &with("/media/card")));
    }
}

//! Telling of matches whose files are no longer there.

use quipdb::{Key, Match};

use crate::messages;

/// How many matches of a run are looked for. A library that has moved shows in the first few.
const MOST_CHECKED: usize = 100;

#[derive(Default)]
pub struct Gone {
    checked: usize,
    first: Option<Key>,
}

impl Gone {
    pub fn check(&mut self, matches: &[Match]) {
        let files = matches.iter().map(|found| &found.record).filter(|record| record.file.is_some());
        for record in files.take(MOST_CHECKED - self.checked) {
            self.checked += 1;
            if self.first.is_none() && matches!(record.key.to_path().try_exists(), Ok(false)) {
                self.first = Some(record.key.clone());
            }
        }
    }

    pub fn say(self) {
        if let Some(key) = self.first {
            messages::say(format_args!(
                "a match's file is gone: {key}; `quipdb rename OLD NEW` follows a folder that has moved, and \
                 `quipdb add DIR --prune` or `quipdb remove --prefix DIR` forgets what was deleted"
            ));
        }
    }
}

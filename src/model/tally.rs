//! The counts that a bulk change reports.

use std::ops::AddAssign;

use serde::Serialize;

use super::Entry;

/// What became of the files or records that were offered to a database.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Tally {
    /// New keys.
    pub added: usize,
    /// Keys whose record or descriptor changed.
    pub updated: usize,
    /// Files that were recognised under a new path.
    pub moved: usize,
    /// Keys that were up to date.
    pub unchanged: usize,
    /// Records of files that are gone.
    pub removed: usize,
    /// Files newly found to be unreadable.
    pub failed: usize,
    /// Those of the updated files whose picture has changed, and so lost their external features.
    #[serde(skip_serializing_if = "is_zero")]
    pub stale: usize,
    /// Those of the unchanged or moved files whose records got features or metadata that they lacked.
    #[serde(skip_serializing_if = "is_zero")]
    pub filled: usize,
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

impl Tally {
    /// Counts `new` taking the place of `old`, and returns whether that changes anything.
    pub(crate) fn count(&mut self, old: Option<&Entry>, new: &Entry) -> bool {
        *match old {
            None => &mut self.added,
            Some(old) if old == new => &mut self.unchanged,
            Some(_) => &mut self.updated,
        } += 1;
        let loses =
            |old: &Entry| old.descriptor.features().any(|(name, _)| new.descriptor.get(name).is_none());
        self.stale += usize::from(old.is_some_and(loses));
        old != Some(new)
    }
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Tally) {
        self.added += other.added;
        self.updated += other.updated;
        self.moved += other.moved;
        self.unchanged += other.unchanged;
        self.removed += other.removed;
        self.failed += other.failed;
        self.stale += other.stale;
        self.filled += other.filled;
    }
}

//! Pairs the files of a listing with their records.

use itertools::Itertools;

use super::walk::Listing;
use crate::database::Snapshot;
use crate::error::Result;
use crate::model::{FileStamp, Key, Prefix};

/// A file's record that a walk did not come to. The file may be gone, hidden or out of reach.
#[derive(Clone, Debug)]
pub(super) struct Unseen {
    pub key: Key,
    pub stamp: FileStamp,
}

/// What the records say of one of a listing's places.
#[derive(Debug)]
pub(super) struct Place {
    pub path: Key,
    pub records: usize,
    pub unseen: Vec<Unseen>,
}

/// The finest step of the times on FAT and exFAT.
const FAT_TICK_NS: i64 = 10_000_000;

impl FileStamp {
    /// Whether this is `now` but for an inode number that means nothing. FAT and exFAT, which their
    /// coarse times give away, have no such numbers, and make up new ones at each mount.
    pub(super) fn is_renumbered(&self, now: &FileStamp) -> bool {
        self.inode != now.inode
            && self.times_and_length() == now.times_and_length()
            && [now.modified_ns, now.changed_ns].iter().all(|time| time % FAT_TICK_NS == 0)
    }

    fn times_and_length(&self) -> (i64, i64, u64) {
        (self.modified_ns, self.changed_ns, self.bytes)
    }

    /// As [`FileStamp::is_unchanged`], but it cannot tell on FAT that two like files have swapped names.
    pub(super) fn seems_unchanged(&self, now: &FileStamp) -> bool {
        self.is_unchanged(now) || self.is_renumbered(now)
    }
}

/// Fills in what each file's record says, and returns the places that have unseen records.
pub(super) fn diff(listing: &mut Listing, snapshot: &Snapshot) -> Result<Vec<Place>> {
    let _span = tracing::debug_span!("diff", files = listing.files.len()).entered();
    let (mut places, mut any_renumbered) = (Vec::new(), false);
    for path in &listing.places {
        let mut place = Place { path: path.as_path().into(), records: 0, unseen: Vec::new() };
        let first = listing.files.partition_point(|file| file.key < place.path);
        let mut files = listing.files[first..].iter_mut().peekable();
        for record in snapshot.list(Some(&Prefix::path(&place.path)?)) {
            let record = record?;
            while files.next_if(|file| file.key < record.key).is_some() {}
            place.records += usize::from(record.file.is_some());
            match (files.next_if(|file| file.key == record.key), record.file) {
                (Some(file), stamp) => {
                    file.recorded = Some(stamp.unwrap_or_default());
                    file.is_current = stamp.is_some_and(|stamp| stamp.is_unchanged(&file.stamp));
                    any_renumbered |= stamp.is_some_and(|stamp| stamp.is_renumbered(&file.stamp));
                }
                (None, Some(stamp)) => place.unseen.push(Unseen { key: record.key, stamp }),
                // The caller's own record, whose key only looks like a path.
                (None, None) => {}
            }
        }
        if !place.unseen.is_empty() {
            places.push(place);
        }
    }
    if any_renumbered {
        accept_renumbered(listing, &places);
    }
    Ok(places)
}

/// A rename changes no time on FAT. So a file is taken for its record's only if no other record has
/// the same times and length, and else its content has to tell.
fn accept_renumbered(listing: &mut Listing, places: &[Place]) {
    let unseen = places.iter().flat_map(|place| &place.unseen).map(|record| record.stamp);
    let alike = listing
        .files
        .iter()
        .filter_map(|file| file.recorded)
        .chain(unseen)
        .counts_by(|stamp| stamp.times_and_length());
    for file in &mut listing.files {
        file.is_current |= file.recorded.is_some_and(|recorded| {
            recorded.is_renumbered(&file.stamp) && alike[&recorded.times_and_length()] == 1
        });
    }
}

//! Pairs the files of a listing with their records.

use super::walk::{Found, Listing};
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

impl Found {
    /// Whether its record describes it as it is.
    pub fn is_current(&self) -> bool {
        self.recorded.is_some_and(|recorded| recorded.is_unchanged(&self.stamp))
    }
}

/// Fills in what each file's record says, and returns the places that have unseen records.
pub(super) fn survey(listing: &mut Listing, snapshot: &Snapshot) -> Result<Vec<Place>> {
    let _span = tracing::debug_span!("survey", files = listing.files.len()).entered();
    let mut places = Vec::new();
    for path in &listing.places {
        let mut place = Place { path: path.as_path().into(), records: 0, unseen: Vec::new() };
        let first = listing.files.partition_point(|file| file.key < place.path);
        let mut files = listing.files[first..].iter_mut().peekable();
        for record in snapshot.list(Some(&Prefix::path(&place.path)?)) {
            let record = record?;
            while files.next_if(|file| file.key < record.key).is_some() {}
            place.records += usize::from(record.file.is_some());
            match (files.next_if(|file| file.key == record.key), record.file) {
                (Some(file), stamp) => file.recorded = Some(stamp.unwrap_or_default()),
                (None, Some(stamp)) => place.unseen.push(Unseen { key: record.key, stamp }),
                // The caller's own record, whose key only looks like a path.
                (None, None) => {}
            }
        }
        if !place.unseen.is_empty() {
            places.push(place);
        }
    }
    Ok(places)
}

//! Reading what is sound in a damaged store.

use std::cmp::Reverse;
use std::collections::HashSet;

use itertools::Itertools;
use roaring::RoaringBitmap;

use super::view::open_named;
use super::{Folder, Manifest, Row, Segment};
use crate::error::{Error, Result};
use crate::model::{Entry, Schema};

/// The segments of a store that still open.
pub(crate) struct Remains {
    pub schema: Schema,
    /// The manifest's damage, and that of each segment which does not open or whose removals are lost.
    pub damage: Vec<Error>,
    /// The rows, removed or not, of the segments that do not open, as far as they are known.
    pub lost_rows: usize,
    /// Each with the number of its first row.
    pub segments: Vec<(Row, Segment)>,
    removed: RoaringBitmap,
}

/// Opens each segment on its own. Without a manifest, the segments' footers give their order.
pub(crate) fn recover(folder: &Folder) -> Result<Remains> {
    let mut damage = Vec::new();
    let (manifest, numbered) = match Manifest::read(folder) {
        Ok(manifest) => (manifest, usize::MAX),
        Err(error @ (Error::Damaged { .. } | Error::NotADatabase(_))) if folder.segments().is_dir() => {
            let Some(rebuilt) = rebuild_manifest(folder, &mut damage)? else { return Err(error) };
            let lost = || Error::damaged(&folder.manifest(), "it is missing");
            damage.insert(0, if matches!(error, Error::Damaged { .. }) { error } else { lost() });
            rebuilt
        }
        Err(error) => return Err(error),
    };
    let (mut segments, mut removed, mut lost_rows) = (Vec::new(), RoaringBitmap::new(), 0);
    let (mut first, mut numbered_rows): (Row, Row) = (0, 0);
    for (position, entry) in manifest.segments.iter().enumerate() {
        let end = first.saturating_add(entry.rows);
        if position < numbered {
            numbered_rows = end;
        }
        match open_named(folder, &manifest, entry) {
            Ok(segment) => {
                match segment.removals(manifest.numbering) {
                    Ok(mut rows) => {
                        rows.remove_range(numbered_rows..);
                        removed |= rows;
                    }
                    Err(error) => damage.push(with_removals_lost(error)),
                }
                segments.push((first, segment));
            }
            Err(error) => {
                lost_rows += entry.rows as usize;
                damage.push(with_removals_lost(error));
            }
        }
        first = end;
    }
    Ok(Remains { schema: manifest.schema, damage, lost_rows, segments, removed })
}

/// Nothing else records what a commit removed, so the user has to be told.
fn with_removals_lost(error: Error) -> Error {
    match error {
        Error::Damaged { path, problem } => Error::damaged(
            &path,
            format_args!("{problem}, so records that were removed or replaced may be back"),
        ),
        other => other,
    }
}

/// The segments that cover the commits without overlap, and how many come before the first gap.
/// Past a gap the rows' numbers are unknown, so removals cannot be applied to them.
fn rebuild_manifest(folder: &Folder, damage: &mut Vec<Error>) -> Result<Option<(Manifest, usize)>> {
    let opened = folder.segment_numbers()?.into_iter().map(|number| Segment::open(folder, number, None));
    let (mut segments, errors): (Vec<_>, Vec<_>) = opened.partition_result();
    damage.extend(errors.into_iter().map(with_removals_lost));
    let newest =
        segments.iter().map(|segment| &segment.meta).max_by_key(|meta| (meta.commits.1, meta.numbering));
    let Some(newest) = newest else { return Ok(None) };
    let mut manifest = Manifest { numbering: newest.numbering, ..Manifest::new(newest.schema.clone()) };
    // A job that was cut short leaves both its input and its output. Only a segment of this numbering
    // can come first, and the widest of each start counts.
    let current = |segment: &Segment| segment.meta.numbering == manifest.numbering;
    let reclustered = segments.iter().any(|segment| segment.meta.commits.0 == 0 && current(segment));
    segments.retain(|segment| segment.meta.commits.0 > u64::from(!reclustered) || current(segment));
    segments.sort_by_key(|segment| (segment.meta.commits.0, Reverse(segment.meta.commits.1)));
    let mut gap = None;
    for segment in segments {
        let (first, last) = segment.meta.commits;
        if last > manifest.commit {
            if first > manifest.commit + 1 {
                let problem = format!("commits {} to {} are missing", manifest.commit + 1, first - 1);
                damage.push(with_removals_lost(Error::damaged(&folder.segments(), problem)));
                gap.get_or_insert(manifest.segments.len());
            }
            manifest.commit = last;
            manifest.segments.push(segment.entry());
        }
    }
    Ok(Some((manifest, gap.unwrap_or(usize::MAX))))
}

impl Remains {
    /// Each row that is not known to be removed, newest first: its entry, or why it is lost.
    /// A key comes once, so a lost removal cannot put an older version in a newer one's place.
    pub fn entries(&self) -> impl Iterator<Item = Result<Entry>> {
        let mut seen = HashSet::new();
        let rows = self.segments.iter().rev().flat_map(|(first, segment)| {
            let kept = (0..segment.rows()).filter(|&row| !self.removed.contains(first.saturating_add(row)));
            kept.map(|row| segment.stored(row))
        });
        // Keys are unique within a segment, so the oldest and largest one need not be remembered.
        let oldest = self.segments.first().map(|(_, segment)| segment.entry());
        rows.filter_ok(move |stored| {
            if Some(stored.segment.entry()) == oldest {
                !seen.contains(stored.key)
            } else {
                seen.insert(stored.key)
            }
        })
        .map(|stored| {
            let stored = stored?;
            let entry = stored.entry()?;
            entry.check(&self.schema).map(|()| entry).map_err(|cause| stored.segment.damaged(cause))
        })
    }
}

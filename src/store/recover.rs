//! Reading what is sound in a damaged store.

use std::cmp::Reverse;
use std::collections::HashSet;

use itertools::Itertools;
use roaring::RoaringBitmap;

use super::view::open_named;
use super::{Folder, Manifest, Row, Segment, Stored};
use crate::error::{Error, Result};
use crate::model::{Catalogue, Entry, Schema};

/// The segments of a store that still open.
pub(crate) struct Remains {
    pub schema: Schema,
    /// Empty if the manifest is lost.
    pub catalogue: Catalogue,
    /// The manifest's damage, and that of each segment which does not open or whose changes are lost.
    pub damage: Vec<Error>,
    /// The rows, removed or not, of the segments that do not open, as far as they are known.
    pub lost_rows: usize,
    survivors: Vec<Survivor>,
    removed: RoaringBitmap,
}

struct Survivor {
    first: Row,
    segment: Segment,
    /// The row and slot of each amendment that can be applied.
    amendments: Vec<(Row, u32)>,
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
    let (mut survivors, mut removed, mut lost_rows) = (Vec::new(), RoaringBitmap::new(), 0);
    let (mut first, mut numbered_rows, mut numbering): (Row, Row, _) = (0, 0, 0);
    for (position, entry) in manifest.segments.iter().enumerate() {
        let end = first.saturating_add(entry.rows);
        if position < numbered {
            numbered_rows = end;
        }
        numbering = entry.numbering.max(numbering);
        match open_named(folder, &manifest, entry) {
            Ok(segment) => {
                let mut amendments = Vec::new();
                if segment.meta.numbering >= numbering {
                    let removals = segment.removals().map(|rows| removed.extend(rows.range(..numbered_rows)));
                    let slots = segment.amendments().map(|slot| Ok((segment.amended_row(slot)?, slot)));
                    let mut errors: Vec<Error>;
                    (amendments, errors) =
                        slots.filter_ok(|(row, _)| *row < numbered_rows.min(first)).partition_result();
                    damage.extend(removals.err().or(errors.pop()).map(with_changes_lost));
                }
                survivors.push(Survivor { first, segment, amendments });
            }
            Err(error) => {
                lost_rows += entry.rows as usize;
                damage.push(with_changes_lost(error));
            }
        }
        first = end;
    }
    Ok(Remains {
        schema: manifest.schema,
        catalogue: manifest.catalogue,
        damage,
        lost_rows,
        survivors,
        removed,
    })
}

/// Nothing else records what a commit removed or amended, so the user has to be told.
fn with_changes_lost(error: Error) -> Error {
    match error {
        Error::Damaged { path, problem } => Error::damaged(
            &path,
            format_args!("{problem}, so records that were removed or replaced may be back"),
        ),
        other => other,
    }
}

/// The segments that cover the commits without overlap, and how many come before the first gap.
/// Past a gap the rows' numbers are unknown, so removals and amendments cannot be applied to them.
fn rebuild_manifest(folder: &Folder, damage: &mut Vec<Error>) -> Result<Option<(Manifest, usize)>> {
    let opened = folder.segment_numbers()?.into_iter().map(|number| Segment::open(folder, number, None));
    let (mut segments, errors): (Vec<_>, Vec<_>) = opened.partition_result();
    damage.extend(errors.into_iter().map(with_changes_lost));
    let newest =
        segments.iter().map(|segment| &segment.meta).max_by_key(|meta| (meta.commits.1, meta.numbering));
    let Some(newest) = newest else { return Ok(None) };
    let (latest, mut manifest) = (newest.numbering, Manifest::new(newest.schema.clone()));
    // A job that was cut short leaves both its input and its output. A numbering that later commits
    // did not follow was never published. Of the rest, the widest and newest of each start counts.
    segments.retain(|segment| segment.meta.numbering <= latest);
    segments.sort_by_key(|segment| {
        let (first, last) = segment.meta.commits;
        (first, Reverse((last, segment.meta.numbering, segment.entry().file.number)))
    });
    let mut gap = None;
    for segment in segments {
        let (meta, (first, last)) = (&segment.meta, segment.meta.commits);
        if last <= manifest.commit {
            continue;
        }
        let mut lose =
            |problem: String| damage.push(with_changes_lost(Error::damaged(&folder.segments(), problem)));
        if first > manifest.commit + 1 {
            lose(format!("commits {} to {} are missing", manifest.commit + 1, first - 1));
            gap.get_or_insert(manifest.segments.len());
        } else if gap.is_none() && meta.numbering > manifest.numbering && !meta.clustered {
            lose("a re-clustering's segment is missing".to_owned());
            gap = Some(0);
        }
        (manifest.commit, manifest.numbering) = (last, manifest.numbering.max(meta.numbering));
        manifest.segments.push(segment.entry());
    }
    Ok(Some((manifest, gap.unwrap_or(usize::MAX))))
}

impl Remains {
    /// Each row that is not known to be removed, newest record first: its entry, or why it is lost.
    /// A key comes once, so a lost removal cannot put an older version in a newer one's place.
    pub fn entries(&self) -> impl Iterator<Item = Result<Entry>> {
        let (mut seen, mut settled) = (HashSet::new(), self.removed.clone());
        let slots = self.survivors.iter().rev().flat_map(|Survivor { first, segment, amendments }| {
            let own = (0..segment.rows()).map(|slot| (first.saturating_add(slot), slot));
            amendments.iter().copied().chain(own).map(move |(row, slot)| (row, segment, slot))
        });
        let rows = slots
            .filter(move |(row, ..)| settled.insert(*row))
            .filter_map(|(row, segment, slot)| self.stored(row, segment, slot));
        // Keys are unique within a segment, so the oldest and largest one need not be remembered.
        let oldest = self.survivors.first().map(|survivor| survivor.segment.entry());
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

    /// `None` for an amendment to a row that is lost, which has been counted with its segment.
    fn stored<'a>(&'a self, row: Row, segment: &'a Segment, slot: u32) -> Option<Result<Stored<'a>>> {
        if slot < segment.rows() {
            return Some(segment.stored(slot));
        }
        let home = self.survivors.iter().find_map(|Survivor { first, segment, .. }| {
            Some((segment, row.checked_sub(*first).filter(|&own| own < segment.rows())?))
        })?;
        Some(segment.stored(slot).map(|stored| stored.at(home)))
    }
}

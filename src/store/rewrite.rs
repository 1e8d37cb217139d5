//! Making one segment out of several: in the same row order, or in a new one.

use std::collections::BTreeMap;
use std::ops::Range;

use itertools::Itertools;
use roaring::RoaringBitmap;

use super::segment::Meta;
use super::segment_writer::SegmentWriter;
use super::view::failure_changes;
use super::{Disk, Manifest, Part, Row, SegmentEntry, View};
use crate::error::Result;

/// Rows between two chances to stop.
const STOP_INTERVAL: u32 = 1 << 14;

/// Joins neighbouring segments. Rows keep their numbers, so removed ones stay, but lose their records.
pub(crate) fn merge_segments(
    disk: &Disk,
    number: u64,
    view: &View,
    positions: Range<usize>,
    proceed: &dyn Fn() -> Result<()>,
) -> Result<SegmentEntry> {
    let numbering = view.manifest.segments[..positions.end].iter().map(|entry| entry.numbering).max();
    view.recheck(positions.clone());
    let parts = &view.parts[positions];
    let (first, end) = (parts[0].first, parts[parts.len() - 1].end());
    let meta = Meta { numbering: numbering.unwrap_or(0), rows: end - first, ..spanning(view, parts) };
    let writer = copy(disk, number, meta, (view, parts), (|new| first + new, |old| old), proceed)?;
    writer.finish(removals(parts)?, &failure_changes(parts)?)
}

/// The segment that takes the place of a view's last ones, with their live rows in a new order.
pub(crate) struct Reordered<'a> {
    base: &'a View,
    /// The position of the first segment that it replaces.
    position: usize,
    pub segment: SegmentEntry,
    /// The new number of each of their live rows.
    renumbered: Vec<Row>,
}

/// Writes the live rows of the segments from `position` on, in the given order.
pub(crate) fn reorder<'a>(
    disk: &Disk,
    number: u64,
    base: &'a View,
    position: usize,
    order: &[Row],
    proceed: &dyn Fn() -> Result<()>,
) -> Result<Reordered<'a>> {
    let parts = &base.parts[position..];
    let first = parts[0].first;
    let mut renumbered = vec![0; (base.rows() - first) as usize];
    for (new, &old) in (first..).zip(order) {
        renumbered[(old - first) as usize] = new;
    }
    let numbering = base.manifest.numbering + 1;
    let meta = Meta { numbering, clustered: true, rows: order.len() as u32, ..spanning(base, parts) };
    let new_row = |old: Row| old.checked_sub(first).map_or(old, |own| renumbered[own as usize]);
    let writer = copy(disk, number, meta, (base, parts), (|new| order[new as usize], new_row), proceed)?;
    let (mut removals, mut failures) = (removals(parts)?, failure_changes(parts)?);
    removals.remove_range(first..);
    failures.retain(|_, failure| position > 0 || failure.is_some());
    Ok(Reordered { base, position, segment: writer.finish(removals, &failures)?, renumbered })
}

impl Reordered<'_> {
    pub fn rows(&self) -> Range<Row> {
        let first = self.base.parts[self.position].first;
        first..first + self.segment.rows
    }

    /// The manifest of `now`, which is the base or a later commit, with the new segment in place and
    /// without the runs that it replaces.
    pub fn apply(&self, disk: &Disk, now: &View) -> Result<Manifest> {
        let (base, rows, mut manifest) = (self.base, self.rows(), now.manifest.clone());
        manifest.segments.splice(self.position..base.parts.len(), [self.segment]);
        manifest.runs.retain(|run| run.rows.start < rows.start);
        manifest.numbering = self.segment.numbering;
        let later = &now.parts[base.parts.len()..];
        if later.is_empty() {
            return Ok(manifest);
        }
        // What later segments say of rows is in the old numbering, so one more restates it in the new.
        let renumber = |row: Row| match row.checked_sub(rows.start) {
            None => row,
            Some(_) if row >= base.rows() => row - base.rows() + rows.end,
            Some(own) => self.renumbered[own as usize],
        };
        let amendments = now.amendments(later)?;
        let (meta, amended) =
            (Meta::of_commit(&mut manifest, 0), amendments.iter().map(|(row, _)| renumber(*row)));
        let mut writer = SegmentWriter::create(
            disk,
            manifest.take_number(),
            meta,
            renumber(now.rows()),
            amended.collect(),
        )?;
        for (row, stored) in amendments.iter().sorted_by_key(|(_, stored)| stored.key) {
            writer.record(renumber(*row), &stored.record()?)?;
        }
        let removals = removals(later)?.iter().map(renumber).collect();
        manifest.segments.push(writer.finish(removals, &BTreeMap::new())?);
        Ok(manifest)
    }
}

fn spanning(view: &View, parts: &[Part]) -> Meta {
    let (head, last) = (&parts[0].segment.meta, &parts[parts.len() - 1].segment.meta);
    let clustered = parts.iter().any(|part| part.segment.meta.clustered);
    Meta {
        commits: (head.commits.0, last.commits.1),
        clustered,
        schema: view.schema().clone(),
        ..head.clone()
    }
}

fn removals(parts: &[Part]) -> Result<RoaringBitmap> {
    let in_force = parts.iter().filter(|part| part.is_in_force);
    in_force.map(|part| part.segment.removals()).fold_ok(RoaringBitmap::new(), |all, more| all | more)
}

/// Writes the columns and records. `old_row` takes a row of the new segment, and `new_row` one of the view.
fn copy<'a>(
    disk: &'a Disk,
    number: u64,
    meta: Meta,
    (view, parts): (&View, &[Part]),
    (old_row, new_row): (impl Fn(u32) -> Row + Copy, impl Fn(Row) -> Row),
    proceed: &dyn Fn() -> Result<()>,
) -> Result<SegmentWriter<'a>> {
    let first = parts[0].first;
    let amended =
        view.amendments(parts)?.into_iter().map(|(row, _)| row).filter(|&row| row < first).collect();
    let mut writer = SegmentWriter::create(disk, number, meta, first, amended)?;
    let may_lack = (0..view.schema().features().len()).map(|feature| view.may_lack(feature)).collect_vec();
    let lacks = |feature: usize, new: u32| {
        let home = may_lack[feature].then(|| view.home(old_row(new)));
        home.map_or(Ok(false), |(segment, row)| segment.lacks(feature, row))
    };
    writer.columns(lacks, |column| {
        let locate = view.column(column);
        move |new: u32, out: &mut [u8]| {
            if new.is_multiple_of(STOP_INTERVAL) {
                proceed()?;
            }
            let (reader, row) = locate(old_row(new));
            reader.row(row, out)
        }
    })?;
    for found in view.records_of(parts, None, &[]) {
        let (old, stored) = found?;
        writer.record(new_row(old), &stored.record()?)?;
    }
    Ok(writer)
}

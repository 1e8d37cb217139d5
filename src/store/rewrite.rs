//! Making one segment out of several: in the same row order, or in a new one.

use std::ops::Range;

use roaring::RoaringBitmap;

use super::segment_writer::SegmentWriter;
use super::view::failure_changes;
use super::{Disk, Part, Row, SegmentEntry, View};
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
    let parts = &view.parts[positions];
    let (head, last) = (&parts[0], &parts[parts.len() - 1]);
    let commits = (head.segment.meta.commits.0, last.segment.meta.commits.1);
    let mut writer = SegmentWriter::create(disk, number, &view.manifest, commits, last.end() - head.first)?;
    copy(&mut writer, view, parts, |new| head.first + new, |old| old - head.first, proceed)?;
    let mut removals = RoaringBitmap::new();
    for part in parts {
        removals |= part.segment.removals(view.manifest.numbering)?;
    }
    writer.finish(&removals, &failure_changes(parts)?)
}

/// Writes the live rows in the given order. Also returns the new number of each old live row.
pub(crate) fn reorder(
    disk: &Disk,
    number: u64,
    view: &View,
    order: &[Row],
    proceed: &dyn Fn() -> Result<()>,
) -> Result<(SegmentEntry, Vec<Row>)> {
    let mut renumbered = vec![0; view.rows() as usize];
    for (new, &old) in (0..).zip(order) {
        renumbered[old as usize] = new;
    }
    let mut manifest = view.manifest.clone();
    manifest.numbering += 1;
    let mut writer =
        SegmentWriter::create(disk, number, &manifest, (0, manifest.commit), order.len() as u32)?;
    copy(&mut writer, view, &view.parts, |new| order[new as usize], |old| renumbered[old as usize], proceed)?;
    let failures = view.failures()?.into_iter().map(|(key, failure)| (key, Some(failure))).collect();
    Ok((writer.finish(&RoaringBitmap::new(), &failures)?, renumbered))
}

fn copy(
    writer: &mut SegmentWriter,
    view: &View,
    parts: &[Part],
    old_row: impl Fn(u32) -> Row + Copy,
    new_row: impl Fn(Row) -> u32,
    proceed: &dyn Fn() -> Result<()>,
) -> Result<()> {
    writer.columns(|column| {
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
        writer.record(new_row(old), stored.key, stored.details)?;
    }
    Ok(())
}

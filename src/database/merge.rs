//! Which segments are worth merging.

use std::ops::Range;

use crate::store::{Part, View};

/// The fewest segments that are worth merging.
const MERGE_WIDTH: usize = 8;

/// The longest stretch at the end whose first segment is no larger than the rest together. Each
/// merge thus doubles a row's segment, and the sizes of those that stay fall by half or more.
pub(super) fn mergeable(view: &View, first: usize, most_bytes: u64) -> Option<Range<usize>> {
    let segments = &view.manifest.segments;
    let (mut rest, mut start) = (0, None);
    for (position, segment) in segments.iter().enumerate().skip(first).rev() {
        if rest + segment.file.len > most_bytes {
            break;
        }
        if segment.file.len <= rest && segments.len() - position >= MERGE_WIDTH {
            start = Some(position);
        }
        rest += segment.file.len;
    }
    Some(start?..segments.len())
}

/// A page may have gone bad since it was checked, perhaps months ago, and copying it unchecked would
/// give the damage a good checksum.
pub(super) fn recheck(parts: &[Part]) {
    parts.iter().for_each(|part| part.segment.file().forget_checks());
}

//! A camera maker's own block of EXIF. It is not understood, only made independent of where it lies.

use itertools::Itertools;

use super::Topic;
use super::inventory::Inventory;
use crate::describe::container::ifd::{Directory, Tiff};

/// The lengths of the names that makers put before the note's directory.
const HEADER_BYTES: [usize; 4] = [0, 6, 8, 12];
/// Canon ends a note with a TIFF header, which says where the note lay when it was written.
const FOOTER_BYTES: usize = 8;

/// Many notes are a directory whose offsets count from the start of the EXIF block. A careful program
/// corrects them when it moves the note, and others do not, so they are taken from the lowest one.
pub(super) fn read(inventory: &mut Inventory<'_>, note: &[u8]) {
    let mut copy = note.to_vec();
    let mut directories =
        itertools::iproduct!(HEADER_BYTES, [true, false]).filter_map(|(start, little_endian)| {
            Some((start, Tiff::headless(note, little_endian).directory(start as u64)?))
        });
    if let Some((start, directory)) = directories.find(|&(_, directory)| is_plausible(directory)) {
        let pointers = directory
            .fields()
            .enumerate()
            .filter_map(|(index, field)| Some((field.offset as u64, field.outside_bytes?, index)));
        let pointers = pointers.sorted().collect_vec();
        let lowest = pointers.first().map_or(0, |&(offset, ..)| offset);
        // A count comes first, and the offset ends each entry of 12 bytes.
        let entry = |index: usize| start + 2 + 12 * index;
        for &(offset, _, index) in &pointers {
            copy[entry(index) + 8..][..4].copy_from_slice(&((offset - lowest) as u32).to_be_bytes());
        }
        // The byte that pads a value to an even length may be anything.
        let values = entry(directory.fields().len()) + 4;
        for (&(offset, length, _), &(next, ..)) in pointers.iter().tuple_windows() {
            if length % 2 == 1
                && next == offset + length + 1
                && let Some(padding) = copy.get_mut(values.saturating_add((next - 1 - lowest) as usize))
            {
                *padding = 0;
            }
        }
        let footer = note.len().saturating_sub(FOOTER_BYTES);
        if [b"II*\0", b"MM\0*"].iter().any(|header| note[footer..].starts_with(*header)) {
            copy.truncate(footer);
        }
    }
    inventory.opaque(Topic::Capture, "maker note", &copy);
}

fn is_plausible(directory: Directory<'_>) -> bool {
    directory.fields().len() > 1 && directory.fields().all(|field| (1..=13).contains(&field.kind))
}

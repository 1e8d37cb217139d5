//! What a camera RAW file holds: more than any other file, and a record of its shot.

use super::inventory::Inventory;
use super::{Coding, Topic, exif};
use crate::describe::container::jpeg::{APP1, segments};
use crate::describe::container::raw::Raw;

pub(super) fn read(inventory: &mut Inventory<'_>) -> Option<()> {
    inventory.contents.coding = Coding::Raw;
    inventory.whole_file(Topic::Raw);
    let raw = Raw::of(inventory.file);
    if raw.exif.is_empty() {
        let (segments, _) = segments(raw.jpegs.first()?);
        let block =
            segments.iter().find(|segment| segment.marker == APP1 && segment.body.starts_with(b"Exif"))?;
        exif::read(inventory, block.body);
    }
    raw.exif.into_iter().try_for_each(|directory| exif::read_directory(inventory, directory).map(drop))
}

//! What a WebP file holds in its chunks, and after them.

use super::inventory::Inventory;
use super::{Coding, Topic, exif, gamut, xmp};
use crate::describe::container::webp::Chunks;

pub(super) fn read(inventory: &mut Inventory<'_>) -> Option<()> {
    let file = inventory.file;
    let stated = u32::from_le_bytes(*file.get(4..)?.first_chunk()?) as usize;
    let (riff, trailer) = file.split_at(stated.saturating_add(8).min(file.len()));
    inventory.trailer(trailer);
    let (mut chunks, mut frames) = (Chunks { rest: riff.get(12..)? }, 0);
    for (kind, data) in chunks.by_ref() {
        match kind {
            b"VP8X" | b"ANIM" => {}
            b"VP8 " => inventory.contents.coding = Coding::Lossy,
            // The header's last bits say whether alpha is used.
            b"VP8L" => inventory.contents.may_hide_precision |= data.get(4)? & 0x10 != 0,
            b"ALPH" => inventory.contents.may_hide_precision = true,
            b"ANMF" => {
                if frames == 0 && data.get(16..20)? != b"VP8L" {
                    inventory.contents.coding = Coding::Lossy;
                }
                frames += 1;
                inventory.contents.may_hide_precision = true;
            }
            b"EXIF" => exif::read(inventory, data),
            // ImageMagick misspells it.
            b"XMP " | b"XMP\0" => xmp::read(inventory, data),
            b"ICCP" => gamut::read_icc(inventory, data),
            b"C2PA" => inventory.opaque(Topic::Credentials, kind, data),
            _ => inventory.opaque(Topic::Other, kind, data),
        }
    }
    if frames > 1 {
        inventory.whole_file(Topic::Pictures);
    }
    chunks.rest.is_empty().then_some(())
}

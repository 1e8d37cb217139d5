//! What a BMP file holds: a profile at most, and whatever was appended.

use super::inventory::Inventory;
use super::{Coding, Topic, gamut};

const FILE_HEADER_BYTES: usize = 14;

pub(super) fn read(inventory: &mut Inventory<'_>) -> Option<()> {
    let file = inventory.file;
    let word = |at: usize| Some(usize::from(u16::from_le_bytes(*file.get(at..)?.first_chunk()?)));
    let long = |at: usize| Some(word(at)? | word(at + 2)? << 16);
    let side = |at: usize| Some((long(at)? as i32).unsigned_abs() as usize);
    let header_bytes = long(FILE_HEADER_BYTES)?;
    let (width, height, bits, compression) = match header_bytes {
        12 => (word(18)?, word(20)?, word(24)?, 0),
        _ => (side(18)?, side(22)?, word(28)?, long(30)?),
    };
    inventory.contents.coding = if bits <= 8 { Coding::Palette } else { Coding::Lossless };
    // Run lengths can skip pixels, and masks can name alpha.
    inventory.contents.may_hide_precision = compression != 0 || bits == 32;
    let pixel_bytes = match compression {
        0 | 3 | 6 => width.checked_mul(bits)?.div_ceil(32).checked_mul(4)?.checked_mul(height)?,
        _ => long(34)?,
    };
    let mut end = long(10)?.checked_add(pixel_bytes)?;
    // Masks can also give a colour more than 8 bits.
    if compression == 3 && long(54)?.count_ones() > 8 {
        inventory.contents.is_deep = true;
    }
    match file.get(70..74).filter(|_| header_bytes == 124) {
        Some(b"DEBM") => {
            let start = FILE_HEADER_BYTES.checked_add(long(126)?)?;
            let icc = file.get(start..)?.get(..long(130)?)?;
            gamut::read_icc(inventory, icc);
            if start >= end {
                inventory.trailer(&file[end..start]);
                end = start + icc.len();
            }
        }
        // The name of a profile's file.
        Some(b"KNIL") => inventory.whole_file(Topic::Gamut),
        _ => {}
    }
    inventory.trailer(file.get(end..)?);
    Some(())
}

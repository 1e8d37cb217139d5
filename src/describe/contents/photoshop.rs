//! Photoshop's image resources, and the IPTC record that is one of them.

use super::inventory::{Inventory, decoded};
use super::shot::Moment;
use super::{Topic, gamut, xmp};

pub(super) fn read(inventory: &mut Inventory<'_>, mut resources: &[u8]) {
    while let Some((id, data, rest)) = split_resource(resources) {
        resources = rest;
        match id {
            0x0404 => read_iptc(inventory, data),
            0x040f => gamut::read_icc(inventory, data),
            0x0424 => xmp::read(inventory, data),
            // Resolution, printing, the state of the editor's window, quality, thumbnails, versions and digests.
            0x03e9
            | 0x03ea
            | 0x03ed
            | 0x03f3..=0x03f8
            | 0x0400
            | 0x0402
            | 0x0406
            | 0x0408
            | 0x0409
            | 0x040c
            | 0x040d
            | 0x0411
            | 0x0414
            | 0x0419
            | 0x041a
            | 0x0421
            | 0x0425
            | 0x0426
            | 0x0428
            | 0x042d
            | 0x042f
            | 0x0430
            | 0x043a
            | 0x043b
            | 0x2710 => {}
            // Paths.
            0x07d0..=0x0bb7 => inventory.opaque(Topic::Edits, id.to_be_bytes(), data),
            _ => inventory.opaque(Topic::Other, id.to_be_bytes(), data),
        }
    }
    inventory.opaque(Topic::Unreadable, "photoshop", resources);
}

/// The first resource's id and data, and what follows it. Its name and its data are padded to even lengths.
fn split_resource(bytes: &[u8]) -> Option<(u16, &[u8], &[u8])> {
    let (id, rest) = bytes.strip_prefix(b"8BIM")?.split_first_chunk()?;
    let (length, rest) =
        rest.get((usize::from(*rest.first()?) + 1).next_multiple_of(2)..)?.split_first_chunk()?;
    let (data, rest) = rest.split_at_checked(u32::from_be_bytes(*length) as usize)?;
    Some((u16::from_be_bytes(*id), data, rest.get(data.len() % 2..).unwrap_or_default()))
}

/// Datasets that XMP has too are given XMP's names.
pub(super) fn read_iptc(inventory: &mut Inventory<'_>, mut datasets: &[u8]) {
    // The top bit of a length marks the long form, which is left unread.
    while let &[0x1c, record, dataset, high @ ..0x80, low, ref rest @ ..] = datasets
        && let Some((data, rest)) = rest.split_at_checked(u16::from_be_bytes([high, low]).into())
    {
        datasets = rest;
        let text = &decoded(data);
        match (record, dataset) {
            // Versions, the character set and the program.
            (1, 0 | 90) | (2, 0 | 65 | 70) => {}
            (2, 5) => inventory.text(Topic::Notes, "title", text),
            (2, 25) => inventory.text(Topic::Notes, "subject", text),
            (2, 55) => inventory.moment(Moment::Taken, text),
            (2, 60) => inventory.time_of_day(Moment::Taken, text),
            (2, 62) => inventory.moment(Moment::Digitised, text),
            (2, 63) => inventory.time_of_day(Moment::Digitised, text),
            (2, 80) => inventory.text(Topic::Notes, "creator", text),
            (2, 116) => inventory.text(Topic::Notes, "rights", text),
            (2, 120) => inventory.text(Topic::Notes, "description", text),
            (2, 26 | 27 | 90..=101) => inventory.text(Topic::Location, [b'i', record, dataset], text),
            _ => inventory.text(Topic::Notes, [b'i', record, dataset], text),
        }
    }
    inventory.opaque(Topic::Unreadable, "iptc", datasets);
}

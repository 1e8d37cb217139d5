//! What a JPEG file holds in its segments, and after its end.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::inventory::{Inventory, appended_picture, decoded};
use super::{Coding, Topic, exif, gamut, photoshop, xmp};
use crate::describe::container::ifd::Tiff;
use crate::describe::container::jpeg::{END, QUANTISATION, SCAN, START, Segment, segments};

const COMMENT: u8 = 0xfe;
/// The second is how ImageMagick once wrote the first.
const XMP_NAMES: [&[u8]; 2] = [b"http://ns.adobe.com/xap/1.0/\0", b"XMP\0://ns.adobe.com/xap/1.0/\0"];
/// The tag of the Multi-Picture Format's list of pictures.
const MP_ENTRIES: u16 = 0xb002;

pub(super) fn read(inventory: &mut Inventory<'_>) -> Option<()> {
    let file = inventory.file;
    let (segments, end) = segments(file);
    // These three are cut into as many segments as they need.
    let (mut icc, mut extended_xmp, mut resources) = (Vec::new(), BTreeMap::<_, Vec<_>>::new(), Vec::new());
    let (mut listed, mut position) = (None, START.len());
    for segment in &segments {
        read_gap(inventory, &file[position..segment.start]);
        position = segment.end();
        let (marker, body) = (segment.marker, segment.body);
        let after = |wanted: u8, name: &[u8]| body.strip_prefix(name).filter(|_| marker == wanted);
        if let Some(block) = after(0xe1, b"Exif\0") {
            exif::read(inventory, block.get(1..).unwrap_or_default());
        } else if let Some(packet) = XMP_NAMES.iter().find_map(|name| after(0xe1, name)) {
            xmp::read(inventory, packet);
        } else if let Some(part) = after(0xe1, b"http://ns.adobe.com/xmp/extension/\0") {
            // The packet's digest and length, and this part's offset.
            let (header, part) = part.split_at_checked(40)?;
            extended_xmp.entry(&header[..32]).or_default().push((&header[36..], part));
        } else if let Some(part) = after(0xe2, b"ICC_PROFILE\0") {
            icc.push(part.split_at_checked(2)?);
        } else if let Some(index) = after(0xe2, b"MPF\0") {
            listed.get_or_insert_with(|| listed_pictures(index, position - index.len()).unwrap_or_default());
        } else if let Some(part) = after(0xed, b"Photoshop 3.0\0") {
            resources.extend(part);
        } else if marker == COMMENT {
            inventory.note("comment", &decoded(body));
        } else if marker >= 0xe0 && !describes_encoding(marker, body) {
            let topic = if after(0xeb, b"JP").is_some() { Topic::Credentials } else { Topic::Other };
            inventory.opaque(topic, [marker], body);
        }
    }
    if !icc.is_empty() {
        gamut::read_icc(inventory, &joined(icc));
    }
    extended_xmp.into_values().for_each(|parts| xmp::read(inventory, &joined(parts)));
    photoshop::read(inventory, &resources);
    if let Some(end) = end {
        read_gap(inventory, &file[position..end]);
        position = end + END.len();
    }
    read_appended(inventory, position, listed.unwrap_or_default());
    inventory.contents.coding = coding(inventory, &segments)?;
    Some(())
}

/// JFIF with its thumbnail, motion JPEG's field order, and Adobe's notes on quality and colour.
fn describes_encoding(marker: u8, body: &[u8]) -> bool {
    match marker {
        0xe0 => [b"JFIF", b"JFXX", b"AVI1"].iter().any(|name| body.starts_with(*name)),
        // The quality that "Save for Web" used, with no comment after it.
        0xec => matches!(body.strip_prefix(b"Ducky\0\x01\0\x04"), Some([_, _, _, _, 0, 0])),
        0xed => body.starts_with(b"Adobe_CM"),
        0xee => body.starts_with(b"Adobe") && body.len() <= 12,
        _ => false,
    }
}

/// Stray bytes between two segments. Ones are fill.
fn read_gap(inventory: &mut Inventory<'_>, gap: &[u8]) {
    if gap.iter().any(|&byte| byte != 0xff) {
        inventory.opaque(Topic::Unreadable, "gap", gap);
    }
}

/// Parts in the order of their headers.
fn joined(parts: Vec<(&[u8], &[u8])>) -> Vec<u8> {
    parts.into_iter().sorted_by_key(|&(place, _)| place).map(|(_, part)| part).collect_vec().concat()
}

/// A picture that a Multi-Picture index lists.
struct Listed {
    start: usize,
    length: usize,
    is_preview: bool,
}

fn listed_pictures(index: &[u8], index_start: usize) -> Option<Vec<Listed>> {
    let tiff = Tiff::new(index)?;
    let pictures = tiff.first()?.data(MP_ENTRIES)?.chunks_exact(16).map(|entry| {
        let [kind, length, offset] = [0, 4, 8].map(|at| tiff.unsigned(&entry[at..at + 4]) as usize);
        Listed { start: index_start.saturating_add(offset), length, is_preview: kind >> 16 & 0xff == 1 }
    });
    Some(pictures.sorted_by_key(|picture| picture.start).collect())
}

/// Everything from `position` on. An index outlives its pictures in many a copy, so it only divides.
fn read_appended(inventory: &mut Inventory<'_>, mut position: usize, listed: Vec<Listed>) {
    let file = inventory.file;
    for Listed { start, length, is_preview } in listed {
        let picture = file.get(start..start.saturating_add(length));
        if let Some(picture) = picture.filter(|picture| start >= position && picture.starts_with(&START)) {
            inventory.trailer(&file[position..start]);
            inventory.opaque(
                if is_preview { Topic::Trailer } else { appended_picture(picture) },
                "appended",
                picture,
            );
            position = start + length;
        }
    }
    inventory.trailer(&file[position..]);
}

fn coding(inventory: &mut Inventory<'_>, segments: &[Segment<'_>]) -> Option<Coding> {
    let frame = segments.iter().find(|segment| segment.is_frame())?;
    // Each is an id, the sampling factors and the number of a table.
    let components = frame.body.get(6..)?.as_chunks::<3>().0;
    if components.len() == 4 {
        gamut::read_cmyk(inventory);
    }
    if frame.marker & 3 == 3 {
        return Some(Coding::Lossless);
    }
    let &[_, sampling, table] = components.first()?;
    let mut luma_steps = None;
    let header = segments.iter().take_while(|segment| segment.marker != SCAN);
    for segment in header.filter(|segment| segment.marker == QUANTISATION) {
        let mut tables = segment.body;
        while let Some((&kind, rest)) = tables.split_first() {
            let width = if kind < 16 { 1 } else { 2 };
            let (steps, rest) = rest.split_at_checked(64 * width)?;
            tables = rest;
            if kind & 15 == table {
                luma_steps = Some(natural_order(steps.chunks_exact(width)));
            }
        }
    }
    let chroma_subsampled = components.iter().any(|component| component[1] != sampling);
    Some(Coding::Jpeg { luma_steps: luma_steps?, chroma_subsampled })
}

/// A table is stored in zigzag order: by anti-diagonal, up and down in turn.
fn natural_order<'a>(steps: impl Iterator<Item = &'a [u8]>) -> [u16; 64] {
    let zigzag = (0..64).sorted_by_key(|index| {
        let (row, column) = (index / 8, index % 8);
        (row + column, if (row + column) % 2 == 1 { row } else { column })
    });
    let mut table = [0; 64];
    for (index, step) in zigzag.zip(steps) {
        table[index] = step.iter().fold(0, |step, &byte| step << 8 | u16::from(byte));
    }
    table
}

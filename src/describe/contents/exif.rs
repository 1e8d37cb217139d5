//! The tags of EXIF, and those of a TIFF file, which are the same.

use std::borrow::Cow;

use encoding_rs::{UTF_16BE, UTF_16LE};
use itertools::Itertools;

use super::inventory::{Inventory, decoded};
use super::shot::{Camera, Moment, Setting, as_shown, spelt};
use super::{Topic, gamut, maker_note, photoshop, xmp};
use crate::describe::container::ifd::{Directory, Field, Tiff};
use crate::describe::container::tag;

const ASCII: u16 = 2;

/// An EXIF block. Its second directory is the thumbnail, and is passed over.
pub(super) fn read(inventory: &mut Inventory<'_>, block: &[u8]) {
    let first = Tiff::of_exif(block).and_then(Tiff::first);
    if first.and_then(|first| read_directory(inventory, first)).is_none() {
        inventory.opaque(Topic::Unreadable, "exif", block.strip_prefix(b"Exif\0\0").unwrap_or(block));
    }
}

/// A picture's directory and those that it points to. Gives where they end, if all could be read.
pub(super) fn read_directory(inventory: &mut Inventory<'_>, picture: Directory<'_>) -> Option<usize> {
    let mut complete = true;
    let mut child = |parent: Directory<'_>, tag: u16| {
        let offset = parent.integer(tag).filter(|&offset| offset != 0)?;
        let child = picture.tiff.directory(offset);
        // Pillow leaves the last of these pointers stale, and it leads only to a name for the colour space.
        complete &= child.is_some() || tag == tag::INTEROPERABILITY_IFD;
        child
    };
    let (exif, gps) = (child(picture, tag::EXIF_IFD), child(picture, tag::GPS_IFD));
    let interoperability = exif.and_then(|exif| child(exif, tag::INTEROPERABILITY_IFD));
    let directories = [Some(picture), exif, gps, interoperability].into_iter().flatten();
    // Any number of pictures may point to the same ones.
    inventory.spend(directories.clone().map(|directory| directory.fields().len()).sum())?;
    // This is how a camera says Adobe RGB without a profile.
    if interoperability.and_then(|directory| directory.data(1)).is_some_and(|name| name.starts_with(b"R03")) {
        gamut::read_adobe_rgb(inventory);
    }
    for field in picture.fields().chain(exif.into_iter().flat_map(Directory::fields)) {
        if !describes_encoding(field.tag) {
            complete &= read_field(inventory, field, picture.tiff.little_endian).is_some();
        }
    }
    for field in gps.into_iter().flat_map(Directory::fields) {
        complete &= read_location(inventory, field).is_some();
    }
    directories.map(Directory::end).max().filter(|_| complete)
}

fn describes_encoding(tag: u16) -> bool {
    matches!(
        tag,
        // Size, samples, strips, orientation, resolution, planes and position.
        254..=266 | 273 | 274 | 277..=284 | 286 | 287 | 290..=293 | 296 | 297
        // Transfer curve, programs, modification date, predictor, primaries, palette, tiles and inks.
        | 11 | 301 | 305 | 306 | 316..=328 | 330 | 332 | 338..=341 | 347
        // Old-style JPEG, YCbCr, and Windows' units and thumbnail tables.
        | 512..=521 | 529..=532 | 0x0301..=0x0303 | 0x5090 | 0x5091 | 0x5100..=0x5112
        // Pointers.
        | tag::EXIF_IFD | tag::GPS_IFD | tag::INTEROPERABILITY_IFD
        // Versions, the modification date's zone and fraction, components, colour space, size and gamma.
        | 0x9000 | 0x9010 | 0x9101 | 0x9102 | 0x9290 | 0xa000..=0xa003 | 0xa500
        // Windows' padding, and its note of how far it moved the maker note.
        | 0xea1c | 0xea1d
    )
}

fn read_field(inventory: &mut Inventory<'_>, field: Field<'_>, little_endian: bool) -> Option<()> {
    let data = field.data?;
    inventory.spend(data.len())?;
    let text = || decoded(data);
    let single = field.numbers().exactly_one().ok().filter(|number| number.is_finite());
    match (field.tag, single) {
        (270, _) => inventory.note("description", &text()),
        (271, _) => inventory.camera(Camera::Make, &text()),
        (272, _) => inventory.camera(Camera::Model, &text()),
        (315, _) => inventory.text(Topic::Notes, "creator", &text()),
        (700, _) => xmp::read(inventory, data),
        (0x4746, Some(stars)) => xmp::rate(inventory, stars),
        (0x8298, _) => inventory.text(Topic::Notes, "rights", &text()),
        (0x829a, Some(seconds)) => inventory.setting(Setting::Seconds, seconds),
        (0x829d, Some(number)) => inventory.setting(Setting::FNumber, number),
        (0x83bb, _) => photoshop::read_iptc(inventory, data),
        (0x8649, _) => photoshop::read(inventory, data),
        (tag::ICC_PROFILE, _) => gamut::read_icc(inventory, data),
        (0x8827, Some(iso)) => inventory.setting(Setting::Iso, iso),
        (0x9003, _) => inventory.moment(Moment::Taken, &text()),
        (0x9004, _) => inventory.moment(Moment::Digitised, &text()),
        (0x9011, _) => inventory.zone(Moment::Taken, &text()),
        (0x9012, _) => inventory.zone(Moment::Digitised, &text()),
        // Shutter speed and apertures in stops, and the focal length.
        (0x9201, Some(stops)) => {
            inventory.add(Topic::Capture, "shutter", as_shown(Setting::Seconds, (-stops).exp2()))
        }
        (0x9202 | 0x9205, Some(stops)) => inventory.add(
            Topic::Capture,
            field.tag.to_be_bytes(),
            as_shown(Setting::FNumber, (stops / 2.0).exp2()),
        ),
        (0x920a, Some(millimetres)) => {
            inventory.add(Topic::Capture, "focal length", format!("{millimetres:.1}"))
        }
        (0x9204, Some(stops)) => inventory.setting(Setting::Bias, stops),
        (tag::MAKER_NOTE, _) => maker_note::read(inventory, data),
        (0x9286, _) => inventory.note("comment", &user_comment(data, little_endian)),
        (0x9291, _) => inventory.sub_seconds(Moment::Taken, &text()),
        (0x9292, _) => inventory.sub_seconds(Moment::Digitised, &text()),
        (0x935c, _) => inventory.opaque(Topic::Layers, "layers", data),
        (0xa431, _) => inventory.camera(Camera::Serial, &text()),
        (0xa434, _) => inventory.text(Topic::Capture, "lens", &text()),
        // A document's and a page's name, and Windows' rating, title, comment, author and keywords.
        (269 | 285 | 0x4749 | 0x9c9b..=0x9c9f, _) => read_plain(inventory, Topic::Notes, field),
        // GeoTIFF.
        (33550 | 33922 | 34264 | 34735..=34737, _) => read_plain(inventory, Topic::Location, field),
        (0x8822..=0xa4ff | 0xc4a5, _) => read_plain(inventory, Topic::Capture, field),
        _ => read_plain(inventory, Topic::Other, field),
    }
    Some(())
}

fn read_location(inventory: &mut Inventory<'_>, field: Field<'_>) -> Option<()> {
    inventory.spend(field.data?.len())?;
    match (field.tag, field.numbers().collect_array()) {
        // The version.
        (0, _) => {}
        // Latitudes, longitudes and the time, whose sixtieths can be split in many ways.
        (2 | 4 | 7 | 20 | 22, Some([whole, minutes, seconds])) => {
            let parts = [whole * 3600.0, minutes * 60.0, seconds];
            let seconds: f64 = parts.into_iter().filter(|part| part.is_finite()).sum();
            inventory.add(Topic::Location, field.tag.to_be_bytes(), format!("{seconds:.3}"));
        }
        _ => read_plain(inventory, Topic::Location, field),
    }
    Some(())
}

fn read_plain(inventory: &mut Inventory<'_>, topic: Topic, field: Field<'_>) {
    let (name, data) = (field.tag.to_be_bytes(), field.data.unwrap_or_default());
    if field.kind == ASCII || field.is_bytes() && data.len() > 1 {
        inventory.text(topic, name, &decoded(data));
    } else if field.numbers().any(|number| !number.is_nan()) {
        inventory.add(topic, name, field.numbers().map(spelt).join(" "));
    }
}

/// Eight bytes name the character set.
fn user_comment(data: &[u8], little_endian: bool) -> Cow<'_, str> {
    match data.split_first_chunk() {
        Some((b"UNICODE\0", text)) => {
            // Writers disagree on the byte order, and most text has more zeros in its high bytes.
            let zeros = |first: usize| text.iter().skip(first).step_by(2).filter(|&&byte| byte == 0).count();
            let little_endian = if zeros(0) == zeros(1) { little_endian } else { zeros(1) > zeros(0) };
            match (if little_endian { UTF_16LE } else { UTF_16BE }).decode(text) {
                (text, _, false) => text,
                _ => decoded(data),
            }
        }
        Some((b"ASCII\0\0\0", text)) => decoded(text),
        _ => decoded(data),
    }
}

//! What a PNG file holds in its chunks, and after them.

use bstr::ByteSlice;
use flate2::bufread::ZlibDecoder;

use super::inventory::{Inventory, decoded};
use super::{Coding, Topic, exif, gamut, photoshop, xmp};
use crate::describe::container::png::Chunks;

/// What ImageMagick has learnt of the files that it read and wrote.
const ENCODING_PREFIXES: [&str; 10] = [
    "date:",
    "icc:",
    "jpeg:",
    "png:",
    "webp:",
    "tiff:alpha",
    "tiff:endian",
    "tiff:photometric",
    "tiff:rows-per-strip",
    "tiff:software",
];
/// Beside an EXIF block or an XMP packet, ImageMagick repeats what is in it as text, under these names.
const EXIF_PREFIXES: [&str; 2] = ["exif:", "unknown"];
const XMP_PREFIXES: [&str; 8] = ["aux:", "crs:", "dc:", "exif:", "photoshop:", "tiff:", "xmp:", "xmpMM:"];

pub(super) fn read(inventory: &mut Inventory<'_>) -> Option<()> {
    let mut chunks = Chunks::of(inventory.file);
    let Some((b"IHDR", &[.., depth, colour_type, _, _, _])) = chunks.next() else { return None };
    inventory.contents.coding = if colour_type == 3 { Coding::Palette } else { Coding::Lossless };
    inventory.contents.may_hide_precision = depth > 8 || colour_type & 4 != 0;
    let (mut texts, mut has_exif) = (Vec::new(), false);
    for (kind, data) in chunks.by_ref() {
        match (kind, data) {
            (b"tRNS", _) => inventory.contents.may_hide_precision = true,
            (b"fdAT", _) => inventory.whole_file(Topic::Pictures),
            (b"eXIf" | b"exIf", _) => {
                has_exif = true;
                exif::read(inventory, data);
            }
            (b"cICP", &[primaries, transfer, ..]) => gamut::read_code_points(inventory, primaries, transfer),
            (b"cHRM", _) if data.len() == 32 => {
                let value = |index: usize| u32::from_be_bytes(data.as_chunks().0[index]) as f32 / 100_000.0;
                gamut::read_chromaticities(inventory, [0, 2, 4, 6].map(|x| [value(x), value(x + 1)]));
            }
            (b"iCCP" | b"tEXt" | b"zTXt" | b"iTXt", _) => match unpacked(inventory, kind, data) {
                Some((_, icc)) if kind == b"iCCP" => gamut::read_icc(inventory, &icc),
                Some(text) => texts.push(text),
                None => inventory.opaque(Topic::Unreadable, kind, data),
            },
            (b"caBX", _) => inventory.opaque(Topic::Credentials, kind, data),
            (b"gmAP" | b"gdAT", _) => inventory.opaque(Topic::GainMap, kind, data),
            // Pixels and hints for showing them. The last three are Apple's index of the data, and
            // ImageMagick's page and orientation.
            (
                b"IDAT" | b"IEND" | b"PLTE" | b"acTL" | b"fcTL" | b"gAMA" | b"sRGB" | b"sBIT" | b"bKGD"
                | b"hIST" | b"sPLT" | b"pHYs" | b"tIME" | b"iDOT" | b"vpAg" | b"orNT",
                _,
            ) => {}
            _ => inventory.add(Topic::Other, kind, data),
        }
    }
    let has = |names: &[&str]| texts.iter().any(|(keyword, _)| names.contains(&keyword.as_str()));
    let has_exif = has_exif || has(&["Raw profile type exif", "Raw profile type APP1"]);
    let has_xmp = has(&["Raw profile type xmp", "XML:com.adobe.xmp"]);
    for (keyword, text) in &texts {
        let is_among = |prefixes: &[&str]| prefixes.iter().any(|prefix| keyword.starts_with(prefix));
        if !(has_exif && is_among(&EXIF_PREFIXES) || has_xmp && is_among(&XMP_PREFIXES)) {
            read_text(inventory, keyword, text);
        }
    }
    inventory.trailer(chunks.rest);
    Some(())
}

/// A chunk's keyword and its value.
fn unpacked(inventory: &mut Inventory<'_>, kind: &[u8; 4], data: &[u8]) -> Option<(String, Vec<u8>)> {
    let (keyword, rest) = data.split_once_str("\0")?;
    let (is_packed, value) = match kind {
        b"tEXt" => (false, rest),
        // A language and a translated keyword come before the text.
        b"iTXt" => (*rest.first()? != 0, rest.get(2..)?.splitn_str(3, "\0").nth(2)?),
        _ => (true, rest.get(1..)?),
    };
    let value = if is_packed { inventory.unpack(ZlibDecoder::new(value))? } else { value.to_vec() };
    Some((decoded(keyword).into_owned(), value))
}

fn read_text(inventory: &mut Inventory<'_>, keyword: &str, text: &[u8]) {
    let keyword = keyword.to_lowercase();
    let name = match keyword.as_str() {
        "xml:com.adobe.xmp" => return xmp::read(inventory, text),
        "comment" => return inventory.note("comment", &decoded(text)),
        "software" | "create-date" | "modify-date" => return,
        _ if ENCODING_PREFIXES.iter().any(|prefix| keyword.starts_with(prefix)) => return,
        "author" => "creator",
        "copyright" => "rights",
        other => other,
    };
    let profile = name.strip_prefix("raw profile type ").and_then(|kind| Some((kind, raw_profile(text)?)));
    match profile {
        Some(("exif" | "app1", block)) => exif::read(inventory, &block),
        Some(("xmp", packet)) => xmp::read(inventory, &packet),
        Some(("icc" | "icm", icc)) => gamut::read_icc(inventory, &icc),
        Some(("iptc" | "8bim", resources)) if resources.starts_with(b"8BIM") => {
            photoshop::read(inventory, &resources)
        }
        Some(("iptc", datasets)) => photoshop::read_iptc(inventory, &datasets),
        _ => inventory.text(Topic::Notes, name, &decoded(text)),
    }
}

/// ImageMagick's form for a block of bytes: lines of a name, a length and hexadecimal digits.
fn raw_profile(text: &[u8]) -> Option<Vec<u8>> {
    let digits = text.trim_start().splitn_str(3, "\n").nth(2)?;
    hex::decode(digits.iter().copied().filter(|digit| !digit.is_ascii_whitespace()).collect::<Vec<_>>()).ok()
}

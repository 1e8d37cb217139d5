//! The facts in a picture's bytes that become attributes. No pixel is decoded, and no location is read.

use std::borrow::Cow;

use exif::{Context, DateTime, Exif, In, Reader, Tag, Value};
use itertools::Itertools;
use jiff::civil;
use jiff::tz::Offset;

use super::container::ifd::{Directory, Tiff};
use super::container::{self, tag};
use super::decode::contain;
use super::format::Format;
use crate::model::Metadata;

const MAX_CAMERA_CHARS: usize = 128;

/// Whatever is broken is absent.
pub(super) fn read(file: &[u8], format: Format) -> Metadata {
    let found = contain(|| {
        let (name, blocks) = locate(file, format);
        let blocks = blocks.iter().filter_map(|block| parse(block)).collect_vec();
        let texts = |tag: Tag| blocks.iter().filter_map(move |exif| text(exif, tag));
        let taken =
            texts(Tag::DateTimeOriginal).chain(texts(Tag::DateTimeDigitized)).find_map(|text| time(&text));
        Ok((name, taken, camera(texts(Tag::Make).next(), texts(Tag::Model).next())))
    });
    let (format, taken, camera) = found.unwrap_or(("unknown", None, None));
    Metadata {
        bytes: file.len() as u64,
        format: format.to_owned(),
        modified: None,
        taken,
        camera,
        pixels: None,
    }
}

/// The format's name, and the file's EXIF blocks.
fn locate(file: &[u8], format: Format) -> (&'static str, Vec<Cow<'_, [u8]>>) {
    let one = |block: Option<_>| block.map(Cow::Borrowed).into_iter().collect();
    match format {
        Format::Jpeg => ("jpeg", one(container::jpeg::exif(file))),
        Format::Png => {
            let mut chunks = container::png::Chunks::of(file);
            ("png", one(chunks.find(|(kind, _)| kind.eq_ignore_ascii_case(b"eXIf")).map(|(_, block)| block)))
        }
        Format::WebP => {
            let mut chunks = container::webp::Chunks::of(file);
            ("webp", one(chunks.find(|(kind, _)| *kind == b"EXIF").map(|(_, block)| block)))
        }
        Format::Tiff
            if !Tiff::new(file).is_some_and(|tiff| tiff.pictures().0.iter().any(|own| own.is_raw())) =>
        {
            ("tiff", one(Some(file)))
        }
        Format::Tiff | Format::Raw => {
            let raw = container::raw::Raw::of(file);
            let previews = raw.jpegs.iter().filter_map(|jpeg| container::jpeg::exif(jpeg)).take(1);
            (
                "raw",
                raw.exif.iter().map(|first| first.tiff.bytes).chain(previews).map(Cow::Borrowed).collect(),
            )
        }
        #[cfg(any(feature = "avif", feature = "heic"))]
        Format::Heif => {
            let block = container::heif::parse(file).0.ok().and_then(|parsed| {
                let item = parsed.items.iter().find(|item| item.item_type.0 == *b"Exif")?;
                Some(container::boxes::exif(&parsed.item_data(item.id).ok()?).to_vec().into())
            });
            (if super::format::is_avif(file) { "avif" } else { "heic" }, block.into_iter().collect())
        }
        #[cfg(feature = "jxl")]
        Format::Jxl => {
            use std::io::Read;
            let block = container::boxes::Boxes { rest: file }.find_map(|(kind, content)| {
                let mut unpacked = Vec::new();
                let packed = content.strip_prefix(b"Exif").filter(|_| kind == b"brob");
                if let Some(packed) = packed {
                    brotli_decompressor::Decompressor::new(packed, 4096)
                        .take(1 << 20)
                        .read_to_end(&mut unpacked)
                        .ok()?;
                }
                let boxed = (kind == b"Exif").then_some(content).or(packed.map(|_| &unpacked[..]))?;
                Some(container::boxes::exif(boxed).to_vec().into())
            });
            ("jxl", block.into_iter().collect())
        }
        Format::Gif => ("gif", Vec::new()),
        Format::Bmp => ("bmp", Vec::new()),
        Format::Unsupported(_) | Format::Unknown => ("unknown", Vec::new()),
    }
}

fn parse(block: &[u8]) -> Option<Exif> {
    let tiff = Tiff::of_exif(block)?;
    let first = tiff.first()?;
    let inner = |outer: &Directory<'_>| tiff.directory(outer.integer(tag::EXIF_IFD)?);
    // The reader follows a pointer as often as it is repeated, which could take any time and memory.
    let pointers = [tag::EXIF_IFD, tag::GPS_IFD, tag::INTEROPERABILITY_IFD];
    let is_plain = |own: Directory<'_>| {
        own.fields().map(|field| field.tag).filter(|tag| pointers.contains(tag)).all_unique()
    };
    let directories = || [first].into_iter().chain(inner(&first));
    // It wants a copy, and a RAW file is large.
    let mut copy = tiff.bytes[..directories().map(Directory::end).max()?.min(tiff.bytes.len())].to_vec();
    // Camera makers have their own magic numbers, and later pages say nothing of the first.
    copy[2..4].copy_from_slice(if tiff.little_endian { &[42, 0] } else { &[0, 42] });
    copy.iter_mut().skip(first.link()).take(4).for_each(|byte| *byte = 0);
    let read = || Reader::new().continue_on_error(true).read_raw(copy);
    directories().all(is_plain).then(read)?.or_else(|error| error.distill_partial_result(drop)).ok()
}

fn text(exif: &Exif, tag: Tag) -> Option<String> {
    // A CR3 file has each directory in a block of its own.
    let field = [tag, Tag(Context::Tiff, tag.number())]
        .into_iter()
        .find_map(|tag| exif.get_field(tag, In::PRIMARY))?;
    let Value::Ascii(texts) = &field.value else { return None };
    let text = String::from_utf8_lossy(texts.first()?);
    let words = text
        .split(|letter: char| letter.is_control() || letter == ' ')
        .filter(|word| !word.is_empty())
        .join(" ");
    (!words.is_empty()).then_some(words)
}

/// The camera's clock, whose zone is seldom stated, as if it were in UTC.
fn time(text: &str) -> Option<i64> {
    let written = DateTime::from_ascii(text.as_bytes()).ok().filter(|written| written.year > 0);
    let Some(DateTime { year, month, day, hour, minute, second, .. }) = written else {
        let (clock, _) = text.split_at_checked(19).unwrap_or((text, ""));
        return crate::model::time::parse(clock).map(|time| time.as_microsecond());
    };
    let [month, day, hour, minute, second] = [month, day, hour, minute, second].map(|part| part as i8);
    let clock = civil::DateTime::new(year as i16, month, day, hour, minute, second, 0).ok()?;
    Some(Offset::UTC.to_timestamp(clock).ok()?.as_microsecond())
}

/// The model, after its maker unless it starts with that.
fn camera(make: Option<String>, model: Option<String>) -> Option<String> {
    let brand = make.as_deref().and_then(|make| make.split(' ').next()).map(str::to_lowercase);
    let is_named =
        model.as_ref().zip(brand).is_some_and(|(model, brand)| model.to_lowercase().starts_with(&brand));
    let name = make.filter(|_| !is_named).into_iter().chain(model).join(" ");
    (!name.is_empty()).then(|| name.chars().take(MAX_CAMERA_CHARS).collect())
}

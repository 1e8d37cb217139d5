//! Tells a file's format from its first bytes.

use std::path::Path;

use bstr::ByteSlice;

/// How much of a file's start [`kind`] looks at.
pub(crate) const HEAD_BYTES: usize = 512;

pub(super) const RAW: &str = "camera RAW";

const BMP_HEADERS: [u32; 8] = [12, 16, 40, 52, 56, 64, 108, 124];

/// Names that promise a picture which we read.
const PICTURE_EXTENSIONS: [&str; 16] = [
    "jpg", "jpeg", "jpe", "jfif", "png", "apng", "gif", "webp", "bmp", "tif", "tiff", "heic", "heif", "hif",
    "avif", "jxl",
];

/// Camera RAW formats that start as TIFF does. Read as TIFF, they would give a tiny preview or noise.
const RAW_EXTENSIONS: [&str; 20] = [
    "3fr", "arw", "cr2", "dcr", "dng", "erf", "fff", "gpr", "iiq", "k25", "kdc", "mef", "mos", "nef", "nrw",
    "pef", "rwl", "sr2", "srf", "srw",
];

/// How RAF starts, and ORF and RW2, which are TIFF under another magic number.
const RAW_MAGIC: [&[u8]; 5] = [b"FUJIFILMCCD-RAW", b"IIRO", b"IIRS", b"MMOR", b"IIU\0"];

/// How the picture formats that we do not read start.
const UNSUPPORTED: [(&[u8], &str); 14] = [
    (b"II\x1a\0\0\0HEAPCCDR", RAW),
    (b"\0MRM", RAW),
    (b"FOVb", RAW),
    (b"8BPS\0", "Photoshop"),
    (b"gimp xcf ", "GIMP"),
    (b"\0\0\0\x0cjP  \r\n", "JPEG 2000"),
    (b"\xff\x4f\xff\x51", "JPEG 2000"),
    (b"II\xbc\x01", "JPEG XR"),
    (b"\x76\x2f\x31\x01", "OpenEXR"),
    (b"#?RADIANCE", "Radiance HDR"),
    (b"qoif\0", "QOI"),
    (b"DDS \x7c\0\0\0", "DDS"),
    (b"icns\0", "ICNS"),
    (b"SIMPLE  =", "FITS"),
];

/// What a folder walk should do with a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// Decode it: it is a picture, or its name says that it should be one.
    Readable,
    /// Count it: it is a picture in the named format, which this build does not read.
    Unsupported(&'static str),
    /// Pass over it.
    Other,
}

/// Judges a file by its first [`HEAD_BYTES`] bytes, or by all of a shorter one.
pub(crate) fn kind(head: &[u8], path: &Path) -> Kind {
    match Format::of_file(head, path) {
        Format::Unsupported(name) => Kind::Unsupported(name),
        Format::Unknown if !has_extension(path, &PICTURE_EXTENSIONS) => Kind::Other,
        _ => Kind::Readable,
    }
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|found| extensions.iter().any(|known| found.eq_ignore_ascii_case(known)))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Format {
    Jpeg,
    Png,
    Gif,
    WebP,
    Bmp,
    /// Camera RAW too, where only its directories say so.
    Tiff,
    Raw,
    /// The container of both HEIC and AVIF.
    #[cfg(any(feature = "avif", feature = "heic"))]
    Heif,
    #[cfg(feature = "jxl")]
    Jxl,
    Unsupported(&'static str),
    Unknown,
}

#[cfg(feature = "avif")]
const AVIF: Format = Format::Heif;
#[cfg(not(feature = "avif"))]
const AVIF: Format = Format::Unsupported("AVIF (build with the cargo feature avif)");
#[cfg(feature = "heic")]
const HEIC: Format = Format::Heif;
#[cfg(not(feature = "heic"))]
const HEIC: Format = Format::Unsupported("HEIC (build with the cargo feature heic)");
#[cfg(feature = "jxl")]
const JXL: Format = Format::Jxl;
#[cfg(not(feature = "jxl"))]
const JXL: Format = Format::Unsupported("JPEG XL (build with the cargo feature jxl)");

impl Format {
    pub fn of_file(head: &[u8], path: &Path) -> Format {
        match Format::of(head) {
            Format::Tiff if has_extension(path, &RAW_EXTENSIONS) => Format::Raw,
            format => format,
        }
    }

    pub fn of(bytes: &[u8]) -> Format {
        let head = &bytes[..bytes.len().min(HEAD_BYTES)];
        let at = |offset: usize, magic: &[u8]| head.get(offset..).is_some_and(|rest| rest.starts_with(magic));
        match head {
            [0xff, 0xd8, 0xff, ..] => Format::Jpeg,
            [0x89, b'P', b'N', b'G', ..] => Format::Png,
            _ if at(0, b"GIF87a") || at(0, b"GIF89a") => Format::Gif,
            _ if at(0, b"RIFF") && at(8, b"WEBP") => Format::WebP,
            // Text can start with "BM" too, but is not followed by the length of a bitmap header.
            _ if at(0, b"BM") && BMP_HEADERS.iter().any(|length| at(14, &length.to_le_bytes())) => {
                Format::Bmp
            }
            _ if at(0, b"II*\0") && at(8, b"CR\x02") || RAW_MAGIC.iter().any(|magic| at(0, magic)) => {
                Format::Raw
            }
            [b'I', b'I', 42 | 43, 0, ..] | [b'M', b'M', 0, 42 | 43, ..] => Format::Tiff,
            _ if at(0, b"\xff\x0a") || at(0, b"\0\0\0\x0cJXL \r\n") => JXL,
            _ if at(4, b"ftyp") => Format::of_brands(head),
            [0, 0, 1, 0, 1..=64, 0, _, _, _, 0, 0 | 1, 0, ..] => Format::Unsupported("ICO"),
            [b'P', b'1'..=b'7', b'\n', b'#' | b'1'..=b'9' | b'W', ..] => Format::Unsupported("Netpbm"),
            _ if (at(0, b"<svg") || at(0, b"<?xml")) && head.contains_str("<svg") => {
                Format::Unsupported("SVG")
            }
            _ => UNSUPPORTED
                .iter()
                .find(|(magic, _)| at(0, magic))
                .map_or(Format::Unknown, |&(_, name)| Format::Unsupported(name)),
        }
    }

    /// An ISO media file, which is as likely to be a film as a picture.
    fn of_brands(head: &[u8]) -> Format {
        if has_brand(head, &[b"crx "]) {
            Format::Raw
        } else if is_avif(head) {
            AVIF
        } else if has_brand(head, &[b"heic", b"heix", b"heim", b"heis", b"mif1", b"mif2"]) {
            HEIC
        } else {
            Format::Unknown
        }
    }
}

/// `head` is the start of an ISO media file.
pub(super) fn is_avif(head: &[u8]) -> bool {
    has_brand(head, &[b"avif", b"avis"])
}

fn has_brand(head: &[u8], wanted: &[&[u8; 4]]) -> bool {
    let words = head[..head.len().min(HEAD_BYTES)].as_chunks::<4>().0;
    let brands = &words[..words.len().min(u32::from_be_bytes(words[0]) as usize / 4)];
    wanted.iter().any(|brand| brands.contains(brand))
}

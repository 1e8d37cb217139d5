//! Collects a file's facts, and spells their values one way.

use std::borrow::Cow;
use std::io::Read;

use bstr::ByteSlice;
use xxhash_rust::xxh3::{xxh3_64, xxh3_128, xxh3_128_with_seed};

use super::{Contents, Topic};

/// How much metadata a file may have beyond its own length, by compression or by values that overlap.
const SPARE_BYTES: usize = 16 << 20;

/// The comments by which encoders sign their work, in lower case. `*` is a version or a setting.
const SIGNATURES: [&str; 23] = [
    "created with gimp",
    "created with the gimp",
    "created with gimp on a mac",
    "made with gimp",
    "creator: gd-jpeg v* (using ijg jpeg v*), quality = *",
    "creator: gd-jpeg v* (using ijg jpeg v*), default quality",
    "lavc*",
    "lavf*",
    "optimized by jpegmini * *",
    "optimized by jpegmini * internal *",
    "compressed by jpeg-recompress",
    "file written by adobe photoshop\u{a8} *",
    "lead technologies inc. v*",
    "intel(r) jpeg library, version *",
    "intel(r) jpeg library, version [*]",
    "applemark",
    "cmp* *",
    "{\"shape\": [*, *]}",
    "{\"shape\": [*, *, *]}",
    "acd systems digital imaging",
    "created by accusoft corp.",
    "handmade software, inc. image alchemy v*",
    "jpeg encoder copyright *, james r. weeks and bioelectromech.",
];

pub(super) struct Inventory<'a> {
    pub file: &'a [u8],
    pub contents: Contents,
    /// How many more bytes of metadata may be unpacked or parsed.
    room: usize,
    digest: Option<u128>,
}

impl<'a> Inventory<'a> {
    pub fn new(file: &'a [u8]) -> Inventory<'a> {
        Inventory { file, contents: Contents::default(), room: file.len() + SPARE_BYTES, digest: None }
    }

    pub fn add(&mut self, topic: Topic, name: impl AsRef<[u8]>, value: impl AsRef<[u8]>) {
        self.contents.facts.push((topic, xxh3_128_with_seed(value.as_ref(), xxh3_64(name.as_ref()))));
    }

    /// Something that only a file of the same bytes is known to hold too.
    pub fn whole_file(&mut self, topic: Topic) {
        let digest = *self.digest.get_or_insert_with(|| xxh3_128(self.file));
        self.contents.facts.push((topic, digest));
    }

    /// Bytes whose meaning is not known. Zero padding is nothing.
    pub fn opaque(&mut self, topic: Topic, name: impl AsRef<[u8]>, bytes: &[u8]) {
        if let Some(last) = bytes.rfind_not_byteset([0]) {
            self.add(topic, name, &bytes[..=last]);
        }
    }

    /// Blank text is nothing.
    pub fn text(&mut self, topic: Topic, name: impl AsRef<[u8]>, text: &str) {
        let text = trimmed(text);
        if !text.is_empty() {
            self.add(topic, name, text);
        }
    }

    /// A comment or description, unless an encoder wrote it.
    pub fn note(&mut self, name: &str, text: &str) {
        let lower = trimmed(text).to_lowercase();
        if !SIGNATURES.iter().any(|signature| is_signature(&lower, signature)) {
            self.text(Topic::Notes, name, text);
        }
    }

    /// What follows the end of the picture.
    pub fn trailer(&mut self, bytes: &[u8]) {
        let bytes = &bytes[bytes.find_not_byteset([0]).unwrap_or(bytes.len())..];
        let topic = if bytes.contains_str("ftyp") && bytes.contains_str("moov") {
            Topic::Video
        } else if bytes.starts_with(b"\xff\xd8\xff") {
            appended_picture(bytes)
        } else {
            Topic::Trailer
        };
        // Erased flash memory reads as ones, and some cameras pad with it.
        if bytes.find_not_byteset([0, 0xff]).is_some() {
            self.opaque(topic, "appended", bytes);
        }
    }

    /// Counts bytes against the room for metadata, so that work stays in proportion to the file.
    pub fn spend(&mut self, bytes: usize) -> Option<()> {
        let left = self.room.checked_sub(bytes);
        self.room = left.unwrap_or(0);
        left.map(|_| ())
    }

    /// All that a decompressor gives, if it is sound and there is room.
    pub fn unpack(&mut self, packed: impl Read) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        let outcome = packed.take(self.room as u64 + 1).read_to_end(&mut bytes);
        self.spend(bytes.len()).and(outcome.ok()).map(|_| bytes)
    }
}

/// What a JPEG that follows another is, by the namespaces in its own metadata.
pub(super) fn appended_picture(jpeg: &[u8]) -> Topic {
    let head = &jpeg[..jpeg.len().min(4096)];
    let names = |names: &[&str]| names.iter().any(|name| head.contains_str(name));
    if names(&["hdr-gain-map", "hdrgainmap", "HDRGainMap", "iso:ts:21496"]) {
        Topic::GainMap
    } else if names(&["ns.apple.com/depthData", "ns.apple.com/pixeldatainfo"]) {
        Topic::Auxiliary
    } else {
        Topic::Pictures
    }
}

fn is_signature(text: &str, signature: &str) -> bool {
    let mut literals = signature.split('*');
    let start = literals.next().and_then(|literal| text.strip_prefix(literal));
    let rest = literals.fold(start, |rest, literal| {
        // A version starts with a digit, and is one word.
        let rest = rest.filter(|rest| rest.starts_with(|first: char| first.is_ascii_digit()))?;
        let version = |letter: char| letter.is_ascii_alphanumeric() || letter == '.';
        rest.trim_start_matches(version).strip_prefix(literal)
    });
    rest == Some("")
}

pub(super) fn trimmed(text: &str) -> &str {
    text.trim_matches(|letter: char| letter == '\0' || letter.is_ascii_whitespace())
}

/// UTF-8, or else Latin-1, which keeps any two byte strings apart.
pub(super) fn decoded(bytes: &[u8]) -> Cow<'_, str> {
    str::from_utf8(bytes).map_or_else(|_| encoding_rs::mem::decode_latin1(bytes), Cow::Borrowed)
}

//! What a file holds besides its first picture's 8-bit pixels, so that a copy is never given up for a
//! keeper that lacks some of it.
//!
//! Each thing held is a *fact*: the hash of a name and a value, spelt the same way whichever container
//! or byte order it came in. What merely describes the encoding is left out, by name. Whatever is not
//! known to be that is a fact, and whatever cannot be parsed is a fact of its bytes.
//!
//! One file for each container (`jpeg`, `png`, ...) hands the blocks that it finds to one file for each
//! kind of metadata (`exif`, `xmp`, `photoshop`, `gamut`). All of them write to an `Inventory`.

mod bmp;
mod exif;
mod gamut;
mod gif;
#[cfg(any(feature = "avif", feature = "heic"))]
mod heif;
mod inventory;
mod jpeg;
#[cfg(feature = "jxl")]
mod jxl;
mod maker_note;
mod photoshop;
mod png;
mod raw;
mod shot;
#[cfg(test)]
mod tests;
mod tiff;
mod webp;
mod xmp;

use self::inventory::Inventory;
use self::shot::Shot;
use super::decode::contain;
use super::format::Format;

/// How the first picture's pixels are stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Coding {
    Jpeg {
        /// The quantisation table of the first component, row by row.
        luma_steps: [u16; 64],
        chroma_subsampled: bool,
    },
    /// Lossy WebP, HEIC, AVIF, lossy JPEG XL, or JPEG inside a TIFF.
    Lossy,
    /// Indices into at most 256 colours.
    Palette,
    #[default]
    Lossless,
    /// A sensor's samples, of which only a preview is decoded.
    Raw,
}

/// What the flattened 8-bit raster hides.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Precision {
    /// If the samples use more than 8 bits: the hash of them and the size, or else of the file.
    pub deep: Option<u128>,
    /// If a pixel is not opaque: the upright alpha, area-averaged to 256 x 256.
    pub opacity: Option<Vec<u8>>,
}

/// What a picture file holds besides its first picture's 8-bit pixels.
#[derive(Clone, Debug, Default)]
pub(crate) struct Contents {
    pub coding: Coding,
    /// Sorted, and each only once.
    facts: Vec<(Topic, u128)>,
    shot: Shot,
    /// Whether the header allows alpha or more than 8 bits, so that only decoding can tell.
    pub(super) may_hide_precision: bool,
    /// Whether it has more than 8 bits in a coding whose decoder gives no exact samples.
    pub(super) is_deep: bool,
}

/// What a fact is about. A person would miss the earlier ones more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Topic {
    Raw,
    Pictures,
    Video,
    Layers,
    GainMap,
    Auxiliary,
    Location,
    Capture,
    Notes,
    Edits,
    Credentials,
    Gamut,
    Trailer,
    Other,
    Unreadable,
}

impl Topic {
    fn phrase(self) -> &'static str {
        match self {
            Topic::Raw => "raw data",
            Topic::Pictures => "further pictures or pages",
            Topic::Video => "a video",
            Topic::Layers => "layers or further channels",
            Topic::GainMap => "a gain map",
            Topic::Auxiliary => "a depth map or matte",
            Topic::Location => "a location",
            Topic::Capture => "capture data",
            Topic::Notes => "keywords, ratings or comments",
            Topic::Edits => "an editor's settings",
            Topic::Credentials => "content credentials",
            Topic::Gamut => "a wider range of colours",
            Topic::Trailer => "data after the picture",
            Topic::Other => "other metadata",
            Topic::Unreadable => "metadata that could not be read",
        }
    }
}

impl Contents {
    pub(super) fn of(file: &[u8], format: Format) -> Contents {
        let mut inventory = Inventory::new(file);
        if !matches!(contain(|| Ok(read(&mut inventory, format))), Ok(Some(()))) {
            inventory.whole_file(Topic::Unreadable);
            inventory.contents.may_hide_precision = true;
        }
        let mut contents = inventory.contents;
        contents.facts.sort_unstable();
        contents.facts.dedup();
        contents.facts.shrink_to_fit();
        contents
    }

    /// Names something that this holds and `keeper` lacks or has differently.
    pub fn beyond(&self, keeper: &Contents) -> Option<&'static str> {
        let lacking = self.facts.iter().find(|fact| keeper.facts.binary_search(fact).is_err());
        lacking.map(|(topic, _)| topic.phrase())
    }

    /// Whether it holds more than `other`, and only what a person adds to a file later.
    pub fn only_annotates(&self, other: &Contents) -> bool {
        let mut more = self.facts.iter().filter(|fact| other.facts.binary_search(fact).is_err()).peekable();
        more.peek().is_some() && more.all(|(topic, _)| matches!(topic, Topic::Notes | Topic::Edits))
    }

    /// Names a circumstance of the shot that both state, and that differs.
    pub fn other_shot(&self, other: &Contents) -> Option<&'static str> {
        self.shot.difference(&other.shot)
    }

    /// Whether it states a capture time, a camera or an exposure.
    pub fn has_capture_data(&self) -> bool {
        self.shot != Shot::default()
    }

    /// How many things it holds. A strict superset has more.
    pub fn facts(&self) -> usize {
        self.facts.len()
    }

    /// Whether it has further frames, pages or pictures. Previews and gain maps are none.
    pub fn has_more_pictures(&self) -> bool {
        self.facts.iter().any(|&(topic, _)| topic == Topic::Pictures)
    }
}

/// Gives `None` if the structure of the file could not be followed.
fn read(inventory: &mut Inventory<'_>, format: Format) -> Option<()> {
    match format {
        Format::Jpeg => jpeg::read(inventory),
        Format::Png => png::read(inventory),
        Format::Gif => gif::read(inventory),
        Format::WebP => webp::read(inventory),
        Format::Bmp => bmp::read(inventory),
        Format::Tiff => tiff::read(inventory),
        Format::Raw => raw::read(inventory),
        #[cfg(any(feature = "avif", feature = "heic"))]
        Format::Heif => heif::read(inventory),
        #[cfg(feature = "jxl")]
        Format::Jxl => jxl::read(inventory),
        Format::Unsupported(_) | Format::Unknown => None,
    }
}

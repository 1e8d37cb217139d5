//! A picture that has not been decoded yet.

use std::fmt;
use std::fs::{self, File};
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use image::ExtendedColorType;
use image::codecs::jpeg::JpegEncoder;
use jiff::Timestamp;
use xxhash_rust::xxh3::xxh3_128;

use super::decode::{self, Detail, Request};
use super::format::Format;
use super::raster::Raster;
use super::{Canvas, Contents, HEAD_BYTES, Precision, metadata};
use crate::error::{Error, Result, invalid, require};
use crate::model::{Metadata, Record, Rect};

pub(crate) const DEFAULT_MAX_MEGAPIXELS: u32 = 500;
const MAX_FILE_BYTES: u64 = 4 << 30;
const MAX_THUMBNAIL_SIDE: u32 = 8192;
const OPACITY_SIDE: u32 = 256;
const THUMBNAIL_QUALITY: u8 = 85;

/// A picture file's bytes, or plain pixels. It is decoded on each use, at the size that the use needs.
///
/// The format is told from the content. Clones share the bytes.
#[derive(Clone)]
pub struct Picture {
    source: Arc<Source>,
    max_megapixels: u32,
    /// When its file was written, in microseconds since 1970.
    modified: Option<i64>,
}

enum Source {
    Encoded(Vec<u8>, Format),
    Pixels(Raster),
}

impl Picture {
    /// Reads the file that a record was made from, if it still holds what was indexed. The key of a
    /// record that was inserted or imported is never taken for a path.
    ///
    /// # Errors
    /// [`Error::Invalid`] if the record has no file, [`Error::Stale`] if that has changed, and as [`Picture::open`].
    pub fn of_record(record: &Record) -> Result<Picture> {
        let stamp = record.file.ok_or_else(|| invalid!("the record has no file"))?;
        let path = record.key.to_path();
        // Whatever has taken its place may be huge, so the length is asked first.
        let same_length = fs::metadata(&path).map_err(Error::at(&path))?.len() == stamp.bytes;
        let picture = same_length.then(|| Picture::open(&path)).transpose()?;
        picture
            .filter(|picture| picture.digest() == stamp.digest)
            .ok_or_else(|| invalid!(Stale: "it has changed since it was indexed"))
    }

    /// Reads a picture file. Of any other file it reads only the start.
    ///
    /// # Errors
    /// [`Error::Io`] if it cannot be read, [`Error::Unreadable`] if it is not a picture, is not a
    /// regular file or is over 4 GiB, and [`Error::Unsupported`] for a format such as Photoshop's.
    /// Damage further in is found when the picture is used.
    pub fn open(path: impl AsRef<Path>) -> Result<Picture> {
        let path = path.as_ref();
        // Asked before opening, since opening a FIFO waits for a writer.
        let metadata = fs::metadata(path).map_err(Error::at(path))?;
        if !metadata.is_file() {
            return Err(Error::Unreadable("not a picture: it is not a regular file".into()));
        }
        let mut file = File::open(path).map_err(Error::at(path))?;
        let mut bytes = Vec::with_capacity(HEAD_BYTES);
        file.by_ref().take(HEAD_BYTES as u64).read_to_end(&mut bytes).map_err(Error::at(path))?;
        let format = Format::of_file(&bytes, path);
        decode::decoder(format, &bytes)?;
        if metadata.len() > MAX_FILE_BYTES {
            return Err(Error::Unreadable("too large: the file is over 4 GiB".into()));
        }
        file.read_to_end(&mut bytes).map_err(Error::at(path))?;
        let modified = metadata.modified().ok().and_then(|time| Timestamp::try_from(time).ok());
        Ok(Picture {
            modified: modified.map(Timestamp::as_microsecond),
            ..Picture::new(Source::Encoded(bytes, format))
        })
    }

    /// Takes the content of a picture file. Nothing is checked until the picture is used.
    pub fn from_bytes(bytes: impl Into<Vec<u8>>) -> Picture {
        let bytes = bytes.into();
        let format = Format::of(&bytes);
        Picture::new(Source::Encoded(bytes, format))
    }

    /// Takes upright sRGB pixels, row by row. The length tells whether they are grey, grey and
    /// alpha, RGB, or RGB and alpha. Alpha is not premultiplied.
    ///
    /// # Errors
    /// [`Error::Invalid`] if there are no pixels, or not 1 to 4 bytes for each.
    pub fn from_pixels(width: u32, height: u32, pixels: Vec<u8>) -> Result<Picture> {
        let (area, length) = (u64::from(width) * u64::from(height), pixels.len() as u64);
        require!(area > 0, "a picture of {width} x {height} has no pixels");
        require!(
            length % area == 0 && (1..=4).contains(&(length / area)),
            "{length} bytes are not {width} x {height} pixels of 1, 2, 3 or 4 channels"
        );
        decode::check_sides((width, height))?;
        Ok(Picture::new(Source::Pixels(Raster::new(pixels, (width, height), 1))))
    }

    fn new(source: Source) -> Picture {
        Picture { source: Arc::new(source), max_megapixels: DEFAULT_MAX_MEGAPIXELS, modified: None }
    }

    /// Refuses to decode a file of more than this many million pixels. The default is 500.
    pub fn with_max_megapixels(self, max_megapixels: u32) -> Picture {
        Picture { max_megapixels, ..self }
    }

    /// The upright picture as an sRGB JPEG with the same aspect ratio, reduced if a side is longer
    /// than `longest_side`.
    ///
    /// # Errors
    /// [`Error::Invalid`] unless `longest_side` is 1 to 8,192; [`Error::Unreadable`],
    /// [`Error::TooManyPixels`] or [`Error::Unsupported`] if the picture cannot be decoded.
    pub fn thumbnail(&self, longest_side: u32) -> Result<Vec<u8>> {
        require!(
            (1..=MAX_THUMBNAIL_SIDE).contains(&longest_side),
            "a thumbnail's longest side is 1 to {MAX_THUMBNAIL_SIDE} pixels, not {longest_side}"
        );
        self.decoded(Detail::Longest(longest_side), |raster| {
            let (width, height) = raster.upright_size();
            let scale = (f64::from(longest_side) / f64::from(width.max(height))).min(1.0);
            let [width, height] =
                [width, height].map(|side| ((f64::from(side) * scale).round() as u32).max(1));
            let mut jpeg = Vec::new();
            JpegEncoder::new_with_quality(&mut jpeg, THUMBNAIL_QUALITY)
                .encode(&raster.render(Rect::WHOLE, (width, height)), width, height, ExtendedColorType::Rgb8)
                .map_err(|cause| invalid!("the thumbnail cannot be encoded: {cause}"))?;
            Ok(jpeg)
        })?
    }

    /// The file's content, unless the picture was given as pixels.
    pub(crate) fn encoded(&self) -> Option<&[u8]> {
        match &*self.source {
            Source::Encoded(bytes, _) => Some(bytes),
            Source::Pixels(_) => None,
        }
    }

    /// What its file says of itself, unless the picture was given as pixels.
    pub(crate) fn metadata(&self) -> Option<Box<Metadata>> {
        let Source::Encoded(bytes, format) = &*self.source else { return None };
        Some(Box::new(Metadata { modified: self.modified, ..metadata::read(bytes, *format) }))
    }

    /// What its file holds besides the first picture's 8-bit pixels. No pixel is decoded.
    pub(crate) fn contents(&self) -> Contents {
        match &*self.source {
            Source::Encoded(bytes, format) => Contents::of(bytes, *format),
            Source::Pixels(_) => Contents::default(),
        }
    }

    /// What the flattened 8-bit raster hides. It is decoded only if its header allows alpha or more bits.
    pub(crate) fn precision(&self) -> Result<Precision> {
        let contents = self.contents();
        let mut precision = Precision::default();
        if contents.may_hide_precision || self.encoded().is_none() {
            let view =
                |raster: &Raster| Precision { deep: raster.deep(), opacity: raster.opacity(OPACITY_SIDE) };
            precision = self.decoded(Detail::Exact, view)?;
        }
        if contents.is_deep && precision.deep.is_none() {
            precision.deep = Some(u128::from_le_bytes(self.digest()));
        }
        Ok(precision)
    }

    /// The hash of its file's content, as a [`FileStamp`](crate::FileStamp) has it.
    pub(crate) fn digest(&self) -> [u8; 16] {
        xxh3_128(self.encoded().unwrap_or_default()).to_le_bytes()
    }

    /// Decodes the whole picture to a square.
    pub(crate) fn canvas(&self, side: u32) -> Result<Canvas> {
        self.canvas_of(Rect::WHOLE, side)
    }

    /// Decodes a part of the upright picture to a square, as if it had been cut out.
    pub(crate) fn canvas_of(&self, part: Rect, side: u32) -> Result<Canvas> {
        require!(
            side > 0 && part.width > 0.0 && part.height > 0.0,
            "an empty part of a picture has no pixels"
        );
        // With twice the pixels needed, the way in which a decoder reduces leaves little trace.
        let least = 2.0 * f64::from(side);
        let detail = Detail::Each(least / part.width, least / part.height);
        self.decoded(detail, |raster| raster.canvas(part, side))
    }

    /// Decodes once, at no less than `least` pixels across and down where the picture has them, and
    /// lends the result to `view`. The memory counts against the decoders' budget until `view`
    /// returns, so `view` must not decode another picture.
    pub(crate) fn with_raster<T>(&self, least: (f64, f64), view: impl FnOnce(&Raster) -> T) -> Result<T> {
        self.decoded(Detail::Each(least.0, least.1), view)
    }

    fn decoded<T>(&self, detail: Detail, view: impl FnOnce(&Raster) -> T) -> Result<T> {
        match &*self.source {
            Source::Encoded(bytes, format) => {
                decode::decode(bytes, *format, Request::new(detail, self.max_megapixels), view)
            }
            Source::Pixels(raster) => Ok(view(raster)),
        }
    }
}

impl fmt::Debug for Picture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.source {
            Source::Encoded(bytes, format) => write!(f, "Picture({format:?}, {} bytes)", bytes.len()),
            Source::Pixels(raster) => write!(f, "Picture({:?} pixels)", raster.upright_size()),
        }
    }
}

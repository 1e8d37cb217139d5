//! Draws, saves and compares pictures.

use std::collections::BTreeMap;
use std::io::Cursor;

use image::{DynamicImage, ImageFormat, RgbImage};
use quipdb::{Describer, Entry, Picture, Result, Schema};

/// How far a picture may be from the same one saved another way. Unrelated ones are 0.17 apart.
pub const SAME: f64 = 0.008;

/// Waves and a disc: smooth enough for lossy formats, and like none of its turns or mirror images.
pub fn scene(width: u32, height: u32) -> RgbImage {
    RgbImage::from_fn(width, height, |x, y| {
        let (x, y) = ((x as f32 + 0.5) / width as f32, (y as f32 + 0.5) / height as f32);
        let disc = ((0.2 - (x - 0.3).hypot(y - 0.35)) * 20.0).clamp(0.0, 1.0);
        let wave = (9.0 * x + 5.0 * y * y).sin();
        [30.0 + 120.0 * x + 100.0 * disc, 120.0 + 70.0 * wave, 220.0 - 170.0 * y - 40.0 * disc]
            .map(|v| v as u8)
            .into()
    })
}

pub fn pixels(image: impl Into<DynamicImage>) -> Picture {
    let image = image.into();
    Picture::from_pixels(image.width(), image.height(), image.into_bytes()).unwrap()
}

pub fn saved(image: impl Into<DynamicImage>, format: ImageFormat) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    image.into().write_to(&mut bytes, format).unwrap();
    bytes.into_inner()
}

pub type JpegEncoder<'a> = jpeg_encoder::Encoder<&'a mut Vec<u8>>;

pub fn jpeg(image: &RgbImage, set_up: impl FnOnce(&mut JpegEncoder<'_>)) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut encoder = JpegEncoder::new(&mut bytes, 92);
    set_up(&mut encoder);
    encoder.encode(image, image.width() as u16, image.height() as u16, jpeg_encoder::ColorType::Rgb).unwrap();
    bytes
}

#[cfg(feature = "heic")]
pub fn heic(image: impl Into<DynamicImage>, metadata: &heifer::Metadata) -> Vec<u8> {
    let image = image.into();
    let data = image.to_rgba8().iter().map(|&sample| sample.into()).collect();
    let (width, height, has_alpha) = (image.width(), image.height(), image.has_alpha());
    let image = heifer::Image { width, height, bit_depth: 8, has_alpha, data };
    heifer::encode_with_metadata(&image, metadata, &heifer::EncodeOptions::default()).unwrap()
}

/// Its size and descriptor, without what differs from one file of a picture to another.
pub fn entry(picture: &Picture) -> Result<Entry> {
    let described = Describer::new(&Schema::default()).entry("key", picture)?;
    let mut entry = Entry::new("key", described.descriptor);
    (entry.record.width, entry.record.height) = (described.record.width, described.record.height);
    Ok(entry)
}

/// The default picture distance over `colour`.
pub fn distance(a: &Picture, b: &Picture) -> f64 {
    let [a, b] = [a, b].map(|picture| entry(picture).unwrap().descriptor.get("colour").unwrap().to_vec());
    let weights = [1, 4, 16].into_iter().flat_map(|nodes| vec![1.0 / nodes as f64; nodes]);
    let node =
        |(a, b): (&[u8], &[u8])| a.iter().zip(b).map(|(a, b)| f64::from(a.abs_diff(*b)).powi(2)).sum::<f64>();
    a.chunks(9).zip(b.chunks(9)).map(node).zip(weights).map(|(sum, w)| w * sum.sqrt() / 765.0).sum::<f64>()
        / 3.0
}

#[track_caller]
pub fn assert_same(what: &str, bytes: Vec<u8>, twin: &Picture) {
    let picture = Picture::from_bytes(bytes);
    let found = entry(&picture).unwrap_or_else(|error| panic!("{what}: {error}")).record;
    let wanted = entry(twin).unwrap().record;
    assert_eq!((found.width, found.height), (wanted.width, wanted.height), "{what}");
    let distance = distance(&picture, twin);
    assert!(distance < SAME, "{what} is {distance} from its twin");
}

/// A little-endian TIFF that is put together by hand. Every value is written as a 32-bit number.
pub struct TiffFile(Vec<u8>);

impl TiffFile {
    /// `header` is all that comes before the first data, and has room for the first directory's offset.
    pub fn new(header: &[u8]) -> TiffFile {
        TiffFile(header.to_vec())
    }

    pub fn plain() -> TiffFile {
        TiffFile::new(b"II*\0\0\0\0\0")
    }

    /// Gives where they are.
    pub fn append(&mut self, bytes: &[u8]) -> u32 {
        self.0.extend(bytes);
        (self.0.len() - bytes.len()) as u32
    }

    /// A later field replaces an earlier one of its tag.
    pub fn directory(&mut self, fields: &[(u16, &[u32])], next: u32) -> u32 {
        let fields: BTreeMap<_, _> = fields.iter().copied().collect();
        let mut entries = (fields.len() as u16).to_le_bytes().to_vec();
        for (tag, values) in fields {
            let bytes: Vec<_> = values.iter().flat_map(|value| value.to_le_bytes()).collect();
            let value = if let [value] = values { *value } else { self.append(&bytes) };
            entries.extend(
                [u32::from(tag) | 4 << 16, values.len() as u32, value].map(u32::to_le_bytes).concat(),
            );
        }
        self.append(&[&entries[..], &next.to_le_bytes()].concat())
    }

    /// Uncompressed 8-bit RGB, unless `fields` say otherwise. The chunks are tiles if a tile's width is given.
    pub fn picture(
        &mut self,
        size: (u32, u32),
        chunks: &[Vec<u8>],
        fields: &[(u16, &[u32])],
        next: u32,
    ) -> u32 {
        let offsets: Vec<_> = chunks.iter().map(|chunk| self.append(chunk)).collect();
        let lengths: Vec<_> = chunks.iter().map(|chunk| chunk.len() as u32).collect();
        let tags = if fields.iter().any(|&(tag, _)| tag == 322) { [324, 325] } else { [273, 279] };
        let usual: [(u16, &[u32]); 7] = [
            (256, &[size.0]),
            (257, &[size.1]),
            (258, &[8]),
            (262, &[2]),
            (277, &[3]),
            (tags[0], &offsets),
            (tags[1], &lengths),
        ];
        self.directory(&[&usual, fields].concat(), next)
    }

    pub fn finish(mut self, first: u32) -> Vec<u8> {
        self.0[4..8].copy_from_slice(&first.to_le_bytes());
        self.0
    }
}

/// A TIFF of one [`TiffFile::picture`].
pub fn tiff_of(size: (u32, u32), chunks: &[Vec<u8>], fields: &[(u16, &[u32])]) -> Vec<u8> {
    let mut file = TiffFile::plain();
    let first = file.picture(size, chunks, fields, 0);
    file.finish(first)
}

/// A box of an ISO media file.
pub fn boxed(kind: &[u8; 4], parts: &[&[u8]]) -> Vec<u8> {
    let content = parts.concat();
    [&(content.len() as u32 + 8).to_be_bytes()[..], kind, &content].concat()
}

#[track_caller]
pub fn assert_identical(what: &str, bytes: Vec<u8>, twin: impl Into<DynamicImage>) {
    let found = entry(&Picture::from_bytes(bytes)).unwrap_or_else(|error| panic!("{what}: {error}"));
    assert!(found == entry(&pixels(twin)).unwrap(), "{what} differs from its twin");
}

/// Why a file is refused.
#[track_caller]
pub fn refusal(bytes: impl Into<Vec<u8>>) -> String {
    entry(&Picture::from_bytes(bytes)).expect_err("it was read").to_string()
}

//! Image file directories (IFDs): the structure of TIFF, BigTIFF, EXIF, MPF and most camera RAW.
//!
//! The `tiff` crate opens only a file whose first directory is a picture that it knows. `kamadak-exif`
//! follows neither BigTIFF nor sub-directories, and copies each value, however many of them overlap.

use std::collections::{HashSet, VecDeque};
use std::iter;

use super::tag;

/// More pictures than any document or stack has pages.
const MAX_DIRECTORIES: usize = 1 << 16;

/// A block that starts with a TIFF header. Offsets count from its start.
#[derive(Clone, Copy)]
pub struct Tiff<'a> {
    pub bytes: &'a [u8],
    pub little_endian: bool,
    /// The length of an offset: 4, or 8 in BigTIFF.
    offset_bytes: usize,
}

#[derive(Clone, Copy)]
pub struct Directory<'a> {
    pub tiff: Tiff<'a>,
    /// Where its first entry is.
    start: usize,
    entries: &'a [u8],
}

#[derive(Clone, Copy)]
pub struct Field<'a> {
    pub tag: u16,
    /// The number of its values' type.
    pub kind: u16,
    /// Its values as they are stored, unless their type is unknown or they lie outside the block.
    pub data: Option<&'a [u8]>,
    /// Where the values start.
    pub offset: usize,
    /// Their length, unless they lie in the entry itself.
    pub outside_bytes: Option<u64>,
    tiff: Tiff<'a>,
}

impl<'a> Tiff<'a> {
    /// Takes any magic number, since camera makers have their own.
    pub fn new(bytes: &'a [u8]) -> Option<Tiff<'a>> {
        let (little_endian, magic) = match *bytes {
            [b'I', b'I', low, high, ..] => (true, [high, low]),
            [b'M', b'M', high, low, ..] => (false, [high, low]),
            _ => return None,
        };
        Some(Tiff { bytes, little_endian, offset_bytes: if magic == [0, 43] { 8 } else { 4 } })
    }

    /// The same, for a block that may keep the prefix that it has in a JPEG.
    pub fn of_exif(bytes: &'a [u8]) -> Option<Tiff<'a>> {
        Tiff::new(bytes.strip_prefix(b"Exif\0\0").unwrap_or(bytes))
    }

    /// A maker note, which may start with its directory.
    pub fn headless(bytes: &'a [u8], little_endian: bool) -> Tiff<'a> {
        Tiff { bytes, little_endian, offset_bytes: 4 }
    }

    /// The same block, for a maker note that counts its offsets from another place.
    pub fn starting_at(self, offset: usize) -> Option<Tiff<'a>> {
        Some(Tiff { bytes: self.bytes.get(offset..)?, ..self })
    }

    pub fn slice(self, offset: u64, length: u64) -> Option<&'a [u8]> {
        self.bytes.get(offset.try_into().ok()?..offset.checked_add(length)?.try_into().ok()?)
    }

    /// Up to 8 bytes as a number, in the block's byte order.
    pub fn unsigned(self, bytes: &[u8]) -> u64 {
        let push = |number: u64, &byte: &u8| number << 8 | u64::from(byte);
        if self.little_endian { bytes.iter().rev().fold(0, push) } else { bytes.iter().fold(0, push) }
    }

    fn offset_at(self, position: usize) -> Option<u64> {
        Some(self.unsigned(self.slice(position as u64, self.offset_bytes as u64)?))
    }

    pub fn first(self) -> Option<Directory<'a>> {
        self.directory(self.offset_at(self.offset_bytes)?)
    }

    pub fn directory(self, offset: u64) -> Option<Directory<'a>> {
        let count_bytes = if self.offset_bytes == 8 { 8 } else { 2 };
        let count = self.unsigned(self.slice(offset, count_bytes)?);
        let start = offset + count_bytes;
        let entries = self.slice(start, count.checked_mul(self.entry_bytes() as u64)?)?;
        Some(Directory { tiff: self, start: start as usize, entries })
    }

    fn entry_bytes(self) -> usize {
        4 + 2 * self.offset_bytes
    }

    /// The chain of directories and their sub-directories, and whether every one could be read.
    pub fn pictures(self) -> (Vec<Directory<'a>>, bool) {
        let mut waiting: VecDeque<u64> = self.offset_at(self.offset_bytes).into_iter().collect();
        let (mut found, mut seen, mut complete) = (Vec::new(), HashSet::from([0]), true);
        // Directories that do not overlap fit in the block.
        let (mut room, mut steps) = (self.bytes.len(), 0);
        while let Some(offset) = waiting.pop_front() {
            steps += 1;
            if !seen.insert(offset) {
                continue;
            }
            let Some(directory) = self.directory(offset).filter(|found| found.entries.len() <= room) else {
                complete = false;
                continue;
            };
            room -= directory.entries.len();
            found.push(directory);
            waiting.extend(directory.integers(tag::SUB_IFDS).take(MAX_DIRECTORIES));
            waiting.extend(self.offset_at(directory.link()));
            if steps + waiting.len() > MAX_DIRECTORIES {
                return (found, false);
            }
        }
        (found, complete)
    }
}

impl<'a> Directory<'a> {
    pub fn fields(self) -> impl ExactSizeIterator<Item = Field<'a>> {
        let (tiff, width) = (self.tiff, self.tiff.offset_bytes);
        self.entries.chunks_exact(tiff.entry_bytes()).enumerate().map(move |(index, entry)| {
            let [tag, kind] = [&entry[..2], &entry[2..4]].map(|word| tiff.unsigned(word) as u16);
            let [count, value] = [&entry[4..4 + width], &entry[4 + width..]].map(|word| tiff.unsigned(word));
            let length = value_bytes(kind).and_then(|bytes| count.checked_mul(bytes as u64));
            let inline = (self.start + (index + 1) * entry.len() - width) as u64;
            let outside_bytes = length.filter(|&length| length > width as u64);
            let offset = if outside_bytes.is_some() { value } else { inline };
            let data = length.and_then(|length| tiff.slice(offset, length));
            Field { tag, kind, data, offset: offset as usize, outside_bytes, tiff }
        })
    }

    pub fn field(self, tag: u16) -> Option<Field<'a>> {
        self.fields().find(|field| field.tag == tag)
    }

    pub fn data(self, tag: u16) -> Option<&'a [u8]> {
        self.field(tag)?.data
    }

    /// A tag's values, whichever type of whole number the writer chose.
    pub fn integers(self, tag: u16) -> impl Iterator<Item = u64> + use<'a> {
        self.field(tag).into_iter().flat_map(Field::numbers).map(|number| number as u64)
    }

    pub fn integer(self, tag: u16) -> Option<u64> {
        self.integers(tag).next()
    }

    /// The offset of each strip or tile, and its length if that is stated.
    pub fn chunks(self) -> impl Iterator<Item = (u64, Option<u64>)> + use<'a> {
        let (offsets, lengths) = match self.field(tag::TILE_OFFSETS) {
            Some(_) => (tag::TILE_OFFSETS, tag::TILE_BYTE_COUNTS),
            None => (tag::STRIP_OFFSETS, tag::STRIP_BYTE_COUNTS),
        };
        self.integers(offsets).zip(self.integers(lengths).map(Some).chain(iter::repeat(None)))
    }

    /// Whether it is marked as a smaller version of another picture in the file.
    pub fn is_reduced(self) -> bool {
        self.integer(tag::SUBFILE_TYPE).is_some_and(|flags| flags & 1 != 0)
    }

    /// Whether it holds a sensor's samples: a colour filter array or linear raw data.
    pub fn is_raw(self) -> bool {
        matches!(self.integer(tag::PHOTOMETRIC), Some(32803 | 34892))
    }

    /// Where the offset of the next directory is.
    pub fn link(self) -> usize {
        self.start + self.entries.len()
    }

    /// Where the directory and its values end.
    pub fn end(self) -> usize {
        let values = self.fields().filter_map(|field| Some(field.data?.len() + field.offset));
        values.fold(self.link() + self.tiff.offset_bytes, usize::max)
    }
}

impl<'a> Field<'a> {
    /// Whether its type is one for bytes or text.
    pub fn is_bytes(self) -> bool {
        matches!(self.kind, 1 | 2 | 7 | 129)
    }

    pub fn numbers(self) -> impl Iterator<Item = f64> + use<'a> {
        let unsigned = move |bytes: &[u8]| self.tiff.unsigned(bytes);
        let signed = move |bytes: &[u8]| {
            let unused = 64 - 8 * bytes.len();
            ((unsigned(bytes) << unused) as i64 >> unused) as f64
        };
        let values = self.data.unwrap_or_default().chunks_exact(value_bytes(self.kind).unwrap_or(1));
        values.map(move |value| match self.kind {
            5 => unsigned(&value[..4]) as f64 / unsigned(&value[4..]) as f64,
            10 => signed(&value[..4]) / signed(&value[4..]),
            6 | 8 | 9 | 17 => signed(value),
            11 => f32::from_bits(unsigned(value) as u32).into(),
            12 => f64::from_bits(unsigned(value)),
            _ => unsigned(value) as f64,
        })
    }
}

/// Which of a file's pictures stands for it: the first that is not a thumbnail.
pub fn main_picture(pictures: &[Directory<'_>]) -> usize {
    pictures.iter().position(|picture| !picture.is_reduced()).unwrap_or(0)
}

/// The length of one value of a type. 129 is the UTF-8 of EXIF 3.
fn value_bytes(kind: u16) -> Option<usize> {
    match kind {
        1 | 2 | 6 | 7 | 129 => Some(1),
        3 | 8 => Some(2),
        4 | 9 | 11 | 13 => Some(4),
        5 | 10 | 12 | 16..=18 => Some(8),
        _ => None,
    }
}

//! Where camera RAW files keep their previews and their EXIF.

use super::boxes::Boxes;
use super::ifd::{Directory, Tiff};
use super::jpeg::START;
use super::tag;

/// Where a RAF file states the offset and length of its JPEG.
const RAF_POINTER: usize = 84;
/// The types of a CR3 file's `uuid` boxes for its metadata and for its middle-sized preview.
const CR3_METADATA: [u8; 16] = 0x85c0b687_820f_11e0_8111_f4ce462b6a48_u128.to_be_bytes();
const CR3_PREVIEW: [u8; 16] = 0xeaf42b5e_1c98_4b88_b9fb_b7dc406e4d16_u128.to_be_bytes();
/// Panasonic's tag for a whole JPEG.
const RW2_JPEG: u16 = 0x2e;

#[derive(Default)]
pub struct Raw<'a> {
    /// Whatever starts as a JPEG does. The sensor's samples may be among them, coded losslessly.
    pub jpegs: Vec<&'a [u8]>,
    /// The other previews, which are TIFF pictures.
    pub pictures: Vec<Directory<'a>>,
    /// The directories of EXIF tags. The first has the orientation. A RAF has them in its JPEG alone.
    pub exif: Vec<Directory<'a>>,
}

impl<'a> Raw<'a> {
    pub fn of(file: &'a [u8]) -> Raw<'a> {
        let mut raw = Raw::default();
        if let Some(tiff) = Tiff::new(file) {
            raw.read_tiff(tiff);
        } else if file.starts_with(b"FUJIFILM") {
            raw.jpegs.extend(part(file, number::<4>(file, RAF_POINTER), number::<4>(file, RAF_POINTER + 4)));
        } else {
            raw.read_cr3(file);
        }
        raw.jpegs.retain(|jpeg| jpeg.starts_with(&START));
        raw
    }

    fn read_tiff(&mut self, tiff: Tiff<'a>) {
        let (directories, _) = tiff.pictures();
        self.exif.extend(directories.first());
        self.jpegs.extend(directories.first().and_then(|&first| olympus_preview(first)));
        for directory in directories {
            self.jpegs.extend(directory.data(RW2_JPEG));
            self.jpegs.extend(pointed_to(directory, tag::JPEG_OFFSET, tag::JPEG_LENGTH));
            // Not the sensor's samples, nor a mask or a depth map. Canon leaves the colours unstated.
            let is_preview = match directory.integer(tag::PHOTOMETRIC) {
                Some(1) => directory.integer(tag::SUBFILE_TYPE) == Some(1),
                colours => matches!(colours, None | Some(2 | 6)),
            };
            if !is_preview {
                continue;
            }
            let is_one_strip =
                directory.field(tag::TILE_OFFSETS).is_none() && directory.chunks().nth(1).is_none();
            let is_jpeg = matches!(directory.integer(tag::COMPRESSION), Some(6 | 7));
            if is_jpeg && is_one_strip && directory.field(tag::JPEG_TABLES).is_none() {
                self.jpegs.extend(pointed_to(directory, tag::STRIP_OFFSETS, tag::STRIP_BYTE_COUNTS));
            } else if directory.integer(tag::BITS_PER_SAMPLE) == Some(8) {
                self.pictures.push(directory);
            }
        }
    }

    fn read_cr3(&mut self, file: &'a [u8]) {
        let uuid = |boxes: &'a [u8], wanted: &[u8]| {
            contents(boxes, b"uuid").find_map(|found| found.strip_prefix(wanted))
        };
        let preview = uuid(file, &CR3_PREVIEW).and_then(|boxes| contents(boxes.get(8..)?, b"PRVW").next());
        self.jpegs.extend(preview.and_then(|preview| preview.get(16..)));
        let Some(movie) = contents(file, b"moov").next() else { return };
        let metadata = uuid(movie, &CR3_METADATA).unwrap_or_default();
        for kind in [b"CMT1", b"CMT2"] {
            self.exif.extend(contents(metadata, kind).next().and_then(Tiff::new).and_then(Tiff::first));
        }
        // One track's only sample is the JPEG of full size.
        self.jpegs.extend(contents(movie, b"trak").filter_map(|track| first_sample(file, track)));
    }
}

fn first_sample<'a>(file: &'a [u8], track: &[u8]) -> Option<&'a [u8]> {
    let table = [b"mdia", b"minf", b"stbl"]
        .into_iter()
        .try_fold(track, |outer, kind| contents(outer, kind).next())?;
    let (offsets, lengths) = (contents(table, b"co64").next()?, contents(table, b"stsz").next()?);
    // The length of every sample, or else zero, a count and a list.
    let length = number::<4>(lengths, 4).filter(|&length| length > 0).or_else(|| number::<4>(lengths, 12));
    part(file, number::<8>(offsets, 8), length)
}

/// It is listed in the camera settings, which are a directory inside the maker note.
fn olympus_preview(first: Directory<'_>) -> Option<&[u8]> {
    let note = first.tiff.directory(first.integer(tag::EXIF_IFD)?)?.field(tag::MAKER_NOTE)?;
    // The newer two count their offsets from their own start.
    let (base, start) = match note.data? {
        name if name.starts_with(b"OM SYSTEM\0") => (note.offset, 16),
        name if name.starts_with(b"OLYMPUS\0") => (note.offset, 12),
        name if name.starts_with(b"OLYMP\0") => (0, note.offset + 8),
        _ => return None,
    };
    let tiff = first.tiff.starting_at(base)?;
    let settings = tiff.directory(start as u64)?.field(0x2020)?;
    let offset = if settings.is_bytes() { settings.offset as u64 } else { settings.numbers().next()? as u64 };
    pointed_to(tiff.directory(offset)?, 0x101, 0x102)
}

fn pointed_to(directory: Directory<'_>, offset: u16, length: u16) -> Option<&[u8]> {
    directory.tiff.slice(directory.integer(offset)?, directory.integer(length)?)
}

fn contents<'a>(boxes: &'a [u8], wanted: &'a [u8; 4]) -> impl Iterator<Item = &'a [u8]> {
    Boxes { rest: boxes }.filter_map(move |(kind, content)| (kind == wanted).then_some(content))
}

/// A big-endian number of `N` bytes.
fn number<const N: usize>(bytes: &[u8], at: usize) -> Option<usize> {
    let number = bytes.get(at..at + N)?.iter().fold(0, |number, &byte| number << 8 | u64::from(byte));
    number.try_into().ok()
}

fn part(file: &[u8], offset: Option<usize>, length: Option<usize>) -> Option<&[u8]> {
    file.get(offset?..)?.get(..length?)
}

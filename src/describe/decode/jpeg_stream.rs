//! Prepares the segments of a JPEG file for a strict decoder. No pixel is decoded here.
//!
//! Strict decoding notices missing data, but also refuses flaws that lose nothing and that real
//! cameras write: stray bytes between segments, broken metadata, or no end marker, or one id for
//! several components.

use std::borrow::Cow;

use itertools::Itertools;

use super::{damaged, truncated, unsupported};
use crate::describe::container::jpeg::{
    APP1, END, PADDING, QUANTISATION, SCAN, START, Segment, exif_among, segments, unpadded,
};
use crate::error::Result;

const RESTART: [u8; 2] = [0xff, 0xd0];
const RESTART_INTERVAL: u8 = 0xdd;
const LINE_COUNT: u8 = 0xdc;
/// Encoders write about ten. Each is a pass over the whole picture, and may take only a few bytes.
const MAX_SCANS: usize = 100;

/// No Huffman code is all ones, so a decoder that needs more data than the file has fails on these.
/// At an end marker it might go on with zeros.
static ONES: [[u8; 2]; 512] = [[0xff, 0]; 512];

impl Segment<'_> {
    /// Of the application segments, only JFIF, motion JPEG, ICC and Adobe ones bear on the pixels.
    fn is_metadata(&self) -> bool {
        match self.marker {
            0xe0 => false,
            0xe2 => !self.body.starts_with(b"ICC_PROFILE\0"),
            0xee => !self.body.starts_with(b"Adobe"),
            marker => marker >= APP1,
        }
    }

    /// For a scan: its components' ids, its first and last coefficients, and the lowest bit that it sends.
    fn scan(&self) -> Option<(impl Iterator<Item = &u8>, u8, u8, u8)> {
        let (SCAN, [_, components @ .., first, last, bits]) = (self.marker, self.body) else { return None };
        Some((components.iter().step_by(2), *first, *last, bits & 15))
    }
}

/// The first picture in a JPEG file.
pub(super) struct Stream<'a> {
    segments: Vec<Segment<'a>>,
    /// Whether the end marker was found.
    pub ended: bool,
    /// If not, the length of the run of zeros that ends the file and was left out of its last scan.
    pub last_zeros: usize,
    pub size: (u32, u32),
    pub components: usize,
    progressive: bool,
    pub lossless: bool,
    /// Whether a horizontal sampling factor is 3.
    pub has_thirds: bool,
    /// Whether components share an id, so that only their order tells them apart.
    shares_ids: bool,
}

impl<'a> Stream<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Stream<'a>> {
        let (segments, end) = segments(bytes);
        let ended = end.is_some();
        let missing =
            |what: &str| if ended { damaged(format_args!("it has no {what}")) } else { truncated() };
        let frame =
            segments.iter().find(|segment| segment.is_frame()).ok_or_else(|| missing("frame header"))?;
        let &[precision, height_high, height_low, width_high, width_low, count, ref components @ ..] =
            frame.body
        else {
            return Err(damaged("its frame header is too short"));
        };
        if precision != 8 {
            return Err(unsupported(format_args!("{precision}-bit JPEG")));
        }
        let side = |high, low| u16::from_be_bytes([high, low]).into();
        let size = (side(width_high, width_low), side(height_high, height_low));
        let (progressive, lossless, arithmetic) =
            (frame.marker & 3 == 2, frame.marker & 3 == 3, frame.marker & 8 != 0);
        let has = |marker: u8| segments.iter().any(|segment| segment.marker == marker);
        let scans = || segments.iter().filter_map(Segment::scan);
        let components = components
            .get(..3 * usize::from(count))
            .ok_or_else(|| damaged("its frame header is too short"))?;
        let has_thirds = components.iter().skip(1).step_by(3).any(|factors| factors >> 4 == 3);
        let shares_ids = !components.iter().step_by(3).all_unique();
        let refusal = match count {
            _ if frame.marker & 4 != 0 => Some("hierarchical JPEG"),
            2 | 5.. => Some("JPEG that is not of 1, 3 or 4 components"),
            _ if size.1 == 0 && has(LINE_COUNT) => Some("JPEG that states its height at its end"),
            _ if scans().count() > MAX_SCANS => Some("JPEG of over 100 scans"),
            _ if shares_ids && scans().any(|(ids, ..)| ids.count() != usize::from(count)) => {
                Some("JPEG whose scans do not tell its components apart")
            }
            _ => None,
        };
        if let Some(what) = refusal {
            return Err(unsupported(what));
        }
        if segments.iter().filter(|segment| segment.is_frame()).count() > 1 {
            return Err(damaged("it has two frame headers"));
        }
        let last_zeros = if ended || !bytes.ends_with(&PADDING) { 0 } else { bytes.len() - unpadded(bytes) };
        let stream = Stream {
            segments,
            ended,
            last_zeros,
            size,
            components: count.into(),
            progressive,
            lossless,
            has_thirds,
            shares_ids,
        };
        if !stream.segments.iter().any(|segment| segment.marker == SCAN) {
            return Err(missing("picture data"));
        }
        // An arithmetic decoder reads zeros once its data ends, so only the marker shows that all is there.
        if !ended && (arithmetic || !components.iter().step_by(3).all(|&id| stream.has_every_scan(id))) {
            return Err(truncated());
        }
        Ok(stream)
    }

    fn has_every_scan(&self, component: u8) -> bool {
        let mut finished = [false; 64];
        for (mut components, first, last, lowest_bit) in self.segments.iter().filter_map(Segment::scan) {
            if components.any(|&id| id == component) {
                if !self.progressive {
                    return true;
                }
                (first..=last.min(63)).for_each(|index| finished[usize::from(index)] = lowest_bit == 0);
            }
        }
        finished == [true; 64]
    }

    pub fn is_one_scan(&self) -> bool {
        !self.progressive && self.segments.iter().filter(|segment| segment.marker == SCAN).count() == 1
    }

    pub fn exif(&self) -> Option<&'a [u8]> {
        exif_among(&self.segments)
    }

    /// The picture alone, well formed. `means_only` says that only each block's mean will be used.
    /// `zeros` says how many of the file's last zeros to take as data.
    pub fn tidy(&self, means_only: bool, zeros: usize) -> Vec<u8> {
        // With no end marker, every scan must be decoded to learn whether the last one is whole.
        let drop_detail = means_only && self.progressive && self.ended;
        let mut parts = vec![Cow::Borrowed(&START[..])];
        for segment in self.segments.iter().filter(|segment| !segment.is_metadata()) {
            if drop_detail && segment.scan().is_some_and(|(_, first, _, _)| first > 0) {
                continue;
            }
            let mut part = Cow::Borrowed(segment.whole);
            if drop_detail
                && segment.marker == QUANTISATION
                && segment.body.len() > 64
                && segment.body[0] < 16
            {
                // Decoders blur a picture that has only its means, unless a quantiser is zero.
                // This is the first of the table's unused ones.
                part.to_mut()[6] = 0;
            }
            if self.shares_ids && (segment.is_frame() || segment.marker == SCAN) {
                // Where the first id is, and how far apart they are.
                let (first, step) = if segment.is_frame() { (10, 3) } else { (5, 2) };
                let ids = part.to_mut().iter_mut().skip(first).step_by(step).take(self.components);
                ids.zip(1..).for_each(|(id, number)| *id = number);
            }
            parts.push(part);
        }
        if !self.ended {
            parts.extend([Cow::Owned(vec![0; zeros]), Cow::Borrowed(ONES.as_flattened())]);
            // A progressive decoder is content to stop between two restart intervals, so offer it another.
            let restarts = |segment: &Segment| segment.marker == RESTART_INTERVAL && segment.body != [0, 0];
            if self.progressive && self.segments.iter().any(restarts) {
                parts.extend([&RESTART, ONES.as_flattened()].map(Cow::Borrowed));
            }
        }
        parts.push(Cow::Borrowed(&END));
        parts.concat()
    }
}

//! The segments of a JPEG file.

use bstr::ByteSlice;

pub const START: [u8; 2] = [0xff, 0xd8];
pub const END: [u8; 2] = [0xff, 0xd9];
pub const SCAN: u8 = 0xda;
pub const QUANTISATION: u8 = 0xdb;
pub const APP1: u8 = 0xe1;

/// A download that stopped may leave a file of the full length, with zeros for the rest.
pub const PADDING: [u8; 32] = [0; 32];

pub struct Segment<'a> {
    pub marker: u8,
    /// Where the marker is in the file.
    pub start: usize,
    pub body: &'a [u8],
    /// From the marker to the end of the body or, for a scan, of its coded data.
    pub whole: &'a [u8],
}

impl Segment<'_> {
    pub fn is_frame(&self) -> bool {
        matches!(self.marker, 0xc0..=0xc3 | 0xc5..=0xc7 | 0xc9..=0xcb | 0xcd..=0xcf)
    }

    pub fn end(&self) -> usize {
        self.start + self.whole.len()
    }
}

/// The whole segments of the first picture, and where its end marker is, if it has one.
pub fn segments(bytes: &[u8]) -> (Vec<Segment<'_>>, Option<usize>) {
    segments_before(bytes, END[1])
}

/// The EXIF block, which comes before the coded data.
pub fn exif(bytes: &[u8]) -> Option<&[u8]> {
    exif_among(&segments_before(bytes, SCAN).0)
}

pub fn exif_among<'a>(segments: &[Segment<'a>]) -> Option<&'a [u8]> {
    let mut candidates = segments.iter().filter(|segment| segment.marker == APP1);
    candidates.find_map(|segment| segment.body.strip_prefix(b"Exif\0\0"))
}

fn segments_before(bytes: &[u8], last: u8) -> (Vec<Segment<'_>>, Option<usize>) {
    let mut segments = Vec::new();
    let mut position = START.len();
    while let Some(start) = next_marker(bytes, position) {
        let marker = bytes[start + 1];
        if [last, END[1], START[1]].contains(&marker) {
            return (segments, (marker == last).then_some(start));
        }
        let Some(&[high, low]) = bytes.get(start + 2..start + 4) else { break };
        position = start + 2 + usize::from(u16::from_be_bytes([high, low])).max(2);
        let Some(body) = bytes.get(start + 4..position) else { break };
        if marker == SCAN {
            position = next_marker(bytes, position).unwrap_or_else(|| unpadded(bytes).max(position));
        }
        segments.push(Segment { marker, start, body, whole: &bytes[start..position] });
    }
    (segments, None)
}

/// Where the next segment starts. Stuffed bytes, fill bytes and restart markers start none.
fn next_marker(bytes: &[u8], mut position: usize) -> Option<usize> {
    loop {
        position += bytes.get(position..)?.find_byte(0xff)? + 1;
        if matches!(bytes.get(position)?, 0xc0..=0xcf | 0xd8..=0xfe) {
            return Some(position - 1);
        }
    }
}

/// Where the coded data ends, in a file with no end marker.
pub fn unpadded(bytes: &[u8]) -> usize {
    if !bytes.ends_with(&PADDING) {
        // This is half of the end marker, or of a stuffed byte.
        return bytes.len() - usize::from(bytes.ends_with(&[0xff]));
    }
    // A zero after 0xff is data.
    bytes.rfind_not_byteset([0]).map_or(0, |last| last + 1 + usize::from(bytes[last] == 0xff))
}

//! The items of a HEIC or AVIF file, which `heifer` parses.

use heifer::heifer_isobmff::boxes::Property;
use heifer::heifer_isobmff::{Error, HeifFile};

use super::boxes::Boxes;

const ALPHA_TYPES: [&str; 2] = ["urn:mpeg:mpegB:cicp:systems:auxiliary:alpha", "urn:mpeg:hevc:2015:auxid:1"];

/// Parses the whole boxes, and gives the bytes after them too: phones append data of their own.
pub fn parse(file: &[u8]) -> (Result<HeifFile<'_>, Error>, &[u8]) {
    let mut boxes = Boxes { rest: file };
    boxes.by_ref().for_each(drop);
    (HeifFile::parse(&file[..file.len() - boxes.rest.len()]), boxes.rest)
}

pub fn is_alpha(property: &Property) -> bool {
    matches!(property, Property::AuxiliaryType(kind) if ALPHA_TYPES.contains(&kind.as_str()))
}

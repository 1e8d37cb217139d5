//! The items of a HEIC or AVIF file, which `heifer` parses.

use std::iter;

use heifer::heifer_hevc_dec::nal::{NalUnit, NalUnitType};
use heifer::heifer_hevc_dec::params::Sps;
use heifer::heifer_isobmff::boxes::{ColorInfo, Property, parse_item_infos};
use heifer::heifer_isobmff::{Error, FourCC, HeifFile, ItemId};
use itertools::Itertools;

use super::av1;
use super::boxes::Boxes;

const ALPHA_TYPES: [&str; 2] = ["urn:mpeg:mpegB:cicp:systems:auxiliary:alpha", "urn:mpeg:hevc:2015:auxid:1"];
/// An identity of a grid of tiles is the deepest that real files go.
pub const MAX_DEPTH: usize = 3;
/// `heifer` joins the tables of items in quadratic time. This is room for over 10,000 tiles.
const MAX_TABLE_BYTES: usize = 512 << 10;

/// Parses the whole boxes, and gives the bytes after them too: phones append data of their own.
pub fn parse(file: &[u8]) -> (Result<HeifFile<'_>, Error>, &[u8]) {
    let mut boxes = Boxes { rest: file };
    let metas = boxes.by_ref().filter(|(kind, _)| *kind == b"meta");
    let tables = metas.flat_map(|(_, meta)| Boxes { rest: meta.get(4..).unwrap_or_default() });
    let checked = check_tables(tables);
    // The check may have stopped early.
    boxes.by_ref().for_each(drop);
    (checked.and_then(|()| HeifFile::parse(&file[..file.len() - boxes.rest.len()])), boxes.rest)
}

/// Refuses the tables of items that would cost `heifer` far more time or memory than their length.
fn check_tables<'a>(tables: impl Iterator<Item = (&'a [u8; 4], &'a [u8])>) -> Result<(), Error> {
    let mut bytes = 0;
    for (kind, table) in tables {
        bytes += match kind {
            b"iinf" | b"iloc" | b"iref" => table.len(),
            b"iprp" => {
                Boxes { rest: table }.filter(|(kind, _)| *kind == b"ipma").map(|(_, links)| links.len()).sum()
            }
            _ => 0,
        };
        if bytes > MAX_TABLE_BYTES {
            return Err(Error::Unimplemented("so many items"));
        }
        // With no bytes for an extent's offset and length, six bytes can list 65,535 extents.
        if kind == b"iloc" && table.get(4) == Some(&0) {
            return Err(Error::Unimplemented("items of no stated length"));
        }
        if kind == b"iinf" && !parse_item_infos(table)?.iter().map(|item| item.id).all_unique() {
            return Err(Error::InvalidBox { box_type: FourCC(*kind), reason: "two items have one id" });
        }
    }
    Ok(())
}

pub fn is_alpha(property: &Property) -> bool {
    matches!(property, Property::AuxiliaryType(kind) if ALPHA_TYPES.contains(&kind.as_str()))
}

/// An item, its first input, that one's first input, and so on. They may form a loop.
fn first_inputs(file: &HeifFile<'_>, id: ItemId) -> impl Iterator<Item = ItemId> {
    iter::successors(Some(id), |&id| file.referenced_items(id, b"dimg").first().copied()).take(MAX_DEPTH + 1)
}

/// The colour properties of an item, and then those of its first tile.
pub fn colours<'a>(file: &'a HeifFile<'_>, id: ItemId) -> impl Iterator<Item = &'a ColorInfo> {
    let properties = first_inputs(file, id).flat_map(|id| file.item_properties(id).into_iter().flatten());
    properties.filter_map(|property| match property {
        Property::Color(ColorInfo::Icc(icc)) if icc.is_empty() => None,
        Property::Color(colour) => Some(colour),
        _ => None,
    })
}

/// The primaries and transfer curve that the codec's own header names. They count if the container names none.
pub fn coded_colours(file: &HeifFile<'_>, id: ItemId) -> Option<(u8, u8)> {
    let coded = first_inputs(file, id).last()?;
    let Some(config) = file.hevc_config(coded).ok()? else {
        return av1::code_points(&file.item_data(coded).ok()?);
    };
    let mut units = config.nal_units.iter().filter_map(|unit| NalUnit::parse(unit).ok());
    let vui = Sps::parse(&units.find(|unit| unit.header.unit_type == NalUnitType::Sps)?.rbsp).ok()?.vui?;
    Some((vui.colour_primaries, vui.transfer_characteristics))
}

//! What a HEIC or AVIF file holds in its items and boxes, and after them.

use std::collections::HashSet;

use bstr::ByteSlice;
use heifer::heifer_isobmff::boxes::{ColorInfo, ConstructionMethod, Property};
use heifer::heifer_isobmff::{HeifFile, Item, ItemId, is_image_item};
use itertools::Itertools;

use super::inventory::Inventory;
use super::{Coding, Topic, exif, gamut, xmp};
use crate::describe::container::boxes::Boxes;
use crate::describe::container::heif::{coded_colours, colours, is_alpha, parse};

pub(super) fn read(inventory: &mut Inventory<'_>) -> Option<()> {
    inventory.contents.coding = Coding::Lossy;
    for (kind, content) in (Boxes { rest: inventory.file }) {
        match kind {
            b"ftyp" | b"meta" | b"mdat" => {}
            b"moov" => inventory.whole_file(Topic::Pictures),
            b"mpvd" => inventory.opaque(Topic::Video, kind, content),
            _ => inventory.opaque(Topic::Trailer, kind, content),
        }
    }
    let (file, trailer) = parse(inventory.file);
    inventory.trailer(trailer);
    let file = file.ok()?;

    read_unclaimed(inventory, &file);
    if colours(&file, file.primary_id).next().is_none()
        && let Some((primaries, transfer)) = coded_colours(&file, file.primary_id)
    {
        gamut::read_code_points(inventory, primaries, transfer);
    }

    let mut shown = with_inputs(&file, [file.primary_id]);
    let has_alpha = |&id: &ItemId| file.item_properties(id).is_ok_and(|mut all| all.any(is_alpha));
    let alpha = with_inputs(&file, attached(&file, b"auxl", &shown).filter(has_alpha));
    inventory.contents.may_hide_precision = !alpha.is_empty();
    let thumbnails = with_inputs(&file, attached(&file, b"thmb", &shown));
    let mut properties = HashSet::new();
    for item in file.items.iter().filter(|item| shown.contains(&item.id)) {
        // Tiles share their properties.
        for property in item.properties.iter().filter(|link| link.index > 0 && properties.insert(link.index))
        {
            read_property(inventory, &file.properties[usize::from(property.index) - 1]);
        }
    }
    shown.extend(alpha.into_iter().chain(thumbnails));
    let auxiliaries = file.references.iter().filter(|link| link.ref_type.0 == *b"auxl").map(|link| link.from);
    let tone_maps = file.items.iter().filter(|item| item.item_type.0 == *b"tmap").map(|item| item.id);
    let is_gain_map = |&id: &ItemId| {
        let named = |property: &Property| matches!(property, Property::AuxiliaryType(kind) if kind.contains("gainmap"));
        file.item_properties(id).is_ok_and(|mut all| all.any(named))
    };
    let gain_maps = with_inputs(&file, auxiliaries.clone().filter(is_gain_map).chain(tone_maps));
    let auxiliaries = with_inputs(&file, auxiliaries);
    for item in file.items.iter().filter(|item| !shown.contains(&item.id)) {
        let topic = match item.id {
            id if gain_maps.contains(&id) => Topic::GainMap,
            id if auxiliaries.contains(&id) => Topic::Auxiliary,
            _ if is_image_item(item.item_type) => Topic::Pictures,
            _ => Topic::Other,
        };
        read_item(inventory, &file, item, topic)?;
    }
    Some(())
}

/// The bytes of `mdat` boxes that belong to no item.
fn read_unclaimed(inventory: &mut Inventory<'_>, file: &HeifFile<'_>) {
    let bytes = inventory.file;
    let locations = file.items.iter().filter_map(|item| item.location.as_ref());
    let extents = locations
        .filter(|place| place.construction_method == ConstructionMethod::File)
        .flat_map(|place| &place.extents);
    // A length of zero reaches to the end.
    let ranges = extents.map(|part| {
        (part.offset, if part.length == 0 { u64::MAX } else { part.offset.saturating_add(part.length) })
    });
    let mut claimed = ranges.sorted().peekable();
    let (mut boxes, mut position) = (Boxes { rest: bytes }, 0);
    while let Some((kind, content)) = boxes.next() {
        let end = (bytes.len() - boxes.rest.len()) as u64;
        position = position.max(end - if kind == b"mdat" { content.len() as u64 } else { 0 });
        while position < end {
            let (from, to) = claimed.next_if(|&(from, _)| from < end).unwrap_or((end, end));
            if from > position {
                inventory.trailer(&bytes[position as usize..from as usize]);
            }
            position = position.max(to);
        }
    }
}

/// The items that point to any of `targets` by this kind of reference.
fn attached(file: &HeifFile<'_>, kind: &[u8; 4], targets: &HashSet<ItemId>) -> impl Iterator<Item = ItemId> {
    let links = file.references.iter().filter(move |link| link.ref_type.0 == *kind);
    links.filter(|link| link.to.iter().any(|id| targets.contains(id))).map(|link| link.from)
}

/// These items, and the tiles or pictures that they are derived from.
fn with_inputs(file: &HeifFile<'_>, items: impl IntoIterator<Item = ItemId>) -> HashSet<ItemId> {
    let (mut waiting, mut found) = (Vec::from_iter(items), HashSet::new());
    while let Some(id) = waiting.pop() {
        if found.insert(id) {
            waiting.extend(file.referenced_items(id, b"dimg"));
        }
    }
    found
}

fn read_property(inventory: &mut Inventory<'_>, property: &Property) {
    match property {
        Property::Color(ColorInfo::Icc(icc)) => gamut::read_icc(inventory, icc),
        &Property::Color(ColorInfo::Nclx { primaries, transfer, .. }) => {
            gamut::read_code_points(inventory, primaries as u8, transfer as u8);
        }
        Property::HevcConfig(config) => inventory.contents.is_deep |= config.bit_depth_luma > 8,
        Property::Unknown(kind, content) => match &kind.0 {
            b"av1C" => inventory.contents.is_deep |= content.get(2).is_some_and(|flags| flags & 0x40 != 0),
            // The shape of a pixel, light levels, layers and the modification time.
            b"pasp" | b"clli" | b"mdcv" | b"amve" | b"a1op" | b"a1lx" | b"lsel" | b"mdft" => {}
            b"udes" | b"altt" => inventory.opaque(Topic::Notes, kind.0, content),
            _ => inventory.opaque(Topic::Other, kind.0, content),
        },
        _ => {}
    }
}

fn read_item(inventory: &mut Inventory<'_>, file: &HeifFile<'_>, item: &Item, topic: Topic) -> Option<()> {
    let data = file.item_data(item.id).ok()?;
    inventory.spend(data.len())?;
    match &item.item_type.0 {
        b"Exif" => exif::read(inventory, crate::describe::container::boxes::exif(&data)),
        b"mime" if data.contains_str("rdf:RDF") => xmp::read(inventory, &data),
        kind => inventory.add(topic, kind, data),
    }
    Some(())
}

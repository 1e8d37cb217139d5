//! How far a file's colour space reaches beyond sRGB.
//!
//! A space is one fact for each well-known space that it covers, so a wider one holds a superset.

use moxcms::{Chromaticity, ColorPrimaries, ColorProfile, DataColorSpace, Matrix3d, XyY};

use super::Topic;
use super::inventory::Inventory;

/// How far below zero a primary may fall in a space that still covers it, in linear light. Profiles of
/// one space differ by under 0.005; the red of Display P3 falls 0.042 outside sRGB.
const TOLERANCE: f64 = 0.02;

const WIDE: [(&str, ColorPrimaries); 3] = [
    ("Display P3", ColorPrimaries::DISPLAY_P3),
    ("Adobe RGB", ColorPrimaries::ADOBE_RGB),
    ("BT.2020", ColorPrimaries::BT_2020),
];

pub(super) fn read_icc(inventory: &mut Inventory<'_>, icc: &[u8]) {
    let Ok(profile) = ColorProfile::new_from_slice(icc) else {
        return inventory.opaque(Topic::Unreadable, "icc", icc);
    };
    if let Some(code_points) = profile.cicp {
        read_transfer(inventory, code_points.transfer_characteristics as u8);
    }
    match profile.color_space {
        DataColorSpace::Gray => {}
        DataColorSpace::Rgb if profile.is_matrix_shaper() => {
            read_colorants(inventory, profile.colorant_matrix())
        }
        _ => inventory.add(Topic::Gamut, "icc", icc),
    }
}

/// The primaries and transfer curve, by their numbers in ITU-T H.273.
pub(super) fn read_code_points(inventory: &mut Inventory<'_>, primaries: u8, transfer: u8) {
    read_transfer(inventory, transfer);
    match primaries {
        // BT.709, unspecified, and the two of BT.601, which viewers take as sRGB.
        0..=2 | 5..=7 => {}
        9 => read_colorants(inventory, colorants(moxcms::WHITE_POINT_D65, ColorPrimaries::BT_2020)),
        12 => read_colorants(inventory, colorants(moxcms::WHITE_POINT_D65, ColorPrimaries::DISPLAY_P3)),
        _ => inventory.add(Topic::Gamut, "primaries", [primaries]),
    }
}

/// The x and y of white, red, green and blue.
pub(super) fn read_chromaticities(inventory: &mut Inventory<'_>, points: [[f32; 2]; 4]) {
    let [white, red, green, blue] = points.map(|[x, y]| Chromaticity::new(x, y));
    read_colorants(inventory, colorants(white.to_xyyb(), ColorPrimaries { red, green, blue }));
}

pub(super) fn read_adobe_rgb(inventory: &mut Inventory<'_>) {
    read_colorants(inventory, colorants(moxcms::WHITE_POINT_D65, ColorPrimaries::ADOBE_RGB));
}

/// Inks cannot be had back from their RGB.
pub(super) fn read_cmyk(inventory: &mut Inventory<'_>) {
    inventory.add(Topic::Gamut, "space", "CMYK");
}

fn read_transfer(inventory: &mut Inventory<'_>, transfer: u8) {
    // PQ and HLG.
    if matches!(transfer, 16 | 18) {
        inventory.add(Topic::Gamut, "space", "high dynamic range");
        inventory.contents.is_deep = true;
    }
}

fn read_colorants(inventory: &mut Inventory<'_>, ours: Matrix3d) {
    if covers(colorants(moxcms::WHITE_POINT_D65, ColorPrimaries::BT_709), ours) {
        return;
    }
    let mut is_known = false;
    for (name, primaries) in WIDE {
        let known = colorants(moxcms::WHITE_POINT_D65, primaries);
        if covers(ours, known) {
            inventory.add(Topic::Gamut, "space", name);
            is_known |= covers(known, ours);
        }
    }
    if !is_known {
        let hundredths = ours.v.map(|row| row.map(|value| (100.0 * value).round() as i32));
        inventory.add(Topic::Gamut, "colorants", format!("{hundredths:?}"));
    }
}

/// From linear RGB to the XYZ of ICC profiles.
fn colorants(white: XyY, primaries: ColorPrimaries) -> Matrix3d {
    let mut profile = ColorProfile::default();
    profile.update_rgb_colorimetry(white, primaries);
    profile.colorant_matrix()
}

fn covers(outer: Matrix3d, inner: Matrix3d) -> bool {
    outer.inverse().mat_mul(inner).v.as_flattened().iter().all(|&share| share > -TOLERANCE)
}

//! The colour spaces that ITU-T H.273 names by number, high dynamic range included.

use moxcms::{CicpColorPrimaries, ColorPrimaries, ColorProfile, ToneReprCurve, TransferCharacteristics};

const PQ: u8 = 16;
const HLG: u8 = 18;

pub(super) fn is_high_dynamic_range(transfer: u8) -> bool {
    matches!(transfer, PQ | HLG)
}

/// The profile of a pair of code points. Whatever is unspecified or unknown is taken from sRGB.
pub(super) fn profile(primaries: u8, transfer: u8) -> Option<ColorProfile> {
    let mut profile = ColorProfile::new_srgb();
    if let Ok(primaries) = CicpColorPrimaries::try_from(primaries).and_then(ColorPrimaries::try_from) {
        profile.update_rgb_colorimetry(moxcms::WHITE_POINT_D65, primaries);
    }
    // Otherwise sRGB's own code points would overrule the curves.
    profile.cicp = None;
    let curve = match transfer {
        PQ => tone_mapped(pq_light),
        HLG => tone_mapped(hlg_light),
        // Gamma 2.2, gamma 2.8 and linear.
        4 | 5 | 8 => TransferCharacteristics::try_from(transfer).ok()?.try_into().ok()?,
        // Browsers show the video curves of BT.709, BT.601 and BT.2020 as sRGB's.
        _ => return Some(profile),
    };
    [profile.red_trc, profile.green_trc, profile.blue_trc] = [(); 3].map(|()| Some(curve.clone()));
    Some(profile)
}

/// `light` gives 1 for diffuse white. Light up to a knee is kept, and the rest is squeezed below 1.
fn tone_mapped(light: fn(f64) -> f64) -> ToneReprCurve {
    const KNEE: f64 = 0.75;
    let point = |signal: u8| {
        let light = light(f64::from(signal) / 255.0);
        let over = (light - KNEE).max(0.0) / (1.0 - KNEE);
        ((light.min(KNEE) + (1.0 - KNEE) * over / (1.0 + over)) * 65535.0).round() as u16
    };
    ToneReprCurve::Lut((0..=255).map(point).collect())
}

/// SMPTE ST 2084, with diffuse white at 203 cd/m².
fn pq_light(signal: f64) -> f64 {
    let power = signal.powf(1.0 / 78.84375);
    ((power - 0.8359375).max(0.0) / (18.8515625 - 18.6875 * power)).powf(16384.0 / 2610.0) * 10_000.0 / 203.0
}

/// Hybrid log-gamma on a display of gamma 1.2, with diffuse white at a signal of 75%.
fn hlg_light(signal: f64) -> f64 {
    let scene = |signal: f64| match signal {
        ..=0.5 => signal * signal / 3.0,
        _ => (((signal - 0.55991073) / 0.17883277).exp() + 0.28466892) / 12.0,
    };
    (scene(signal) / scene(0.75)).powf(1.2)
}

//! Makes a picture with alpha opaque.
//!
//! The backdrop is white, as it is in most viewers and flattened copies. A picture whose visible
//! part is itself white would vanish on that, so it alone is put on black.

/// The visible part counts as white if its root mean square distance from white is under this.
const NEARLY_WHITE: f64 = 20.0;

/// Blends each pixel's colour with the backdrop. The last of the `N` channels is straight alpha, and is kept.
pub(super) fn flatten<const N: usize>(pixels: &mut [[u8; N]]) {
    if pixels.iter().fold(255, |least, pixel| least & pixel[N - 1]) == 255 {
        return;
    }
    // What would show on white, beside what would if the same shape were black.
    let (mut ink, mut visible) = (0_u64, 0_u64);
    for pixel in pixels.iter() {
        let alpha = u64::from(pixel[N - 1]);
        let distance = u64::from(255 - pixel[..N - 1].iter().fold(255, |least, &sample| sample.min(least)));
        visible += alpha * alpha;
        ink += (alpha * distance / 255).pow(2);
    }
    let backdrop = if (ink as f64) < visible as f64 * (NEARLY_WHITE / 255.0).powi(2) { 0 } else { 255 };
    for pixel in pixels {
        let alpha = u16::from(pixel[N - 1]);
        for sample in &mut pixel[..N - 1] {
            *sample = ((u16::from(*sample) * alpha + backdrop * (255 - alpha) + 127) / 255) as u8;
        }
    }
}

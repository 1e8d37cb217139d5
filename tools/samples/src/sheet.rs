//! A sheet to paint on, 4 units wide and 3 high, with y downwards. Colours are `0xRRGGBB`.

use image::imageops::{self, FilterType};
use image::{Rgb, RgbImage};

/// Pixels to a unit while painting, which is three times the final number, for smooth edges.
const DENSITY: u32 = 240;

pub struct Sheet(RgbImage);

fn channels(colour: u32) -> [u8; 3] {
    let [_, red, green, blue] = colour.to_be_bytes();
    [red, green, blue]
}

impl Sheet {
    /// A sheet that fades from one colour at the top to another at the bottom.
    pub fn new(top: u32, bottom: u32) -> Sheet {
        let mut sheet = Sheet(RgbImage::from_pixel(4 * DENSITY, 3 * DENSITY, Rgb(channels(top))));
        sheet.wash(bottom, |_, y| y / 3.0);
        sheet
    }

    /// Lays on a colour, as thickly as `cover` says: from 0 to 1.
    pub fn wash(&mut self, colour: u32, cover: impl Fn(f32, f32) -> f32) {
        for (x, y, pixel) in self.0.enumerate_pixels_mut() {
            let cover = cover(x as f32 / DENSITY as f32, y as f32 / DENSITY as f32).clamp(0.0, 1.0);
            for (old, new) in pixel.0.iter_mut().zip(channels(colour)) {
                *old = (f32::from(*old) * (1.0 - cover) + f32::from(new) * cover).round() as u8;
            }
        }
    }

    pub fn fill(&mut self, colour: u32, inside: impl Fn(f32, f32) -> bool) {
        self.wash(colour, |x, y| u8::from(inside(x, y)).into());
    }

    pub fn oval(&mut self, colour: u32, centre: (f32, f32), radii: (f32, f32)) {
        self.fill(colour, |x, y| ((x - centre.0) / radii.0).hypot((y - centre.1) / radii.1) < 1.0);
    }

    pub fn disc(&mut self, colour: u32, centre: (f32, f32), radius: f32) {
        self.oval(colour, centre, (radius, radius));
    }

    pub fn block(&mut self, colour: u32, (left, top): (f32, f32), (right, bottom): (f32, f32)) {
        self.fill(colour, |x, y| (left..right).contains(&x) && (top..bottom).contains(&y));
    }

    /// A triangle that stands on its base.
    pub fn peak(&mut self, colour: u32, tip: (f32, f32), base: f32, slope: f32) {
        self.fill(colour, |x, y| y < base && y - tip.1 > (x - tip.0).abs() * slope);
    }

    /// Fills everything below a rolling line.
    pub fn hills(&mut self, colour: u32, level: f32, height: f32, phase: f32) {
        self.fill(colour, |x, y| {
            y > level + height * ((1.3 * x + phase).sin() + 0.35 * (3.1 * x + 2.0 * phase).sin())
        });
    }

    pub fn stars(&mut self, seed: u64) {
        let mut rng = fastrand::Rng::with_seed(seed);
        for _ in 0..40 {
            self.disc(0xf4f1de, (4.0 * rng.f32(), 3.0 * rng.f32()), 0.008 + 0.012 * rng.f32());
        }
    }

    pub fn finish(self) -> RgbImage {
        imageops::resize(&self.0, 320, 240, FilterType::Triangle)
    }
}

//! What shows through a transparent picture.

use image::{ImageFormat, RgbImage, Rgba, RgbaImage};
use quipdb::Picture;

use crate::support::{assert_same, distance, entry, pixels, saved, scene};

/// The scene inside a soft disc, over a hidden colour.
fn cut_out(hidden: [u8; 3]) -> RgbaImage {
    let scene = scene(150, 110);
    RgbaImage::from_fn(150, 110, |x, y| {
        let alpha = ((45.0 - (x as f32 - 70.0).hypot(y as f32 - 50.0)) * 40.0) as u8;
        let [red, green, blue] = if alpha == 0 { hidden } else { scene[(x, y)].0 };
        Rgba([red, green, blue, alpha])
    })
}

#[test]
fn hidden_colour_never_counts() {
    let [a, b] =
        [[0; 3], [255, 0, 255]].map(|hidden| Picture::from_bytes(saved(cut_out(hidden), ImageFormat::Png)));
    assert_eq!(entry(&a).unwrap(), entry(&b).unwrap());
    let [a, b] = [0, 255].map(|hidden| Picture::from_pixels(1, 1, vec![hidden, 0]).unwrap());
    assert_eq!(entry(&a).unwrap(), entry(&b).unwrap());
}

#[test]
fn a_cut_out_matches_its_copy_flattened_on_white() {
    let image = cut_out([0, 255, 0]);
    let flat = pixels(RgbImage::from_fn(150, 110, |x, y| {
        let [red, green, blue, alpha] = image[(x, y)].0.map(f32::from);
        [red, green, blue].map(|sample| (255.0 + (sample - 255.0) * alpha / 255.0).round() as u8).into()
    }));
    for format in [ImageFormat::Png, ImageFormat::WebP, ImageFormat::Tiff] {
        assert_same(&format!("{format:?}"), saved(image.clone(), format), &flat);
    }
    #[cfg(feature = "heic")]
    assert_same("HEIC", crate::support::heic(image, &Default::default()), &flat);
}

#[test]
fn a_page_of_text_with_clear_corners_stays_on_white() {
    let page = |corner: u8| {
        let pixel = |x: u32, y: u32| {
            if x + y < 40 { [255, corner] } else { [if y % 40 == 20 { 0 } else { 255 }, 255] }
        };
        pixels(image::GrayAlphaImage::from_fn(200, 200, |x, y| pixel(x, y).into()))
    };
    assert_eq!(entry(&page(0)).unwrap(), entry(&page(255)).unwrap());
}

#[test]
fn shapes_of_one_colour_stay_apart() {
    let disc = |x: f32, y: f32| 30.0 - (x - 50.0).hypot(y - 50.0);
    let bar = |x: f32, _: f32| 6.0 - (x - 30.3).abs();
    for (shade, dark_fringe) in [(255, false), (255, true), (245, false), (0, false)] {
        let [disc, bar] = [disc, bar].map(|inside: fn(f32, f32) -> f32| {
            pixels(RgbaImage::from_fn(100, 100, |x, y| {
                let alpha = (inside(x as f32, y as f32) * 255.0) as u8;
                let shade = if dark_fringe { alpha } else { shade };
                Rgba([shade, shade, shade, alpha])
            }))
        });
        assert!(distance(&disc, &bar) > 0.1, "shade {shade}, dark fringe {dark_fringe}");
    }
}

//! Samples of more than 8 bits, in whichever part of their range they lie.

use image::{GrayImage, ImageBuffer, ImageFormat, Luma, LumaA, RgbImage, imageops};
use quipdb::Picture;

use crate::support::{assert_identical, assert_same, pixels, saved, scene, tiff_of};

/// It runs from black to white.
fn grey() -> GrayImage {
    let mut grey = imageops::grayscale(&scene(90, 70));
    (*grey)[..2].copy_from_slice(&[0, 255]);
    grey
}

fn file<const N: usize>(format: u32, sample: impl Fn(f64) -> [u8; N]) -> Vec<u8> {
    let strip = grey().iter().flat_map(|&byte| sample(byte.into())).collect();
    tiff_of((90, 70), &[strip], &[(258, &[8 * N as u32]), (262, &[1]), (277, &[1]), (339, &[format])])
}

#[test]
fn every_type_of_sample_shows_its_picture_on_any_usual_scale() {
    let cases = [
        ("8 bits in 16", file(1, |v| (v as u16).to_le_bytes())),
        ("10 bits in 16", file(1, |v| ((v * 1023.0 / 255.0) as u16).to_le_bytes())),
        ("12 bits in 16", file(1, |v| ((v * 4095.0 / 255.0) as u16).to_le_bytes())),
        ("a narrow band", file(1, |v| (29_000 + 5 * v as u16).to_le_bytes())),
        ("u32", file(1, |v| (v as u32 * 0x0101_0101).to_le_bytes())),
        ("16 bits in 64", file(1, |v| (v as u64 * 257).to_le_bytes())),
        ("i8", file(2, |v| ((v - 128.0) as i8).to_le_bytes())),
        ("i16 above zero", file(2, |v| ((v * 128.0) as i16).to_le_bytes())),
        ("all of i16", file(2, |v| ((v * 257.0 - 32768.0) as i16).to_le_bytes())),
        ("a scanner's units", file(2, |v| ((v * 16.0 - 1024.0) as i16).to_le_bytes())),
        ("i32 below zero", file(2, |v| ((v * 3.0 - 9000.0) as i32).to_le_bytes())),
        ("i64", file(2, |v| (v as i64).to_le_bytes())),
        ("f16", file(3, |v| half::f16::from_f64(v / 255.0).to_le_bytes())),
        ("f64", file(3, |v| (v / 255.0).to_le_bytes())),
        ("tiny floats", file(3, |v| (v as f32 * 1e-7).to_le_bytes())),
        ("floats about zero", file(3, |v| (v as f32 / 127.5 - 1.0).to_le_bytes())),
        ("decibels", file(3, |v| (v as f32 / 4.0 - 90.0).to_le_bytes())),
        ("kelvins", file(3, |v| (v as f32 / 25.0 + 290.0).to_le_bytes())),
        ("heights with a gap", file(3, |v| (if v == 0.0 { -9999.0 } else { v as f32 * 9.0 }).to_le_bytes())),
    ];
    for (what, file) in cases {
        assert_same(what, file, &pixels(grey()));
    }
}

#[test]
fn alpha_has_a_scale_of_its_own() {
    let grey = grey();
    let twin = ImageBuffer::from_fn(90, 70, |x, y| LumaA([grey[(x, y)][0], if x < 30 { 85 } else { 255 }]));
    let deep = ImageBuffer::from_fn(90, 70, |x, y| {
        let [grey, alpha] = twin[(x, y)].0.map(u16::from);
        LumaA([grey * 16, alpha * 257])
    });
    assert_same("12 bits and alpha", saved(deep, ImageFormat::Png), &pixels(twin));
}

#[test]
fn a_picture_that_is_only_dark_or_plain_stays_so() {
    let grey = grey();
    let with =
        |sample: fn(u16) -> u16| ImageBuffer::from_fn(90, 70, |x, y| Luma([sample(grey[(x, y)][0].into())]));
    let samples: [fn(u16) -> u16; 3] = [|byte| byte * 20, |byte| byte / 32 * 257, |_| 30_000];
    for (index, sample) in samples.into_iter().enumerate() {
        let twin =
            GrayImage::from_fn(90, 70, |x, y| [((sample(grey[(x, y)][0].into()) + 128) / 257) as u8].into());
        assert_identical(&format!("picture {index}"), saved(with(sample), ImageFormat::Png), twin);
    }
    let wall = ImageBuffer::from_fn(90, 70, |x, _| image::Rgb([100 * 257 + x as u16; 3]));
    assert_identical("a wall", saved(wall, ImageFormat::Png), RgbImage::from_pixel(90, 70, [100; 3].into()));
    let overshoot = file(3, |v| (if v == 0.0 { -0.4 } else { v as f32 / 255.0 }).to_le_bytes());
    assert_identical("a float below zero", overshoot, grey.clone());
    let nothing = file(3, |_| f32::NAN.to_le_bytes());
    assert_same("no numbers", nothing, &Picture::from_pixels(90, 70, vec![0; 90 * 70]).unwrap());
}

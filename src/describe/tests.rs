//! What other modules rely on and the public API cannot reach.

use std::path::Path;

use image::codecs::png::PngEncoder;
use image::{ExtendedColorType, ImageEncoder, RgbImage, imageops};

use super::{Describer, Kind, Picture, kind};
use crate::model::{Builtin, Rect, Schema, Transform};

/// Blocks of random colour, so that every frequency and direction has something in it.
fn blocks(seed: u64, width: u32, height: u32) -> RgbImage {
    let mut rng = fastrand::Rng::with_seed(seed);
    let small = RgbImage::from_fn(11, 7, |_, _| [rng.u8(..), rng.u8(..), rng.u8(..)].into());
    imageops::resize(&small, width, height, imageops::FilterType::Nearest)
}

fn picture(image: &RgbImage) -> Picture {
    Picture::from_pixels(image.width(), image.height(), image.to_vec()).unwrap()
}

#[test]
fn every_symmetry_predicts_the_transformed_canvas_exactly() {
    let schema = Schema::new(3, Builtin::ALL.map(|builtin| builtin.spec().with_levels(0..=2))).unwrap();
    let describer = Describer::new(&schema);
    for (seed, transform) in itertools::iproduct!(0..8, Transform::ALL) {
        let canvas = picture(&blocks(seed, 97, 83)).canvas(64).unwrap();
        let [after, before] =
            [canvas.transformed(transform), canvas].map(|c| describer.describe_canvases(&[c]));
        for spec in schema.features() {
            let [before, after] = [&before, &after].map(|descriptor| descriptor.bytes(spec).unwrap());
            for node in spec.nodes() {
                assert_eq!(
                    spec.symmetry().unwrap().apply(transform, spec.vector(before, node)),
                    spec.vector(after, transform.node(node)),
                    "seed {seed}, {transform}, {spec}, node {node}"
                );
            }
        }
    }
}

#[test]
fn a_transformed_canvas_is_the_canvas_of_the_transformed_picture() {
    let image = blocks(1, 90, 50);
    for transform in Transform::ALL {
        let start = if transform.mirrors() { imageops::flip_horizontal(&image) } else { image.clone() };
        let moved = (0..transform.quarter_turns()).fold(start, |image, _| imageops::rotate90(&image));
        let canvas = picture(&image).canvas(32).unwrap();
        assert_eq!(canvas.transformed(transform), picture(&moved).canvas(32).unwrap(), "{transform}");
    }
}

#[test]
fn a_part_is_the_same_as_a_cut_out_in_every_orientation() {
    let stored = blocks(2, 120, 80);
    let part = Rect { x: 0.25, y: 0.125, width: 0.5, height: 0.25 };
    for tag in 1..=8 {
        let mut png = Vec::new();
        let mut encoder = PngEncoder::new(&mut png);
        let exif = [&b"II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0"[..], &[tag], &[0; 7]].concat();
        encoder.set_exif_metadata(exif).unwrap();
        encoder.write_image(&stored, 120, 80, ExtendedColorType::Rgb8).unwrap();
        let mut upright = image::DynamicImage::from(stored.clone());
        upright.apply_orientation(image::metadata::Orientation::from_exif(tag).unwrap());
        let (width, height) = (upright.width(), upright.height());
        let cut = upright.crop_imm(width / 4, height / 8, width / 2, height / 4).into_rgb8();

        let canvas = Picture::from_bytes(png).canvas_of(part, 16).unwrap();
        assert_eq!(canvas.pixels(), picture(&cut).canvas(16).unwrap().pixels(), "orientation {tag}");
        assert_eq!(canvas.source_size(), (width, height));
    }
}

#[test]
fn a_part_of_a_canvas_is_that_part_of_the_picture() {
    let picture = picture(&blocks(3, 64, 64));
    let part = Rect { x: 0.3, y: 0.1, width: 0.45, height: 0.9 };
    assert_eq!(picture.canvas(64).unwrap().resized(part, 20), picture.canvas_of(part, 20).unwrap());
}

#[test]
fn content_decides_the_kind_and_the_name_only_settles_doubt() {
    let cases: [(&[u8], &str, Kind); 15] = [
        (b"\xff\xd8\xff\xe0", "notes.txt", Kind::Readable),
        (b"\xff\xd8\xff\xe0", "preview.nef", Kind::Readable),
        (b"\x89PNG\r\n\x1a\n", "no-extension", Kind::Readable),
        (b"II*\0\x08\0\0\0", "scan.tif", Kind::Readable),
        (b"II\x1a\0\0\0HEAPCCDR", "shot.crw", Kind::Unsupported("camera RAW")),
        (b"II*\0\x10\0\0\0CR\x02\0", "misnamed.txt", Kind::Readable),
        (b"\0\0\0\x18ftypcrx \0\0\0\x01crx isom", "shot.cr3", Kind::Readable),
        (b"8BPS\0\x01", "layers.psd", Kind::Unsupported("Photoshop")),
        (b"<?xml version=\"1.0\"?><svg>", "logo.svg", Kind::Unsupported("SVG")),
        (b"<html>404</html>", "failed.JPG", Kind::Readable),
        (b"", "arriving.png", Kind::Readable),
        (b"", "empty", Kind::Other),
        (b"BMW service history, 2019 to 2024", "car.txt", Kind::Other),
        (b"P1 2 bugs are open", "todo.txt", Kind::Other),
        (b"\0\0\0\x14ftypmp42\0\0\0\0isom\0\0\0\x08avif", "film.mp4", Kind::Other),
    ];
    for (head, name, expected) in cases {
        assert_eq!(kind(head, Path::new(name)), expected, "{name}");
    }
}

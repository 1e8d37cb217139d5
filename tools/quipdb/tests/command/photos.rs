//! Real photographs, and altered copies of them.

use std::fs::File;
use std::path::{Path, PathBuf};

use image::codecs::jpeg::JpegEncoder;
use image::imageops::{self, FilterType};
use image::{DynamicImage, ImageDecoder, ImageEncoder, ImageReader, RgbImage};
use rayon::prelude::*;
use serde_json::{Value, json};

use crate::sandbox::{Ran, Sandbox};

struct Photos {
    sandbox: Sandbox,
    originals: Vec<PathBuf>,
}

impl Photos {
    fn new() -> Photos {
        let (sandbox, folder) =
            (Sandbox::new(), Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/data/photos"));
        assert_eq!(Ran::of(sandbox.command("add --json").arg(folder)).json(0)[0]["added"], 1450);
        let originals =
            sandbox.json("list").iter().map(|record| record["key"].as_str().unwrap().into()).collect();
        Photos { sandbox, originals }
    }

    /// Saves an altered copy of each photo as a JPEG. Like an editor, it keeps the colour profile.
    fn copy(&self, alter: impl Fn(usize, RgbImage) -> RgbImage + Sync) {
        self.originals.par_iter().enumerate().for_each(|(number, original)| {
            let mut decoder = ImageReader::open(original).unwrap().into_decoder().unwrap();
            let file = File::create(self.sandbox.path(format!("q/{number:04}.jpg"))).unwrap();
            let mut encoder = JpegEncoder::new_with_quality(std::io::BufWriter::new(file), 70);
            if let Some(profile) = decoder.icc_profile().unwrap() {
                encoder.set_icc_profile(profile).unwrap();
            }
            encoder
                .encode_image(&alter(number, DynamicImage::from_decoder(decoder).unwrap().into_rgb8()))
                .unwrap();
        });
    }

    /// Whether a match is this photo or, as a few are, a duplicate of it by a plain comparison of pixels.
    fn is_original(&self, number: usize, found: &Value) -> bool {
        let (original, found) = (self.originals[number].as_path(), Path::new(found["key"].as_str().unwrap()));
        original == found || {
            let [a, b] =
                [original, found].map(|path| image::open(path).unwrap().thumbnail_exact(32, 32).into_rgb8());
            a.iter().zip(b.iter()).map(|(a, b)| usize::from(a.abs_diff(*b))).sum::<usize>() < 3 * a.len()
        }
    }

    /// The copies whose best match is not their original, rightly placed.
    fn misses(&self, options: &str, is_placed: impl Fn(usize, &Value) -> bool) -> Vec<Value> {
        let best = self.sandbox.json(&format!("search q -k 1{options}"));
        assert_eq!(best.len(), self.originals.len());
        let is_right =
            |(number, found): &(usize, Value)| self.is_original(*number, found) && is_placed(*number, found);
        best.into_iter().enumerate().filter(|best| !is_right(best)).map(|(_, found)| found).collect()
    }
}

#[test]
#[ignore = "reads ../shared/data"]
fn a_resized_recompressed_copy_of_every_photo_puts_its_original_first() {
    let photos = Photos::new();
    photos.copy(|number, photo| {
        let tenths = [3, 5, 7][number % 3];
        imageops::resize(
            &photo,
            photo.width() * tenths / 10,
            photo.height() * tenths / 10,
            FilterType::Triangle,
        )
    });
    let misses = photos.misses("", |_, _| true);
    assert!(misses.is_empty(), "{misses:#?}");
}

#[test]
#[ignore = "reads ../shared/data"]
fn a_cut_out_quadrant_finds_its_source_and_its_place() {
    let photos = Photos::new();
    let corner = |number: usize| ((number % 2) as u32, (number / 2 % 2) as u32);
    photos.copy(|number, photo| {
        let ((x, y), (width, height)) = (corner(number), (photo.width() / 2, photo.height() / 2));
        imageops::crop_imm(&photo, x * (photo.width() - width), y * (photo.height() - height), width, height)
            .to_image()
    });
    let is_placed = |number, found: &Value| {
        let (x, y) = corner(number);
        found["box"] == json!([f64::from(x) / 2.0, f64::from(y) / 2.0, 0.5, 0.5])
    };
    let misses = photos.misses(" --sub-image", is_placed);
    assert!(misses.is_empty(), "{misses:#?}");
}

#[test]
#[ignore = "reads ../shared/data"]
fn a_turned_or_mirrored_copy_is_found_with_its_transform() {
    let names = [
        "none",
        "rotate90",
        "rotate180",
        "rotate270",
        "mirror",
        "mirror-rotate90",
        "mirror-rotate180",
        "mirror-rotate270",
    ];
    let photos = Photos::new();
    // The transform mirrors the query and then turns it, so the copy is made by undoing those in turn.
    photos.copy(|number, photo| {
        let turned = (0..number % 4).fold(photo, |photo, _| imageops::rotate270(&photo));
        if number % 8 < 4 { turned } else { imageops::flip_horizontal(&turned) }
    });
    let misses = photos.misses(" --rotate --mirror", |number, found| found["transform"] == names[number % 8]);
    assert!(misses.is_empty(), "{misses:#?}");
}

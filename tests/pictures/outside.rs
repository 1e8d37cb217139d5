//! Files that other programs and cameras wrote.
#![cfg(all(feature = "avif", feature = "heic", feature = "jxl"))]

use std::fs;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use quipdb::{Error, Picture};

use crate::support::{SAME, distance, entry, pixels};

fn files(folder: &str) -> Vec<PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/data").join(folder);
    let entries = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter().map(Result::unwrap);
    let files: Vec<_> =
        entries.filter(|entry| entry.file_type().is_file()).map(|entry| entry.into_path()).collect();
    assert!(!files.is_empty());
    files
}

fn open(path: &Path) -> Picture {
    Picture::open(path).unwrap()
}

#[test]
#[ignore = "reads ../shared/data"]
fn every_encoding_matches_the_reference() {
    let reference = open(&files("formats/same-picture/reference.png")[0]);
    for path in files("formats/same-picture").iter().filter(|path| !path.ends_with("jpeg-grey.jpg")) {
        let distance = distance(&open(path), &reference);
        assert!(distance < SAME / 2.0, "{path:?} is {distance} away");
    }
}

#[test]
#[ignore = "reads ../shared/data"]
fn every_orientation_matches_every_other() {
    let mut avif = files("formats/avif");
    avif.retain(|path| path.to_string_lossy().contains("kimono"));
    for (paths, count) in [(files("formats/orientation"), 8), (avif, 3)] {
        assert_eq!(paths.len(), count);
        for (a, b) in paths.iter().cartesian_product(&paths).filter(|(a, b)| a < b) {
            assert!(distance(&open(a), &open(b)) < SAME, "{a:?} and {b:?}");
        }
    }
}

#[test]
#[ignore = "reads ../shared/data"]
fn only_the_documented_file_is_not_read() {
    let refusal =
        |path: &PathBuf| Some(format!("{}: {}", path.file_name()?.display(), entry(&open(path)).err()?));
    let refusals: Vec<_> = files("formats").iter().filter_map(refusal).collect();
    assert_eq!(refusals, ["testorig12.jpg: format not supported: 12-bit JPEG"]);
}

#[test]
#[ignore = "reads ../shared/data"]
fn every_awkward_file_matches_its_reference() {
    let reference = |name: &str| open(&files(&format!("../cases/files/{name}"))[0]);
    for path in files("../cases/files") {
        let name = match path.file_name().unwrap().to_str().unwrap() {
            "g4-fillorder2.tif" | "bw.png" => "bw.png",
            "int16.tif" | "grey.png" => "grey.png",
            _ => "ref.png",
        };
        let distance = distance(&open(&path), &reference(name));
        assert!(distance < SAME, "{path:?} is {distance} away");
    }
}

#[test]
#[ignore = "reads ../shared/data"]
fn a_phones_dng_is_upright() {
    let record = entry(&open(&files("formats/raw")[0])).unwrap().record;
    assert_eq!((record.width, record.height), (382, 510));
}

#[test]
#[ignore = "reads ../shared/data"]
fn every_encoding_is_damaged_when_cut() {
    for (path, percent) in files("formats/same-picture").iter().cartesian_product([1, 30, 60, 90, 98]) {
        let bytes = fs::read(path).unwrap();
        let outcome = entry(&Picture::from_bytes(&bytes[..bytes.len() * percent / 100]));
        assert!(
            matches!(&outcome, Err(Error::Unreadable(why)) if why.starts_with("damaged")),
            "{path:?} at {percent}%"
        );
    }
}

#[test]
#[ignore = "reads ../shared/data"]
fn reduced_decoding_matches_full_decoding() {
    for path in files("large/cameras").iter().chain(files("photos/cid22").iter().step_by(5)) {
        let mut decoder = image::ImageReader::open(path).unwrap().into_decoder().unwrap();
        let orientation = image::ImageDecoder::orientation(&mut decoder).unwrap();
        let mut full = image::DynamicImage::from_decoder(decoder).unwrap();
        full.apply_orientation(orientation);
        let distance = distance(&open(path), &pixels(full));
        assert!(distance < SAME, "{path:?} is {distance} away");
    }
}

/// The AV1 decoder is called through `extern "C"`, where a panic would end the process.
#[test]
#[ignore = "reads ../shared/data"]
fn a_damaged_avif_costs_only_itself() {
    let file = fs::read(&files("formats/same-picture/lossy.avif")[0]).unwrap();
    let mut rng = fastrand::Rng::with_seed(4);
    let refused = (0..300).filter(|_| {
        let mut bytes = file.clone();
        bytes[rng.usize(..400)] = rng.u8(..);
        entry(&Picture::from_bytes(bytes).with_max_megapixels(1)).is_err()
    });
    assert!(refused.count() > 50);
}

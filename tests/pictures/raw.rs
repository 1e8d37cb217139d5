//! Camera RAW files, laid out as each maker lays them out, with a picture only in the largest preview.

use std::fs;

use image::{RgbImage, imageops};
use quipdb::Picture;

use crate::support::{TiffFile, assert_same, boxed, entry, jpeg, pixels, refusal, scene};

const SIZE: (u32, u32) = (390, 262);
const NO_PREVIEW: &str = "format not supported: camera RAW";

fn large() -> Vec<u8> {
    jpeg(&scene(SIZE.0, SIZE.1), |_| {})
}

fn small() -> Vec<u8> {
    jpeg(&RgbImage::new(300, 200), |_| {})
}

/// Each file is a quarter turn from upright.
fn upright() -> Picture {
    pixels(imageops::rotate90(&scene(SIZE.0, SIZE.1)))
}

fn turning_exif() -> Vec<u8> {
    let mut block = TiffFile::plain();
    let first = block.directory(&[(274, &[6])], 0);
    block.finish(first)
}

fn sensor(file: &mut TiffFile) -> u32 {
    file.picture((400, 300), &[vec![9; 400 * 300]], &[(262, &[32803]), (277, &[1])], 0)
}

fn pointer(file: &mut TiffFile, jpeg: &[u8]) -> u32 {
    let offset = file.append(jpeg);
    file.directory(&[(254, &[1]), (513, &[offset]), (514, &[jpeg.len() as u32])], 0)
}

/// A thumbnail comes first, and everything else lies below it.
fn nef(previews: &[Vec<u8>]) -> Vec<u8> {
    let mut file = TiffFile::plain();
    let mut below: Vec<_> = previews.iter().map(|preview| pointer(&mut file, preview)).collect();
    below.push(sensor(&mut file));
    let first =
        file.picture((160, 120), &[vec![0; 160 * 120 * 3]], &[(254, &[1]), (274, &[6]), (330, &below)], 0);
    file.finish(first)
}

fn dng(preview: Vec<u8>, compression: u32, colours: u32) -> Vec<u8> {
    let mut file = TiffFile::plain();
    let below = [sensor(&mut file)];
    let fields: [(u16, &[u32]); 6] = [
        (254, &[1]),
        (259, &[compression]),
        (262, &[colours]),
        (274, &[6]),
        (330, &below),
        (0xc612, &[0x401]),
    ];
    let first = file.picture(SIZE, &[preview], &fields, 0);
    file.finish(first)
}

/// The sensor's samples are a larger, lossless JPEG, in a directory like the preview's.
fn cr2() -> Vec<u8> {
    let mut file = TiffFile::new(b"II*\0\0\0\0\0CR\x02\0\0\0\0\0");
    let lossless =
        b"\xff\xd8\xff\xc3\0\x0b\x0e\x10\0\x10\0\x01\x01\x11\0\xff\xda\0\x08\x01\x01\0\x01\0\0\0\xff\xd9";
    let mut next = 0;
    for jpeg in [&lossless[..], &large()] {
        let offset = file.append(jpeg);
        next =
            file.directory(&[(259, &[6]), (273, &[offset]), (274, &[6]), (279, &[jpeg.len() as u32])], next);
    }
    file.finish(next)
}

/// A directory of one entry of bytes and, if `turns`, the orientation.
fn bytes_entry(file: &mut TiffFile, tag: u16, bytes: &[u8], turns: bool) -> u32 {
    let words = [u32::from(tag) | 7 << 16, bytes.len() as u32, file.append(bytes), 274 | 4 << 16, 1, 6];
    let entries = words.map(u32::to_le_bytes)[..if turns { 6 } else { 3 }].concat();
    file.append(&[&[1 + u8::from(turns), 0][..], &entries, &[0; 4]].concat())
}

fn rw2() -> Vec<u8> {
    let mut file = TiffFile::new(b"IIU\0\0\0\0\0");
    let first = bytes_entry(&mut file, 0x2e, &large(), true);
    file.finish(first)
}

fn orf() -> Vec<u8> {
    // The maker note's offsets count from its own start: a name, two directories, and the preview.
    let words = |words: &[u32]| words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>();
    let outer = [&[1, 0][..], &words(&[0x2020 | 13 << 16, 1, 30, 0])].concat();
    let settings = words(&[0x101 | 4 << 16, 1, 60, 0x102 | 4 << 16, 1, large().len() as u32, 0]);
    let note = [&b"OLYMPUS\0II\x03\0"[..], &outer, &[2, 0], &settings, &large()].concat();
    let mut file = TiffFile::new(b"IIRO\0\0\0\0");
    let exif = bytes_entry(&mut file, 0x927c, &note, false);
    let first = file.picture(
        (400, 300),
        &[vec![9; 400 * 300]],
        &[(262, &[1]), (274, &[6]), (277, &[1]), (0x8769, &[exif])],
        0,
    );
    file.finish(first)
}

fn raf() -> Vec<u8> {
    let exif = [&b"Exif\0\0"[..], &turning_exif()].concat();
    let preview = jpeg(&scene(SIZE.0, SIZE.1), |encoder| encoder.add_app_segment(1, exif).unwrap());
    let pointer = [148, preview.len() as u32].map(u32::to_be_bytes).concat();
    [&b"FUJIFILMCCD-RAW 0201"[..], &[0; 64], &pointer, &[0; 56], &preview, b"the sensor's samples"].concat()
}

fn cr3(in_track: &[u8], in_box: &[u8]) -> Vec<u8> {
    let start = [boxed(b"ftyp", &[b"crx \0\0\0\x01crx isom"]), boxed(b"mdat", &[in_track])].concat();
    let lengths = boxed(b"stsz", &[&[0, 0, 1, in_track.len() as u32].map(u32::to_be_bytes).concat()]);
    let offsets =
        boxed(b"co64", &[&[1, (start.len() - in_track.len()) as u64].map(u64::to_be_bytes).concat()]);
    let track = [b"stbl", b"minf", b"mdia", b"trak"]
        .into_iter()
        .fold([lengths, offsets].concat(), |inner, kind| boxed(kind, &[&inner]));
    let metadata = boxed(
        b"uuid",
        &[&0x85c0b687_820f_11e0_8111_f4ce462b6a48_u128.to_be_bytes(), &boxed(b"CMT1", &[&turning_exif()])],
    );
    let preview = boxed(b"PRVW", &[&[0; 12], &(in_box.len() as u32).to_be_bytes(), in_box]);
    let preview = boxed(
        b"uuid",
        &[&0xeaf42b5e_1c98_4b88_b9fb_b7dc406e4d16_u128.to_be_bytes(), &1_u64.to_be_bytes(), &preview],
    );
    [start, boxed(b"moov", &[&metadata, &track]), preview].concat()
}

fn one_of_each() -> [(&'static str, Vec<u8>); 9] {
    [
        ("jpeg.dng", dng(large(), 7, 6)),
        ("plain.dng", dng(scene(SIZE.0, SIZE.1).into_raw(), 1, 2)),
        ("shot.nef", nef(&[small(), large(), small()])),
        ("shot.cr2", cr2()),
        ("shot.rw2", rw2()),
        ("shot.orf", orf()),
        ("shot.raf", raf()),
        ("track.cr3", cr3(&large(), &small())),
        ("box.cr3", cr3(b"HEVC", &large())),
    ]
}

#[test]
fn a_raw_file_is_its_largest_preview_upright() {
    let folder = tempfile::tempdir().unwrap();
    for (name, file) in one_of_each() {
        let path = folder.path().join(name);
        fs::write(&path, &file).unwrap();
        assert_eq!(
            entry(&Picture::open(path).unwrap()).expect(name),
            entry(&Picture::from_bytes(&file[..])).unwrap()
        );
        assert_same(name, file, &upright());
    }
}

#[test]
fn a_damaged_preview_gives_way_to_a_smaller_one() {
    let larger = jpeg(&scene(600, 400), |_| {});
    assert_same("the second", nef(&[larger[..larger.len() / 2].to_vec(), large()]), &upright());
}

#[test]
fn a_raw_file_without_a_usable_preview_is_unsupported() {
    for file in [nef(&[]), nef(&[large()[..2000].to_vec()]), cr3(b"HEVC", b"HEVC"), raf()[..3000].to_vec()] {
        assert_eq!(refusal(file), NO_PREVIEW);
    }
}

#[test]
fn the_limit_on_pixels_does_not_choose_the_preview() {
    let file = nef(&[jpeg(&RgbImage::new(1100, 1000), |_| {}), large()]);
    let outcome = entry(&Picture::from_bytes(file).with_max_megapixels(1));
    assert!(outcome.unwrap_err().to_string().starts_with("too large"));
}

#[test]
fn no_changed_byte_makes_the_search_for_a_preview_panic() {
    let mut rng = fastrand::Rng::with_seed(5);
    for (name, file) in one_of_each() {
        for _ in 0..150 {
            let mut bytes = file.clone();
            // The directories are at one end or the other.
            let at = rng.usize(..200);
            bytes[if rng.bool() { at } else { file.len() - 1 - at }] = rng.u8(..);
            let problem = entry(&Picture::from_bytes(bytes).with_max_megapixels(1))
                .err()
                .map(|error| error.to_string());
            assert!(
                problem.as_ref().is_none_or(|problem| !problem.contains("gave up")),
                "{name}: {problem:?}"
            );
        }
    }
}

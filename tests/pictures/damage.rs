//! Files that are short, flawed, huge or not pictures at all.

use std::fs;

use bstr::ByteSlice;
use image::ImageFormat;
use quipdb::{Error, Picture};

use crate::support::{entry, jpeg, saved, scene};

fn problem(picture: &Picture) -> String {
    match entry(picture) {
        Err(cause @ (Error::Unreadable(_) | Error::TooManyPixels { .. })) => cause.to_string(),
        other => format!("not refused: {:?}", other.map(|entry| entry.record)),
    }
}

fn jpegs(width: u32, height: u32) -> [Vec<u8>; 4] {
    let image = scene(width, height);
    [
        jpeg(&image, |_| {}),
        jpeg(&image, |encoder| encoder.set_progressive(true)),
        jpeg(&image, |encoder| encoder.set_restart_interval(5)),
        jpeg(&image, |encoder| {
            encoder.set_progressive(true);
            encoder.set_restart_interval(5);
        }),
    ]
}

fn one_of_each_format() -> Vec<Vec<u8>> {
    let formats =
        [ImageFormat::Png, ImageFormat::WebP, ImageFormat::Gif, ImageFormat::Bmp, ImageFormat::Tiff];
    let mut files = jpegs(70, 50).to_vec();
    files.extend(formats.map(|format| saved(scene(70, 50), format)));
    #[cfg(feature = "heic")]
    files.push(crate::support::heic(scene(70, 50), &Default::default()));
    files
}

#[test]
fn a_truncated_picture_is_damaged() {
    for (index, file) in one_of_each_format().into_iter().chain(jpegs(1030, 1030)).enumerate() {
        for percent in (5..=95).step_by(10) {
            let problem = problem(&Picture::from_bytes(&file[..file.len() * percent / 100]));
            assert!(problem.contains("damaged"), "file {index} cut at {percent}%: {problem}");
        }
    }
}

#[test]
fn a_jpeg_cut_between_scans_or_padded_with_zeros_is_damaged() {
    let [baseline, progressive, ..] = jpegs(300, 300);
    for scan in progressive.find_iter(b"\xff\xda") {
        assert!(problem(&Picture::from_bytes(&progressive[..scan])).contains("ends before"));
    }
    let half = &baseline[..baseline.len() / 2];
    let padded = [&baseline[..baseline.len() - 2], &[0; 500]].concat();
    assert!(entry(&Picture::from_bytes(padded)).is_ok(), "only the end marker is lost");
    for rest in [&vec![0; baseline.len()][..], b"\xff\xd9"] {
        assert!(problem(&Picture::from_bytes([half, rest].concat())).starts_with("damaged"));
    }
}

#[test]
fn a_jpeg_with_a_flaw_that_loses_nothing_is_read() {
    for file in jpegs(300, 300) {
        let (end, scan) = (file.len() - 2, file.find(b"\xff\xda").unwrap());
        let flawed = [
            ("no end marker", file[..end].to_vec()),
            ("half an end marker", file[..end + 1].to_vec()),
            ("bytes after the end", [&file[..], b"a motion photo's film \xff\xd8\xff\xda"].concat()),
            ("bytes before the end", [&file[..end], b"some stray bytes", &file[end..]].concat()),
            ("bytes between segments", [&file[..scan], b"stray", &file[scan..]].concat()),
            ("broken EXIF", [&file[..2], b"\xff\xe1\0\x0cExif\0\0II*\0", &file[2..]].concat()),
        ];
        let wanted = entry(&Picture::from_bytes(file)).unwrap();
        for (flaw, bytes) in flawed {
            assert_eq!(entry(&Picture::from_bytes(bytes)).expect(flaw), wanted, "{flaw}");
        }
    }
}

#[test]
fn a_changed_byte_gives_a_descriptor_or_one_printable_line() {
    let mut rng = fastrand::Rng::with_seed(3);
    for file in one_of_each_format() {
        for _ in 0..200 {
            let mut bytes = file.clone();
            let reach = if rng.bool() { file.len() } else { file.len().min(300) };
            bytes[rng.usize(..reach)] = rng.u8(..);
            match entry(&Picture::from_bytes(bytes).with_max_megapixels(1)) {
                Ok(entry) => assert_eq!(entry.descriptor.get("colour").unwrap().len(), 189),
                Err(Error::Unreadable(problem) | Error::Unsupported(problem)) => {
                    assert!(!problem.contains(char::is_control), "{problem:?}");
                }
                Err(Error::TooManyPixels { max_megapixels: 1, .. }) => {}
                Err(other) => panic!("{other:?}"),
            }
        }
    }
}

#[test]
fn a_giant_is_refused_from_its_header() {
    let [mut jpeg, ..] = jpegs(16, 16);
    let frame = jpeg.find(b"\xff\xc0").unwrap();
    jpeg[frame + 5..frame + 9].copy_from_slice(&[30_000_u16.to_be_bytes(); 2].concat());
    let mut gif = saved(scene(16, 16), ImageFormat::Gif);
    gif[6..10].copy_from_slice(&[30_000_u16.to_le_bytes(); 2].concat());
    let mut bmp = saved(scene(16, 16), ImageFormat::Bmp);
    bmp[18..26].copy_from_slice(&[30_000_u32.to_le_bytes(); 2].concat());
    let mut png = saved(scene(16, 16), ImageFormat::Png);
    png[16..24].copy_from_slice(&[30_000_u32.to_be_bytes(); 2].concat());
    let sum = crc32fast::hash(&png[12..29]);
    png[29..33].copy_from_slice(&sum.to_be_bytes());
    for file in [jpeg, gif, bmp, png] {
        let problem = problem(&Picture::from_bytes(file));
        assert_eq!(problem, "too large: 30000 x 30000 is over the limit of 500 megapixels");
    }
}

#[test]
fn the_limit_is_the_callers_to_set() {
    let picture = Picture::from_bytes(saved(scene(1001, 1000), ImageFormat::Tiff));
    assert!(problem(&picture.clone().with_max_megapixels(1)).starts_with("too large"));
    assert!(entry(&picture.with_max_megapixels(2)).is_ok());
}

#[test]
fn opening_goes_by_content_and_names_the_cause() {
    let folder = tempfile::tempdir().unwrap();
    let open = |name: &str, bytes: &[u8]| {
        fs::write(folder.path().join(name), bytes).unwrap();
        Picture::open(folder.path().join(name))
    };
    let (png, tiff) = (saved(scene(8, 8), ImageFormat::Png), saved(scene(8, 8), ImageFormat::Tiff));
    assert_eq!(
        entry(&open("misnamed.JPG", &png).unwrap()).unwrap(),
        entry(&open("bare", &tiff).unwrap()).unwrap()
    );
    let raw = entry(&open("shot.dng", &tiff).unwrap());
    assert!(matches!(raw, Err(Error::Unsupported(what)) if what.contains("camera RAW")));
    assert!(matches!(open("new.png", b""), Err(Error::Unreadable(why)) if why.contains("empty")));
    assert!(
        matches!(open("page.jpg", b"<html>"), Err(Error::Unreadable(why)) if why.contains("not a picture"))
    );
    assert!(matches!(Picture::open(folder.path()), Err(Error::Unreadable(_))));
    assert!(matches!(Picture::open(folder.path().join("missing")), Err(Error::Io { .. })));
}

#[cfg(unix)]
#[test]
fn opening_neither_waits_for_a_fifo_nor_reads_a_huge_file() {
    let folder = tempfile::tempdir().unwrap();
    let (fifo, huge) = (folder.path().join("fifo.jpg"), folder.path().join("huge.jpg"));
    assert!(std::process::Command::new("mkfifo").arg(&fifo).status().unwrap().success());
    assert!(matches!(Picture::open(fifo), Err(Error::Unreadable(why)) if why.contains("regular file")));
    for (start, cause) in [(&b"a disk image"[..], "not a picture"), (b"\xff\xd8\xff", "too large")] {
        fs::write(&huge, start).unwrap();
        fs::File::options().write(true).open(&huge).unwrap().set_len(1 << 40).unwrap();
        assert!(matches!(Picture::open(&huge), Err(Error::Unreadable(why)) if why.starts_with(cause)));
    }
}

#[cfg(not(feature = "jxl"))]
#[test]
fn a_format_that_was_left_out_names_its_feature() {
    let outcome = entry(&Picture::from_bytes(*b"\xff\x0a"));
    assert!(matches!(outcome, Err(Error::Unsupported(what)) if what.contains("cargo feature jxl")));
}

//! Files that cannot be decoded.

use std::io::Cursor;

use image::{GrayImage, ImageFormat};
use quipdb::AddOptions;

use crate::fixture::{Fixture, picture};

#[test]
fn a_failure_is_reported_once_then_counted_until_the_file_changes() {
    let f = Fixture::with(&["p/good.bmp"]);
    f.write("p/cut.bmp", &picture(1)[..100]);
    f.write("p/empty.jpg", "");
    assert_eq!(f.add("p"), "1 added, 2 failed");
    let problems = f.problems();
    assert!(problems[0].starts_with("p/cut.bmp: damaged"), "{problems:?}");
    assert_eq!(problems[1], "p/empty.jpg: not a picture: it is empty");

    assert_eq!(f.add("p"), "1 unchanged");
    assert_eq!(f.problems(), ["skipped 2 files that failed before"]);
    assert_eq!(f.add_with(&["p"], AddOptions::new().retry(true)), "1 unchanged, 2 failed");
    assert_eq!(f.db.snapshot().failures().unwrap().len(), 2);

    f.write("p/empty.jpg", picture(2));
    f.delete("p/cut.bmp");
    assert_eq!(f.add("p"), "1 added, 1 unchanged");
    assert_eq!(f.db.snapshot().failures().unwrap(), []);
}

#[test]
fn raising_the_limit_tries_a_refused_giant_again() {
    let (f, mut png) = (Fixture::new(), Cursor::new(Vec::new()));
    GrayImage::new(1500, 1000).write_to(&mut png, ImageFormat::Png).unwrap();
    f.write("p/giant.png", png.into_inner());
    let add = |limit| f.add_with(&["p"], AddOptions::new().max_megapixels(limit));
    assert_eq!([add(1), add(1), add(2)], ["1 failed", "", "1 added"]);
    assert_eq!(f.db.snapshot().failures().unwrap(), []);
}

#[test]
fn a_spoilt_picture_loses_its_record_only_to_a_prune_and_never_its_value() {
    let f = Fixture::with(&["p/a.bmp", "p/b.bmp", "p/bare"]);
    f.add("p");
    f.set_value("p/b.bmp", "mine");
    ["p/a.bmp", "p/b.bmp", "p/bare"].iter().for_each(|name| f.write(name, "junk"));
    assert_eq!((f.add("p"), f.keys().len()), ("2 failed".into(), 3));
    assert_eq!((f.prune("p"), f.keys()), ("2 removed".into(), vec!["p/b.bmp".to_owned()]));
    f.write("p/b.bmp", picture(5));
    assert_eq!((f.add("p"), f.value("p/b.bmp")), ("1 updated".into(), Some("mine".into())));
}

#[test]
fn a_folder_of_archives_or_of_no_pictures_gets_one_line() {
    let f = Fixture::with(&["p/a.bmp"]);
    ["p/a.xmp", "docs/a.txt", "docs/b.TXT", "docs/c"].iter().for_each(|name| f.write(name, "text"));
    f.add("p");
    assert_eq!(f.problems(), [""; 0]);
    f.add("docs");
    assert_eq!(f.problems(), ["skipped 3 files with no picture format: 2 .txt, 1 without an extension"]);
    f.write("p/more.zip", "PK");
    f.add("p");
    assert_eq!(f.problems(), ["skipped 2 files with no picture format: 1 .xmp, 1 .zip"]);
}

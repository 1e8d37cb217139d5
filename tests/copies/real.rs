//! Real pictures.

use std::path::{Path, PathBuf};

use quipdb::{AddOptions, DuplicateOptions, Query};

use crate::library::Library;
use crate::pictures::{edits, jpeg};

fn data(folder: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/data").join(folder).canonicalize().unwrap()
}

fn indexed(folder: &Path) -> Library {
    let library = Library::new();
    library.db.add([folder], &AddOptions::new()).unwrap();
    library
}

#[test]
#[ignore = "reads ../shared/data"]
fn one_picture_in_every_encoding_is_one_group() {
    let library = indexed(&data("formats/same-picture"));
    let sizes: Vec<_> = library.grouped(DuplicateOptions::new()).iter().map(Vec::len).collect();
    assert_eq!(sizes, [library.db.snapshot().len()]);
}

#[test]
#[ignore = "reads ../shared/data"]
fn edited_photos_find_their_originals_and_no_other() {
    let library = indexed(&data("photos/cid22"));
    let (mut tried, mut missed) = (0, Vec::new());
    for record in library.db.snapshot().list(None).step_by(10).map(Result::unwrap) {
        for (edit, copy) in edits(&image::open(record.key.to_path()).unwrap().into_rgb8()) {
            let found = library.search(Query::picture(jpeg(&copy)).copies());
            assert!(found.iter().all(|found| found.record == record), "{edit} of {}: {found:?}", record.key);
            tried += 1;
            missed.extend(found.is_empty().then(|| format!("{edit} of {}", record.key)));
        }
    }
    assert!(missed.len() * 100 <= tried * 4, "{missed:#?}");
}

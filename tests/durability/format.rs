//! The bytes on disk: they repeat, they are what docs/format.md says, and old ones stay readable.

use fastrand::Rng;
use quipdb::{Database, Error, Snapshot};

use crate::fixture::{self, Image, Model, commit_churn, lived_in};
use crate::reader;

#[test]
fn a_reader_written_from_the_format_document_agrees() {
    let (image, model) = lived_in(&mut Rng::with_seed(0), 300);
    assert_eq!(reader::read(&image), model);
}

#[test]
fn a_newer_format_is_refused_untouched() {
    let (image, _) = lived_in(&mut Rng::with_seed(0), 50);
    let header = [&b"quipdb\0\0"[..], &3_u32.to_le_bytes(), b"whatever follows"].concat();
    let manifest = [&header[..], &crc32fast::hash(&header).to_le_bytes()].concat();
    let image = image.with("MANIFEST", &manifest).with("segments/99", b"new").without("LOCK");
    let (folder, other) = (image.restore(), tempfile::tempdir().unwrap());
    let refusals = [
        Database::open(&folder).map(drop),
        Snapshot::open(&folder).map(drop),
        quipdb::verify(&folder).map(drop),
        quipdb::salvage(&folder, &other).map(drop),
    ];
    for refusal in refusals {
        assert!(matches!(refusal, Err(Error::NewerFormat { found: 3, supported: 2, .. })), "{refusal:?}");
    }
    assert!(Image::of(&folder) == image && Image::of(&other).0.is_empty());
}

#[test]
fn a_folder_that_holds_something_else_is_refused_untouched() {
    for name in ["notes.txt", "MANIFEST", "lines-1"] {
        let image = Image::default().with(name, b"somebody's file");
        let folder = image.restore();
        assert!(matches!(Database::open(&folder), Err(Error::NotADatabase(_))));
        assert!(Image::of(&folder) == image);
    }
}

/// sled's files vary, and the manifest has their checksum.
#[test]
fn builds_repeat_byte_for_byte_on_any_number_of_threads() {
    let build = |threads: usize| {
        let (folder, rng, model) = (tempfile::tempdir().unwrap(), &mut Rng::with_seed(0), &mut Model::new());
        let db = fixture::create(&folder);
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| {
            for changes in [4000, 5, 700, 5] {
                commit_churn(&db, model, rng, changes);
                db.settle().unwrap();
            }
        });
        Image::of(&folder).without("tree").without("MANIFEST")
    };
    let first = build(1);
    assert_eq!(first.files().filter(|(name, _)| name.to_str().unwrap().starts_with("lines-")).count(), 2);
    assert!(first == build(1) && first == build(3));
}

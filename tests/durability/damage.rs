//! Each file of a database in turn has a byte flipped, is cut short, or is deleted.

use std::fs::{self, File};
use std::io::{Seek, SeekFrom, Write};
use std::path::Path;

use fastrand::Rng;
use quipdb::{Error, Result, Snapshot};

use crate::fixture::{
    self, Image, Model, assert_sound, assert_tidy, check_searches, contents, lived_in, stored,
};
use crate::support::seeds;

/// Damaged versions of a file; `None` is its deletion. Each of the first pages gets a flip, and so
/// do the checksums and the footer at the end.
fn harms(bytes: &[u8], rng: &mut Rng) -> Vec<Option<Vec<u8>>> {
    let len = bytes.len();
    let mut places: Vec<_> =
        (0..len).step_by(4096).take(24).map(|page| rng.usize(page..len.min(page + 4096))).collect();
    places.extend([1, 5, 20, 60].map(|back| len.saturating_sub(back)));
    let flipped = places.into_iter().map(|at| {
        let mut bytes = bytes.to_vec();
        bytes[at] ^= 1 << rng.u8(..8);
        bytes
    });
    let mut harms: Vec<_> = flipped.map(Some).collect();
    harms.extend([0, rng.usize(..len), len - 1].map(|len| Some(bytes[..len].to_vec())));
    harms.extend([Some([bytes, &[0]].concat()), None]);
    harms
}

fn each_harm(
    image: &Image,
    wanted: fn(&Path) -> bool,
    rng: &mut Rng,
    mut check: impl FnMut(&Path, &Path, &mut Rng),
) {
    let files: Vec<_> = image.files().filter(|(name, bytes)| wanted(name) && !bytes.is_empty()).collect();
    assert!(files.len() >= 3);
    for (name, bytes) in files {
        for (position, harm) in harms(bytes, rng).into_iter().enumerate() {
            println!("{name:?}, harm {position}");
            let folder = image.restore();
            let file = folder.path().join(name);
            harm.map_or_else(|| fs::remove_file(&file), |bytes| fs::write(&file, bytes)).unwrap();
            let before = Image::of(&folder);
            let faults = quipdb::verify(&folder).unwrap();
            // A sled folder has one checksum for all its files.
            let blamed = folder.path().join(name.iter().take(2).collect::<std::path::PathBuf>());
            assert_eq!(faults.iter().map(|fault| fault.file.to_path()).collect::<Vec<_>>(), [blamed]);
            assert!(Image::of(&folder) == before, "verify changed something");
            check(folder.path(), &file, rng);
        }
    }
}

fn is_store(name: &Path) -> bool {
    name.starts_with("segments") || name.starts_with("MANIFEST")
}

fn unless_damaged<T>(file: &Path, outcome: Result<T>) -> Option<T> {
    match outcome {
        Err(Error::Damaged { path, .. }) if path == file => None,
        outcome => Some(outcome.unwrap()),
    }
}

#[test]
fn damage_to_the_store_gives_the_right_answer_or_names_the_file() {
    for seed in seeds(1) {
        let rng = &mut Rng::with_seed(seed);
        let (image, model) = lived_in(rng, 1500);
        let mut refusals = 0;
        each_harm(&image, is_store, rng, |folder, file, rng| {
            if let Some(snapshot) = unless_damaged(file, Snapshot::open(folder)) {
                unless_damaged(file, check_searches(&snapshot, &model, rng));
                unless_damaged(file, contents(&snapshot)).inspect(|found| assert!(*found == model));
                for (key, entry) in model.iter().step_by(7) {
                    unless_damaged(file, snapshot.get(key))
                        .inspect(|got| assert_eq!(got.as_ref(), Some(entry)));
                }
            }
            // A compaction either needs none of the damaged bytes, or changes nothing.
            let before = Image::of(folder);
            if unless_damaged(file, fixture::options().open(folder).and_then(|db| db.compact())).is_some() {
                assert!(stored(folder) == model);
                assert_sound(folder);
            } else {
                assert!(Image::of(folder) == before);
                refusals += 1;
            }
        });
        assert!(refusals > 0);
    }
}

fn check_rebuilt(folder: &Path, model: &Model, rng: &mut Rng) {
    check_searches(&Snapshot::open(folder).unwrap(), model, rng).unwrap();
    fixture::options().open(folder).unwrap().close().unwrap();
    assert_sound(folder);
    assert_tidy(folder);
    let snapshot = Snapshot::open(folder).unwrap();
    assert!(!snapshot.stats().unwrap().nodes.is_empty() && contents(&snapshot).unwrap() == *model);
    check_searches(&snapshot, model, rng).unwrap();
}

#[test]
fn damage_to_the_lines_leaves_searches_exact_and_the_next_writer_repairs_it() {
    for seed in seeds(1) {
        let rng = &mut Rng::with_seed(seed);
        let (image, model) = lived_in(rng, 600);
        each_harm(&image, |name| !is_store(name), rng, |folder, _, rng| check_rebuilt(folder, &model, rng));
    }
}

#[test]
fn a_database_needs_only_its_manifest_and_segments() {
    let rng = &mut Rng::with_seed(0);
    let (image, model) = lived_in(rng, 200);
    for lost in [&["tree"][..], &["lines-"], &["LOCK"], &["locks"], &["tree", "lines-", "LOCK", "locks"]] {
        let folder = lost.iter().fold(image.clone(), |image, start| image.without(start)).restore();
        check_rebuilt(folder.path(), &model, rng);
    }
}

#[test]
fn a_lost_manifest_is_never_taken_for_an_empty_database() {
    let (image, _) = lived_in(&mut Rng::with_seed(0), 50);
    for image in [image.clone().without("MANIFEST"), image.without("MANIFEST").without("LOCK")] {
        let folder = image.restore();
        assert!(unless_damaged(&folder.path().join("MANIFEST"), fixture::options().open(&folder)).is_none());
        assert!(Image::of(&folder) == image);
    }
}

/// A writer runs for months, and checks a page only when it first uses it.
#[test]
fn compaction_does_not_copy_a_page_that_went_bad_after_its_check() {
    let (image, model) = lived_in(&mut Rng::with_seed(0), 200);
    let (folder, name) = (image.restore(), image.segments()[0]);
    let db = fixture::options().open(&folder).unwrap();
    assert_eq!(contents(&db.snapshot()).unwrap(), model);
    let path = folder.path().join(name);
    let mut file = File::options().write(true).open(&path).unwrap();
    file.seek(SeekFrom::Start(10)).and_then(|_| file.write_all(&[!image.bytes(name)[10]])).unwrap();
    assert!(unless_damaged(&path, db.compact()).is_none());
}

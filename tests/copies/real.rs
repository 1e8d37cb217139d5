//! Real pictures.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use quipdb::{AddOptions, DuplicateOptions, Picture, Query};

use crate::library::Library;
use crate::pictures::{edits, grainy, jpeg, scaled};

fn shared(folder: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared").join(folder).canonicalize().unwrap()
}

fn children(folder: &Path) -> Vec<PathBuf> {
    let children: Vec<_> = fs::read_dir(folder).unwrap().map(|child| child.unwrap().path()).collect();
    assert!(!children.is_empty());
    children
}

fn indexed(folder: &Path) -> Library {
    let mut library = Library::new();
    library.root = folder.into();
    library.db.add([folder], &AddOptions::new()).unwrap();
    library
}

#[test]
#[ignore = "reads ../shared/data"]
fn one_picture_in_every_encoding_is_one_group() {
    let library = indexed(&shared("data/formats/same-picture"));
    let groups = library.groups(DuplicateOptions::new());
    let is_version = |key: &quipdb::Key| {
        groups.iter().any(|group| group.versions.iter().any(|version| version.key == *key))
    };
    assert_eq!(groups.iter().filter(|group| !is_version(&group.keep.key)).count(), 1, "{groups:#?}");
    let names: std::collections::BTreeSet<_> =
        library.grouped(DuplicateOptions::new()).concat().into_iter().collect();
    assert_eq!(names.len(), library.db.snapshot().len());
}

#[test]
#[ignore = "reads ../shared/data"]
fn edited_photos_find_their_originals_and_no_other() {
    let library = indexed(&shared("data/photos/cid22"));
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

/// A file is named for its scene and its role, as `0-original.jpg` or `0-version.jpg`.
#[test]
#[ignore = "reads ../shared/cases"]
fn each_case_has_the_spares_and_versions_that_its_names_say() {
    for case in children(&shared("cases/dups")) {
        let library = indexed(&case);
        let names: Vec<_> = children(&case).iter().map(|path| library.name(&path.as_path().into())).collect();
        let original = |name: &String| {
            names
                .iter()
                .find(|other| other.starts_with(&format!("{}-original.", &name[..1])))
                .unwrap()
                .clone()
        };
        let spares = names.iter().filter(|name| name.contains("spare") || name.contains(' '));
        let spares: BTreeMap<_, _> = spares.map(|name| (name.clone(), original(name))).collect();
        assert_eq!(library.spares(DuplicateOptions::new()), spares, "{case:?}");
        let groups = library.grouped(DuplicateOptions::new());
        for version in names.iter().filter(|name| name.contains("version")) {
            let is_theirs = |group: &Vec<_>| group.contains(version) && group.contains(&original(version));
            assert!(groups.iter().any(is_theirs), "{case:?}: {version}");
        }
    }
}

#[test]
#[ignore = "reads ../shared/data"]
fn real_versions_are_grouped_and_no_real_shot_is_spare() {
    for pair in children(&shared("data/real/versions")) {
        let groups = indexed(&pair).grouped(DuplicateOptions::new());
        assert_eq!(groups.iter().map(Vec::len).collect::<Vec<_>>(), [2], "{pair:?}");
    }
    for folder in children(&shared("data/real")) {
        indexed(&folder).assert_spares(DuplicateOptions::new(), &[]);
    }
}

#[test]
#[ignore = "reads ../shared/data"]
fn no_real_shot_is_refused_for_another() {
    for series in
        ["bracket", "burst", "focus"].map(|name| children(&shared(&format!("data/real/shots/{name}"))))
    {
        for (stored, upload) in series.iter().cartesian_product(&series).filter(|(a, b)| a != b) {
            let (with_file, without) = (indexed(stored), Library::new());
            without.db.insert_picture("stored", &Picture::open(stored).unwrap()).unwrap();
            for library in [with_file, without] {
                let copy = library.db.insert_unless_copy("upload", &Picture::open(upload).unwrap(), None);
                assert_eq!(copy.unwrap(), None, "{upload:?} for {stored:?}");
            }
        }
    }
}

#[test]
#[ignore = "reads ../shared/data"]
fn an_enlargement_with_grain_never_makes_its_source_spare() {
    let library = Library::new();
    for (seed, photo) in
        (0..).zip(children(&shared("data/photos/flowers/dandelion")).iter().sorted().take(30))
    {
        fs::copy(photo, library.path(&format!("source-{seed}.jpg"))).unwrap();
        let enlarged = scaled(&image::open(photo).unwrap().into_rgb8(), 1.5);
        library.save(&format!("enlarged-{seed}.jpg"), &grainy(&enlarged, seed, 8.0));
    }
    library.add();
    let spares = library.spares(DuplicateOptions::new());
    assert!(spares.keys().all(|name| name.starts_with("enlarged")), "{spares:?}");
}

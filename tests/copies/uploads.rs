//! Inserting a picture unless it is a copy.

use std::collections::HashMap;
use std::io;

use image::RgbImage;
use quipdb::copies::Sameness;
use quipdb::{Database, DuplicateOptions, Error, Key, Options, Picture, Transform};
use rayon::prelude::*;

use crate::library::Library;
use crate::pictures::{
    edits, encoded, framed, jpeg, page, photo, scaled, taken_at, transformed, trimmed, write,
};

#[test]
fn a_copy_is_returned_and_not_inserted_whether_or_not_the_first_was_committed() {
    let db = &Library::new().db;
    assert_eq!(db.insert_unless_copy("first", &jpeg(&photo(1)), Some(b"note".to_vec())).unwrap(), None);
    for _ in 0..2 {
        let copy = jpeg(&transformed(&scaled(&photo(1), 0.8), Transform::Rotate90));
        let found = db.insert_unless_copy("second", &copy, None).unwrap().unwrap();
        assert_eq!((found.record.key, found.transform), ("first".into(), Transform::Rotate270));
        assert_eq!(found.record.value.unwrap(), b"note");
        db.commit().unwrap();
    }
    assert_eq!(db.insert_unless_copy("other", &jpeg(&photo(2)), None).unwrap(), None);
    db.commit().unwrap();
    assert_eq!(db.snapshot().len(), 2);
}

#[test]
fn a_picture_that_was_removed_or_replaced_is_no_longer_there_to_match() {
    let db = &Library::new().db;
    db.insert_picture("removed", &jpeg(&photo(1))).unwrap();
    db.insert_picture("replaced", &jpeg(&photo(2))).unwrap();
    db.commit().unwrap();
    db.remove("removed").unwrap();
    db.insert_picture("replaced", &jpeg(&photo(3))).unwrap();
    assert_eq!(db.insert_unless_copy("one", &jpeg(&photo(1)), None).unwrap(), None);
    assert_eq!(db.insert_unless_copy("two", &jpeg(&photo(2)), None).unwrap(), None);
    assert_eq!(
        db.insert_unless_copy("three", &jpeg(&photo(3)), None).unwrap().unwrap().record.key,
        "replaced"
    );
}

#[test]
fn an_edited_copy_of_a_file_is_recognised() {
    let library = Library::new();
    library.save("a.jpg", &photo(1));
    library.add();
    let found = library.db.insert_unless_copy("upload", &jpeg(&trimmed(&photo(1), 0.05)), None).unwrap();
    assert_eq!(library.name(&found.unwrap().record.key), "a.jpg");
}

#[test]
fn of_many_threads_that_bring_one_picture_one_inserts_it() {
    let db = &Library::new().db;
    let pictures = [1, 2, 3].map(|seed| jpeg(&photo(seed)));
    let pool = rayon::ThreadPoolBuilder::new().num_threads(6).build().unwrap();
    let inserts = |upload: &usize| {
        let copy = db.insert_unless_copy(upload.to_string(), &pictures[upload % 3], None).unwrap();
        db.commit().unwrap();
        copy.is_none()
    };
    assert_eq!(pool.install(|| (0..36).into_par_iter().filter(inserts).count()), 3);
    assert_eq!(db.snapshot().len(), 3);
}

#[test]
fn of_many_writers_that_bring_one_picture_one_inserts_it_even_if_it_is_slow_to_commit() {
    let (library, pictures) = (Library::new(), [1, 2, 3].map(|seed| jpeg(&photo(seed))));
    let writers = [(); 4].map(|()| Database::open(library.db.path()).unwrap());
    let pool = rayon::ThreadPoolBuilder::new().num_threads(4).build().unwrap();
    let inserts = |upload: &usize| {
        writers[upload % 4]
            .insert_unless_copy(upload.to_string(), &pictures[upload % 3], None)
            .unwrap()
            .is_none()
    };
    assert_eq!(pool.install(|| (0..24).into_par_iter().filter(inserts).count()), 3);
    writers.iter().for_each(|db| db.commit().unwrap());
    assert_eq!(library.db.len(), 3);
    let found = library.db.insert_unless_copy("again", &pictures[0], None).unwrap().unwrap();
    assert_eq!(found.sameness, Some(Sameness::Identical), "the digest is stored");
}

#[test]
fn a_transaction_s_upload_conflicts_only_with_a_copy() {
    let db = &Library::new().db;
    for (own, theirs, conflicts) in [(1, 2, false), (3, 3, true)] {
        let mut transaction = db.transaction().unwrap();
        assert_eq!(
            transaction.insert_unless_copy(format!("own {own}"), &jpeg(&photo(own)), None).unwrap(),
            None
        );
        assert!(transaction.insert_unless_copy("twice", &jpeg(&photo(own)), None).unwrap().is_some());
        let smaller = jpeg(&scaled(&photo(theirs), 0.8));
        assert_eq!(db.insert_unless_copy(format!("theirs {theirs}"), &smaller, None).unwrap(), None);
        assert_eq!(matches!(transaction.commit(), Err(Error::Conflict(_))), conflicts);
    }
    assert_eq!(db.len(), 3);
}

#[test]
fn a_bad_key_is_refused() {
    assert!(matches!(
        Library::new().db.insert_unless_copy("", &jpeg(&photo(1)), None),
        Err(Error::Invalid(_))
    ));
}

#[test]
fn equal_bytes_are_refused_however_plain_the_picture_and_after_reopening() {
    let folder = tempfile::tempdir().unwrap();
    let product = framed(&scaled(&photo(1), 0.2), (300, 300), [255; 3]);
    let pictures = [product, page(u64::from), RgbImage::new(40, 30), photo(2)].map(|picture| jpeg(&picture));
    for round in 0..2 {
        let db = Database::open(folder.path()).unwrap();
        for (again, (number, picture)) in itertools::iproduct!(0..2, pictures.iter().enumerate()) {
            let copy = db.insert_unless_copy(format!("{round}{again}{number}"), picture, None).unwrap();
            let first = (round + again > 0).then(|| format!("00{number}").into());
            assert_eq!(copy.map(|copy| copy.record.key), first);
        }
        db.close().unwrap();
    }
}

#[test]
fn without_files_a_light_edit_is_refused_as_unverified_and_the_next_shot_is_not() {
    let db = &Library::new().db;
    let shot = |second| Picture::from_bytes(taken_at(&encoded(&photo(1), 90 + second), second));
    assert_eq!(db.insert_unless_copy("first", &shot(0), None).unwrap(), None);
    db.commit().unwrap();
    for (edit, copy) in edits(&photo(1)) {
        if ["brighter", "grey", "trimmed-little"].contains(&edit) {
            let found = db.insert_unless_copy(edit, &jpeg(&copy), None).unwrap().expect(edit);
            assert_eq!(found.sameness, Some(Sameness::Unverified));
        }
    }
    assert_eq!(db.insert_unless_copy("next", &shot(1), None).unwrap(), None);
}

#[test]
fn another_picture_under_the_key_is_not_replaced() {
    let db = &Library::new().db;
    db.insert_unless_copy("key", &jpeg(&photo(1)), Some(b"first".to_vec())).unwrap();
    assert!(matches!(db.insert_unless_copy("key", &jpeg(&photo(2)), None), Err(Error::KeyTaken(_))));
    let again = db.insert_unless_copy("key", &jpeg(&photo(1)), None).unwrap().unwrap();
    assert_eq!(again.record.value.unwrap(), b"first");
}

#[test]
fn a_loader_lets_pixels_decide() {
    let captioned = |seed| {
        let mut card = scaled(&photo(1), 3.0);
        write(&mut card, seed, (100, 380), (20, 4), [255; 3]);
        card
    };
    let files = [
        ("caption", encoded(&captioned(1), 90)),
        ("other caption", encoded(&captioned(2), 90)),
        ("photo", encoded(&photo(2), 90)),
        ("small", encoded(&scaled(&photo(2), 0.5), 85)),
        ("bordered", encoded(&framed(&photo(2), (240, 190), [255; 3]), 90)),
        ("offline", encoded(&photo(3), 90)),
    ];
    let files: HashMap<Key, _> = files.into_iter().map(|(key, bytes)| (key.into(), bytes)).collect();
    let (folder, bucket) = (tempfile::tempdir().unwrap(), files.clone());
    let load = move |key: &Key| match key.as_bytes() {
        b"offline" => Err(io::Error::other("the bucket is down")),
        _ => Ok(bucket.get(key).cloned()),
    };
    let db = Options::new().loader(load).open(folder.path()).unwrap();
    let picture = |key: &str| Picture::from_bytes(files[&Key::from(key)].clone());
    let upload = |key| {
        let copy = db.insert_unless_copy(key, &picture(key), None).unwrap();
        db.commit().unwrap();
        copy.and_then(|copy| copy.sameness)
    };
    assert_eq!(["caption", "other caption", "photo", "offline"].map(upload), [None; 4]);
    assert_eq!(["small", "bordered"].map(upload), [Some(Sameness::Similar), Some(Sameness::Edited)]);
    let failure = db.insert_unless_copy("again", &jpeg(&photo(3)), None).unwrap_err();
    assert!(failure.to_string().contains("the bucket is down"), "{failure}");

    db.insert_picture("small", &picture("small")).unwrap();
    db.commit().unwrap();
    let groups = db.snapshot().duplicates(&DuplicateOptions::new()).unwrap();
    let spares = groups.iter().flat_map(|group| group.copies.iter().map(|copy| [&group.keep.key, &copy.key]));
    assert_eq!(spares.collect::<Vec<_>>(), [[&"photo", &"small"]]);
}

//! Inserting a picture unless it is a copy.

use quipdb::{Error, Transform};
use rayon::prelude::*;

use crate::library::Library;
use crate::pictures::{jpeg, photo, scaled, transformed, trimmed};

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
fn a_bad_key_is_refused() {
    assert!(matches!(
        Library::new().db.insert_unless_copy("", &jpeg(&photo(1)), None),
        Err(Error::Invalid(_))
    ));
}

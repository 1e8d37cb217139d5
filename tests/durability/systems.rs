//! A database that one system wrote gives the same answers on another.
//!
//! `.ci/ports` names a folder in `QUIPDB_TEST_EXCHANGE`. Each system leaves its database there, and
//! checks all that it finds.

use std::env::{self, consts};
use std::fs;
use std::path::{Path, PathBuf};

use quipdb::{AddOptions, Database, Describer, Key, Metric, Picture, Plan, Prefix, Query, Schema, testing};

use crate::fixture::{Image, assert_sound, options};

fn schema() -> Schema {
    crate::support::schema(3, &["colour", "mean", "histogram", "texture", "shape"])
}

fn samples() -> Key {
    Key::of_file(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/samples")).unwrap()
}

/// Arithmetic and not a random generator, whose numbers may change from one version to the next.
fn drawn(number: u32) -> Picture {
    let sample = |at: u32| (number * 7 + (at / 3 * (number + at % 3) + at * at / 97) % (number + 2)) as u8;
    Picture::from_pixels(24, 16, (0..24 * 16 * 3).map(sample).collect::<Vec<_>>()).unwrap()
}

/// Files and other records, in clustered and in later segments, with lines that sled has extended.
fn write(path: &Path) {
    let db = options().schema(schema()).open(path).unwrap();
    let insert =
        |number| db.insert_picture(format!("drawn/{}/{number}", number % 3), &drawn(number)).unwrap();
    (0..70).for_each(insert);
    db.commit().and_then(|()| db.compact()).unwrap();
    assert_eq!(db.add([samples().to_path()], &AddOptions::new()).unwrap().added, 12);
    testing::insert_lines(&db, &|| Ok(())).unwrap();
    (70..75).for_each(insert);
    db.commit().unwrap();
}

/// Each record's descriptor, and each match with its distance to the last bit.
fn answers(db: &Database) -> Vec<String> {
    let snapshot = db.snapshot();
    let entries = snapshot.entries(None).map(Result::unwrap);
    let mut answers: Vec<_> =
        entries.map(|entry| format!("{} {:?}", entry.record.key, entry.descriptor)).collect();
    answers.push(snapshot.count(Prefix::path("drawn/1").unwrap()).unwrap().to_string());
    for (number, metric) in [(100, Metric::L1), (101, Metric::L2)] {
        for plan in [Plan::Lines, Plan::Scan] {
            let query = Query::picture(drawn(number)).metric(metric).plan(plan).nearest(20);
            let matches = snapshot.search(&query).unwrap();
            answers.extend(matches.iter().map(|found| format!("{} {:?}", found.record.key, found.distance)));
        }
    }
    answers
}

/// All but the files' folder, which each system spells in its own way, in an order that ignores it.
fn portable_answers(db: &Database) -> String {
    let mut answers: Vec<_> =
        answers(db).iter().map(|line| line.replace(&samples().to_string(), "")).collect();
    answers.sort();
    answers.join("\n")
}

#[test]
fn a_database_gives_the_same_answers_on_every_system() {
    let scratch = tempfile::tempdir().unwrap();
    let exchange = env::var_os("QUIPDB_TEST_EXCHANGE").map_or(scratch.path().to_owned(), PathBuf::from);
    let own = exchange.join(format!("{}-{}", consts::OS, consts::ARCH));
    if !own.exists() {
        write(&own.join("db"));
        fs::write(own.join("answers"), portable_answers(&options().open(own.join("db")).unwrap())).unwrap();
        fs::write(own.join("samples"), samples()).unwrap();
    }
    let expected = fs::read_to_string(own.join("answers")).unwrap();
    for system in fs::read_dir(&exchange).unwrap().map(Result::unwrap) {
        let (folder, name) = (system.path(), system.file_name());
        assert!(
            fs::read_to_string(folder.join("answers")).unwrap() == expected,
            "{name:?} answered otherwise"
        );
        let copy = Image::of(folder.join("db")).restore();
        assert_sound(&copy);
        let db = options().open(&copy).unwrap();
        assert!(db.snapshot().stats().unwrap().sled_bytes > 0, "{name:?}");
        let theirs = Key::from(fs::read(folder.join("samples")).unwrap());
        if theirs != samples() {
            let [old, new] = [theirs, samples()].map(|folder| Prefix::path(folder).unwrap());
            assert_eq!(db.rename_prefix(&old, &new).unwrap(), 12);
            db.commit().unwrap();
        }
        assert_eq!(db.add([samples().to_path()], &AddOptions::new()).unwrap().unchanged, 12, "{name:?}");
        testing::insert_lines(&db, &|| Ok(())).unwrap();
        assert!(portable_answers(&db) == expected, "the database of {name:?} answers otherwise here");
        assert_sound(&copy);
        println!("checked the database of {name:?}");
    }
}

#[test]
fn the_built_in_features_give_the_same_bytes_on_every_system() {
    let (describer, mut crc) = (Describer::new(&schema()), crc32fast::Hasher::new());
    for number in 0..200 {
        let descriptor = describer.describe(&drawn(number)).unwrap();
        schema().features().iter().for_each(|spec| crc.update(descriptor.get(spec.name()).unwrap()));
    }
    assert_eq!(crc.finalize(), 206_341_702);
}

//! A database of each format is checked in, and every release must read it and write to it.
//!
//! `QUIPDB_WRITE_GOLDEN=1 cargo test --test durability golden` writes that of today's format again. Once a
//! format has been released, its database must stay as it is: a change to the bytes takes a new format.

use std::fs;
use std::path::Path;

use fastrand::Rng;
use quipdb::{
    Alteration, Component, Database, Descriptor, Entry, FeatureSpec, Schema, Snapshot, Symmetry, testing,
};

use crate::fixture::{self, Model, assert_sound, check_searches, commit_churn, golden, midway, stored};
use crate::operation::Operation;
use crate::reader;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/durability/golden/format-2");

/// Every optional part of a schema but a fixed number of lines.
fn schema() -> Schema {
    let swapped = vec![Component::Negated(1), Component::Same(0)];
    let symmetry = Symmetry { mirror: swapped.clone(), rotate90: swapped };
    let leaves = FeatureSpec::new("g", 2).with_levels(1..=1).with_range(-1.0..=1.0).with_symmetry(symmetry);
    Schema::new(2, [FeatureSpec::new("f", 3), leaves]).unwrap()
}

/// Arithmetic and not a random generator, whose numbers may change from one version to the next.
fn entry(number: u32, version: u32) -> Entry {
    let bytes = |len: u32| {
        (0..len).map(|at| (number * 37 + (number + at * at + version) * 11 % 29) as u8).collect::<Vec<_>>()
    };
    let mut entry =
        Entry::new(format!("/p/{number}"), Descriptor::new().with("f", bytes(15)).with("g", bytes(8)));
    (entry.record.width, entry.record.height) = (number * 300, number);
    entry.record.value = number.is_multiple_of(3).then(|| vec![version as u8, 0xff]);
    entry.record.file = number.is_multiple_of(50).then_some(crate::support::stamp(
        1 << 33,
        [-5, 1 << 60],
        [3, number.into()],
        *b"0123456789abcdef",
    ));
    entry
}

/// The commits that both formats' databases have, each followed by `then`.
fn history(db: Option<&Database>, then: impl Fn(&Database, u32)) -> Model {
    let mut model = Model::new();
    for (version, added, removed) in [(0, 0..300, 0..0), (1, 290..320, 10..20), (2, 315..330, 100..103)] {
        let entries = added.map(|number| entry(number, version));
        let keys = removed.map(|number| entry(number, 0).record.key);
        model.extend(entries.clone().map(|entry| (entry.record.key.clone(), entry)));
        keys.clone().for_each(|key| drop(model.remove(&key)));
        if let Some(db) = db {
            db.insert_all(entries).unwrap();
            keys.for_each(|key| assert!(db.remove(key).unwrap()));
            db.commit().unwrap();
            then(db, version);
        }
    }
    model
}

/// What format 2's has too: a second run, with an amendment and a removal from while that was made.
fn write(path: &Path) {
    let db = fixture::options().schema(schema()).open(path).unwrap();
    let amend =
        || db.rename("/p/30", "7").and_then(|_| db.remove("/p/300")).and_then(|_| db.commit()).unwrap();
    history(Some(&db), |db, version| match version {
        0 => db.compact().unwrap(),
        1 => testing::recluster_from(db, 1, &midway(amend)).unwrap(),
        _ => {}
    });
    db.alter(&Alteration::new().add_feature(FeatureSpec::new("h", 1).with_levels(0..=0))).unwrap();
    db.insert_all(annotated()).and_then(|()| db.commit()).unwrap();
}

/// Every type of attribute, and a feature that came later and that one of two rows lacks.
fn annotated() -> [Entry; 2] {
    let time = quipdb::Timestamp::from_microsecond(-1).unwrap();
    let mut first =
        entry(400, 0).with_attribute("Whole", -7).with_attribute("part", 0.5).with_attribute("at", time);
    first.descriptor = first.descriptor.with("h", [9]);
    [
        first,
        entry(401, 0)
            .with_attribute("text", "é")
            .with_attribute("on", true)
            .with_attribute("tags", ["b", "a"]),
    ]
}

fn read_and_write(name: &str, mut model: Model, shape: [usize; 3]) {
    let (image, rng) = (golden(name), &mut Rng::with_seed(0));
    let copy = image.restore();
    assert_sound(&copy);
    assert_eq!(reader::read(&image), model);
    assert_eq!(stored(&copy), model);
    let snapshot = Snapshot::open(&copy).unwrap();
    let stats = snapshot.stats().unwrap();
    assert_eq!((&snapshot.schema().features()[..2], stats.nodes.len()), (schema().features(), 9));
    assert_eq!([stats.segments, stats.runs, stats.unindexed], shape);
    (0..20).for_each(|_| check_searches(&snapshot, &model, rng).unwrap());

    let db = fixture::options().open(&copy).unwrap();
    commit_churn(&db, &mut model, rng, 20);
    testing::insert_lines(&db, &|| Ok(())).unwrap();
    check_searches(&db.snapshot(), &model, rng).unwrap();
    assert_sound(&copy);
}

#[test]
fn the_golden_database_of_format_1_is_read_and_written_to() {
    read_and_write("format-1", history(None, |_, _| ()), [3, 1, 15]);
}

#[test]
fn the_golden_database_of_format_2_is_read_and_written_to() {
    if std::env::var_os("QUIPDB_WRITE_GOLDEN").is_some() {
        if Path::new(FOLDER).exists() {
            fs::remove_dir_all(FOLDER).unwrap();
        }
        write(Path::new(FOLDER));
        fs::remove_dir_all(Path::new(FOLDER).join("locks")).unwrap();
    }
    let mut model = history(None, |_, _| ());
    assert_eq!(Operation::Rename("/p/30".into(), "7".into()).on_model(&mut model), Some(1));
    assert_eq!(Operation::Remove("/p/300".into()).on_model(&mut model), Some(1));
    model.extend(annotated().map(|entry| (entry.record.key.clone(), entry)));
    let folder = golden("format-2").restore();
    for condition in
        ["whole = -7 AND part = 0.5 AND at < '1970-01-01'", "text = 'é' AND on AND 'a' = ANY(tags)"]
    {
        assert_eq!(
            Snapshot::open(&folder).unwrap().count(condition.parse::<quipdb::Condition>().unwrap()).unwrap(),
            1
        );
    }
    read_and_write("format-2", model, [7, 2, 17]);
}

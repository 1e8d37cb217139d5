//! A write rewrites only what is about its own size.

use std::ops::Range;

use fastrand::Rng;
use quipdb::{Database, Entry, Prefix, testing};

use crate::fixture::{Image, Model, assert_sound, check_searches, create, stored};
use crate::support::entry;

fn add(db: &Database, model: &mut Model, numbers: Range<u64>) {
    add_all(
        db,
        model,
        numbers.map(|number| entry(&mut Rng::with_seed(number), db.schema(), format!("p/{number}"))),
    );
}

fn add_all(db: &Database, model: &mut Model, entries: impl Iterator<Item = Entry>) {
    db.insert_all(entries.inspect(|entry| drop(model.insert(entry.record.key.clone(), entry.clone()))))
        .unwrap();
    db.commit().and_then(|()| db.settle()).unwrap();
}

fn has_all(image: &Image, of: &Image) -> bool {
    of.files()
        .all(|(name, bytes)| name.ends_with("MANIFEST") || image.0.get(name) == Some(&Some(bytes.into())))
}

#[test]
fn growth_leaves_the_first_run_alone_until_a_quarter_has_come() {
    let (folder, model, rng) = (tempfile::tempdir().unwrap(), &mut Model::new(), &mut Rng::with_seed(0));
    let db = create(&folder);
    add(&db, model, 0..10_000);
    let (first, mut runs) = (Image::of(&folder), Vec::new());
    for start in (10_000..13_500).step_by(250) {
        add(&db, model, start..start + 250);
        let stats = db.snapshot().stats().unwrap();
        assert!(stats.unindexed == 0 && stats.runs <= 5, "{stats:?}");
        assert!(has_all(&Image::of(&folder), &first) || model.len() > 12_500);
        check_searches(&db.snapshot(), model, rng).unwrap();
        runs.push(stats.runs);
    }
    assert!(runs.contains(&3) && runs.contains(&1), "{runs:?}");
    assert_sound(&folder);
}

#[test]
fn an_insert_changes_the_last_run_s_sled_folder_in_place() {
    let (folder, model, rng) = (tempfile::tempdir().unwrap(), &mut Model::new(), &mut Rng::with_seed(0));
    let db = create(&folder);
    add(&db, model, 0..5000);
    add(&db, model, 5000..5500);
    let sleds =
        || Image::of(folder.path().join("tree")).0.into_keys().filter(|name| name.iter().count() == 1);
    let (before, lines) = (sleds().collect::<Vec<_>>(), db.snapshot().stats().unwrap().nodes[0].lines);
    // Copies of one descriptor overfill its lines.
    let copies = (0..200).map(|number| entry(&mut Rng::with_seed(0), db.schema(), format!("q/{number}")));
    add_all(&db, model, copies);
    let stats = db.snapshot().stats().unwrap();
    assert!(sleds().eq(before) && (stats.runs, stats.unindexed) == (2, 0));
    assert!(stats.nodes[0].lines > lines, "no line has split");
    check_searches(&db.snapshot(), model, rng).unwrap();
    assert_sound(&folder);
}

#[test]
fn a_lost_checkpoint_is_exported_from_sled_and_a_lost_sled_filled_from_the_checkpoint() {
    let (folder, model) = (tempfile::tempdir().unwrap(), &mut Model::new());
    let db = create(&folder);
    add(&db, model, 0..2000);
    add(&db, model, 2000..2400);
    let image = Image::of(&folder);
    for lost in ["lines-", "tree"] {
        let copy = image.clone().without(lost).restore();
        create(&copy).close().unwrap();
        assert_sound(&copy);
        assert!(Image::of(copy.path().join("segments")) == Image::of(folder.path().join("segments")));
        assert!(create(&copy).snapshot().stats().unwrap().sled_bytes > 0);
    }
}

#[test]
fn new_keys_and_values_move_no_row_and_cause_no_reclustering() {
    let (folder, model, rng) = (tempfile::tempdir().unwrap(), &mut Model::new(), &mut Rng::with_seed(0));
    let db = create(&folder);
    add(&db, model, 0..3000);
    let (before, [old, new]) = (Image::of(&folder), ["p", "q"].map(|name| Prefix::path(name).unwrap()));
    assert_eq!(db.rename_prefix(&old, &new).unwrap(), 3000);
    db.commit().unwrap();
    let rename = |mut entry: Entry| {
        entry.record.key = entry.record.key.to_string().replace('p', "q").into();
        (entry.record.key.clone(), entry)
    };
    *model = model.values().cloned().map(rename).collect();
    for (key, entry) in model.iter_mut().step_by(2) {
        entry.record.value = Some(key.as_bytes().to_vec());
        db.set_value(key, entry.record.value.clone()).unwrap();
    }
    db.commit().and_then(|()| db.settle()).unwrap();
    let stats = db.snapshot().stats().unwrap();
    assert!(has_all(&Image::of(&folder), &before) && (stats.removed, stats.unindexed) == (0, 0));
    for compacted in [false, true] {
        assert_eq!(stored(&folder), *model, "compacted: {compacted}");
        assert_eq!([&old, &new].map(|prefix| db.snapshot().count(prefix.clone()).unwrap()), [0, 3000]);
        check_searches(&db.snapshot(), model, rng).unwrap();
        assert_sound(&folder);
        testing::recluster(&db, &|| Ok(())).unwrap();
    }
}

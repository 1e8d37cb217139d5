//! Changing the schema, and records that lack a feature.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use quipdb::npy::{Import, Rows, ndarray};
use quipdb::report::Event;
use quipdb::{
    AddOptions, Alteration, Database, Describer, Descriptor, Entry, Error, Filter, Picture, Plan, Query,
    Snapshot,
};

use crate::fixture::{Fixture, counts, picture};
use crate::support::schema;

fn adding(spec: &str) -> Alteration {
    Alteration::new().add_feature(spec.parse().unwrap())
}

fn import(f: &Fixture, names: &[&str], byte: u8) -> String {
    let rows = ndarray::Array2::from_elem((names.len(), 2), byte);
    let keys = names.iter().map(|name| f.key(name)).collect();
    counts(f.db.import(&Import::new(Rows::new(rows.view()).unwrap()).feature("own").keys(keys)).unwrap())
}

fn lacking(f: &Fixture, feature: &str) -> usize {
    f.db.snapshot().count(Filter::lacking(feature)).unwrap()
}

fn assert_refused(outcome: quipdb::Result<impl std::fmt::Debug>, words: &str) {
    assert!(matches!(&outcome, Err(Error::Schema(message)) if message.contains(words)), "{outcome:?}");
}

#[test]
fn a_new_feature_is_filled_from_the_files_that_are_unchanged() {
    let f = Fixture::with(&["p/a", "p/b", "p/c", "p/d"]);
    f.add("p");
    f.db.compact().unwrap();
    f.write("p/c", picture(9));
    f.rename("p/d", "away");
    let (mut reader, colour) =
        (Snapshot::open(f.db.path()).unwrap(), f.db.snapshot().export("colour").unwrap());
    let altered = f.db.alter(&adding("texture")).unwrap();
    assert_eq!((altered.filled, altered.unfilled, altered.discarded), (2, 2, 0));
    assert_eq!(f.db.snapshot().export("colour").unwrap(), colour);

    let query = Query::picture(Picture::from_bytes(picture(1))).by("texture", 1.0);
    assert!(reader.search(&query).is_err() && reader.refresh().unwrap());
    let found = reader.search(&query).unwrap();
    assert_eq!((found.len(), &found[0].record.key, found[0].distance), (2, &f.key("p/b"), 0.0));
    assert_eq!(
        reader.passed_over(&query).unwrap().to_string(),
        "passed over 2 records without the feature texture (`list --lacking texture` names them)"
    );
    assert!(reader.passed_over(&Query::key(f.key("p/c"))).unwrap().is_empty());

    f.rename("away", "p/moved");
    let tally = f.db.add([f.path("p")], &AddOptions::new()).unwrap();
    assert_eq!(
        (counts(tally).as_str(), tally.filled, lacking(&f, "texture")),
        ("1 updated, 1 moved, 2 unchanged", 1, 0)
    );
    assert_eq!(quipdb::verify(f.db.path()).unwrap(), []);
}

#[test]
fn add_and_import_fill_a_record_in_either_order_and_a_new_picture_drops_the_vectors() {
    let f = Fixture::with(&["p/a", "p/b", "p/c"]);
    f.db.alter(&adding("own:dims=2,levels=0")).unwrap();
    assert_eq!(import(&f, &["p/a"], 7), "1 added");
    assert_eq!(f.add("p"), "2 added, 1 updated");
    assert_eq!(
        (import(&f, &["p/b"], 7).as_str(), lacking(&f, "own"), lacking(&f, "colour")),
        ("1 updated", 1, 0)
    );
    assert!(f.db.insert_unless_copy("upload", &Picture::from_bytes(picture(0)), None).unwrap().is_some());

    // Bytes after a bitmap's pixels are no part of its picture.
    f.write("p/a", [picture(0), b"a tag".to_vec()].concat());
    f.write("p/b", picture(5));
    f.write("p/c", picture(6));
    let tally = f.db.add([f.path("p")], &AddOptions::new()).unwrap();
    assert_eq!((tally.updated, tally.stale), (3, 1));
    assert_eq!(f.db.snapshot().export("own").unwrap().0, [f.key("p/a")]);
}

#[test]
fn nothing_that_cannot_be_computed_again_goes_without_force() {
    let f = Fixture::with(&["p/a", "p/b"]);
    f.db.alter(&adding("own:dims=2,levels=0").add_feature("mean".parse().unwrap())).unwrap();
    f.add("p");
    import(&f, &["p/a"], 7);
    f.db.compact().unwrap();
    f.db.alter(&Alteration::new().drop_feature("mean")).unwrap();
    f.delete("p/b");
    let (before, replacing) = (f.db.schema().clone(), adding("own:dims=2,levels=0").drop_feature("own"));
    for alteration in
        [replacing.clone(), Alteration::new().drop_feature("color"), Alteration::new().levels(4)]
    {
        assert_refused(f.db.alter(&alteration), "discard vectors of 1 record ");
    }
    assert_refused(f.db.alter(&adding("own:dims=3")), "drop it first");
    assert_eq!((f.db.schema(), lacking(&f, "own")), (&before, 1));

    assert_eq!((f.db.alter(&replacing.force(true)).unwrap().discarded, lacking(&f, "own")), (1, 2));
    let deep = f.db.snapshot().export("colour").unwrap().1;
    assert_eq!(f.db.alter(&Alteration::new().levels(2).force(true)).unwrap().unfilled, 0);
    assert_eq!(f.db.snapshot().export("colour").unwrap().1, deep.slice(ndarray::s![.., ..5, ..]));
    assert_eq!(quipdb::verify(f.db.path()).unwrap(), []);
}

#[test]
fn searches_and_writes_go_on_while_the_levels_change_and_a_stopped_change_resumes() {
    let names: Vec<_> = (0..60).map(|name| format!("p/{name}")).collect();
    let f = Fixture::with(&names.iter().map(String::as_str).collect::<Vec<_>>());
    f.add("p");
    f.db.compact().unwrap();
    let query = Query::picture(Picture::from_bytes(picture(3))).plan(Plan::Lines);
    let (before, other, done) =
        (f.db.search(&query).unwrap(), Database::open(f.db.path()).unwrap(), Arc::new(AtomicUsize::new(0)));
    let mut transaction = other.transaction().unwrap();
    transaction.insert_picture("early", &Picture::from_bytes(picture(3))).unwrap();
    let seen = done.clone();
    let stopping =
        Alteration::new().levels(4).until(move || seen.load(SeqCst) >= 20).observer(move |event| {
            done.fetch_add(usize::from(matches!(event, Event::Progress { .. })), SeqCst);
        });
    assert!(matches!(f.db.alter(&stopping), Err(Error::Interrupted)));
    assert!(matches!(transaction.commit(), Err(Error::Conflict(_))));
    assert!(other.search(&query).unwrap() == before && (30..60).contains(&lacking(&f, "colour+")));
    f.db.compact().unwrap();
    assert_eq!(other.search(&query).unwrap(), before);

    // It is described before the successor takes over, and committed after.
    other.insert_picture("late", &Picture::from_bytes(picture(3))).unwrap();
    let left = lacking(&f, "colour+");
    assert_eq!(f.db.alter(&Alteration::new()).unwrap().filled, left);
    other.commit().unwrap();
    let fresh = Describer::new(&schema(4, &["colour"])).describe(&Picture::from_bytes(picture(3))).unwrap();
    let found = other.search(&Query::descriptor(fresh).within(0.0)).unwrap();
    assert_eq!(
        (found.len(), other.schema().to_string().as_str()),
        (2, "4 levels of colour:dims=9,levels=0-3 and counter:dims=1,levels=0-0")
    );
    // The caller's own feature is still computed.
    assert!(f.db.describer().describe(&Picture::from_bytes(picture(3))).unwrap().get("counter").is_some());
    assert_eq!(quipdb::verify(f.db.path()).unwrap(), []);
}

#[test]
fn merge_and_salvage_keep_what_each_record_has() {
    let (f, folder) = (Fixture::with(&["p/a"]), tempfile::tempdir().unwrap());
    f.add("p");
    f.db.set_attributes(f.key("p/a"), [("place", Some("here".into()))]).unwrap();
    f.db.alter(&adding("own:dims=2,levels=0")).unwrap();
    let other = quipdb::Options::new()
        .schema(schema(2, &["own:dims=2,levels=0"]))
        .open(folder.path().join("other"))
        .unwrap();
    other.insert(Entry::new("b", Descriptor::new().with("own", [1, 2])).with_attribute("rating", 5)).unwrap();
    other.commit().unwrap();
    f.db.merge(&other.snapshot()).unwrap();
    let entries = |snapshot: Snapshot| snapshot.entries(None).map(Result::unwrap).collect::<Vec<_>>();
    let all = entries(f.db.snapshot());
    assert_eq!(
        (all[0].record.attribute("place"), &all[1]),
        (Some("here".into()), &other.get("b").unwrap().unwrap())
    );

    std::fs::remove_file(f.db.path().join("MANIFEST")).unwrap();
    assert!(quipdb::salvage(f.db.path(), folder.path().join("new")).unwrap().is_complete());
    assert_eq!(entries(Snapshot::open(folder.path().join("new")).unwrap()), all);
}

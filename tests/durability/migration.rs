//! Databases of format 1: readers leave them as they are, and the first writer migrates them.

use std::fs::File;
use std::time::Duration;

use fastrand::Rng;
use quipdb::{Describer, Error, Picture, Plan, Query, Snapshot, testing};

use crate::fixture::{
    Image, assert_sound, assert_tidy, check_searches, commit_churn, contents, golden, options, stored,
};
use crate::reader;

/// Release 0.1.0 wrote both. The second has four levels, pictures with values and an external feature,
/// removals, lines that have split, and a segment that its lines cover in part.
const OLD: [&str; 2] = ["format-1", "format-1-deep"];

/// The pictures of `format-1-deep`.
fn drawn(number: u32) -> Picture {
    let sample =
        |at: u32| (number * 7 + (at / 3 * (number + at % 3) + at * at / 97) % (3 * number + 40)) as u8;
    Picture::from_pixels(150, 100, (0..150 * 100 * 3).map(sample).collect::<Vec<_>>()).unwrap()
}

fn answers(snapshot: &Snapshot) -> Vec<Vec<quipdb::Match>> {
    let keys = snapshot.list(None).step_by(9).map(|record| record.unwrap().key);
    let queries =
        keys.flat_map(|key| [Query::key(key.clone()), Query::key(key).region(["01".parse().unwrap()])]);
    queries.map(|query| snapshot.search(&query.plan(Plan::Lines)).unwrap()).collect()
}

#[test]
fn readers_write_nothing_and_a_migration_changes_only_the_manifest() {
    for name in OLD {
        let (image, rng) = (golden(name), &mut Rng::with_seed(0));
        let (folder, model) = (image.restore(), reader::read(&image));
        let mut snapshot = Snapshot::open(&folder).unwrap();
        let (before, salvaged) = (answers(&snapshot), tempfile::tempdir().unwrap());
        assert_eq!(contents(&snapshot).unwrap(), model);
        check_searches(&snapshot, &model, rng).unwrap();
        assert_sound(&folder);
        assert!(quipdb::salvage(&folder, &salvaged).unwrap().is_complete() && stored(&salvaged) == model);
        assert!(Image::of(&folder) == image, "{name}");

        drop(options().schema(snapshot.schema().clone()).open(&folder).unwrap());
        let migrated = Image::of(&folder);
        assert_eq!((migrated.bytes("MANIFEST")[8], reader::read(&migrated)), (2, model));
        assert!(migrated.without("locks").without("MANIFEST") == image.without("MANIFEST"));
        assert!(snapshot.refresh().unwrap() && answers(&snapshot) == before);
        assert_sound(&folder);
    }
}

#[test]
fn a_migrated_database_goes_through_every_kind_of_maintenance() {
    for (name, first_job) in itertools::iproduct!(OLD, 0..3) {
        let (image, rng) = (golden(name), &mut Rng::with_seed(0));
        let (folder, mut model) = (image.restore(), reader::read(&image));
        let db = options().open(&folder).unwrap();
        for job in (0..4).cycle().skip(first_job).take(4) {
            commit_churn(&db, &mut model, rng, 100);
            match job {
                0 => testing::insert_lines(&db, &|| Ok(())).unwrap(),
                1 => db.settle().unwrap(),
                2 => testing::recluster_from(&db, db.snapshot().stats().unwrap().runs, &|| Ok(())).unwrap(),
                _ => db.compact().unwrap(),
            }
            assert!(job == 2 || db.snapshot().stats().unwrap().unindexed == 0, "{name}, job {job}");
            assert_eq!((stored(&folder), reader::read(&Image::of(&folder))), (model.clone(), model.clone()));
            check_searches(&db.snapshot(), &model, rng).unwrap();
        }
        assert_sound(&folder);
        assert_tidy(folder.path());
    }
}

#[test]
fn a_database_that_has_lost_its_lines_is_migrated_too() {
    for lost in ["lines-", "tree"] {
        let image = golden("format-1");
        let folder = image.clone().without(lost).restore();
        options().open(&folder).unwrap().close().unwrap();
        assert_eq!(stored(&folder), reader::read(&image));
        assert_sound(&folder);
    }
}

#[test]
fn a_migration_waits_for_a_writer_of_the_old_release() {
    let image = golden("format-1");
    let folder = image.restore();
    let lock = File::options().write(true).open(folder.path().join("LOCK")).unwrap();
    lock.lock().unwrap();
    assert!(matches!(options().timeout(Duration::from_millis(20)).open(&folder), Err(Error::Locked(_))));
    drop(lock);
    assert!(Image::of(&folder).without("locks") == image);
}

#[test]
fn an_old_database_computes_what_it_stored_and_in_a_new_one_features_do_not_affect_one_another() {
    let folder = golden("format-1-deep").restore();
    let db = options().open(&folder).unwrap();
    db.compact().unwrap();
    let [with_deeper, alone] = [&["colour:levels=0-2", "mean"][..], &["colour:levels=0-2"]]
        .map(|features| Describer::new(&crate::support::schema(4, features)));
    let mut shifted = 0;
    for number in 30..40 {
        let (picture, stored) = (drawn(number), db.get(format!("p/{number}")).unwrap().unwrap().descriptor);
        let colour =
            |describer: &Describer| describer.describe(&picture).unwrap().get("colour").unwrap().to_vec();
        assert_eq!(Some(&colour(Snapshot::open(&folder).unwrap().describer())[..]), stored.get("colour"));
        assert_eq!(colour(&with_deeper), colour(&alone));
        shifted += usize::from(stored.get("colour") != Some(&colour(&alone)));
    }
    assert!(shifted > 0);

    for (feature, is_alike) in [("colour:levels=0-2", false), ("mean", true)] {
        let folder = tempfile::tempdir().unwrap();
        let new = options().schema(crate::support::schema(4, &[feature])).open(&folder).unwrap();
        assert_eq!(!matches!(new.merge(&db.snapshot()), Err(Error::Schema(_))), is_alike);
    }
}

#[test]
fn conditions_are_answered_from_old_records_and_pass_over_their_files() {
    let folder = golden("format-1").restore();
    let model = stored(&folder);
    let count = |passes: &dyn Fn(&quipdb::Record) -> bool| {
        model.values().filter(|entry| passes(&entry.record)).count()
    };
    let files = count(&|record| record.file.is_some());
    let check = || {
        let (snapshot, parse) =
            (Snapshot::open(&folder).unwrap(), |text| quipdb::Condition::parse(text).unwrap());
        assert_eq!(snapshot.count(parse("height % 7 = 3")).unwrap(), count(&|record| record.height % 7 == 3));
        assert_eq!(snapshot.count(parse("bytes > 0")).unwrap(), files);
        assert_eq!(snapshot.count(parse("taken IS NULL")).unwrap(), model.len() - files);
        assert_eq!(
            snapshot.passed_over(&Query::key("/p/1").filter(parse("taken IS NULL"))).unwrap().unread,
            files
        );
    };
    check();
    options().open(&folder).unwrap().compact().unwrap();
    check();
    assert!(files > 0);
}

#[test]
fn an_old_database_computes_what_it_stored_after_its_deepest_feature_is_dropped() {
    let folder = golden("format-1-deep").restore();
    let db = options().open(&folder).unwrap();
    db.alter(&quipdb::Alteration::new().drop_feature("mean").force(true)).unwrap();
    for number in 30..40 {
        let stored = db.get(format!("p/{number}")).unwrap().unwrap().descriptor;
        assert_eq!(db.describer().describe(&drawn(number)).unwrap().get("colour"), stored.get("colour"));
    }
    assert_sound(&folder);
}

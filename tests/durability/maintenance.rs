//! Maintenance starts by itself, can be stopped, and keeps the folder small.

use std::fs;
use std::sync::Barrier;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use fastrand::Rng;
use quipdb::report::Stats;
use quipdb::{Database, Error, Prefix, testing};

use crate::disk::{Breakdown, Operation, TestDisk};
use crate::fixture::{self, Image, Model, assert_sound, assert_tidy, commit_churn, lived_in, schema, stored};
use crate::support::entry;

fn wait_for(db: &Database, wanted: impl Fn(&Stats) -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !wanted(&db.snapshot().stats().unwrap()) {
        assert!(Instant::now() < deadline, "{:?}", db.snapshot().stats());
        thread::sleep(Duration::from_millis(2));
    }
}

#[test]
fn one_image_commits_keep_few_files() {
    let (folder, rng) = (tempfile::tempdir().unwrap(), &mut Rng::with_seed(0));
    let db = fixture::create(&folder);
    for key in 0..2000 {
        db.insert(entry(rng, db.schema(), key.to_string())).and_then(|()| db.commit()).unwrap();
        assert!(fs::read_dir(folder.path().join("segments")).unwrap().count() <= 20);
    }
    assert_tidy(folder.path());
    assert_sound(&folder);
}

#[test]
fn the_background_clusters_inserts_and_drops_removed_rows_by_itself() {
    let (folder, rng) = (tempfile::tempdir().unwrap(), &mut Rng::with_seed(0));
    let db = fixture::options().schema(schema()).background(true).open(&folder).unwrap();
    for (group, count, shape) in
        [("a", 1000, (1, 1)), ("b", 140, (2, 2)), ("c", 60, (2, 3)), ("d", 200, (1, 1))]
    {
        db.insert_all((0..count).map(|n| entry(rng, db.schema(), format!("{group}/{n}")))).unwrap();
        db.commit().unwrap();
        wait_for(&db, |stats| stats.unindexed == 0 && (stats.runs, stats.segments) == shape);
    }
    db.remove_prefix(&Prefix::path("a").unwrap()).and_then(|_| db.commit()).unwrap();
    wait_for(&db, |stats| stats.removed == 0);
    assert_eq!(db.snapshot().len(), 400);
}

#[test]
fn the_background_rebuilds_a_lost_tree() {
    let (image, _) = lived_in(&mut Rng::with_seed(0), 200);
    let folder = image.without("tree").restore();
    let db = fixture::options().background(true).open(&folder).unwrap();
    wait_for(&db, |_| quipdb::verify(&folder).unwrap().is_empty());
    assert!(db.snapshot().stats().unwrap().sled_bytes > 0);
    drop(db);
    assert_sound(&folder);
}

#[test]
fn a_stopped_compaction_leaves_nothing_behind() {
    let (image, model) = lived_in(&mut Rng::with_seed(0), 200);
    let folder = image.restore();
    let db = fixture::options().open(&folder).unwrap();
    for patience in 0.. {
        let asked = AtomicUsize::new(0);
        match db.compact_until(|| asked.fetch_add(1, Ordering::Relaxed) >= patience) {
            Err(Error::Interrupted) => assert!(Image::of(&folder) == image, "stopped at {patience}"),
            outcome => {
                assert!(outcome.is_ok() && patience > 5, "{outcome:?} at {patience}");
                break;
            }
        }
    }
    assert_eq!(stored(&folder), model);
    assert_tidy(folder.path());
}

#[test]
fn settling_can_be_stopped_while_it_works_or_waits_for_another_job() {
    let (folder, mut model) = (tempfile::tempdir().unwrap(), Model::new());
    let db = fixture::create(&folder);
    commit_churn(&db, &mut model, &mut Rng::with_seed(0), 200);
    assert!(matches!(db.settle_until(|| true), Err(Error::Interrupted)));
    let meeting = Barrier::new(2);
    let outcome = thread::scope(|scope| {
        let stall = || {
            meeting.wait();
            meeting.wait();
            Err(Error::Interrupted)
        };
        scope.spawn({
            let db = &db;
            move || testing::recluster(db, &stall)
        });
        meeting.wait();
        let outcome = db.settle_until(|| true);
        meeting.wait();
        outcome
    });
    assert!(matches!(outcome, Err(Error::Interrupted)));
    db.settle().unwrap();
    assert_eq!(db.snapshot().stats().unwrap().unindexed, 0);
}

#[test]
fn the_background_leaves_a_failed_task_alone_and_does_the_others() {
    let (image, mut model) = lived_in(&mut Rng::with_seed(0), 200);
    let (folder, disk, rng) = (image.restore(), TestDisk::default(), &mut Rng::with_seed(1));
    commit_churn(&fixture::options().open(&folder).unwrap(), &mut model, rng, 200);
    disk.state().breakdown = Some(Breakdown { operation: Operation::Write, after: 2, for_good: false });
    let db = fixture::options_on(&disk).background(true).open(&folder).unwrap();
    for _ in 0..3 {
        wait_for(&db, |stats| stats.unindexed == 0);
        assert!(disk.state().failed == 1 && db.snapshot().stats().unwrap().removed > 0, "it was tried again");
        commit_churn(&db, &mut model, rng, 100);
    }
    db.close().unwrap();
    assert_eq!(quipdb::Snapshot::open(&folder).unwrap().stats().unwrap().removed, 0);
    assert_eq!(stored(&folder), model);
    assert_tidy(folder.path());
}

#[test]
fn a_stray_file_with_a_huge_number_does_no_harm() {
    let rng = &mut Rng::with_seed(0);
    let (image, mut model) = lived_in(rng, 50);
    let folder = image.with(format!("segments/{}", u64::MAX - 1), b"").restore();
    commit_churn(&fixture::options().open(&folder).unwrap(), &mut model, rng, 5);
    assert_eq!(stored(&folder), model);
}

/// sled reads its settings when it opens a folder, and a pipe in their place blocks it for good.
#[cfg(unix)]
#[test]
fn neither_commits_nor_a_drop_wait_for_sled() {
    let (folder, rng, mut model) = (tempfile::tempdir().unwrap(), &mut Rng::with_seed(0), Model::new());
    let disk = TestDisk::default();
    let db = fixture::options_on(&disk).schema(schema()).background(true).open(&folder).unwrap();
    // The job begins by deleting strays, and its segment's syncs leave time to plant this one after that.
    disk.state().sync_time = Duration::from_millis(400);
    commit_churn(&db, &mut model, rng, 200);
    wait_for(&db, |_| folder.path().join("segments/1").exists());
    let tree = folder.path().join("tree/3/new");
    fs::create_dir_all(&tree).unwrap();
    assert!(std::process::Command::new("mkfifo").arg(tree.join("conf")).status().unwrap().success());
    disk.state().sync_time = Duration::ZERO;
    wait_for(&db, |_| folder.path().join("lines-5").exists());
    (0..20).for_each(|_| commit_churn(&db, &mut model, rng, 5));
    assert!(folder.path().join("lines-5").exists() && db.snapshot().stats().unwrap().nodes.is_empty());
    drop(db);
    assert_eq!(stored(&folder), model);
    assert_tidy(folder.path());
    fixture::options().open(&folder).unwrap().close().unwrap();
    assert_sound(&folder);
}

#[test]
fn the_background_carries_on_after_a_panic() {
    let (folder, disk, rng) = (tempfile::tempdir().unwrap(), TestDisk::default(), &mut Rng::with_seed(0));
    let db = fixture::options_on(&disk).schema(schema()).background(true).open(&folder).unwrap();
    disk.state().panics = true;
    let mut model = Model::new();
    commit_churn(&db, &mut model, rng, 100);
    wait_for(&db, |_| !disk.state().panics);
    // A success ends the task's rest.
    db.compact().unwrap();
    commit_churn(&db, &mut model, rng, 200);
    wait_for(&db, |stats| stats.unindexed == 0);
    assert_eq!(stored(&folder), model);
}

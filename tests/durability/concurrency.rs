//! Threads that commit, read, verify and back up at the same time.

use std::path::Path;
use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use quipdb::{Database, Error, Options, Snapshot};

use crate::disk::{Synced, TestDisk};
use crate::fixture::{self, Model, assert_sound, check_searches, contents, options_on, schema, stored};
use crate::support::{entry, seeds};

const _: () = {
    const fn shareable<T: Send + Sync>() {}
    shareable::<Database>();
    shareable::<Snapshot>();
    shareable::<Error>();
    const fn movable<T: Send + 'static>() {}
    movable::<quipdb::Transaction>();
};

#[test]
fn threads_share_syncs_and_each_commit_is_published_when_it_returns() {
    let (folder, disk) = (tempfile::tempdir().unwrap(), TestDisk::default());
    let db = options_on(&disk).schema(schema()).open(&folder).unwrap();
    disk.state().sync_time = Duration::from_millis(2);
    let (threads, rounds) = (16, 20);
    thread::scope(|scope| {
        for thread in 0..threads {
            let db = &db;
            scope.spawn(move || {
                for round in 0..rounds {
                    let entry = entry(&mut Rng::with_seed(round), db.schema(), format!("{thread}/{round}"));
                    db.insert(entry.clone()).and_then(|()| db.commit()).unwrap();
                    assert_eq!(
                        Snapshot::open(db.path()).unwrap().get(&entry.record.key).unwrap(),
                        Some(entry)
                    );
                }
            });
        }
    });
    let published = disk.state().syncs.iter().filter(|&&synced| synced == Synced::Manifest).count();
    println!("{} commits took {published} manifests", threads * rounds);
    assert!(published as u64 <= threads * rounds / 3);
    assert_sound(&folder);
}

/// The lock belongs to an open file, so threads contend for it just as processes do.
#[test]
fn writers_that_create_one_database_at_once_lose_nothing() {
    for _ in seeds(40) {
        let (root, start) = (tempfile::tempdir().unwrap(), Barrier::new(4));
        let path = root.path().join("new/db");
        let write = |key: String| {
            start.wait();
            let db = fixture::create(&path);
            db.insert(entry(&mut Rng::with_seed(0), db.schema(), key)).and_then(|()| db.close()).unwrap();
        };
        thread::scope(|scope| (0..4).for_each(|writer| drop(scope.spawn(move || write(writer.to_string())))));
        assert_eq!(stored(&path).len(), 4);
    }
}

const GROUPS: u64 = 8;

/// A commit replaces one group of records, and gives each its own number as the value.
fn batch(commit: u64) -> impl Iterator<Item = quipdb::Entry> {
    let (mut rng, schema) = (Rng::with_seed(commit), schema());
    (0..10).map(move |n| {
        entry(&mut rng, &schema, format!("{}/{n}", commit % GROUPS)).with_value(commit.to_le_bytes())
    })
}

/// The snapshot must be just what one commit left.
fn check_whole(snapshot: &Snapshot) {
    let found = contents(snapshot).unwrap();
    let commits = found.values().map(|entry| entry.record.value.as_deref().unwrap().try_into().unwrap());
    let last = commits.map(u64::from_le_bytes).max().unwrap();
    let expected: Model =
        (last + 1 - GROUPS..=last).flat_map(batch).map(|entry| (entry.record.key.clone(), entry)).collect();
    assert_eq!(found, expected);
    check_searches(snapshot, &found, &mut Rng::with_seed(last)).unwrap();
}

/// Calls `read` again and again while two writers commit, merge and re-cluster as fast as they can.
fn beside_a_busy_writer(mut read: impl FnMut(&Path)) {
    let (folder, done) = (tempfile::tempdir().unwrap(), AtomicBool::new(false));
    let db = fixture::options().schema(schema()).background(true).open(&folder).unwrap();
    let other = fixture::options().background(true).open(&folder).unwrap();
    let commit = |commit: u64| {
        let db = if commit.is_multiple_of(3) { &other } else { &db };
        db.insert_all(batch(commit)).and_then(|()| db.commit()).unwrap()
    };
    (0..GROUPS).for_each(commit);
    thread::scope(|scope| {
        scope.spawn(|| {
            let finished = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
                for number in GROUPS..GROUPS + 400 * seeds(1).count() as u64 {
                    commit(number);
                    if number % 25 == 0 {
                        db.compact().unwrap();
                    }
                }
            }));
            done.store(true, Ordering::Relaxed);
            finished.unwrap();
        });
        read(folder.path());
        while !done.load(Ordering::Relaxed) {
            read(folder.path());
        }
    });
}

#[test]
fn readers_beside_a_busy_writer_see_whole_commits() {
    let mut follower: Option<Snapshot> = None;
    beside_a_busy_writer(|path| {
        check_whole(&Snapshot::open(path).unwrap());
        let follower = follower.get_or_insert_with(|| Snapshot::open(path).unwrap());
        follower.refresh().unwrap();
        check_whole(follower);
    });
}

#[test]
fn verify_beside_a_busy_writer_finds_nothing() {
    beside_a_busy_writer(|path| assert_sound(path));
}

#[test]
fn a_backup_beside_a_busy_writer_is_one_whole_commit() {
    beside_a_busy_writer(|path| {
        let (live, to) = (Snapshot::open(path).unwrap(), tempfile::tempdir().unwrap());
        let backup = Options::new().schema(live.schema().clone()).open(&to).unwrap();
        backup.merge(&live).and_then(|_| backup.close()).unwrap();
        check_whole(&Snapshot::open(&to).unwrap());
    });
}

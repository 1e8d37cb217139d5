//! A fault in sled costs a refill, and never the writer or the lines.

use fastrand::Rng;
use quipdb::{Database, testing};

use crate::disk::{Breakdown, Operation, Synced, TestDisk};
use crate::fixture::{Model, assert_sound, check_searches, commit_churn, options_on, schema};

/// The database has lines for every row, and answers rightly. Returns whether sled holds them too.
fn has_sled(db: &Database, model: &Model, rng: &mut Rng) -> bool {
    let stats = db.snapshot().stats().unwrap();
    assert!(stats.checkpoint_bytes > 0 && stats.unindexed == 0, "{stats:?}");
    check_searches(&db.snapshot(), model, rng).unwrap();
    assert_sound(db.path());
    stats.sled_bytes > 0
}

#[test]
fn a_failed_sync_of_a_sled_file_leaves_the_writer_and_the_lines_working() {
    let (folder, disk, rng) = (tempfile::tempdir().unwrap(), TestDisk::default(), &mut Rng::with_seed(0));
    let (db, mut model) = (options_on(&disk).schema(schema()).open(&folder).unwrap(), Model::new());
    commit_churn(&db, &mut model, rng, 100);
    // The new segment and its name come first.
    disk.state().breakdown = Some(Breakdown { operation: Operation::Sync, after: 2, for_good: false });
    db.compact().unwrap();
    assert!(matches!(disk.state().failed_sync, Some(Synced::SledFile | Synced::SledFileNames)));
    assert!(!has_sled(&db, &model, rng));

    commit_churn(&db, &mut model, rng, 20);
    testing::insert_lines(&db, &|| Ok(())).unwrap();
    assert!(has_sled(&db, &model, rng));
}

#[test]
#[cfg(unix)]
#[allow(unsafe_code, reason = "system calls")]
fn a_forked_child_builds_lines_for_its_own_database() {
    use std::process::Command;
    unsafe extern "C" {
        fn fork() -> i32;
        fn waitpid(pid: i32, status: *mut i32, options: i32) -> i32;
        fn _exit(status: i32) -> !;
    }
    // Other tests' threads could hold locks at the fork, so this runs in a process of its own.
    if std::env::var_os("QUIPDB_TEST_ALONE").is_none() {
        let name = "sled_faults::a_forked_child_builds_lines_for_its_own_database";
        let mut alone = Command::new(std::env::current_exe().unwrap());
        let output =
            alone.args(["--exact", name, "--nocapture"]).env("QUIPDB_TEST_ALONE", "1").output().unwrap();
        return assert!(String::from_utf8_lossy(&output.stdout).contains("1 passed"), "{output:?}");
    }
    let build = || {
        let (folder, mut model, rng) = (tempfile::tempdir().unwrap(), Model::new(), &mut Rng::with_seed(0));
        let db = crate::fixture::create(&folder);
        commit_churn(&db, &mut model, rng, 100);
        rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap().install(|| {
            db.compact().unwrap();
            has_sled(&db, &model, rng)
        })
    };
    assert!(build());
    // Lets the threads that it used end or go to sleep.
    std::thread::sleep(std::time::Duration::from_millis(300));
    let mut status = -1;
    // SAFETY: the other threads are idle, the child never returns, and `status` outlives the call.
    unsafe {
        match fork() {
            0 => _exit(i32::from(std::panic::catch_unwind(build).is_err())),
            child => assert_eq!(waitpid(child, &raw mut status, 0), child),
        }
    }
    assert_eq!(status, 0);
}

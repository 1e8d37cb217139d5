//! A writer whose lock or folder is taken from under it.

use std::fs;

use fastrand::Rng;
use quipdb::testing;

use crate::fixture::{Image, Model, assert_sound, churn, commit_churn, create, stored};

#[track_caller]
fn assert_stopped(outcome: quipdb::Result<()>) {
    let error = outcome.unwrap_err();
    assert!(error.to_string().contains("deleted, moved or replaced"), "{error}");
}

#[test]
#[cfg_attr(windows, ignore = "Windows lets nobody take the lock away")]
fn deleting_a_lock_stops_the_writers_that_had_it_open() {
    ["LOCK", "locks/maintain"].into_iter().for_each(delete_under_a_writer);
}

fn delete_under_a_writer(lock: &str) {
    let (folder, mut model, rng) = (tempfile::tempdir().unwrap(), Model::new(), &mut Rng::with_seed(0));
    let db = create(&folder);
    commit_churn(&db, &mut model, rng, 12);
    fs::remove_file(folder.path().join(lock)).unwrap();
    churn(&db, &mut model.clone(), rng, 5).unwrap();
    commit_churn(&create(&folder), &mut model, rng, 5);
    assert_stopped(db.commit());
    drop(db);
    commit_churn(&create(&folder), &mut model, rng, 5);
    assert_eq!(stored(&folder), model);
}

#[test]
#[cfg_attr(windows, ignore = "Windows lets nobody take the lock away")]
fn a_writer_never_touches_the_database_that_took_its_folder_s_place() {
    // The folder is replaced before a commit, or at each chance in a re-clustering.
    for chance in 0.. {
        let (home, rng) = (tempfile::tempdir().unwrap(), &mut Rng::with_seed(chance));
        let path = home.path().join("db");
        let old = create(&path);
        commit_churn(&old, &mut Model::new(), rng, 50);
        let (calls, replaced) = (parking_lot::Mutex::new(0), std::sync::OnceLock::new());
        let replace = || {
            let ready = home.path().join("ready");
            let (new, mut model) = (create(&ready), Model::new());
            (0..3).for_each(|seed| commit_churn(&new, &mut model, &mut Rng::with_seed(seed), 5));
            drop(new);
            fs::rename(&path, home.path().join("aside")).unwrap();
            // sled opens by path on a thread of its own, and may make its folder anew in this instant.
            for attempt in 0.. {
                let Err(cause) = fs::rename(&ready, &path) else { break };
                assert_eq!(cause.kind(), std::io::ErrorKind::DirectoryNotEmpty);
                fs::rename(&path, home.path().join(format!("stray-{attempt}"))).unwrap();
            }
            (model, Image::of(path.join("segments")))
        };
        if chance == 0 {
            replaced.get_or_init(replace);
            churn(&old, &mut Model::new(), rng, 1).unwrap();
            assert_stopped(old.commit());
        } else {
            let outcome = testing::recluster(&old, &|| {
                let mut calls = calls.lock();
                *calls += 1;
                if *calls == chance {
                    replaced.get_or_init(replace);
                }
                Ok(())
            });
            if replaced.get().is_none() {
                return assert!(chance > 3);
            }
            assert_stopped(outcome);
        }
        drop(old);
        let (model, segments) = replaced.get().unwrap();
        assert!(stored(&path) == *model && Image::of(path.join("segments")) == *segments, "chance {chance}");
        assert_sound(&path);
    }
}

#[test]
#[cfg(windows)]
fn the_lock_cannot_be_deleted_under_a_writer() {
    let (folder, mut model, rng) = (tempfile::tempdir().unwrap(), Model::new(), &mut Rng::with_seed(0));
    let db = create(&folder);
    assert!(fs::remove_file(folder.path().join("LOCK")).is_err());
    commit_churn(&db, &mut model, rng, 5);
    assert_eq!(stored(&folder), model);
}

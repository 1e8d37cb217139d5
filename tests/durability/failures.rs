//! The Nth write, sync, rename or deletion fails, for every N.

use fastrand::Rng;
use quipdb::Error;

use crate::disk::{Breakdown, Operation, Survivors, Synced, TestDisk};
use crate::fixture::{self, Model, assert_tidy, commit_churn, options_on, schema, stored};
use crate::scenario::{Run, Scenario};
use crate::support::{entry, seeds};

fn fail_each(scenario: Scenario) {
    let operations = [Operation::Write, Operation::Sync, Operation::Rename, Operation::Remove];
    for seed in seeds(1) {
        let rng = &mut Rng::with_seed(seed);
        let start = scenario.start(rng);
        for (operation, for_good) in itertools::iproduct!(operations, [false, true]) {
            for after in 0.. {
                let (mut run, breakdown) = (Run::new(&start, seed), Breakdown { operation, after, for_good });
                run.disk.state().breakdown = Some(breakdown);
                scenario.play(&mut run);
                if run.disk.state().failed == 0 {
                    let deletes_nothing = (scenario, operation) == (Scenario::Migration, Operation::Remove);
                    assert!(after > 0 || deletes_nothing, "{scenario:?} never does a {operation:?}");
                    break;
                }
                println!("{breakdown:?}: {:?}", run.errors);
                check_errors(scenario, &run, operation);
                let acknowledged = run.disk.state().acknowledged;
                scenario.check(&run.path(), run.allowed(acknowledged), rng).unwrap();
            }
        }
    }
}

fn check_errors(scenario: Scenario, run: &Run, operation: Operation) {
    let root = run.path().parent().unwrap().to_owned();
    for error in &run.errors {
        let named = matches!(error, Error::Io { path, .. } if path.starts_with(&root));
        assert!((named || matches!(error, Error::MustReopen(_))) && error.to_string().contains("broke down"));
    }
    let in_sled = matches!(
        run.disk.state().failed_sync,
        Some(Synced::SledFile | Synced::SledFileNames | Synced::SledFolderName)
    );
    match operation {
        Operation::Remove => assert!(run.errors.is_empty(), "a file that stays only takes space"),
        // A commit goes on without its merge, so a write that fails there is only logged.
        Operation::Write if matches!(scenario, Scenario::Creation | Scenario::Writers) => {}
        // sled is refilled later.
        Operation::Sync if in_sled => {}
        _ => assert!(!run.errors.is_empty(), "the failure went unreported"),
    }
}

#[test]
fn any_failure_in_creation_or_commits_loses_nothing() {
    fail_each(Scenario::Creation);
}

#[test]
fn any_failure_in_reclustering_loses_nothing() {
    fail_each(Scenario::Reclustering);
}

#[test]
fn any_failure_in_line_insertion_loses_nothing() {
    fail_each(Scenario::Insertion);
}

#[test]
fn any_failure_in_recovery_loses_nothing() {
    fail_each(Scenario::Recovery);
}

#[test]
fn any_failure_in_new_or_merged_runs_loses_nothing() {
    fail_each(Scenario::Runs);
}

#[test]
fn any_failure_in_one_of_two_writers_loses_nothing() {
    fail_each(Scenario::Writers);
}

#[test]
fn any_failure_in_a_migration_loses_nothing() {
    fail_each(Scenario::Migration);
}

/// What the failed writer did not sync, the next one must, before it builds on it.
#[test]
fn a_commit_after_a_failed_sync_and_a_reopening_survives_a_power_cut() {
    let rng = &mut Rng::with_seed(0);
    for after in 0..12 {
        let mut run = Run::new(&Default::default(), 0).recorded();
        run.disk.state().breakdown = Some(Breakdown { operation: Operation::Sync, after, for_good: false });
        Scenario::Creation.play(&mut run);
        assert_eq!(run.disk.state().failed, 1);
        let db = run.open().unwrap();
        let mut model = fixture::contents(&db.snapshot()).unwrap();
        commit_churn(&db, &mut model, rng, 3);
        let image = run.disk.state().ledger.as_ref().unwrap().after_power_cut(Survivors::None, rng);
        assert_eq!(stored(image.restore().path().join("db")), model, "sync {after}");
    }
}

#[test]
fn a_writer_whose_sync_failed_refuses_writes_but_still_reads() {
    // A commit has four syncs; the next two are those of the compaction's segment.
    for after in 0..6 {
        let (folder, disk, rng) = (tempfile::tempdir().unwrap(), TestDisk::default(), &mut Rng::with_seed(0));
        let (db, mut model) = (options_on(&disk).schema(schema()).open(&folder).unwrap(), Model::new());
        commit_churn(&db, &mut model, rng, 10);
        disk.state().breakdown = Some(Breakdown { operation: Operation::Sync, after, for_good: false });
        let (key, new) = (model.keys().next().unwrap().clone(), entry(rng, db.schema(), "new"));
        db.insert(new.clone()).unwrap();
        assert!(matches!(db.compact(), Err(Error::Io { .. })));
        let syncs = disk.state().syncs.len();
        let writes = [
            db.insert(new.clone()),
            db.remove(&key).map(drop),
            db.set_value(&key, None).map(drop),
            db.rename(&key, "other").map(drop),
            db.merge(&db.snapshot()).map(drop),
            db.commit(),
            db.compact(),
        ];
        assert!(writes.iter().all(|write| matches!(write, Err(Error::MustReopen(_)))), "{writes:?}");
        // The last sync comes after the rename, which every reader has seen by then.
        model.extend((after >= 3).then(|| ("new".into(), new)));
        fixture::check_searches(&db.snapshot(), &model, rng).unwrap();
        assert!(matches!(db.close(), Err(Error::MustReopen(_))));
        assert_eq!(disk.state().syncs.len(), syncs, "a second sync would hide the loss");
    }
}

#[test]
fn a_file_that_could_not_be_deleted_goes_at_the_next_commit_or_the_close() {
    for closes in [false, true] {
        let (folder, disk, rng) = (tempfile::tempdir().unwrap(), TestDisk::default(), &mut Rng::with_seed(0));
        let db = options_on(&disk).schema(schema()).open(&folder).unwrap();
        commit_churn(&db, &mut Model::new(), rng, 50);
        disk.state().breakdown = Some(Breakdown { operation: Operation::Remove, after: 0, for_good: true });
        db.compact().unwrap();
        assert!(folder.path().join("segments/0").exists());
        disk.state().breakdown = None;
        if closes {
            drop(db)
        } else {
            db.commit().unwrap()
        }
        assert_tidy(folder.path());
    }
}

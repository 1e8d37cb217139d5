//! Several writers of one database. A lock belongs to an open file, so they contend just as processes do.

use std::fs::File;
use std::path::Path;
use std::sync::{Barrier, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use fastrand::Rng;
use parking_lot::Mutex;
use quipdb::{Database, Error, Transaction, testing};

use crate::fixture::{
    self, Model, assert_sound, assert_tidy, check_searches, commit_churn, contents, create, midway, options,
    stored,
};
use crate::operation::{Dice, Operation, Outcome, outcome};
use crate::support::{entry, seeds};

/// A transaction, the records at its start and now, and what it has done.
type Begun = (Transaction, [Model; 2], Vec<(Operation, Outcome)>);

/// A writer, with what it has been asked for and has not committed.
struct Writer {
    db: Database,
    pending: Vec<Operation>,
    transaction: Option<Begun>,
}

#[derive(Debug, Default)]
struct Counts {
    left_out: usize,
    conflicts: usize,
    overtaken: usize,
    most_runs: usize,
}

impl Writer {
    fn step(&mut self, dice: &mut Dice, model: &mut Model, counts: &mut Counts) {
        let (db, operation) = (&self.db, dice.operation(self.db.schema(), model));
        match (dice.rng.u8(..100), &mut self.transaction) {
            (0..12, _) => {
                // Each is made again on the latest commit, whatever others have done meanwhile.
                let refused =
                    self.pending.drain(..).filter(|operation| operation.on_model(model).is_none()).count();
                assert_eq!(outcome(db.commit()).is_none(), refused > 0);
                counts.left_out += refused;
            }
            (12..60, _) => {
                self.pending.extend(operation.on_database(db).filter(|&count| count > 0).map(|_| operation))
            }
            (60..62, transaction) => *transaction = None,
            (_, None) => {
                self.transaction =
                    Some((db.transaction().unwrap(), [model.clone(), model.clone()], Vec::new()))
            }
            (62..72, _) => self.finish(model, counts),
            (_, Some((transaction, [_, own], made))) => {
                let (outcome, key) = (operation.on_transaction(transaction), dice.key(own));
                assert_eq!(outcome, operation.on_model(own));
                assert_eq!(transaction.get(&key).unwrap().as_ref(), own.get(&key));
                made.push((operation, outcome));
            }
        }
    }

    /// A transaction that commits is as if all of it had happened at that moment.
    fn finish(&mut self, model: &mut Model, counts: &mut Counts) {
        let (transaction, [base, _], made) = self.transaction.take().unwrap();
        match transaction.commit() {
            Err(Error::Conflict(_)) if base != *model => counts.conflicts += 1,
            committed if made.iter().all(|(_, outcome)| outcome.is_none_or(|count| count == 0)) => {
                committed.unwrap()
            }
            committed => {
                committed.unwrap();
                counts.overtaken += usize::from(base != *model);
                made.iter().for_each(|(operation, outcome)| assert_eq!(operation.on_model(model), *outcome));
            }
        }
    }
}

#[test]
fn three_writers_and_their_transactions_agree_with_a_map() {
    for (seed, names) in seeds(2).zip([12, 150].into_iter().cycle()) {
        let (folder, mut model, mut counts) = (tempfile::tempdir().unwrap(), Model::new(), Counts::default());
        let mut writers =
            [(); 3].map(|()| Writer { db: create(&folder), pending: Vec::new(), transaction: None });
        let (keeper, mut dice) = (create(&folder), Dice { rng: Rng::with_seed(seed), names });
        for round in 0..60 {
            let runs = keeper.snapshot().stats().unwrap().runs;
            let (job, first_run) = (dice.rng.u8(..8), dice.rng.usize(..=runs + 2).min(runs));
            let mut steps = |count| {
                (0..count).for_each(|_| writers[dice.rng.usize(..3)].step(&mut dice, &mut model, &mut counts))
            };
            steps(60);
            match job {
                0..4 => testing::recluster_from(&keeper, first_run, &midway(|| steps(60))).unwrap(),
                4..6 => testing::insert_lines(&keeper, &midway(|| steps(60))).unwrap(),
                _ => keeper.settle().unwrap(),
            }
            let snapshot = writers[round % 3].db.snapshot();
            assert_eq!(contents(&snapshot).unwrap(), model);
            check_searches(&snapshot, &model, &mut dice.rng).unwrap();
            counts.most_runs = counts.most_runs.max(runs);
            if round % 10 == 0 {
                assert_sound(&folder);
            }
        }
        drop((writers, keeper));
        assert_eq!(stored(&folder), model);
        assert_tidy(folder.path());
        println!("{counts:?}");
        assert!(counts.conflicts > 0 && counts.overtaken > 0 && counts.most_runs > 2);
    }
}

fn with_one_record(path: &Path) -> [Database; 2] {
    let both = [create(path), create(path)];
    both[0]
        .insert(entry(&mut Rng::with_seed(0), both[0].schema(), "a"))
        .and_then(|()| both[0].commit())
        .unwrap();
    both
}

#[test]
fn a_new_value_does_not_bring_back_a_replaced_descriptor_or_a_removed_record() {
    let folder = tempfile::tempdir().unwrap();
    let ([first, second], newer) =
        (with_one_record(folder.path()), entry(&mut Rng::with_seed(1), &fixture::schema(), "a"));
    assert!(first.set_value("a", Some(b"one".into())).unwrap());
    second.insert(newer.clone()).and_then(|()| second.commit()).unwrap();
    first.commit().unwrap();
    assert_eq!(second.get("a").unwrap(), Some(newer.with_value("one")));

    assert!(first.set_value("a", Some(b"two".into())).unwrap());
    second.remove("a").and_then(|_| second.commit()).unwrap();
    first.commit().unwrap();
    assert!(first.is_empty());
}

#[test]
fn a_rename_to_a_key_that_is_taken_meanwhile_fails_for_its_own_thread_alone() {
    let (folder, rng) = (tempfile::tempdir().unwrap(), &mut Rng::with_seed(1));
    let [first, second] = with_one_record(folder.path());
    let [theirs, other] = ["b", "c"].map(|key| entry(rng, first.schema(), key));
    assert!(first.rename("a", "b").unwrap());
    second.insert(theirs.clone()).and_then(|()| second.commit()).unwrap();
    thread::scope(|scope| drop(scope.spawn(|| first.insert(other).and_then(|()| first.commit()).unwrap())));
    assert!(matches!(first.commit(), Err(Error::KeyTaken(_))));
    assert_eq!((first.len(), first.get("b").unwrap()), (3, Some(theirs)));
    first.commit().unwrap();
}

#[test]
fn transactions_that_count_in_one_record_lose_no_step() {
    let folder = tempfile::tempdir().unwrap();
    let writers = with_one_record(folder.path());
    let count = |db: &Database| {
        let mut transaction = db.transaction()?;
        let mut value = transaction.get("a")?.unwrap().record.value.unwrap_or_default();
        value.push(0);
        transaction.set_value("a", Some(value))?;
        transaction.commit()
    };
    let step = |db| while count(db).is_err_and(|error| matches!(error, Error::Conflict(_))) {};
    thread::scope(|scope| {
        for db in writers.iter().cycle().take(4) {
            scope.spawn(move || (0..40).for_each(|_| step(db)));
        }
    });
    assert_eq!(writers[0].get("a").unwrap().unwrap().record.value.unwrap().len(), 160);
    assert_eq!(writers[0].snapshot().stats().unwrap().removed, 0, "a new value moves no row");
}

#[test]
fn locked_means_that_the_time_out_ran_out_and_the_changes_wait() {
    let (folder, timeout) = (tempfile::tempdir().unwrap(), Duration::from_millis(50));
    let [patient, _] = with_one_record(folder.path());
    let turn = File::options().write(true).open(folder.path().join("LOCK")).unwrap();
    turn.lock().unwrap();
    let (hasty, start) = (options().timeout(timeout).open(&folder).unwrap(), Instant::now());
    assert!(hasty.rename("a", "b").unwrap());
    assert!(matches!(hasty.commit(), Err(Error::Locked(path)) if path == folder.path()));
    assert!(start.elapsed() >= timeout && hasty.contains("a").unwrap());
    thread::scope(|scope| {
        scope.spawn(|| patient.set_value("a", Some(vec![1])).and_then(|_| patient.commit()).unwrap());
        thread::sleep(timeout);
        drop(turn);
    });
    hasty.commit().unwrap();
    assert_eq!(patient.get("b").unwrap().unwrap().record.value, Some(vec![1]));
}

#[test]
fn a_job_that_waits_to_publish_does_not_stretch_a_commit_s_time_out() {
    let (folder, rng) = (tempfile::tempdir().unwrap(), &mut Rng::with_seed(0));
    let db = options().schema(fixture::schema()).timeout(Duration::ZERO).open(&folder).unwrap();
    commit_churn(&db, &mut Model::new(), rng, 20);
    let turn = File::options().write(true).open(folder.path().join("LOCK")).unwrap();
    let (locked, is_locked) = mpsc::channel();
    thread::scope(|scope| {
        let job = scope.spawn(|| testing::recluster(&db, &midway(|| locked.send(turn.lock()).unwrap())));
        is_locked.recv().unwrap().unwrap();
        // Each fails at once. Behind the job's wait, the first would outlast the job, which would fail.
        for _ in 0..20 {
            thread::sleep(Duration::from_millis(20));
            let outcome = db.insert(entry(rng, db.schema(), "a")).and_then(|()| db.commit());
            assert!(matches!(outcome, Err(Error::Locked(_))));
        }
        // Wine reports an error although it unlocks.
        _ = turn.unlock();
        job.join().unwrap().unwrap();
    });
}

#[test]
fn others_open_commit_merge_and_close_beside_a_job_without_touching_its_files() {
    for chance in [1, 3, 6, 9] {
        let (folder, rng) = (tempfile::tempdir().unwrap(), Rng::with_seed(chance));
        let (db, state) = (create(&folder), Mutex::new((Model::new(), rng, 0)));
        (0..5).for_each(|seed| commit_churn(&db, &mut state.lock().0, &mut Rng::with_seed(!seed), 30));
        let meddle = || {
            let (model, rng, calls) = &mut *state.lock();
            *calls += 1;
            if *calls == chance {
                let other = options().timeout(Duration::ZERO).open(&folder).unwrap();
                (0..40).for_each(|_| commit_churn(&other, model, rng, 3));
                assert!(other.snapshot().stats().unwrap().segments < 5 + 16);
                assert!(matches!(other.compact(), Err(Error::Locked(_))));
                other.close().unwrap();
            }
            Ok(())
        };
        testing::recluster(&db, &meddle).unwrap();
        let (model, _, calls) = state.into_inner();
        assert!(calls >= chance && stored(&folder) == model);
        assert_sound(&folder);
        assert_tidy(folder.path());
    }
}

#[test]
fn writers_that_come_and_go_with_maintenance_of_their_own_lose_nothing() {
    for _ in seeds(2) {
        let (root, start) = (tempfile::tempdir().unwrap(), Barrier::new(4));
        let path = root.path().join("new/db");
        let write = |writer: u64| {
            let (mut own, rng) = (Model::new(), &mut Rng::with_seed(writer));
            start.wait();
            for life in 0..6 {
                let db = options().schema(fixture::schema()).background(true).open(&path).unwrap();
                (0..10).for_each(|_| commit_churn(&db, &mut own, rng, 8));
                if life % 2 == 0 {
                    db.close().unwrap();
                }
            }
            own
        };
        let all: Model = thread::scope(|scope| {
            let threads = [0, 1, 2, 3].map(|writer| scope.spawn(move || write(writer)));
            threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
        });
        assert_eq!(stored(&path), all);
        assert_sound(&path);
    }
}

//! Long random lives of a database, beside a map and a brute force.

use std::collections::BTreeMap;

use fastrand::Rng;
use parking_lot::Mutex;
use quipdb::{Database, Error, Plan, Prefix, Result, Snapshot, testing};

use crate::fixture::{self, FEATURE, Model, assert_sound, assert_tidy, contents};
use crate::operation::Dice;
use crate::support::brute_force::Question;
use crate::support::{descriptor, schema, seeds};

const OPERATIONS: usize = 10_000;

struct Twin {
    dice: Dice,
    pending: Model,
    committed: Model,
    /// A reader that follows the commits, and some that stay behind.
    follower: Snapshot,
    held: Vec<(Snapshot, Model)>,
    /// How often each kind of thing has happened.
    counts: BTreeMap<&'static str, usize>,
}

impl Twin {
    fn count(&mut self, what: &'static str) {
        *self.counts.entry(what).or_default() += 1;
    }

    fn edit(&mut self, db: &Database) {
        let operation = self.dice.operation(db.schema(), &self.pending);
        let outcome = operation.on_model(&mut self.pending);
        assert_eq!(operation.on_database(db), outcome);
        if outcome.is_none() {
            self.count("refused rename");
        }
    }

    fn commit(&mut self, db: &Database) {
        db.commit().unwrap();
        self.committed = self.pending.clone();
    }

    fn read(&mut self, db: &Database) {
        let (key, folder) = (self.dice.key(&self.pending), self.dice.folder());
        let rng = &mut self.dice.rng;
        let (snapshot, model) = match rng.usize(..3 * self.held.len()) {
            position if position < self.held.len() => (self.held[position].0.clone(), &self.held[position].1),
            _ if rng.bool() => (db.snapshot(), &self.committed),
            _ => {
                self.follower.refresh().unwrap();
                (self.follower.clone(), &self.committed)
            }
        };
        assert_eq!((snapshot.len(), snapshot.get(&key).unwrap().as_ref()), (model.len(), model.get(&key)));
        let under = model.values().filter(|entry| entry.record.key.as_bytes().starts_with(folder.as_bytes()));
        let listed = snapshot.list(Some(&Prefix::bytes(folder).unwrap())).map(Result::unwrap);
        assert!(listed.eq(under.map(|entry| entry.record.clone())));
        let stored = model.get(&key).map(|entry| entry.descriptor.clone());
        let example = stored.unwrap_or_else(|| descriptor(rng, db.schema()));
        let question = Question {
            nearest: [1, 10, 10_000][rng.usize(..3)],
            within: [0.05, 0.2, f64::INFINITY][rng.usize(..3)],
            region: rng.bool().then(|| vec![format!("0{}", rng.u8(..4))]),
            prefix: (rng.u8(..4) == 0).then(|| folder.to_owned()),
            ..Question::new(example, [FEATURE, "g"][rng.usize(..2)])
        };
        let plan = [Plan::Auto, Plan::Lines, Plan::Lines, Plan::Scan, Plan::Paper][rng.usize(..5)];
        let matches = snapshot.search(&question.query().plan(plan)).unwrap();
        question.check(&question.answer(db.schema(), model.values()).unwrap(), &matches);
    }

    /// Runs a job, with commits at some of its pauses. Now and then it is stopped there instead.
    fn job(&mut self, db: &Database, job: fn(&Database, &(dyn Fn() -> Result<()> + Sync)) -> Result<()>) {
        // How often a job pauses depends on timing, so the pauses must not use up random numbers.
        let (first, mut commits, stop) =
            (self.dice.rng.u8(..6), self.dice.rng.usize(..12), self.dice.rng.u8(..8) == 0);
        let (resumed, mut pauses) = (self.dice.rng.fork(), 0..);
        let midway = Mutex::new(|| {
            if pauses.next() >= Some(u32::from(first)) && commits > 0 {
                commits -= 1;
                (0..4).for_each(|_| self.edit(db));
                self.commit(db);
                self.count("commit in a job");
                return if stop { Err(Error::Interrupted) } else { Ok(()) };
            }
            Ok(())
        });
        match job(db, &|| (midway.lock())()) {
            Err(Error::Interrupted) if stop => self.count("stopped job"),
            outcome => outcome.unwrap(),
        }
        self.dice.rng = resumed;
    }

    fn merge(&mut self, db: &Database) {
        let folder = tempfile::tempdir().unwrap();
        let other = fixture::options().schema(db.schema().clone()).open(&folder).unwrap();
        other.insert_all((0..30).map(|_| self.dice.entry(db.schema()))).unwrap();
        other.commit().unwrap();
        let (mut added, theirs) = (0, contents(&other.snapshot()).unwrap());
        for (key, mut entry) in theirs.clone() {
            let old = self.pending.remove(&key);
            added += usize::from(old.is_none());
            if let Some(old) = old {
                (entry.record.value, entry.record.attributes) =
                    (entry.record.value.or(old.record.value), old.record.attributes);
            }
            self.pending.insert(key, entry);
        }
        let tally = db.merge(&other.snapshot()).unwrap();
        assert_eq!((tally.added, tally.updated), (added, theirs.len() - added));
        self.committed = self.pending.clone();
    }
}

fn live(seed: u64, background: bool) {
    let folder = tempfile::tempdir().unwrap();
    let schema = schema(2, &["f:dims=3", "g:dims=2,levels=1-1"]);
    let open = || fixture::options().background(background).schema(schema.clone()).open(&folder).unwrap();
    let mut db = open();
    let (pending, committed, counts) = Default::default();
    let (follower, held) = (Snapshot::open(&folder).unwrap(), vec![(db.snapshot(), Model::new()); 3]);
    let mut twin = Twin {
        dice: Dice { rng: Rng::with_seed(seed), names: 400 },
        pending,
        committed,
        follower,
        held,
        counts,
    };
    for _ in 0..OPERATIONS {
        match twin.dice.rng.u32(..1000) {
            0..4 => twin.job(&db, testing::recluster),
            4..8 => twin.job(&db, testing::insert_lines),
            170..178 => {
                twin.job(&db, |db, midway| testing::recluster_from(db, db.snapshot().stats()?.runs, midway))
            }
            178..180 => twin.job(&db, |db, midway| testing::recluster_from(db, 1, midway)),
            8..10 => {
                db.compact().unwrap();
                twin.committed = twin.pending.clone();
                assert_eq!(db.snapshot().stats().unwrap().removed, 0);
                twin.count("compaction");
            }
            10..12 => db.settle().unwrap(),
            12..15 => twin.merge(&db),
            15..20 => {
                if twin.dice.rng.bool() {
                    db.close().unwrap();
                    twin.committed = twin.pending.clone();
                } else {
                    drop(db);
                    twin.pending = twin.committed.clone();
                }
                db = open();
                assert_eq!(contents(&db.snapshot()).unwrap(), twin.committed);
                twin.count("reopening");
            }
            20..23 => {
                let held = (Snapshot::open(&folder).unwrap(), twin.committed.clone());
                let (old, model) = std::mem::replace(&mut twin.held[twin.dice.rng.usize(..3)], held);
                assert_eq!(contents(&old).unwrap(), model);
            }
            23..24 => assert_sound(&folder),
            24..100 => twin.commit(&db),
            100..170 => twin.read(&db),
            _ => twin.edit(&db),
        }
    }
    // Windows may keep a file for as long as a reader maps it.
    drop((twin.follower, twin.held));
    db.close().unwrap();
    assert_eq!(fixture::stored(&folder), twin.pending);
    assert_sound(&folder);
    assert_tidy(folder.path());
    println!("{} records, {:?}", twin.pending.len(), twin.counts);
    assert!(twin.counts.len() >= 5 && twin.counts["commit in a job"] > 50, "{:?}", twin.counts);
}

#[test]
fn ten_thousand_operations_agree_with_a_map() {
    seeds(1).for_each(|seed| live(seed, false));
}

#[test]
fn ten_thousand_operations_agree_with_a_map_beside_background_maintenance() {
    seeds(1).for_each(|seed| live(!seed, true));
}

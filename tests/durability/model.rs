//! Long random lives of a database, beside a map and a brute force.

use std::collections::BTreeMap;

use fastrand::Rng;
use parking_lot::Mutex;
use quipdb::{Database, Entry, Error, Key, Plan, Prefix, Result, Snapshot, testing};

use crate::fixture::{self, FEATURE, Model, assert_sound, assert_tidy, contents};
use crate::support::brute_force::Question;
use crate::support::{descriptor, entry, schema, seeds};

const OPERATIONS: usize = 10_000;
/// Neighbours in key order that a careless prefix would confuse.
const FOLDERS: [&str; 6] = ["a", "a-raw", "a/a", "a0", "b", "b/c"];

struct Twin {
    rng: Rng,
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

    fn folder(&mut self) -> &'static str {
        FOLDERS[self.rng.usize(..FOLDERS.len())]
    }

    fn any_key(&mut self) -> Key {
        let folder = self.folder();
        if self.rng.u8(..100) == 0 {
            folder.into()
        } else {
            format!("{folder}/{}", self.rng.u32(..400)).into()
        }
    }

    /// One that exists, half of the time.
    fn key(&mut self) -> Key {
        let known = self.pending.keys().nth(self.rng.usize(..=2 * self.pending.len())).cloned();
        known.unwrap_or_else(|| self.any_key())
    }

    fn value(&mut self) -> Option<Vec<u8>> {
        let len = if self.rng.u8(..200) == 0 { 20_000 } else { self.rng.usize(..6) };
        self.rng.bool().then(|| vec![self.rng.u8(..); len])
    }

    fn entry(&mut self, db: &Database) -> Entry {
        let key = self.any_key();
        let mut entry = entry(&mut self.rng, db.schema(), key);
        let record = &mut entry.record;
        (record.width, record.height, record.value) = (self.rng.u32(..), self.rng.u32(..9), self.value());
        record.file =
            self.rng.bool().then(|| crate::support::stamp(0, [self.rng.i64(..), 0], [0; 2], [0; 16]));
        entry
    }

    /// A prefix, its text, and the keys that it covers, worked out without it.
    fn prefix(&mut self, stem: String) -> (Prefix, Vec<Key>) {
        let whole = self.rng.bool();
        let covered = |key: &&Key| {
            let rest = key.as_bytes().strip_prefix(stem.as_bytes());
            rest.is_some_and(|rest| !whole || rest.is_empty() || rest[0] == b'/')
        };
        let keys = self.pending.keys().filter(covered).cloned().collect();
        (if whole { Prefix::path(stem) } else { Prefix::bytes(stem) }.unwrap(), keys)
    }

    fn stem(&mut self) -> String {
        let folder = self.folder();
        if self.rng.u8(..12) == 0 { folder.to_owned() } else { format!("{folder}/{}", self.rng.u8(..40)) }
    }

    /// Checks the outcome of renaming, which is refused whole if any new key stays taken.
    fn moved(&mut self, moves: Vec<(Key, Key)>, outcome: Result<usize>) {
        let mut after = self.pending.clone();
        let entries: Vec<_> = moves.iter().filter_map(|(old, new)| Some((after.remove(old)?, new))).collect();
        if entries.iter().any(|(_, new)| after.contains_key(*new)) {
            assert!(matches!(outcome, Err(Error::KeyTaken(_))), "{outcome:?}");
            return self.count("refused rename");
        }
        assert_eq!(outcome.unwrap(), entries.len());
        for (mut entry, new) in entries {
            entry.record.key = new.clone();
            after.insert(new.clone(), entry);
        }
        self.pending = after;
    }

    fn edit(&mut self, db: &Database) {
        let key = self.key();
        match self.rng.u8(..100) {
            0..60 => {
                let entry = self.entry(db);
                db.insert(entry.clone()).unwrap();
                if self.pending.insert(entry.record.key.clone(), entry).is_some() {
                    self.count("replacement");
                }
            }
            60..78 => assert_eq!(db.remove(&key).unwrap(), self.pending.remove(&key).is_some()),
            78..88 => {
                let value = self.value();
                let known = self.pending.get_mut(&key).map(|entry| entry.record.value = value.clone());
                assert_eq!(db.set_value(&key, value).unwrap(), known.is_some());
            }
            88..94 => {
                let new = self.any_key();
                self.moved(vec![(key.clone(), new.clone())], db.rename(&key, new).map(usize::from));
            }
            94..97 => {
                let stem = self.stem();
                let (prefix, keys) = self.prefix(stem);
                assert_eq!(db.remove_prefix(&prefix).unwrap(), keys.len());
                self.pending.retain(|key, _| keys.binary_search(key).is_err());
            }
            _ => {
                let (old, new) = (self.stem(), self.stem());
                let ((from, keys), (to, _)) = (self.prefix(old.clone()), self.prefix(new.clone()));
                let renamed = |key: &Key| [new.as_bytes(), &key.as_bytes()[old.len()..]].concat().into();
                let moves = keys.iter().map(|key| (key.clone(), renamed(key))).collect();
                self.moved(moves, db.rename_prefix(&from, &to));
            }
        }
    }

    fn commit(&mut self, db: &Database) {
        db.commit().unwrap();
        self.committed = self.pending.clone();
    }

    fn read(&mut self, db: &Database) {
        let (key, folder) = (self.key(), self.folder());
        let rng = &mut self.rng;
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
        let (first, mut commits, stop) = (self.rng.u8(..6), self.rng.usize(..12), self.rng.u8(..8) == 0);
        let (resumed, mut pauses) = (self.rng.fork(), 0..);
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
        self.rng = resumed;
    }

    fn merge(&mut self, db: &Database) {
        let folder = tempfile::tempdir().unwrap();
        let other = fixture::options().schema(db.schema().clone()).open(&folder).unwrap();
        other.insert_all((0..30).map(|_| self.entry(db))).unwrap();
        other.commit().unwrap();
        let (mut added, theirs) = (0, contents(&other.snapshot()).unwrap());
        for (key, mut entry) in theirs.clone() {
            let old = self.pending.remove(&key);
            added += usize::from(old.is_none());
            entry.record.value = entry.record.value.or(old.and_then(|old| old.record.value));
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
    let mut twin = Twin { rng: Rng::with_seed(seed), pending, committed, follower, held, counts };
    for _ in 0..OPERATIONS {
        match twin.rng.u32(..1000) {
            0..4 => twin.job(&db, testing::recluster),
            4..8 => twin.job(&db, testing::insert_lines),
            8..10 => {
                db.compact().unwrap();
                twin.committed = twin.pending.clone();
                assert_eq!(db.snapshot().stats().unwrap().removed, 0);
                twin.count("compaction");
            }
            10..12 => db.settle().unwrap(),
            12..15 => twin.merge(&db),
            15..20 => {
                if twin.rng.bool() {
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
                let (old, model) = std::mem::replace(&mut twin.held[twin.rng.usize(..3)], held);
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

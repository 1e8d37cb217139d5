//! Short lives of a database that together make every kind of write, for breaking at every point.

use std::path::{Path, PathBuf};

use fastrand::Rng;
use quipdb::{Database, Error, Options, Result, Snapshot, testing};
use tempfile::TempDir;

use crate::disk::{Ledger, TestDisk};
use crate::fixture::{
    self, Image, Model, assert_sound, assert_tidy, check_searches, churn, contents, lived_in, midway,
};
use crate::operation::Dice;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scenario {
    /// Creation, and enough commits for small segments to merge.
    Creation,
    /// A re-clustering, with a commit in the middle.
    Reclustering,
    /// Putting new rows on the lines.
    Insertion,
    /// The first writer after a crash that also took the checkpoint.
    Recovery,
    /// A new run and a merge of the last two, while another writer commits.
    Runs,
    /// Two writers in turns, one by transactions.
    Writers,
    /// The first writer of a database of format 1.
    Migration,
}

impl Scenario {
    pub const ALL: [Scenario; 7] = [
        Scenario::Creation,
        Scenario::Reclustering,
        Scenario::Insertion,
        Scenario::Recovery,
        Scenario::Runs,
        Scenario::Writers,
        Scenario::Migration,
    ];

    /// The folder above the database, and what the database holds at first.
    pub fn start(self, rng: &mut Rng) -> (Image, Model) {
        if self == Scenario::Creation {
            return Default::default();
        }
        let (mut image, mut model) = lived_in(rng, 100);
        if self == Scenario::Migration {
            image = fixture::golden("format-1");
            model = crate::reader::read(&image);
        }
        if self == Scenario::Recovery {
            let litter = ["MANIFEST.new", "segments/90", "lines-91", "tree/91"];
            image = litter.into_iter().fold(image.without("lines-"), |image, name| image.with(name, b"cut"));
        }
        let inside = image.0.into_iter().map(|(name, bytes)| (Path::new("db").join(name), bytes));
        (Image(inside.chain([("db".into(), None)]).collect()), model)
    }

    /// Goes on after errors, as a careless caller would.
    pub fn play(self, run: &mut Run) {
        let Some(db) = run.open() else { return };
        match self {
            Scenario::Creation => (0..8).for_each(|_| run.commit(&db)),
            Scenario::Reclustering => {
                let outcome = testing::recluster(&db, &midway(|| run.commit(&db)));
                run.note(outcome);
            }
            Scenario::Runs => {
                let Some(other) = run.open() else { return };
                for first_run in [2, 1] {
                    let outcome = testing::recluster_from(&db, first_run, &midway(|| run.commit(&other)));
                    // A commit that failed may be there or not, so no other writer can be checked after it.
                    if run.note(outcome).is_none() || !run.errors.is_empty() {
                        return;
                    }
                }
            }
            Scenario::Writers => {
                let Some(other) = run.open() else { return };
                for step in 0..6 {
                    if step % 2 == 0 {
                        run.transact(&other)
                    } else {
                        run.commit(&db)
                    }
                    if !run.errors.is_empty() {
                        return;
                    }
                }
            }
            Scenario::Migration => {}
            Scenario::Insertion => drop(run.note(testing::insert_lines(&db, &|| Ok(())))),
            Scenario::Recovery => drop(run.note(db.settle())),
        }
        run.commit(&db);
    }

    /// The database must hold one of `allowed`, and a writer must be able to carry on from there.
    /// Returns which it holds.
    pub fn check(self, path: &Path, allowed: &[Model], rng: &mut Rng) -> Result<Model, String> {
        let mut model = match Snapshot::open(path).and_then(|snapshot| contents(&snapshot)) {
            Err(Error::NoDatabase(_)) => Model::new(),
            found => found.map_err(|error| error.to_string())?,
        };
        if !allowed.contains(&model) {
            return Err("an acknowledged commit is lost, or one is there in part".to_owned());
        }
        let found = model.clone();
        let db = with_schema(fixture::options(), path).open(path).map_err(|error| error.to_string())?;
        check_searches(&db.snapshot(), &model, rng).unwrap();
        if self == Scenario::Recovery {
            db.settle().unwrap();
        }
        fixture::commit_churn(&db, &mut model, rng, 2);
        let faults = quipdb::verify(path).unwrap();
        if !faults.is_empty() {
            return Err(format!("{faults:?}"));
        }
        assert_eq!(fixture::stored(path), model);
        assert_tidy(path);
        Ok(found)
    }
}

fn with_schema(options: Options, path: &Path) -> Options {
    if path.join("MANIFEST").exists() { options } else { options.schema(fixture::schema()) }
}

/// One playing of a scenario.
pub struct Run {
    root: TempDir,
    pub disk: TestDisk,
    rng: Rng,
    /// What the database holds at first, and after each commit that was tried.
    pub states: Vec<Model>,
    pub errors: Vec<Error>,
}

impl Run {
    pub fn new((image, model): &(Image, Model), seed: u64) -> Run {
        let (root, disk) = (image.restore(), TestDisk::default());
        Run { root, disk, rng: Rng::with_seed(!seed), states: vec![model.clone()], errors: Vec::new() }
    }

    /// Keeps track of what is durable.
    pub fn recorded(self) -> Run {
        self.disk.state().ledger = Some(Ledger::new(self.root.path()));
        self
    }

    pub fn path(&self) -> PathBuf {
        self.root.path().join("db")
    }

    pub fn open(&mut self) -> Option<Database> {
        self.note(with_schema(fixture::options_on(&self.disk), &self.path()).open(self.path()))
    }

    fn note<T>(&mut self, outcome: Result<T>) -> Option<T> {
        outcome.map_err(|error| self.errors.push(error)).ok()
    }

    pub fn commit(&mut self, db: &Database) {
        let mut model = self.states.last().unwrap().clone();
        let changed = churn(db, &mut model, &mut self.rng, 12);
        if self.note(changed).is_some() {
            self.acknowledge(model, || db.commit());
        }
    }

    fn transact(&mut self, db: &Database) {
        let (mut model, mut dice) =
            (self.states.last().unwrap().clone(), Dice { rng: self.rng.fork(), names: 9 });
        let Some(mut transaction) = self.note(db.transaction()) else { return };
        for _ in 0..12 {
            let operation = dice.operation(db.schema(), &model);
            assert_eq!(operation.on_transaction(&mut transaction), operation.on_model(&mut model));
        }
        self.acknowledge(model, || transaction.commit());
    }

    fn acknowledge(&mut self, model: Model, commit: impl FnOnce() -> Result<()>) {
        self.states.push(model);
        if self.note(commit()).is_some() {
            self.disk.state().acknowledged = self.states.len() - 1;
        }
    }

    /// The last acknowledged commit, and the one after it if that was under way.
    pub fn allowed(&self, acknowledged: usize) -> &[Model] {
        &self.states[acknowledged..self.states.len().min(acknowledged + 2)]
    }
}

#[test]
fn the_scenarios_run_clean_on_a_sound_disk() {
    for scenario in Scenario::ALL {
        let mut run = Run::new(&scenario.start(&mut Rng::with_seed(0)), 0);
        scenario.play(&mut run);
        assert!(run.errors.is_empty(), "{:?}", run.errors);
        assert_eq!(&fixture::stored(run.path()), run.states.last().unwrap());
        assert_sound(run.path());
        assert_tidy(&run.path());
        let stats = Snapshot::open(run.path()).unwrap().stats().unwrap();
        match scenario {
            Scenario::Creation => assert_eq!(stats.segments, 2, "eight were merged"),
            Scenario::Writers => assert!(stats.segments < 8, "the tail was merged"),
            _ => assert!(stats.unindexed <= 36 && !stats.nodes.is_empty()),
        }
    }
}

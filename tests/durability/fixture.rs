//! Small databases, the maps that they should equal, and their folders as values.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fastrand::Rng;
use quipdb::{Database, Entry, Key, Options, Plan, Result, Schema, Snapshot, testing};
use tempfile::TempDir;
use walkdir::WalkDir;

use crate::disk::TestDisk;
use crate::support::brute_force::Question;
use crate::support::{descriptor, entry};

pub type Model = BTreeMap<Key, Entry>;

pub const FEATURE: &str = "f";

/// Five keyspaces, which keeps sled's part short.
pub fn schema() -> Schema {
    crate::support::schema(2, &["f:dims=3"])
}

/// No background, and maintenance is due at a few dozen rows.
pub fn options_on(disk: &TestDisk) -> Options {
    let options = testing::with_least_rows(Options::new().background(false), 32);
    testing::with_file_system(options, Arc::new(disk.clone()))
}

pub fn options() -> Options {
    options_on(&TestDisk::default())
}

pub fn create(path: impl AsRef<Path>) -> Database {
    options().schema(schema()).open(path).unwrap()
}

pub fn contents(snapshot: &Snapshot) -> Result<Model> {
    snapshot.entries(None).map(|entry| entry.map(|entry| (entry.record.key.clone(), entry))).collect()
}

pub fn stored(path: impl AsRef<Path>) -> Model {
    contents(&Snapshot::open(path).unwrap()).unwrap()
}

/// Adds, replaces, removes, renames and sets values, without committing. The model gets what the database accepted.
pub fn churn(db: &Database, model: &mut Model, rng: &mut Rng, changes: usize) -> Result<()> {
    for _ in 0..changes {
        let known = model.keys().nth(rng.usize(..=4 * model.len())).cloned();
        match known {
            Some(key) if rng.bool() => {
                assert!(db.remove(&key)?);
                model.remove(&key);
            }
            Some(key) if rng.bool() => {
                let mut entry = model[&key].clone().with_value(rng.u32(..).to_string());
                entry.record.key =
                    if rng.bool() { format!("{key}+{}", model.len()).into() } else { key.clone() };
                assert!(
                    db.set_value(&key, entry.record.value.clone())? && db.rename(&key, &entry.record.key)?
                );
                model.remove(&key);
                model.insert(entry.record.key.clone(), entry);
            }
            _ => {
                let key = known.unwrap_or_else(|| format!("picture/{:08}", rng.u32(..100_000_000)).into());
                let mut entry = entry(rng, db.schema(), &key).with_value(rng.u32(..).to_string());
                if key.as_bytes().ends_with(b"7") {
                    entry = entry.with_attribute("n", model.len() as u32).with_attribute("tags", ["x", "y"]);
                }
                db.insert(entry.clone())?;
                model.insert(key, entry);
            }
        }
    }
    Ok(())
}

pub fn commit_churn(db: &Database, model: &mut Model, rng: &mut Rng, changes: usize) {
    churn(db, model, rng, changes).unwrap();
    db.commit().unwrap();
}

/// Does something once, when a job has got going.
pub fn midway(meddle: impl FnOnce() + Send) -> impl Fn() -> Result<()> + Sync {
    let meddle = parking_lot::Mutex::new(Some(meddle));
    move || {
        meddle.lock().take().into_iter().for_each(|meddle| meddle());
        Ok(())
    }
}

/// One of the databases that are checked in.
pub fn golden(name: &str) -> Image {
    Image::of(Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/durability/golden")).join(name))
}

/// Asks for the whole picture and for a region, by lines and by scan. Any answer must be the model's.
pub fn check_searches(snapshot: &Snapshot, model: &Model, rng: &mut Rng) -> Result<()> {
    let schema = snapshot.schema();
    let whole = Question::new(descriptor(rng, schema), schema.features()[0].name());
    let region = Question { region: Some(vec![format!("0{}", rng.u8(..4))]), ..whole.clone() };
    for question in [whole, region] {
        let answer = question.answer(schema, model.values()).unwrap();
        for plan in [Plan::Auto, Plan::Lines, Plan::Scan, Plan::Paper] {
            question.check(&answer, &snapshot.search(&question.query().plan(plan))?);
        }
    }
    Ok(())
}

pub fn assert_sound(path: impl AsRef<Path>) {
    assert_eq!(quipdb::verify(path).unwrap(), []);
}

/// Nothing is in the folder but what the latest commit needs.
pub fn assert_tidy(path: &Path) {
    let stats = Snapshot::open(path).unwrap().stats().unwrap();
    let count = |folder: &str| fs::read_dir(path.join(folder)).unwrap().count();
    let checkpoints = count("") - 5 - usize::from(path.join("MANIFEST.new").exists());
    assert_eq!((count("segments"), checkpoints), (stats.segments, stats.runs));
    let sleds = WalkDir::new(path.join("tree")).into_iter().map(|entry| entry.unwrap().metadata().unwrap());
    assert!(count("tree") <= stats.runs);
    assert_eq!(sleds.filter(|file| file.is_file()).map(|file| file.len()).sum::<u64>(), stats.sled_bytes);
}

/// What is in a folder, by relative path: a file's bytes, or `None` for a folder.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Image(pub BTreeMap<PathBuf, Option<Arc<[u8]>>>);

impl Image {
    pub fn of(root: impl AsRef<Path>) -> Image {
        let found = WalkDir::new(&root).min_depth(1).into_iter().map(|entry| {
            let path = entry.unwrap().into_path();
            let bytes = path.is_file().then(|| fs::read(&path).unwrap().into());
            (path.strip_prefix(&root).unwrap().to_owned(), bytes)
        });
        // What a job tells other writers is no part of the database.
        Image(found.filter(|(name, _)| !name.ends_with("locks/reserved")).collect())
    }

    pub fn restore(&self) -> TempDir {
        let root = tempfile::tempdir().unwrap();
        for (name, bytes) in &self.0 {
            let path = root.path().join(name);
            bytes.as_ref().map_or_else(|| fs::create_dir(&path), |bytes| fs::write(&path, bytes)).unwrap();
        }
        root
    }

    pub fn files(&self) -> impl Iterator<Item = (&Path, &[u8])> {
        self.0.iter().filter_map(|(name, bytes)| Some((name.as_path(), bytes.as_deref()?)))
    }

    /// The segments' names, oldest first.
    pub fn segments(&self) -> Vec<&Path> {
        let mut names: Vec<_> =
            self.files().map(|(name, _)| name).filter(|name| name.starts_with("segments")).collect();
        names.sort_by_key(|name| (name.as_os_str().len(), *name));
        names
    }

    pub fn bytes(&self, name: impl AsRef<Path>) -> Vec<u8> {
        self.0[name.as_ref()].as_deref().unwrap().to_vec()
    }

    pub fn with(mut self, name: impl AsRef<Path>, bytes: &[u8]) -> Image {
        self.0.insert(name.as_ref().to_owned(), Some(bytes.into()));
        self
    }

    /// Without the files and folders whose paths start with this text.
    pub fn without(mut self, start: &str) -> Image {
        self.0.retain(|name, _| !name.to_str().unwrap().starts_with(start));
        self
    }
}

/// A closed database with a file of every kind: two runs, the second with lines that were extended, and
/// later segments that add, replace, amend and remove.
pub fn lived_in(rng: &mut Rng, rows: usize) -> (Image, Model) {
    let (folder, mut model) = (tempfile::tempdir().unwrap(), Model::new());
    let db = create(&folder);
    commit_churn(&db, &mut model, rng, rows);
    db.compact().unwrap();
    commit_churn(&db, &mut model, rng, 20);
    testing::recluster_from(&db, 1, &|| Ok(())).unwrap();
    commit_churn(&db, &mut model, rng, 20);
    testing::insert_lines(&db, &|| Ok(())).unwrap();
    commit_churn(&db, &mut model, rng, 20);
    drop(db);
    (Image::of(&folder), model)
}

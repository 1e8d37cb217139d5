//! Pictures in a scratch folder, and plans for them.

use std::fs;
use std::path::{Path, PathBuf};

use quipdb::copies::{CleanOptions, CleanOutcome, CleanPlan, CleanReport};
use quipdb::{AddOptions, Database, Entry, Key};
use serde_json::{Value, json};
use tempfile::TempDir;

pub struct Fixture {
    pub db: Database,
    pub root: PathBuf,
    _folder: TempDir,
}

impl Fixture {
    /// Indexes files of these names under `p`. They all have the same bytes.
    pub fn with(names: &[impl AsRef<Path>]) -> Fixture {
        let folder = tempfile::tempdir().unwrap();
        let root = Key::of_file(&folder).unwrap().to_path();
        let f = Fixture { db: Database::open(root.join("db")).unwrap(), root, _folder: folder };
        names.iter().for_each(|name| f.draw(name, 0));
        f.add();
        f
    }

    pub fn add(&self) {
        self.db.add([self.root.join("p")], &AddOptions::new()).unwrap();
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.root.join("p").join(name)
    }

    /// Where `clean` puts a file.
    pub fn away(&self, name: &str) -> PathBuf {
        let path = self.path(name);
        self.root.join("out").join(path.strip_prefix(path.ancestors().last().unwrap()).unwrap())
    }

    pub fn draw(&self, name: impl AsRef<Path>, shade: u8) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        image::RgbImage::from_pixel(4, 4, image::Rgb([shade, 9, 9])).save(path).unwrap();
    }

    pub fn member(&self, name: impl AsRef<Path>) -> Value {
        let digest = xxhash_rust::xxh3::xxh3_128(&fs::read(self.path(&name)).unwrap());
        json!({"key": Key::from(self.path(name)), "digest": format!("{digest:032x}")})
    }

    pub fn group(&self, keeper: &str, copies: &[impl AsRef<Path>]) -> Value {
        let (keeper, copies) =
            (self.member(keeper), Vec::from_iter(copies.iter().map(|copy| self.member(copy))));
        json!({"keep": keeper["key"], "digest": keeper["digest"], "copies": copies})
    }

    pub fn options(&self) -> CleanOptions {
        CleanOptions::new().to(self.root.join("out"))
    }

    pub fn clean(&self, groups: &Value) -> CleanReport {
        self.db.clean(&plan(groups), &self.options()).unwrap()
    }

    pub fn entries(&self) -> Vec<Entry> {
        self.db.snapshot().entries(None).map(Result::unwrap).collect()
    }

    pub fn set_value(&self, name: &str, value: &str) {
        assert!(self.db.set_value(Key::from(self.path(name)), Some(value.into())).unwrap());
        self.db.commit().unwrap();
    }

    pub fn value(&self, name: &str) -> Option<String> {
        let record = self.db.snapshot().record(Key::from(self.path(name))).unwrap().unwrap();
        record.value.map(|value| String::from_utf8(value).unwrap())
    }

    /// Runs a plan in which every file must stay, with its record, for this reason.
    #[track_caller]
    pub fn assert_stays(&self, groups: &Value, reason: &str) {
        let (before, report) = (self.entries(), self.clean(groups));
        assert!(!report.files.is_empty());
        for file in &report.files {
            assert!(file.why.as_ref().is_some_and(|why| why.contains(reason)), "{file:?}");
            assert!(file.key.to_path().exists());
        }
        assert_eq!(self.entries(), before);
    }
}

pub fn plan(groups: &Value) -> CleanPlan {
    CleanPlan::from_json(groups.to_string()).unwrap()
}

pub fn outcomes(report: &CleanReport) -> Vec<CleanOutcome> {
    report.files.iter().map(|file| file.outcome).collect()
}

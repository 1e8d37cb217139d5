//! A scratch folder with a database that counts the pictures it decodes.

use std::fs;
use std::io::Cursor;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use image::{ImageFormat, Rgb, RgbImage};
use quipdb::report::{Event, Problem};
use quipdb::{AddOptions, Canvas, Database, Feature, FeatureSpec, Key, Options, Picture, Schema, Tally};
use tempfile::TempDir;

/// A bitmap of its own for each seed. All have the same length, so that only content tells them apart.
pub fn picture(seed: u64) -> Vec<u8> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut file = Cursor::new(Vec::new());
    let image = RgbImage::from_fn(8, 8, |_, _| Rgb([rng.u8(..), rng.u8(..), rng.u8(..)]));
    image.write_to(&mut file, ImageFormat::Bmp).unwrap();
    file.into_inner()
}

#[derive(Default)]
struct Counter(AtomicUsize);

impl Feature for Counter {
    fn spec(&self) -> FeatureSpec {
        FeatureSpec::new("counter", 1).with_levels(0..=0)
    }

    fn describe(&self, _: &Canvas, _: &mut [u8]) {
        self.0.fetch_add(1, SeqCst);
    }
}

/// The counts that are not 0, as in `2 added, 1 failed`.
pub fn counts(tally: Tally) -> String {
    let Tally { added, updated, moved, unchanged, removed, failed, .. } = tally;
    let names = ["added", "updated", "moved", "unchanged", "removed", "failed"];
    let all = [added, updated, moved, unchanged, removed, failed].into_iter().zip(names);
    all.filter(|(count, _)| *count > 0)
        .map(|(count, name)| format!("{count} {name}"))
        .collect::<Vec<_>>()
        .join(", ")
}

pub struct Fixture {
    pub db: Database,
    pub root: PathBuf,
    decoded: Arc<Counter>,
    problems: Arc<Mutex<Vec<Problem>>>,
    _folder: TempDir,
}

impl Fixture {
    pub fn new() -> Fixture {
        let folder = tempfile::tempdir().unwrap();
        let (root, decoded) = (Key::of_file(&folder).unwrap().to_path(), Arc::new(Counter::default()));
        let schema = Schema::new(3, ["colour".parse().unwrap(), decoded.spec()]).unwrap();
        let db = Options::new().schema(schema).feature(decoded.clone()).open(root.join("db")).unwrap();
        Fixture { db, root, decoded, problems: Arc::default(), _folder: folder }
    }

    /// With each of these files holding the picture of its position.
    pub fn with(names: &[&str]) -> Fixture {
        let fixture = Fixture::new();
        (0..).zip(names).for_each(|(seed, name)| fixture.write(name, picture(seed)));
        fixture
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.root.join(name)
    }

    pub fn key(&self, name: impl AsRef<Path>) -> Key {
        self.path(name).into()
    }

    /// A path whose folder exists.
    pub fn place(&self, name: impl AsRef<Path>) -> PathBuf {
        fs::create_dir_all(self.path(&name).parent().unwrap()).unwrap();
        self.path(name)
    }

    pub fn write(&self, name: impl AsRef<Path>, bytes: impl AsRef<[u8]>) {
        fs::write(self.place(name), bytes).unwrap();
    }

    pub fn rename(&self, from: &str, to: &str) {
        fs::rename(self.path(from), self.place(to)).unwrap();
    }

    pub fn copy(&self, from: &str, to: &str) {
        fs::copy(self.path(from), self.place(to)).unwrap();
    }

    pub fn delete(&self, name: &str) {
        fs::remove_file(self.path(name)).or_else(|_| fs::remove_dir_all(self.path(name))).unwrap();
    }

    pub fn link(&self, name: &str, target: &str) {
        crate::support::symlink(target, self.place(name)).unwrap();
    }

    /// Options whose observer notes the problems, and asks `proceed` whether to go on.
    pub fn noting(
        &self,
        options: AddOptions,
        proceed: impl Fn(&Event) -> bool + Send + Sync + 'static,
    ) -> AddOptions {
        let problems = self.problems.clone();
        let stop = Arc::new(AtomicBool::new(false));
        let stopped = stop.clone();
        options.until(move || stopped.load(Ordering::SeqCst)).observer(move |event| {
            if let Event::Problem(problem) = &event {
                problems.lock().unwrap().push(problem.clone());
            }
            stop.fetch_or(!proceed(&event), Ordering::SeqCst);
        })
    }

    pub fn add(&self, name: &str) -> String {
        self.add_with(&[name], AddOptions::new())
    }

    pub fn prune(&self, name: &str) -> String {
        self.add_with(&[name], AddOptions::new().prune(true))
    }

    pub fn add_with(&self, names: &[&str], options: AddOptions) -> String {
        counts(
            self.db.add(names.iter().map(|name| self.path(name)), &self.noting(options, |_| true)).unwrap(),
        )
    }

    /// The problems since the last call, in order of their text, without the scratch folder's path.
    pub fn problems(&self) -> Vec<String> {
        let mut lines: Vec<_> =
            self.problems.lock().unwrap().drain(..).map(|problem| self.short(problem)).collect();
        lines.sort();
        lines
    }

    /// How many pictures have been decoded since the last call.
    pub fn decoded(&self) -> usize {
        self.decoded.0.swap(0, SeqCst)
    }

    pub fn keys(&self) -> Vec<String> {
        self.db.snapshot().list(None).map(|record| self.short(record.unwrap().key)).collect()
    }

    fn short(&self, text: impl ToString) -> String {
        text.to_string().replace(&format!("{}/", Key::from(self.root.as_path())), "")
    }

    pub fn set_value(&self, name: &str, value: &str) {
        assert!(self.db.set_value(self.key(name), Some(value.into())).unwrap());
        self.db.commit().unwrap();
    }

    pub fn value(&self, name: &str) -> Option<String> {
        let record = self.db.snapshot().record(self.key(name)).unwrap().unwrap();
        record.value.map(|value| String::from_utf8(value).unwrap())
    }

    /// Whether the record under this name describes the picture of this seed.
    pub fn holds(&self, name: &str, seed: u64) -> bool {
        let expected =
            quipdb::Describer::new(self.db.schema()).describe(&Picture::from_bytes(picture(seed))).unwrap();
        let stored = self.db.snapshot().get(self.key(name)).unwrap();
        stored.is_some_and(|entry| entry.descriptor.get("colour") == expected.get("colour"))
    }
}

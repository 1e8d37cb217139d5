//! A file system that fails on cue, and knows what a power cut could leave. It never really syncs.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use parking_lot::{Mutex, MutexGuard};
use quipdb::testing::{FileSystem, NewFile, RealFileSystem};
use walkdir::WalkDir;

use crate::fixture::Image;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operation {
    /// Creating a file or folder counts too.
    Write,
    Sync,
    Rename,
    Remove,
}

#[derive(Clone, Copy, Debug)]
pub struct Breakdown {
    pub operation: Operation,
    /// How many such operations succeed first.
    pub after: usize,
    pub for_good: bool,
}

/// What a sync makes durable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Synced {
    DatabaseName,
    SubfolderNames,
    Segment,
    SegmentName,
    Manifest,
    ManifestName,
    Checkpoint,
    CheckpointName,
    SledFile,
    SledFileNames,
    SledFolderName,
}

#[derive(Debug, Default)]
pub struct State {
    pub breakdown: Option<Breakdown>,
    /// The operations that were made to fail.
    pub failed: usize,
    /// The first sync among them.
    pub failed_sync: Option<Synced>,
    /// Whether the next checkpoint to be created panics.
    pub panics: bool,
    pub skipped: Option<Synced>,
    pub sync_time: Duration,
    pub syncs: Vec<Synced>,
    pub ledger: Option<Ledger>,
    /// The ledger before each sync, with how many commits had been acknowledged.
    pub moments: Vec<(Ledger, usize)>,
    pub acknowledged: usize,
}

impl State {
    fn attempt(&mut self, operation: Operation) -> io::Result<()> {
        let Some(breakdown) = self.breakdown.as_mut().filter(|cue| cue.operation == operation) else {
            return Ok(());
        };
        if breakdown.after > 0 {
            breakdown.after -= 1;
            return Ok(());
        }
        self.breakdown.take_if(|breakdown| !breakdown.for_good);
        self.failed += 1;
        Err(io::Error::other("the disk broke down"))
    }

    pub fn note_moment(&mut self) {
        if let Some(ledger) = &mut self.ledger {
            ledger.observe();
            self.moments.push((ledger.clone(), self.acknowledged));
        }
    }

    fn classify(&self, path: &Path) -> Synced {
        let name = |path: &Path| path.file_name().unwrap_or_default().to_str().unwrap().to_owned();
        let inside = |folder: &str| path.ancestors().skip(1).take(3).any(|parent| name(parent) == folder);
        match name(path).as_str() {
            "MANIFEST.new" => Synced::Manifest,
            "segments" => Synced::SegmentName,
            "tree" => Synced::SledFolderName,
            name if name.starts_with("lines-") => Synced::Checkpoint,
            _ if inside("segments") => Synced::Segment,
            _ if inside("tree") && path.is_dir() => Synced::SledFileNames,
            _ if inside("tree") => Synced::SledFile,
            _ if !path.join("LOCK").exists() => Synced::DatabaseName,
            _ => match self.syncs.last() {
                Some(Synced::Manifest) => Synced::ManifestName,
                Some(Synced::Checkpoint) => Synced::CheckpointName,
                _ => Synced::SubfolderNames,
            },
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct TestDisk(Arc<Mutex<State>>);

impl TestDisk {
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock()
    }
}

impl FileSystem for TestDisk {
    fn create(&self, path: &Path) -> io::Result<Box<dyn NewFile>> {
        let is_checkpoint = self.state().classify(path) == Synced::Checkpoint;
        assert!(!(is_checkpoint && std::mem::take(&mut self.state().panics)), "a bug in a job");
        self.state().attempt(Operation::Write)?;
        Ok(Box::new(TestFile { disk: self.clone(), path: path.to_owned(), file: File::create(path)? }))
    }

    fn create_dir(&self, path: &Path) -> io::Result<()> {
        self.state().attempt(Operation::Write)?;
        RealFileSystem.create_dir(path)
    }

    fn sync(&self, path: &Path) -> io::Result<()> {
        let time = self.state().sync_time;
        std::thread::sleep(time);
        let mut state = self.state();
        state.note_moment();
        let synced = state.classify(path);
        state.syncs.push(synced);
        state.attempt(Operation::Sync).inspect_err(|_| _ = state.failed_sync.get_or_insert(synced))?;
        let skip = state.skipped == Some(synced);
        state.ledger.iter_mut().filter(|_| !skip).for_each(|ledger| ledger.sync(path));
        Ok(())
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        let mut state = self.state();
        state.attempt(Operation::Rename)?;
        if let Some(ledger) = &mut state.ledger {
            let node = ledger.names.remove(from).expect("it was seen at its sync");
            ledger.names.insert(to.to_owned(), node);
        }
        RealFileSystem.rename(from, to)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        self.state().attempt(Operation::Remove)?;
        RealFileSystem.remove(path)
    }
}

struct TestFile {
    disk: TestDisk,
    path: PathBuf,
    file: File,
}

impl Write for TestFile {
    /// A write that fails leaves half of its bytes.
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let outcome = self.disk.state().attempt(Operation::Write);
        self.file.write_all(if outcome.is_ok() { bytes } else { &bytes[..bytes.len() / 2] })?;
        outcome.map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl NewFile for TestFile {
    fn sync(&mut self) -> io::Result<()> {
        self.disk.sync(&self.path)
    }
}

/// A file, or with no content a folder.
#[derive(Clone, Debug, Default)]
struct Node {
    written: Option<Arc<[u8]>>,
    durable: Option<Arc<[u8]>>,
}

/// Which of the changes to folders that were not synced reach the disk all the same.
#[derive(Clone, Copy, Debug)]
pub enum Survivors {
    None,
    All,
    /// The worst order: the commit point before all that it rests on.
    OnlyTheManifest,
    /// The worst for deletions: they overtake the manifest that allowed them.
    AllButTheManifest,
    Random,
}

/// What is in a folder tree and what part of that is durable. It looks at the real files, so it
/// also knows those that sled writes.
#[derive(Clone, Debug)]
pub struct Ledger {
    root: PathBuf,
    nodes: Vec<Node>,
    names: BTreeMap<PathBuf, usize>,
    durable_names: BTreeMap<PathBuf, usize>,
}

impl Ledger {
    /// What is there already is durable.
    pub fn new(root: &Path) -> Ledger {
        let (nodes, names, durable_names) = Default::default();
        let mut ledger = Ledger { root: root.to_owned(), nodes, names, durable_names };
        ledger.observe();
        ledger.nodes.iter_mut().for_each(|node| node.durable = node.written.clone());
        ledger.durable_names = ledger.names.clone();
        ledger
    }

    /// sled may be renaming its files meanwhile, so what cannot be read is passed over.
    fn observe(&mut self) {
        let known = std::mem::take(&mut self.names);
        for entry in WalkDir::new(&self.root).min_depth(1).into_iter().flatten() {
            let Ok(bytes) = entry.file_type().is_file().then(|| fs::read(entry.path())).transpose() else {
                continue;
            };
            let node = known.get(entry.path()).copied().unwrap_or_else(|| {
                self.nodes.push(Node::default());
                self.nodes.len() - 1
            });
            if self.nodes[node].written.as_deref() != bytes.as_deref() {
                self.nodes[node].written = bytes.map(Arc::from);
            }
            self.names.insert(entry.into_path(), node);
        }
    }

    fn sync(&mut self, path: &Path) {
        if let Some(&node) = self.names.get(path) {
            self.nodes[node].durable = self.nodes[node].written.clone();
        }
        self.durable_names.retain(|name, _| name.parent() != Some(path));
        let children = self.names.iter().filter(|(name, _)| name.parent() == Some(path));
        self.durable_names.extend(children.map(|(name, &node)| (name.clone(), node)));
    }

    /// What a power cut might leave. Data that was not synced is always spoilt.
    pub fn after_power_cut(&self, survivors: Survivors, rng: &mut Rng) -> Image {
        let mut image = Image::default();
        for path in itertools::merge(self.names.keys(), self.durable_names.keys())
            .collect::<std::collections::BTreeSet<_>>()
        {
            let survives = match survivors {
                Survivors::None => false,
                Survivors::All => true,
                Survivors::OnlyTheManifest => path.ends_with("MANIFEST"),
                Survivors::AllButTheManifest => !path.ends_with("MANIFEST"),
                Survivors::Random => rng.bool(),
            };
            let name = path.strip_prefix(&self.root).unwrap();
            let reachable = name.parent().is_some_and(|up| up == Path::new("") || image.0.contains_key(up));
            let names = if survives { &self.names } else { &self.durable_names };
            if let Some(Node { written, durable }) =
                names.get(path).filter(|_| reachable).map(|&node| &self.nodes[node])
            {
                let bytes = if written == durable {
                    written.clone()
                } else {
                    written.as_deref().map(|bytes| spoil(bytes, rng))
                };
                image.0.insert(name.to_owned(), bytes);
            }
        }
        image
    }
}

/// Drops, cuts, zeroes or flips.
fn spoil(bytes: &[u8], rng: &mut Rng) -> Arc<[u8]> {
    let (mut bytes, at) = (bytes.to_vec(), rng.usize(..bytes.len().max(1)));
    match rng.u8(..4) {
        _ if bytes.is_empty() => {}
        0 => bytes.clear(),
        1 => bytes.truncate(at),
        2 => bytes[at / 512 * 512..].fill(0),
        _ => bytes[at] ^= 1 << rng.u8(..8),
    }
    bytes.into()
}

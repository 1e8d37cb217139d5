//! How a database holds up over a long life: `cargo bench --bench soak [churn] [shrink] [commits]`.
//!
//! It reads real colour descriptors from `../shared/data/descriptors`, and works in the temporary
//! folder, so `TMPDIR` chooses the disk. Memory is read from `/proc`, so `churn` needs Linux.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::time::Instant;

use fastrand::Rng;
use ndarray::Array3;
use quipdb::{Database, Descriptor, Entry, Options, Query, Schema, Snapshot};
use tempfile::TempDir;
use walkdir::WalkDir;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;
type Benchmark = fn(&Pictures) -> Result<()>;

const FEATURE: &str = "colour";
const IMAGES: usize = 200_000;
const CHURNED: usize = 1_000_000;
const SAMPLES: usize = 10;
const COMMITS: usize = 100_000;

struct Pictures(Array3<u8>);

impl Pictures {
    fn read(name: &str) -> Result<Pictures> {
        let path = Path::new("../shared/data/descriptors").join(name);
        Ok(Pictures(ndarray_npy::read_npy(&path).map_err(|cause| format!("{path:?}: {cause}"))?))
    }

    fn descriptors(&self) -> impl ExactSizeIterator<Item = Descriptor> {
        (0..self.0.dim().0).map(|row| self.descriptor(row))
    }

    fn descriptor(&self, row: usize) -> Descriptor {
        let bytes: Vec<_> = self.0.index_axis(ndarray::Axis(0), row).iter().copied().collect();
        Descriptor::new().with(FEATURE, bytes)
    }

    /// An endless series that goes through all the pictures, mixing their sources.
    fn entry(&self, number: usize) -> Entry {
        Entry::new(key(number), self.descriptor(number * 7919 % self.0.dim().0))
    }
}

fn key(number: usize) -> String {
    format!("/pictures/{:03}/{number:07}.jpg", number % 997)
}

fn create() -> Result<(TempDir, Database)> {
    let folder = tempfile::tempdir()?;
    let db = Options::new().schema(Schema::new(3, [FEATURE.parse()?])?).open(&folder)?;
    Ok((folder, db))
}

/// In small commits, since memory left over from a large one would hide later growth.
fn filled(pictures: &Pictures) -> Result<(TempDir, Database)> {
    let (folder, db) = create()?;
    for first in (0..IMAGES).step_by(IMAGES / 50) {
        db.insert_all((first..first + IMAGES / 50).map(|number| pictures.entry(number)))?;
        db.commit()?;
    }
    db.compact()?;
    Ok((folder, db))
}

/// The same records, built in one go and compacted.
fn fresh(snapshot: &Snapshot) -> Result<(TempDir, Database)> {
    let (folder, db) = create()?;
    db.merge(snapshot)?;
    db.compact()?;
    Ok((folder, db))
}

fn file_sizes(folder: &TempDir) -> Vec<u64> {
    let entries = WalkDir::new(folder).into_iter().flatten().filter_map(|entry| entry.metadata().ok());
    entries.filter(|entry| entry.is_file()).map(|file| file.len()).collect()
}

/// Resident memory other than mapped files, which the system can drop.
fn megabytes_held() -> Result<f64> {
    let status = fs::read_to_string("/proc/self/status")?;
    let kibibytes = status.split_whitespace().skip_while(|&word| word != "RssAnon:").nth(1);
    Ok(kibibytes.ok_or("no RssAnon")?.parse::<f64>()? * 1024.0 / 1e6)
}

fn milliseconds<T>(work: impl FnOnce() -> Result<T>) -> Result<f64> {
    let start = Instant::now();
    work().map(|_| start.elapsed().as_secs_f64() * 1e3)
}

fn quantile(values: &[f64], share: f64) -> f64 {
    let mut values = values.to_vec();
    values.sort_by(f64::total_cmp);
    values[((values.len() - 1) as f64 * share) as usize]
}

fn median(values: &[f64]) -> f64 {
    quantile(values, 0.5)
}

fn row(what: &str, measured: String, target: &str) {
    println!("| {what:<68} | {measured:<39} | {target:<14} |");
}

/// Median search time over that of `fresh`. The two take turns in short bursts, so that other load
/// falls on both alike and each has the caches to itself.
fn slowdown(snapshot: &Snapshot, fresh: &Snapshot, queries: &[Query]) -> Result<f64> {
    let mut times = [Vec::new(), Vec::new()];
    for burst in queries.chunks(100) {
        for (snapshot, times) in [snapshot, fresh].into_iter().zip(&mut times) {
            for query in burst {
                times.push(milliseconds(|| Ok(snapshot.search(query)?))?);
            }
        }
    }
    if snapshot.search(&queries[0])? != fresh.search(&queries[0])? {
        return Err("the two databases answer differently".into());
    }
    Ok(median(&times[0]) / median(&times[1]))
}

/// Batches of 1 to 4,096 inserts, each with as many removals at random, as fast as they commit.
fn churn(pictures: &Pictures) -> Result<()> {
    let ((_folder, db), mut rng) = (filled(pictures)?, Rng::with_seed(1));
    let (mut live, mut next): (Vec<_>, _) = ((0..IMAGES).collect(), IMAGES);
    let (mut peaks, mut busy, mut settled) = (Vec::new(), Vec::new(), Vec::new());
    let start = Instant::now();
    for sample in 1..=SAMPLES {
        let mut peak = 0.0_f64;
        while next < IMAGES + CHURNED * sample / SAMPLES {
            for _ in 0..1 << rng.u8(..=12) {
                db.remove(key(std::mem::replace(&mut live[rng.usize(..IMAGES)], next)))?;
                db.insert(pictures.entry(next))?;
                next += 1;
            }
            db.commit()?;
            peak = peak.max(megabytes_held()?);
        }
        peaks.push(peak);
        busy.push(db.snapshot());
        db.settle()?;
        settled.push(db.snapshot());
    }
    let what = format!("Churn of {CHURNED} inserts and removals among {IMAGES} images");
    row(&what, format!("{:.0} s", start.elapsed().as_secs_f64()), "");
    let peaks: Vec<_> = peaks.iter().map(|peak| format!("{peak:.0}")).collect();
    row("  peak memory in each tenth, in MB, the input's 45 included", peaks.join(" "), "flat");

    let nearest: Vec<_> = Pictures::read("queries.npy")?.descriptors().map(Query::descriptor).collect();
    let within: Vec<_> = nearest.iter().map(|query| query.clone().within(0.02)).collect();
    let cases = [
        ("10 nearest, in mid-flow", &busy, &nearest),
        ("within 0.02, in mid-flow", &busy, &within),
        ("10 nearest, once settled", &settled, &nearest),
        ("within 0.02, once settled", &settled, &within),
    ];
    let mut ratios = cases.map(|_| Vec::new());
    for sample in 0..SAMPLES {
        let (_folder, fresh) = fresh(&busy[sample])?;
        for ((_, snapshots, queries), ratios) in cases.iter().zip(&mut ratios) {
            ratios.push(slowdown(&snapshots[sample], &fresh.snapshot(), queries)?);
        }
    }
    for ((name, ..), ratios) in cases.iter().zip(ratios) {
        let measured = format!("median {:.2}x, worst {:.2}x", median(&ratios), quantile(&ratios, 1.0));
        row(&format!("  search time over a fresh database's: {name}"), measured, "1.5x");
    }
    neglect(pictures, &nearest, &within)
}

/// The slowest state that maintenance leaves alone: the last before it re-clusters.
fn neglect(pictures: &Pictures, nearest: &[Query], within: &[Query]) -> Result<()> {
    let (_folder, db) = filled(pictures)?;
    let mut before = db.snapshot();
    for first in (0..IMAGES).step_by(IMAGES / 400) {
        for number in first..first + IMAGES / 400 {
            db.remove(key(number))?;
            db.insert(pictures.entry(IMAGES + number))?;
        }
        db.commit()?;
        db.settle()?;
        if db.snapshot().stats()?.removed == 0 {
            break;
        }
        before = db.snapshot();
    }
    let (_folder, fresh) = fresh(&before)?;
    let [nearest, within] = [nearest, within].map(|queries| slowdown(&before, &fresh.snapshot(), queries));
    let measured = format!("{:.2}x, {:.2}x", nearest?, within?);
    row("  the same just before a re-clustering: 10 nearest, within 0.02", measured, "1.5x");
    Ok(())
}

fn shrink(pictures: &Pictures) -> Result<()> {
    let (folder, db) = filled(pictures)?;
    for number in (0..IMAGES).filter(|number| number % 10 != 0) {
        db.remove(key(number))?;
    }
    db.compact()?;
    let (fresh, _db) = fresh(&db.snapshot())?;
    let [left, fresh] = [&folder, &fresh].map(|folder| file_sizes(folder).iter().sum::<u64>() as f64 / 1e6);
    let measured = format!("{:.3}x ({left:.2} MB, {fresh:.2} MB)", left / fresh);
    row("Size after removing 90% and compacting, over a fresh build's", measured, "1.1x");
    Ok(())
}

/// The least that replaces one small file durably.
fn bare_commit(folder: &Path) -> Result<()> {
    let mut file = File::create(folder.join("new"))?;
    file.write_all(&[1; 256])?;
    file.sync_all()?;
    fs::rename(folder.join("new"), folder.join("current"))?;
    Ok(File::open(folder)?.sync_all()?)
}

fn commits(pictures: &Pictures) -> Result<()> {
    const BARE_EVERY: usize = 10;
    let ((folder, db), beside) = (create()?, tempfile::tempdir()?);
    let (mut ours, mut bare, mut most_files) = (Vec::new(), Vec::new(), 0);
    for number in 0..COMMITS {
        let entry = pictures.entry(number);
        ours.push(milliseconds(|| Ok(db.insert(entry).and_then(|()| db.commit())?))?);
        if number % BARE_EVERY == 0 {
            bare.push(milliseconds(|| bare_commit(beside.path()))?);
            most_files = most_files.max(file_sizes(&folder).len());
        }
    }
    db.close()?;
    let compare = |ours: &[f64], bare: &[f64]| {
        format!("{:.2}x ({:.2} ms, {:.2} ms)", median(ours) / median(bare), median(ours), median(bare))
    };
    let (some, some_bare) = (COMMITS / 100, COMMITS / 100 / BARE_EVERY);
    let what = format!("Median of {COMMITS} one-image commits, over a bare write and rename");
    row(&what, compare(&ours, &bare), "3x");
    row("  the first 1%", compare(&ours[..some], &bare[..some_bare]), "");
    row("  the last 1%", compare(&ours[COMMITS - some..], &bare[bare.len() - some_bare..]), "as the first");
    let slow = format!("{:.1} ms, {:.1} ms", quantile(&ours, 0.99), quantile(&ours, 1.0));
    row("  the 99th percentile, the slowest", slow, "");
    row("  files at the end, at most", format!("{}, {most_files}", file_sizes(&folder).len()), "a few dozen");
    Ok(())
}

fn main() -> Result<()> {
    let all: [(&str, Benchmark); 3] = [("churn", churn), ("shrink", shrink), ("commits", commits)];
    let names: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let pictures = Pictures::read("base.npy")?;
    row("Measure", "Result".to_owned(), "Target");
    row("---", "---".to_owned(), "---");
    let wanted =
        all.into_iter().filter(|(name, _)| names.is_empty() || names.iter().any(|given| given == name));
    wanted.into_iter().try_for_each(|(_, benchmark)| benchmark(&pictures))
}

//! How a database holds up over a long life: `cargo bench --bench soak [churn] [shrink] [commits] [writers]`.
//!
//! It works in the temporary folder, so `TMPDIR` chooses the disk. Memory is read from `/proc`, so `churn`
//! needs Linux.

mod life;
mod support;

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use fastrand::Rng;
use life::{Result, Searches, file_sizes, folder_bytes, median, milliseconds, quantile, row, spread};
use quipdb::{Database, Entry, Options, Snapshot};
use support::{Colour, colour, descriptors};
use tempfile::TempDir;

type Benchmark = fn(&Pictures) -> Result<()>;

const IMAGES: usize = 200_000;
const SAMPLES: usize = 10;
const COMMITS: usize = 100_000;
/// Inserts a second, which is more than `add` makes on both cores.
const STEADY: f64 = 5_000.0;

struct Pictures(Vec<Colour>);

impl Pictures {
    /// An endless series that goes through all the pictures, mixing their sources.
    fn entry(&self, number: usize) -> Entry {
        Entry::new(key(number), colour(&self.0[number * 7919 % self.0.len()]))
    }
}

fn key(number: usize) -> String {
    format!("/pictures/{:03}/{number:07}.jpg", number % 997)
}

fn create() -> Result<(TempDir, Database)> {
    let folder = tempfile::tempdir()?;
    let db = Options::new().schema(support::schema(3, "colour")).open(&folder)?;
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

/// Resident memory other than mapped files, which the system can drop.
fn megabytes_held() -> Result<f64> {
    let status = fs::read_to_string("/proc/self/status")?;
    let kibibytes = status.split_whitespace().skip_while(|&word| word != "RssAnon:").nth(1);
    Ok(kibibytes.ok_or("no RssAnon")?.parse::<f64>()? * 1024.0 / 1e6)
}

fn churn(pictures: &Pictures) -> Result<()> {
    churn_at(pictures, "flat out", f64::INFINITY, 1_000_000)?;
    churn_at(pictures, &format!("at {STEADY} a second"), STEADY, IMAGES)
}

/// Batches of 1 to 4,096 inserts, each with as many removals at random, on one thread while another searches.
fn churn_at(pictures: &Pictures, pace: &str, per_second: f64, churned: usize) -> Result<()> {
    let ((_folder, db), searches, mut rng) = (filled(pictures)?, Searches::new(), Rng::with_seed(1));
    let (mut live, mut next): (Vec<_>, _) = ((0..IMAGES).collect(), IMAGES);
    let (mut peaks, mut writing, mut settled, mut seconds) = (Vec::new(), Vec::new(), Vec::new(), 0.0);
    let mut compacted = fresh(&db.snapshot())?;
    for sample in 1..=SAMPLES {
        let (start, first) = (Instant::now(), next);
        let write = || {
            let mut peak = 0.0_f64;
            while next < IMAGES + churned * sample / SAMPLES {
                for _ in 0..1 << rng.u8(..=12) {
                    db.remove(key(std::mem::replace(&mut live[rng.usize(..IMAGES)], next)))?;
                    db.insert(pictures.entry(next))?;
                    next += 1;
                }
                db.commit()?;
                peak = peak.max(megabytes_held()?);
                thread::sleep(
                    Duration::from_secs_f64((next - first) as f64 / per_second)
                        .saturating_sub(start.elapsed()),
                );
            }
            Result::Ok(format!("{peak:.0}"))
        };
        peaks.push(thread::scope(|scope| {
            let writer = scope.spawn(write);
            writing.push(searches.slowdown(
                || Ok(db.snapshot()),
                &compacted.1.snapshot(),
                |_| !writer.is_finished(),
            )?);
            writer.join().expect("the writer does not panic")
        })?);
        seconds += start.elapsed().as_secs_f64();
        db.settle()?;
        compacted = fresh(&db.snapshot())?;
        settled.push(searches.at_rest(&db.snapshot(), &compacted.1.snapshot())?);
    }
    row(
        &format!("{churned} inserts and removals among {IMAGES} images, {pace}"),
        format!("{seconds:.0} s"),
        "",
    );
    row("  peak memory in each tenth, in MB, the input's 45 included", peaks.join(" "), "flat");
    spread("over a compacted database, while writing", &writing);
    spread("over a compacted database, once settled", &settled);
    Ok(())
}

fn shrink(pictures: &Pictures) -> Result<()> {
    let (folder, db) = filled(pictures)?;
    for number in (0..IMAGES).filter(|number| number % 10 != 0) {
        db.remove(key(number))?;
    }
    db.compact()?;
    let (fresh, _db) = fresh(&db.snapshot())?;
    let [left, fresh] = [&folder, &fresh].map(|folder| folder_bytes(folder.path()) as f64 / 1e6);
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
            most_files = most_files.max(file_sizes(folder.path()).count());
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
    row(
        "  files at the end, at most",
        format!("{}, {most_files}", file_sizes(folder.path()).count()),
        "a few dozen",
    );
    Ok(())
}

/// One-image commits from one process and from four, in turns.
fn writers(_: &Pictures) -> Result<()> {
    const SHARED_COMMITS: usize = 4000;
    let rate = |processes: usize| {
        let ((folder, _), each) = (create()?, SHARED_COMMITS / processes);
        let spawn = |process: usize| {
            let numbers = [process * each, each].map(|number| number.to_string());
            Command::new(std::env::current_exe()?).arg("writer").arg(folder.path()).args(numbers).spawn()
        };
        let time = milliseconds(|| {
            let children = (0..processes).map(spawn).collect::<std::io::Result<Vec<_>>>()?;
            Ok(children.into_iter().try_for_each(|mut child| child.wait().map(drop))?)
        })?;
        if Snapshot::open(&folder)?.len() != SHARED_COMMITS {
            return Err("commits are missing".into());
        }
        Result::Ok(SHARED_COMMITS as f64 / time * 1e3)
    };
    let (one, four): (Vec<_>, Vec<_>) = (0..5).map(|_| Ok((rate(1)?, rate(4)?))).collect::<Result<_>>()?;
    let (one, four) = (median(&one), median(&four));
    row(
        "One-image commits a second: four processes over one",
        format!("{:.2}x ({four:.0}, {one:.0})", four / one),
        "1x or more",
    );
    Ok(())
}

/// One of the processes of [`writers`].
fn writer(folder: &str, first: usize, count: usize) -> Result<()> {
    let (db, pictures) = (Database::open(folder)?, Pictures(descriptors("queries")));
    Ok((first..first + count)
        .try_for_each(|number| db.insert(pictures.entry(number)).and_then(|()| db.commit()))?)
}

fn main() -> Result<()> {
    let names = support::arguments();
    if let [role, folder, first, count] = &names[..]
        && role == "writer"
    {
        return writer(folder, first.parse()?, count.parse()?);
    }
    let all: [(&str, Benchmark); 4] =
        [("churn", churn), ("shrink", shrink), ("commits", commits), ("writers", writers)];
    let pictures = Pictures(descriptors("base"));
    life::heading();
    let wanted =
        all.into_iter().filter(|(name, _)| names.is_empty() || names.iter().any(|given| given == name));
    wanted.into_iter().try_for_each(|(_, benchmark)| benchmark(&pictures))
}

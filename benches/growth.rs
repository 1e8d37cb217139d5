//! Growing from one to two million images in steps of 1%: `cargo build --release`, then
//! `cargo bench --bench growth [FIRST_IMAGES]`.
//!
//! One database grows by a short-lived command for each step, and one in this process, whose background
//! does the maintenance. Bytes are the kernel's count in `/proc`, so it needs Linux.

mod life;
mod support;

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::thread;
use std::time::Duration;

use life::{Result, Searches, folder_bytes, row, spread};
use quipdb::{Database, Entry, Options, Snapshot};
use support::{Colour, colour, descriptors};

const STEPS: usize = 100;
/// The compacted database catches up this often. In between it is the smaller, which counts against us.
const COMPACT_EVERY: usize = 5;

/// What this process and its ended children have sent to the disk.
fn bytes_written() -> Result<u64> {
    let counts = fs::read_to_string("/proc/self/io")?;
    Ok(counts
        .split_whitespace()
        .skip_while(|&word| word != "write_bytes:")
        .nth(1)
        .ok_or("no count")?
        .parse()?)
}

/// One way of growing, and what it has cost.
#[derive(Default)]
struct Way {
    written: u64,
    peak: u64,
    most_runs: usize,
    /// For each step, the two kinds of search over the compacted database's.
    writing: Vec<[f64; 2]>,
    between: Vec<[f64; 2]>,
}

impl Way {
    /// Runs a step on another thread, and searches meanwhile.
    fn step(
        &mut self,
        folder: &Path,
        (searches, compacted): (&Searches, &Snapshot),
        reader: &mut Snapshot,
        write: impl FnOnce() -> Result<()> + Send,
    ) -> Result<()> {
        let before = bytes_written()?;
        thread::scope(|scope| {
            let writer = scope.spawn(write);
            let latest = || {
                self.peak = self.peak.max(folder_bytes(folder));
                reader.refresh().map(|_| reader.clone())
            };
            self.writing.push(searches.slowdown(latest, compacted, |_| !writer.is_finished())?);
            writer.join().expect("the writer does not panic")
        })?;
        self.written += bytes_written()? - before;
        reader.refresh()?;
        self.most_runs = self.most_runs.max(reader.stats()?.runs);
        self.between.push(searches.at_rest(reader, compacted)?);
        Ok(())
    }

    fn report(&self, name: &str, [first, last]: [u64; 2]) {
        let (written, grown) = (self.written as f64 / 1e6, (last - first) as f64 / 1e6);
        row(
            &format!("{name}: bytes written over bytes stored"),
            format!("{:.1}x ({written:.0} MB, {grown:.0} MB)", written / grown),
            "8x",
        );
        let peak = format!(
            "{:.0} MB, ending at {:.0}; {}",
            self.peak as f64 / 1e6,
            last as f64 / 1e6,
            self.most_runs
        );
        row("  peak on disk; most runs", peak, "");
        for (when, ratios) in [("between steps", &self.between), ("during steps", &self.writing)] {
            spread(&format!("over a compacted database, {when}"), ratios);
        }
    }
}

fn main() -> Result<()> {
    let first: usize = support::arguments().first().map_or(Ok(1_000_000), |text| text.parse())?;
    let (scratch, base, searches) = (tempfile::tempdir()?, descriptors("base"), Searches::new());
    let folders = ["commands", "process", "compacted"].map(|name| scratch.path().join(name));
    let build = |folder| {
        support::build(folder, support::schema(3, "colour"), first, |at| colour(&support::row(&base, at)))
    };
    let [mut by_commands, mut in_process, _] = folders.each_ref().map(|folder| build(folder));
    let (process, compacted) =
        (Database::open(&folders[1])?, Options::new().background(false).open(&folders[2])?);
    let program = std::env::current_exe()?.ancestors().nth(2).ok_or("no target folder")?.join("quipdb");
    let (array, start) = (scratch.path().join("step.npy"), folder_bytes(&folders[0]));
    let [mut commands, mut resident] = [Way::default(), Way::default()];
    for step in 0..STEPS {
        let numbers = first + step * first / STEPS..first + (step + 1) * first / STEPS;
        let rows: Vec<Colour> = numbers.clone().map(|at| support::row(&base, at)).collect();
        let entries = || numbers.clone().zip(&rows).map(|(at, row)| Entry::new(at.to_string(), colour(row)));
        ndarray_npy::write_npy(
            &array,
            &ndarray::ArrayView3::from_shape((rows.len(), 21, 9), rows.as_flattened().as_flattened())?,
        )?;
        compacted.insert_all(entries())?;
        if (step + 1) % COMPACT_EVERY == 0 {
            compacted.compact()?;
        }
        let against = (&searches, &compacted.snapshot());
        commands.step(&folders[0], against, &mut by_commands, || {
            let mut import = Command::new(&program);
            let status = import
                .arg("--db")
                .arg(&folders[0])
                .arg("import")
                .arg(&array)
                .stdout(Stdio::null())
                .status()?;
            if status.success() { Ok(()) } else { Err("the import failed".into()) }
        })?;
        resident.step(&folders[1], against, &mut in_process, || {
            process.insert_all(entries())?;
            process.commit()?;
            // The background is done when no more rows are without lines than the manual allows.
            while process.snapshot().stats()?.unindexed > 8 * (numbers.end.isqrt() + 1) {
                thread::sleep(Duration::from_millis(2));
            }
            Ok(())
        })?;
    }
    process.close()?;
    life::heading();
    commands.report("By commands", [start, folder_bytes(&folders[0])]);
    resident.report("In one process", [start, folder_bytes(&folders[1])]);
    Ok(())
}

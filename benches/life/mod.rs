//! What the benchmarks of a changing database share: searching it beside a compacted one, and their table.

use std::path::Path;
use std::time::Instant;

use quipdb::{Query, Snapshot};
use walkdir::WalkDir;

use crate::support::{colour, descriptors};

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// The queries that each database answers before the other has its turn.
const BURST: usize = 25;
const BURSTS_AT_REST: usize = 12;
const KINDS: [(&str, &str); 2] = [("10 nearest", "1.3x"), ("within 0.02", "1.6x")];

/// Each of [`KINDS`], for every query.
pub struct Searches([Vec<Query>; 2]);

impl Searches {
    pub fn new() -> Searches {
        let nearest: Vec<_> = descriptors("queries").iter().map(colour).map(Query::descriptor).collect();
        let within = nearest.iter().map(|query| query.clone().within(0.02)).collect();
        Searches([nearest, within])
    }

    /// For each kind, the median over the bursts of the time on `latest` over that on `compacted`. The two
    /// take turns in short bursts, so that other load falls on both alike, for as long as `goes_on` says.
    pub fn slowdown(
        &self,
        mut latest: impl FnMut() -> quipdb::Result<Snapshot>,
        compacted: &Snapshot,
        goes_on: impl Fn(usize) -> bool,
    ) -> Result<[f64; 2]> {
        let mut ratios = [Vec::new(), Vec::new()];
        for burst in (0..).take_while(|&burst| burst == 0 || goes_on(burst)) {
            let snapshot = latest()?;
            for (queries, ratios) in self.0.iter().zip(&mut ratios) {
                let queries = &queries[burst * BURST % queries.len()..][..BURST];
                let time = |snapshot: &Snapshot| {
                    milliseconds(|| {
                        Ok(queries.iter().try_for_each(|query| snapshot.search(query).map(drop))?)
                    })
                };
                ratios.push(time(&snapshot)? / time(compacted)?);
            }
        }
        Ok(ratios.map(|ratios| median(&ratios)))
    }

    /// After a pass in which both have their pages checked.
    pub fn at_rest(&self, snapshot: &Snapshot, compacted: &Snapshot) -> Result<[f64; 2]> {
        let pass = || self.slowdown(|| Ok(snapshot.clone()), compacted, |burst| burst < BURSTS_AT_REST);
        pass().and_then(|_| pass())
    }
}

pub fn milliseconds<T>(work: impl FnOnce() -> Result<T>) -> Result<f64> {
    let start = Instant::now();
    work().map(|_| start.elapsed().as_secs_f64() * 1e3)
}

pub fn quantile(values: &[f64], share: f64) -> f64 {
    let mut values = values.to_vec();
    values.sort_by(f64::total_cmp);
    values[((values.len() - 1) as f64 * share) as usize]
}

pub fn median(values: &[f64]) -> f64 {
    quantile(values, 0.5)
}

pub fn file_sizes(folder: &Path) -> impl Iterator<Item = u64> {
    let entries = WalkDir::new(folder).into_iter().flatten().filter_map(|entry| entry.metadata().ok());
    entries.filter(|entry| entry.is_file()).map(|file| file.len())
}

pub fn folder_bytes(folder: &Path) -> u64 {
    file_sizes(folder).sum()
}

pub fn heading() {
    row("Measure", "Result".to_owned(), "Target");
    row("---", "---".to_owned(), "---");
}

pub fn row(what: &str, measured: String, target: &str) {
    println!("| {what:<68} | {measured:<39} | {target:<14} |");
}

/// A row for each kind of search, from its slowdowns at several points.
pub fn spread(what: &str, points: &[[f64; 2]]) {
    for (kind, (name, target)) in KINDS.into_iter().enumerate() {
        let ratios: Vec<_> = points.iter().map(|point| point[kind]).collect();
        let measured = format!("median {:.2}x, worst {:.2}x", median(&ratios), quantile(&ratios, 1.0));
        row(&format!("  {name}, {what}"), measured, target);
    }
}

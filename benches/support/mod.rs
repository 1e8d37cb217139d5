//! What the benchmarks share: the data sets, timing, and results as lines of JSON.
#![allow(dead_code, reason = "each benchmark uses a part")]

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use ndarray::ArrayView3;
use ndarray_npy::ViewNpyExt;
use quipdb::{Database, Descriptor, Entry, Options, Schema, Snapshot};

/// 21 nodes of 9 colour moments.
pub type Colour = [[u8; 9]; 21];

/// The folder of real pictures and descriptors: `QUIPDB_DATA`, or `../shared/data`.
pub fn data() -> PathBuf {
    std::env::var_os("QUIPDB_DATA")
        .map_or_else(|| Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/data"), PathBuf::from)
}

/// The rows of `base` or `queries`.
pub fn descriptors(name: &str) -> Vec<Colour> {
    let path = data().join(format!("descriptors/{name}.npy"));
    let bytes = std::fs::read(&path).unwrap_or_else(|cause| panic!("{path:?}: {cause}; set QUIPDB_DATA"));
    let array = ArrayView3::<u8>::view_npy(&bytes).unwrap();
    array.as_slice().unwrap().as_chunks().0.as_chunks().0.to_vec()
}

/// One row of the large sets: `base` under each of 8 views, then again for each order of the channels.
pub fn row(base: &[Colour], position: usize) -> Colour {
    const CHANNELS: [[usize; 3]; 6] = [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]];
    let (own, round) = (&base[position % base.len()], position / base.len());
    let moved =
        |quadrant: usize| (if round & 4 == 0 { quadrant } else { [0, 2, 1, 3][quadrant] }) ^ (round & 3);
    std::array::from_fn(|node| {
        let source = match node {
            0 => 0,
            1..5 => 1 + moved(node - 1),
            _ => 5 + 4 * moved((node - 5) / 4) + moved((node - 5) % 4),
        };
        std::array::from_fn(|dim| own[source][dim / 3 * 3 + CHANNELS[round / 8][dim % 3]])
    })
}

pub fn colour(row: &Colour) -> Descriptor {
    Descriptor::new().with("colour", row.as_flattened())
}

pub fn schema(levels: u8, feature: &str) -> Schema {
    Schema::new(levels, [feature.parse().unwrap()]).unwrap()
}

/// A compacted database of `rows` descriptors, keyed by number.
pub fn build(
    folder: &Path,
    schema: Schema,
    rows: usize,
    descriptor: impl Fn(usize) -> Descriptor,
) -> Snapshot {
    let db: Database = Options::new().schema(schema).background(false).open(folder).unwrap();
    for first in (0..rows).step_by(100_000) {
        db.insert_all(
            (first..rows.min(first + 100_000)).map(|row| Entry::new(row.to_string(), descriptor(row))),
        )
        .unwrap();
        db.commit().unwrap();
    }
    db.compact().unwrap();
    db.snapshot()
}

/// The mean seconds for one of `items`, on the median of three passes after one to warm up. A slow
/// job is timed on as many of the first items as fit `budget`, a count that is also returned.
pub fn time<T, R>(items: &[T], budget: Duration, mut job: impl FnMut(&T) -> R) -> (f64, usize) {
    let start = Instant::now();
    let mut timed = |item| (std::hint::black_box(job(item)), start.elapsed()).1;
    let count = items.iter().position(|item| timed(item) > budget).map_or(items.len(), |last| last + 1);
    let mut passes = [(); 3]
        .map(|()| seconds(|| items[..count].iter().for_each(|item| _ = std::hint::black_box(job(item)))));
    passes.sort_by(f64::total_cmp);
    (passes[1] / count as f64, count)
}

pub fn seconds(job: impl FnOnce()) -> f64 {
    let start = Instant::now();
    job();
    start.elapsed().as_secs_f64()
}

/// The benchmark's own arguments, without cargo's.
pub fn arguments() -> Vec<String> {
    std::env::args().skip(1).filter(|argument| !argument.starts_with("--")).collect()
}

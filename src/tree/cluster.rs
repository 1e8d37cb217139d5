//! Dividing rows into lines: k-means, sixteen ways at a time, and then median splits.
//!
//! The random choices are seeded and the arithmetic is exact, so a build repeats on any processor.

use itertools::Itertools;

use super::points::Points;
use crate::error::Result;
use crate::kernel::{self, Cpu, Minkowski, Target};
use crate::model::tile::{self, LANES};
use crate::store::Row;

/// The rows on a line after clustering, give or take a block.
pub(super) const LINE_ROWS: usize = 64;
/// The size that k-means aims for. Median splits take over at twice that.
const CLUSTER_ROWS: usize = 4 * LINE_ROWS;
const SAMPLES_PER_CENTROID: usize = 32;
const ITERATIONS: usize = 5;
const SEED: u64 = 0x5155_4950;

pub(super) struct Clusterer<'a, 'v> {
    points: &'a Points<'v>,
    minkowski: &'a Minkowski,
    /// Whether the rows will be stored in the resulting order, so that blocks should be tight too.
    orders_rows: bool,
    proceed: &'a (dyn Fn() -> Result<()> + Sync),
    random: fastrand::Rng,
    /// The lengths of the lines so far, and their sum.
    lengths: Vec<usize>,
    placed: usize,
}

impl<'a, 'v> Clusterer<'a, 'v> {
    pub fn new(
        points: &'a Points<'v>,
        minkowski: &'a Minkowski,
        orders_rows: bool,
        proceed: &'a (dyn Fn() -> Result<()> + Sync),
    ) -> Self {
        let random = fastrand::Rng::with_seed(SEED);
        Clusterer { points, minkowski, orders_rows, proceed, random, lengths: Vec::new(), placed: 0 }
    }

    /// Reorders `rows` so that each line is a stretch of them, and returns the stretches' lengths.
    pub fn run(mut self, rows: &mut [Row], fixed_lines: Option<usize>) -> Result<Vec<usize>> {
        match fixed_lines {
            _ if rows.is_empty() => {}
            Some(lines) => self.lengths = self.k_means(rows, lines)?,
            None => self.divide(rows)?,
        }
        Ok(self.lengths)
    }

    fn divide(&mut self, mut rows: &mut [Row]) -> Result<()> {
        (self.proceed)()?;
        if rows.len() <= 2 * CLUSTER_ROWS {
            let vectors = self.points.gather(rows)?;
            let mut items: Vec<_> =
                rows.iter().copied().zip(vectors.chunks_exact(self.points.dims)).collect();
            self.split(&mut items, false);
            rows.iter_mut().zip(items).for_each(|(row, (moved, _))| *row = moved);
            return Ok(());
        }
        let mut lengths = self.k_means(rows, rows.len().div_ceil(CLUSTER_ROWS).min(LANES))?;
        // Rows that are nearly all equal defeat k-means, and any cut is as good as another.
        if let Some(position) = lengths.iter().position(|&len| len > rows.len() / 8 * 7) {
            let len = lengths[position];
            lengths.splice(position..=position, [len / 2, len - len / 2]);
        }
        for len in lengths {
            let (cluster, rest) = rows.split_at_mut(len);
            self.divide(cluster)?;
            rows = rest;
        }
        Ok(())
    }

    /// Halves along the most varied component until the parts are lines, or blocks within a line.
    fn split(&mut self, items: &mut [(Row, &[u8])], within_line: bool) {
        let len = items.len();
        let is_line = !within_line && len < LINE_ROWS + LANES;
        if is_line {
            self.lengths.push(len);
        }
        let within_line = within_line || is_line;
        let part = if within_line { LANES } else { LINE_ROWS };
        let parts = ((len + part / 2) / part).max(2);
        let mut middle = len * (parts / 2) / parts;
        if self.orders_rows {
            middle = ((self.placed + middle + LANES / 2) / LANES * LANES).saturating_sub(self.placed);
        }
        if (within_line && !self.orders_rows) || !(1..len).contains(&middle) {
            self.placed += len;
            return;
        }
        let dim = most_varied(self.points.dims, items);
        items.select_nth_unstable_by_key(middle, |&(row, vector)| (vector[dim], row));
        let (low, high) = items.split_at_mut(middle);
        self.split(low, within_line);
        self.split(high, within_line);
    }

    /// Groups `rows` by their nearest of up to `count` centroids, and returns the groups' lengths.
    fn k_means(&mut self, rows: &mut [Row], count: usize) -> Result<Vec<usize>> {
        let centroids: Vec<_> =
            self.train(rows, count)?.iter().map(|centroid| Target::splat(centroid)).collect();
        let dims = self.points.dims;
        let (mut tile, mut buffer) = (vec![0; LANES * dims], vec![0; dims]);
        let (mut labels, mut lengths) = (Vec::with_capacity(rows.len()), vec![0; centroids.len()]);
        let cpu = Cpu::best();
        for block in rows.chunks(LANES) {
            for (lane, &row) in block.iter().enumerate() {
                tile::put(&mut tile, lane, self.points.get(row, &mut buffer)?);
            }
            for &label in
                &kernel::nearest(cpu, self.minkowski.lower_bound(), &tile, &centroids)[..block.len()]
            {
                labels.push(label as u16);
                lengths[label as usize] += 1;
            }
        }
        let mut next: Vec<usize> =
            lengths.iter().scan(0, |sum, len| Some(std::mem::replace(sum, *sum + len))).collect();
        let unsorted = rows.to_vec();
        for (row, label) in unsorted.into_iter().zip(labels) {
            rows[next[usize::from(label)]] = row;
            next[usize::from(label)] += 1;
        }
        lengths.retain(|&len| len > 0);
        Ok(lengths)
    }

    /// Lloyd's algorithm on a sample.
    fn train(&mut self, rows: &[Row], count: usize) -> Result<Vec<Vec<u8>>> {
        let dims = self.points.dims;
        let picks: Vec<_> = (0..SAMPLES_PER_CENTROID * count.max(LANES / 2))
            .map(|_| rows[self.random.u32(..rows.len() as u32) as usize])
            .collect();
        let sample = self.points.gather(&picks)?;
        let tiles = tile::pack(dims, sample.chunks_exact(dims));
        let mut centroids: Vec<_> =
            sample.chunks_exact(dims).unique().take(count).map(<[u8]>::to_vec).collect();
        let cpu = Cpu::best();
        for _ in 0..ITERATIONS {
            let targets: Vec<_> = centroids.iter().map(|centroid| Target::splat(centroid)).collect();
            let labels = tiles
                .chunks_exact(LANES * dims)
                .flat_map(|tile| kernel::nearest(cpu, self.minkowski.lower_bound(), tile, &targets));
            let (mut sums, mut members) = (vec![0; centroids.len() * dims], vec![0; centroids.len()]);
            for (vector, label) in sample.chunks_exact(dims).zip(labels) {
                members[label as usize] += 1;
                sums[label as usize * dims..]
                    .iter_mut()
                    .zip(vector)
                    .for_each(|(sum, &value)| *sum += u32::from(value));
            }
            for ((centroid, sums), members) in centroids.iter_mut().zip(sums.chunks_exact(dims)).zip(members)
            {
                if members > 0 {
                    *centroid = sums.iter().map(|sum| ((sum + members / 2) / members) as u8).collect();
                }
            }
        }
        Ok(chain(self.minkowski, centroids))
    }
}

/// Orders centroids so that each is near the last, since the index boxes neighbouring lines together.
fn chain(minkowski: &Minkowski, mut centroids: Vec<Vec<u8>>) -> Vec<Vec<u8>> {
    centroids.sort();
    for position in 1..centroids.len() {
        let distances =
            centroids[position..].iter().map(|other| minkowski.distance(&centroids[position - 1], other));
        let nearest = distances.position_min_by(f64::total_cmp).unwrap_or(0);
        centroids.swap(position, position + nearest);
    }
    centroids
}

fn most_varied(dims: usize, items: &[(Row, &[u8])]) -> usize {
    let (mut sums, mut squares) = (vec![0_u32; dims], vec![0_u32; dims]);
    for (_, vector) in items {
        for ((sum, square), &value) in sums.iter_mut().zip(&mut squares).zip(*vector) {
            *sum += u32::from(value);
            *square += u32::from(value).pow(2);
        }
    }
    let spread = |(&sum, square): (&u32, u32)| u64::from(square) * items.len() as u64 - u64::from(sum).pow(2);
    sums.iter().zip(squares).map(spread).position_max().unwrap_or(0)
}

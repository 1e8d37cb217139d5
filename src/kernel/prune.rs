//! Pruning blocks of sixteen rows by one column at a time.
//!
//! A column's tiles hold its vectors in row order, so a tile is sixteen rows at level 0, four rows
//! at level 1, and all or part of one row below that.

use fearless_simd::{f32x16, prelude::*};

use super::cpu::{PREFETCH_BYTES, prefetch};
use super::lower_bound::run;
use super::{Cpu, LowerBound, Target};
use crate::error::Result;
use crate::model::Node;
use crate::model::tile::{LANES, lanes};

/// About how many cache lines are prefetched ahead of the one being read.
const PREFETCH_LINES: usize = 160;

/// Stored bytes that must be checked before they are used.
pub(crate) trait Checked {
    /// The whole column, once the `len` bytes at each of `starts` are known to be sound.
    fn checked(&self, starts: impl Iterator<Item = usize>, len: usize) -> Result<&[u8]>;
}

/// Some of the sixteen rows that start at `16 * index` in a segment.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Block {
    pub index: u32,
    pub mask: u16,
    /// Where its registers are, which stay put while the list of blocks shrinks.
    slot: u16,
}

impl Block {
    pub fn new(index: u32, mask: u16) -> Block {
        Block { index, mask, slot: 0 }
    }
}

/// One node of a probe.
pub(crate) struct Lane<'a> {
    pub node: Node,
    pub vector: &'a [u8],
    pub weight: f64,
    /// A row further than this at this node is out.
    pub limit: f64,
}

/// How a probe makes one number of its nodes' weighted distances.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Combine {
    Sum,
    Least,
}

struct ProbeTile {
    /// Which of a row's tiles.
    position: usize,
    target: Target,
    weights: [f32; LANES],
    limits: [f32; LANES],
}

/// A comparison with some nodes of one level.
pub(crate) struct Probe<'a> {
    lower_bound: &'a LowerBound,
    level: u8,
    combine: Combine,
    /// Whether any lane has a limit, as unused ones do in a minimum.
    limited: bool,
    tiles: Vec<ProbeTile>,
}

impl<'a> Probe<'a> {
    /// `nodes` are distinct, of one level, and in order.
    pub fn new<'n>(
        lower_bound: &'a LowerBound,
        combine: Combine,
        nodes: impl IntoIterator<Item = Lane<'n>>,
    ) -> Probe<'a> {
        let mut probe =
            Probe { lower_bound, level: 0, combine, limited: combine == Combine::Least, tiles: Vec::new() };
        // An unused lane adds nothing to a sum, and is always over its limit in a minimum.
        let unused = if combine == Combine::Sum { f32::INFINITY } else { -1.0 };
        for Lane { node, vector, weight, limit } in nodes {
            probe.level = node.level();
            probe.limited |= limit.is_finite();
            let position = node.index() / LANES;
            if probe.tiles.last().is_none_or(|tile| tile.position != position) {
                let target = Target::zero(lower_bound.dims());
                probe.tiles.push(ProbeTile {
                    position,
                    target,
                    weights: [0.0; LANES],
                    limits: [unused; LANES],
                });
            }
            let last = probe.tiles.len() - 1;
            let tile = &mut probe.tiles[last];
            for lane in (node.index() % LANES..LANES).step_by(Node::count_at(node.level())) {
                tile.target.set(lane, vector);
                tile.weights[lane] = weight as f32 * lower_bound.scale;
                tile.limits[lane] = Candidates::cutoff(limit) / lower_bound.scale;
            }
        }
        probe
    }

    /// The tiles read for each row of a full block.
    pub fn tiles_per_row(&self) -> f64 {
        self.tiles.len() as f64 * Node::count_at(self.level).min(LANES) as f64 / LANES as f64
    }
}

/// Where a block's bounds are kept between steps.
#[derive(Clone, Copy)]
pub(crate) enum Register {
    /// The sum of the terms measured so far.
    Settled,
    /// That sum plus bounds on the terms still to come.
    Ahead,
}

/// Adds a probe to a running bound and drops the rows that it rules out.
pub(crate) struct Step<'a> {
    pub probe: Probe<'a>,
    pub from: Option<Register>,
    pub to: Option<Register>,
    /// How far rounded summaries may have inflated the bound.
    pub slack: f64,
}

#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Bounds([f32; LANES]);

/// One row: the first tile that holds it, and its place in `values`.
#[derive(Clone, Copy)]
struct Single {
    tile: usize,
    position: u16,
    lane: u8,
}

/// A batch of rows on its way through the steps.
#[derive(Default)]
pub(crate) struct Candidates {
    blocks: Vec<Block>,
    registers: [Vec<Bounds>; 2],
    /// The probe's values for each block, or for each row.
    values: Vec<Bounds>,
    /// The rows of a step that goes row by row.
    rows: Vec<Single>,
}

impl Candidates {
    /// The most blocks in a batch.
    pub const CAPACITY: usize = 1024;

    /// The `f32` bound above which a row is surely further than `distance`.
    ///
    /// In real numbers no bound exceeds the distance. A bound starts from exact integer sums, and is then
    /// only multiplied by and added to numbers that are not negative, so each `f32` operation on the way
    /// raises it by at most 2^-24 of itself. The longest way has 16 partial sums of a vector, a root, 4
    /// for its weight, 16 tiles and 16 lanes of a level, and 2 steps for each of 5 levels of 32 features.
    /// That is under 400 operations, or 2.4e-5, and 2e-4 allows eight times as much. The 1e-7 covers
    /// what underflows, and the subtraction of a summary's own slack, which is below 1/255.
    pub fn cutoff(distance: f64) -> f32 {
        (distance * 1.0002 + 1e-7) as f32
    }

    pub fn load(&mut self, blocks: &[Block]) {
        self.blocks.clear();
        self.blocks.extend(blocks.iter().zip(0..).map(|(block, slot)| Block { slot, ..*block }));
    }

    pub fn is_empty(&self) -> bool {
        self.blocks.is_empty()
    }

    pub fn rows(&self) -> usize {
        self.blocks.iter().map(|block| block.mask.count_ones() as usize).sum()
    }

    /// Each remaining row with its settled bound.
    pub fn survivors(&self) -> impl Iterator<Item = (f32, u32)> {
        self.blocks.iter().flat_map(|block| {
            let bounds = &self.registers[Register::Settled as usize][usize::from(block.slot)];
            lanes(block.mask).map(move |lane| (bounds.0[lane], block.index * LANES as u32 + lane as u32))
        })
    }

    /// Keeps the rows that may still be within `threshold` after this step.
    ///
    /// Checking, measuring and pruning are separate loops, so that the one which waits for memory
    /// has no branch to mispredict and no store whose address depends on what it loads.
    pub fn prune(&mut self, cpu: Cpu, step: &Step, column: &impl Checked, threshold: f64) -> Result<()> {
        let Step { ref probe, from, to, slack } = *step;
        let (size, nodes) = (probe.lower_bound.dims() * LANES, Node::count_at(probe.level));
        if self.values.len() < self.blocks.len() {
            self.values.resize(self.blocks.len(), Bounds::default());
        }
        let values = &mut self.values[..self.blocks.len()];
        // At level 1, going by rows reads less if most blocks have only a few.
        let crowded = |block: &&Block| block.mask.count_ones() > 3;
        let sample = self.blocks.iter().step_by(self.blocks.len() / 16 + 1);
        if probe.level == 0
            || (probe.level == 1 && 2 * sample.clone().filter(crowded).count() > sample.count())
        {
            let bytes = column
                .checked(self.blocks.iter().map(|block| block.index as usize * nodes * size), nodes * size)?;
            run!(cpu, probe.lower_bound, measure_blocks(probe, bytes, &self.blocks, values));
        } else {
            self.rows.clear();
            for (block, position) in self.blocks.iter().zip(0..) {
                for lane in lanes(block.mask) {
                    let tile = (block.index as usize * LANES + lane) * nodes / LANES;
                    self.rows.push(Single { tile, position, lane: lane as u8 });
                }
            }
            let (first, last) = (probe.tiles[0].position, probe.tiles[probe.tiles.len() - 1].position);
            let bytes = column
                .checked(self.rows.iter().map(|row| (row.tile + first) * size), (last - first + 1) * size)?;
            run!(cpu, probe.lower_bound, measure_rows(probe, bytes, &self.rows, values));
        }
        if let (Some(to), Some(last)) = (to, self.blocks.last()) {
            let register = &mut self.registers[to as usize];
            register.resize(register.len().max(usize::from(last.slot) + 1), Bounds::default());
        }
        // Finite, so that a row over a node's limit goes even while the threshold is open.
        let cutoff = Candidates::cutoff(threshold + slack).min(f32::MAX);
        fearless_simd::dispatch!(cpu.0, simd => self.drop_beyond(simd, from, to, cutoff));
        Ok(())
    }

    #[inline(always)]
    fn drop_beyond<S: Simd>(&mut self, simd: S, from: Option<Register>, to: Option<Register>, cutoff: f32) {
        for (block, values) in self.blocks.iter_mut().zip(&self.values) {
            let mut bounds = f32x16::from_slice(simd, &values.0);
            if let Some(from) = from {
                bounds += f32x16::from_slice(simd, &self.registers[from as usize][usize::from(block.slot)].0);
            }
            if let Some(to) = to {
                bounds.store_slice(&mut self.registers[to as usize][usize::from(block.slot)].0);
            }
            block.mask &= !(bounds.simd_gt(cutoff).to_bitmask() as u16);
        }
        let (blocks, mut kept) = (&mut self.blocks[..], 0);
        for position in 0..blocks.len() {
            let block = blocks[position];
            blocks[kept] = block;
            kept += usize::from(block.mask != 0);
        }
        self.blocks.truncate(kept);
    }
}

/// Visits the items in order, having started to load each one's `len` bytes some time before.
#[inline(always)]
fn stream<T: Copy>(
    bytes: &[u8],
    items: &[T],
    start: impl Fn(T) -> usize,
    len: usize,
    mut visit: impl FnMut(usize, T),
) {
    let ahead = PREFETCH_LINES / len.min(PREFETCH_BYTES).div_ceil(64);
    for position in 0..items.len() + ahead {
        if let Some(&coming) = items.get(position) {
            prefetch(bytes, start(coming), len);
        }
        if let Some(position) = position.checked_sub(ahead) {
            visit(position, items[position]);
        }
    }
}

/// The probe's value for all sixteen rows of each block, at level 0 or 1.
#[inline(always)]
fn measure_blocks<S: Simd, const FORM: u8>(
    simd: S,
    probe: &Probe,
    bytes: &[u8],
    blocks: &[Block],
    values: &mut [Bounds],
) {
    let (reader, size, own) =
        (Reader::<S, FORM> { simd, probe }, probe.lower_bound.dims_in::<FORM>() * LANES, &probe.tiles[0]);
    if probe.level == 0 {
        let start = |block: Block| block.index as usize * size;
        return stream(
            bytes,
            blocks,
            start,
            size,
            #[inline(always)]
            |position, block| {
                reader.weigh(&bytes[start(block)..], own).store_slice(&mut values[position].0);
            },
        );
    }
    let start = |block: Block| block.index as usize * 4 * size;
    stream(
        bytes,
        blocks,
        start,
        4 * size,
        #[inline(always)]
        |position, block| {
            let tiles = &bytes[start(block)..][..4 * size];
            let front = reader.fold(reader.weigh(tiles, own), reader.weigh(&tiles[size..], own));
            let back =
                reader.fold(reader.weigh(&tiles[2 * size..], own), reader.weigh(&tiles[3 * size..], own));
            reader.fold(front, back).store_slice(&mut values[position].0);
        },
    );
}

/// The probe's value for each row, at any level below the root.
#[inline(always)]
fn measure_rows<S: Simd, const FORM: u8>(
    simd: S,
    probe: &Probe,
    bytes: &[u8],
    rows: &[Single],
    values: &mut [Bounds],
) {
    let (reader, size) = (Reader::<S, FORM> { simd, probe }, probe.lower_bound.dims_in::<FORM>() * LANES);
    let Some((first, others)) = probe.tiles.split_first() else { return };
    let start = |row: Single| (row.tile + first.position) * size;
    stream(
        bytes,
        rows,
        start,
        size,
        #[inline(always)]
        |_, row| {
            let mut nodes = reader.weigh(&bytes[start(row)..], first);
            for other in others {
                nodes =
                    reader.combine(nodes, reader.weigh(&bytes[(row.tile + other.position) * size..], other));
            }
            let lane = usize::from(row.lane) % LANES;
            values[usize::from(row.position)].0[lane] = match probe.combine {
                _ if probe.level == 1 => {
                    let halves = reader.fold(nodes, nodes);
                    reader.fold(halves, halves)[lane]
                }
                Combine::Sum => nodes.reduce_sum(),
                Combine::Least => nodes.reduce_min(),
            };
        },
    );
}

/// Applies a probe to tiles.
struct Reader<'a, S, const FORM: u8> {
    simd: S,
    probe: &'a Probe<'a>,
}

impl<S: Simd, const FORM: u8> Reader<'_, S, FORM> {
    #[inline(always)]
    fn weigh(&self, tile: &[u8], probe: &ProbeTile) -> f32x16<S> {
        let raw = self.probe.lower_bound.to_tile::<S, FORM>(self.simd, tile, &probe.target);
        let weighted = raw * f32x16::from_slice(self.simd, &probe.weights);
        if !self.probe.limited {
            return weighted;
        }
        let over = raw.simd_gt(f32x16::from_slice(self.simd, &probe.limits));
        over.select(f32x16::splat(self.simd, f32::INFINITY), weighted)
    }

    #[inline(always)]
    fn combine(&self, a: f32x16<S>, b: f32x16<S>) -> f32x16<S> {
        match self.probe.combine {
            Combine::Sum => a + b,
            Combine::Least => a.min(b),
        }
    }

    /// Combines neighbouring lanes: those of `a`, then those of `b`.
    #[inline(always)]
    fn fold(&self, a: f32x16<S>, b: f32x16<S>) -> f32x16<S> {
        self.combine(a.unzip_low(b), a.unzip_high(b))
    }
}

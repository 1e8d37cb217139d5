//! Pruning blocks of sixteen rows by one column at a time.
//!
//! A column's tiles hold its vectors in row order, so a tile is sixteen rows at level 0, four rows
//! at level 1, and all or part of one row below that.

use fearless_simd::{f32x16, prelude::*};

use super::cpu::prefetch;
use super::gauge::run;
use super::{Cpu, Gauge, Target};
use crate::error::Result;
use crate::model::Node;
use crate::model::tile::{LANES, lanes};

/// How many blocks ahead of the one being read are prefetched.
const PREFETCH_BLOCKS: usize = 8;
/// Past this much of a tile, the processor's own prefetcher takes over.
const PREFETCH_BYTES: usize = 640;

/// Stored bytes that are checked before they are used.
pub(crate) trait Checked {
    fn get(&self, start: usize, len: usize) -> Result<&[u8]>;
    /// For prefetching only.
    fn unchecked(&self) -> &[u8];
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
    gauge: &'a Gauge,
    level: u8,
    combine: Combine,
    tiles: Vec<ProbeTile>,
}

impl<'a> Probe<'a> {
    /// `nodes` are distinct, of one level, and in order.
    pub fn new<'n>(
        gauge: &'a Gauge,
        combine: Combine,
        nodes: impl IntoIterator<Item = Lane<'n>>,
    ) -> Probe<'a> {
        let mut probe = Probe { gauge, level: 0, combine, tiles: Vec::new() };
        // An unused lane adds nothing to a sum, and is always over its limit in a minimum.
        let unused = if combine == Combine::Sum { f32::INFINITY } else { -1.0 };
        for Lane { node, vector, weight, limit } in nodes {
            probe.level = node.level();
            let position = node.index() / LANES;
            if probe.tiles.last().is_none_or(|tile| tile.position != position) {
                let target = Target::zero(gauge.dims());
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
                tile.weights[lane] = weight as f32 * gauge.scale;
                tile.limits[lane] = Sieve::cutoff(limit) / gauge.scale;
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

/// A batch of rows on its way through the steps.
#[derive(Default)]
pub(crate) struct Sieve {
    blocks: Vec<Block>,
    registers: [Vec<Bounds>; 2],
}

impl Sieve {
    /// The most blocks in a batch.
    pub const CAPACITY: usize = 512;

    /// The `f32` bound above which a row is surely further than `distance`.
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
    pub fn sift(&mut self, cpu: Cpu, step: &Step, column: &impl Checked, threshold: f64) -> Result<()> {
        if let (Some(to), Some(last)) = (step.to, self.blocks.last()) {
            let register = &mut self.registers[to as usize];
            register.resize(register.len().max(usize::from(last.slot) + 1), Bounds::default());
        }
        // Finite, so that a row over a node's limit goes even while the threshold is open.
        let cutoff = Sieve::cutoff(threshold + step.slack).min(f32::MAX);
        run!(cpu, step.probe.gauge, sift_level(self, step, column, cutoff))
    }
}

#[inline(always)]
fn sift_level<S: Simd, const FORM: u8>(
    simd: S,
    sieve: &mut Sieve,
    step: &Step,
    column: &impl Checked,
    cutoff: f32,
) -> Result<()> {
    let reader = Reader::<S, _, FORM> { simd, probe: &step.probe, column };
    let Sieve { blocks, registers } = sieve;
    for &block in blocks.iter().take(PREFETCH_BLOCKS) {
        reader.prefetch(block);
    }
    let mut kept = 0;
    for position in 0..blocks.len() {
        if let Some(&coming) = blocks.get(position + PREFETCH_BLOCKS) {
            reader.prefetch(coming);
        }
        let block = blocks[position];
        let mut bounds = reader.block(block)?;
        if let Some(from) = step.from {
            bounds += f32x16::from_slice(simd, &registers[from as usize][usize::from(block.slot)].0);
        }
        if let Some(to) = step.to {
            bounds.store_slice(&mut registers[to as usize][usize::from(block.slot)].0);
        }
        let mask = block.mask & !(bounds.simd_gt(cutoff).to_bitmask() as u16);
        blocks[kept] = Block { mask, ..block };
        kept += usize::from(mask != 0);
    }
    blocks.truncate(kept);
    Ok(())
}

/// Applies a probe to a column.
struct Reader<'a, S, C, const FORM: u8> {
    simd: S,
    probe: &'a Probe<'a>,
    column: &'a C,
}

impl<S: Simd, C: Checked, const FORM: u8> Reader<'_, S, C, FORM> {
    #[inline(always)]
    fn tile_bytes(&self) -> usize {
        self.probe.gauge.dims_in::<FORM>() * LANES
    }

    /// The first of a block's tiles, which number as many as a row has nodes.
    #[inline(always)]
    fn first_tile(&self, block: Block) -> usize {
        block.index as usize * Node::count_at(self.probe.level)
    }

    #[inline(always)]
    fn prefetch(&self, block: Block) {
        let first = self.first_tile(block);
        match self.probe.level {
            0 => self.prefetch_tile(first),
            1 if block.mask.is_power_of_two() => {
                self.prefetch_tile(first + block.mask.trailing_zeros() as usize / 4)
            }
            1 => (0..4).for_each(
                #[inline(always)]
                |quad| self.prefetch_tile(first + quad),
            ),
            level => {
                for row in lanes(block.mask) {
                    for tile in &self.probe.tiles {
                        self.prefetch_tile(first + row * Node::count_at(level - 2) + tile.position);
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn prefetch_tile(&self, tile: usize) {
        let start = tile * self.tile_bytes();
        for line in 0..self.tile_bytes().min(PREFETCH_BYTES).div_ceil(64) {
            prefetch(self.column.unchecked(), start + 64 * line);
        }
    }

    /// The probe's value for each row of a block. Rows outside its mask get any number.
    #[inline(always)]
    fn block(&self, block: Block) -> Result<f32x16<S>> {
        let (size, first) = (self.tile_bytes(), self.first_tile(block));
        let probe_tiles = &self.probe.tiles;
        match self.probe.level {
            0 => Ok(self.weigh(self.column.get(first * size, size)?, &probe_tiles[0])),
            1 if block.mask.is_power_of_two() => {
                let quad = block.mask.trailing_zeros() as usize / 4;
                let nodes = self.weigh(self.column.get((first + quad) * size, size)?, &probe_tiles[0]);
                let halves = self.fold(nodes, nodes);
                Ok(self.fold(halves, halves))
            }
            1 => {
                let tiles = self.column.get(first * size, 4 * size)?;
                let front = self
                    .fold(self.weigh(tiles, &probe_tiles[0]), self.weigh(&tiles[size..], &probe_tiles[0]));
                let back = self.fold(
                    self.weigh(&tiles[2 * size..], &probe_tiles[0]),
                    self.weigh(&tiles[3 * size..], &probe_tiles[0]),
                );
                Ok(self.fold(front, back))
            }
            level => {
                let mut rows = f32x16::splat(self.simd, 0.0);
                let lane_numbers = f32x16::from_fn(self.simd, |lane| lane as f32);
                for row in lanes(block.mask) {
                    let start = first + row * Node::count_at(level - 2);
                    let mut nodes = None;
                    for tile in probe_tiles {
                        let more = self.weigh(self.column.get((start + tile.position) * size, size)?, tile);
                        nodes = Some(if let Some(nodes) = nodes { self.combine(nodes, more) } else { more });
                    }
                    let nodes = nodes.unwrap_or(rows);
                    let value = match self.probe.combine {
                        Combine::Sum => nodes.reduce_sum(),
                        Combine::Least => nodes.reduce_min(),
                    };
                    rows = lane_numbers.simd_eq(row as f32).select(f32x16::splat(self.simd, value), rows);
                }
                Ok(rows)
            }
        }
    }

    #[inline(always)]
    fn weigh(&self, tile: &[u8], probe: &ProbeTile) -> f32x16<S> {
        let raw = self.probe.gauge.to_tile::<S, FORM>(self.simd, tile, &probe.target);
        let over = raw.simd_gt(f32x16::from_slice(self.simd, &probe.limits));
        over.select(
            f32x16::splat(self.simd, f32::INFINITY),
            raw * f32x16::from_slice(self.simd, &probe.weights),
        )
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

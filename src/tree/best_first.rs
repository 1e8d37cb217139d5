//! Best-first search of a keyspace's indexes, one packed R-tree for each run: nearest lines first.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use itertools::Itertools;

use super::checkpoint::Lines;
use crate::error::Result;
use crate::kernel::{self, Cpu, LowerBound, Target};
use crate::model::Content;
use crate::model::tile::{self, LANES};
use crate::store::Manifest;

/// How many tiles of lines are looked at to estimate what a search will cost.
const SAMPLE_TILES: usize = 16;

/// What a search looks for. It gives each line a lower bound on its rows' share of the distance.
pub(crate) struct LineQuery<'a> {
    pub lower_bound: &'a LowerBound,
    /// The query's vector for the node.
    pub target: Target,
    pub weight: f32,
    /// Lines further than this from `target` hold no match.
    pub limit: f32,
    pub lookahead: Option<Lookahead>,
    /// Bound by the paper's spheres instead of boxes. They hold only for the default distance.
    pub spheres: bool,
}

/// A bound on the node and all below it, from the box around its summaries.
pub(crate) struct Lookahead {
    pub target: Target,
    pub weight: f32,
    pub slack: f32,
}

impl<'a> LineQuery<'a> {
    /// Plainly at one vector or one summary.
    pub(super) fn at(lower_bound: &'a LowerBound, content: Content, vector: &[u8]) -> LineQuery<'a> {
        let target = Target::splat(vector);
        let lookahead = (content == Content::Summary).then(|| Lookahead {
            target: target.clone(),
            weight: 1.0,
            slack: 0.0,
        });
        let weight = if lookahead.is_some() { 0.0 } else { 1.0 };
        LineQuery { lower_bound, target, weight, limit: f32::INFINITY, lookahead, spheres: false }
    }
}

/// A run's position among those searched, and a line's or a tile's position in it.
pub(crate) type Place = (usize, usize);

/// A line (depth 0) or the tile of tier `depth - 1`, with its bound, as one number that sorts by
/// bound: bounds are not negative, so their bits sort as they do. The run takes the place of the
/// bound's last bits, which only lowers it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Pending(u64);

impl Pending {
    const POSITION_BITS: u32 = 28;
    const RUN_MASK: u32 = Manifest::MAX_RUNS.next_power_of_two() as u32 - 1;

    fn new(bound: f32, depth: u32, (run, position): Place) -> Pending {
        let high = bound.to_bits() & !Pending::RUN_MASK | run as u32;
        Pending(u64::from(high) << 32 | u64::from(depth) << Pending::POSITION_BITS | position as u64)
    }

    fn bound(self) -> f32 {
        f32::from_bits((self.0 >> 32) as u32 & !Pending::RUN_MASK)
    }

    fn place(self) -> (u32, Place) {
        let run = (self.0 >> 32) as u32 & Pending::RUN_MASK;
        (
            self.0 as u32 >> Pending::POSITION_BITS,
            (run as usize, self.0 as usize % (1 << Pending::POSITION_BITS)),
        )
    }
}

pub(crate) struct BestFirst<'a> {
    cpu: Cpu,
    /// The keyspace's lines in each run, of which there is at least one.
    pub runs: Vec<Lines<'a>>,
    query: LineQuery<'a>,
    queue: BinaryHeap<Reverse<Pending>>,
}

impl<'a> BestFirst<'a> {
    pub fn new(cpu: Cpu, runs: Vec<Lines<'a>>, query: LineQuery<'a>) -> BestFirst<'a> {
        let mut queue = BinaryHeap::with_capacity(4 * LANES * runs.len());
        let top = |(run, lines): (usize, &Lines)| Reverse(Pending::new(0.0, lines.top_tier() + 1, (run, 0)));
        queue.extend(runs.iter().enumerate().map(top));
        BestFirst { cpu, runs, query, queue }
    }

    /// No line that is still to come has a lower bound than this.
    pub fn frontier(&self) -> f32 {
        self.queue.peek().map_or(f32::INFINITY, |next| next.0.bound())
    }

    /// Takes one step, forgetting for good whatever is further than `cutoff`, and returns the lines
    /// that it reaches as the first of a tile and a mask. With `by_tile`, a tile's lines come
    /// together: out of order, but cheaper to find and side by side in memory.
    pub fn advance(&mut self, cutoff: f32, by_tile: bool) -> Result<(Place, u16)> {
        let Some((depth, place)) = self.queue.pop().map(|next| next.0.place()) else {
            return Ok(((0, 0), 0));
        };
        let Some(tier) = depth.checked_sub(1) else { return Ok((place, 1)) };
        let (run, first) = (place.0, place.1 * LANES);
        let (bounds, lines) = (self.bounds(tier, place)?, &self.runs[run]);
        let near =
            bounds.iter().rev().fold(0, |mask, &bound| mask << 1 | u16::from(bound <= cutoff.min(f32::MAX)));
        if tier == 0 && by_tile {
            lines.prefetch(Content::Vector, 0, first);
            lines.prefetch(Content::Vector, 0, first + LANES / 2);
            return Ok(((run, first), near));
        }
        let content = if self.query.lookahead.is_some() { Content::Summary } else { Content::Vector };
        for lane in tile::lanes(near) {
            lines.prefetch(content, tier, first + lane);
            self.queue.push(Reverse(Pending::new(bounds[lane], tier, (run, first + lane))));
        }
        Ok(((0, 0), 0))
    }

    /// The nearest line, or one about as near if many boxes overlap there. There is only one run.
    pub fn near_line(mut self) -> Result<usize> {
        let mut best = (f32::INFINITY, 0);
        let mut tiles_left = 4;
        while tiles_left > 0 && self.frontier() < best.0 {
            let Some((depth, place)) = self.queue.peek().map(|next| next.0.place()) else { break };
            if depth > 1 {
                self.advance(best.0, false)?;
                continue;
            }
            self.queue.pop();
            for (lane, bound) in self.bounds(0, place)?.into_iter().enumerate() {
                best = if bound < best.0 { (bound, place.1 * LANES + lane) } else { best };
            }
            tiles_left -= 1;
        }
        Ok(best.1)
    }

    /// The bounds of evenly spread lines, ascending.
    pub fn sample(&self) -> Result<Vec<f32>> {
        let step = self.runs.iter().map(|lines| lines.tier_len(1)).sum::<usize>().div_ceil(SAMPLE_TILES);
        let (mut sample, mut tile) = (Vec::new(), 0);
        for (run, lines) in self.runs.iter().enumerate() {
            while tile < lines.tier_len(1) {
                sample.extend(self.bounds(0, (run, tile))?.into_iter().take(lines.count - tile * LANES));
                tile += step;
            }
            tile -= lines.tier_len(1);
        }
        sample.sort_unstable_by_key(|bound| bound.to_bits());
        Ok(sample)
    }

    /// Infinite for a box that is over the limit, and for spare lanes.
    fn bounds(&self, tier: u32, (run, tile): Place) -> Result<[f32; LANES]> {
        let lines = &self.runs[run];
        let LineQuery { lower_bound, ref target, weight, limit, ref lookahead, spheres } = self.query;
        let mut bounds = [0.0; LANES];
        if spheres && tier == 0 {
            let (centroids, radii) = lines.spheres(tile)?;
            let distances = kernel::distances(self.cpu, lower_bound, centroids, target);
            bounds = std::array::from_fn(|lane| (distances[lane] - radii[lane] - 1e-5).max(0.0));
        } else if !spheres && (weight > 0.0 || limit.is_finite()) {
            bounds = kernel::box_distances(
                self.cpu,
                lower_bound,
                lines.corners(Content::Vector, tier, tile)?,
                target,
            );
        }
        bounds = bounds.map(|distance| if distance > limit { f32::INFINITY } else { distance * weight });
        if let Some(ahead) = lookahead {
            let corners = lines.corners(Content::Summary, tier, tile)?;
            let distances = kernel::box_distances(self.cpu, lower_bound, corners, &ahead.target);
            bounds =
                std::array::from_fn(|lane| bounds[lane].max(distances[lane] * ahead.weight - ahead.slack));
        }
        bounds.iter_mut().skip(lines.tier_len(tier) - tile * LANES).for_each(|bound| *bound = f32::INFINITY);
        Ok(bounds)
    }
}

impl Lines<'_> {
    pub(super) fn nearest_centroid(
        &self,
        cpu: Cpu,
        lower_bound: &LowerBound,
        vector: &[u8],
    ) -> Result<usize> {
        let (target, mut distances) = (Target::splat(vector), Vec::with_capacity(self.count + LANES));
        for tile in 0..self.tier_len(1) {
            distances.extend(kernel::distances(cpu, lower_bound, self.spheres(tile)?.0, &target));
        }
        Ok(distances[..self.count].iter().position_min_by(|a, b| a.total_cmp(b)).unwrap_or(0))
    }
}

//! The kernels of crop search: how strongly stored cells support a supposed window.

use std::array::from_fn;

use fearless_simd::{dispatch, f32x16, i32x16, prelude::*};

use crate::kernel::Cpu;
use crate::kernel::prefetch;
use crate::model::tile::{LANES, lanes, unpack};

/// The bytes of a cell's `colour` vector.
pub(crate) const MOMENTS: usize = 9;
const COMPONENTS: usize = 8;
/// A gate is compared by its first components only.
const GATE_COMPONENTS: usize = 4;
/// The position of the deviation of brightness among the components.
const TEXTURE: usize = 3;

pub(crate) type Lanes = [f32; LANES];

/// Sixteen cells' colour moments, recombined so that each errs by about as much when a window is off.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub(crate) struct Patch([Lanes; COMPONENTS]);

impl Patch {
    /// From each cell's means and deviations of R, G and B, and third central moments of G and B.
    #[inline(always)]
    pub fn from_moments(moments: &[Lanes; 8]) -> Patch {
        let mut patch = Patch::default();
        for lane in 0..LANES {
            let [r, g, b, dr, dg, db, tg, tb] = moments.each_ref().map(|moment| moment[lane]);
            // The cube root that is stored leaps about near zero. This form of the skew does not.
            let (skew_g, skew_b) = (tg / (dg * dg + 30.0), tb / (db * db + 30.0));
            let components = [
                (r + g + b) / 3.0,
                (r - b) * 0.5,
                (g - (r + b) * 0.5) * 0.8,
                (dr + dg + db) / 6.0,
                dr - db,
                (dg - (dr + db) * 0.5) * 1.6,
                (skew_g + skew_b) * 0.2,
                (skew_g - skew_b) * 0.4,
            ];
            (0..COMPONENTS).for_each(|position| patch.0[position][lane] = components[position]);
        }
        patch
    }

    /// From tiles of `colour` vectors, which may lie far apart in memory.
    pub fn from_tiles(cpu: Cpu, tiles: &[&[u8]]) -> Vec<Patch> {
        #[inline(always)]
        fn kernel(tiles: &[&[u8]]) -> Vec<Patch> {
            tiles.iter().for_each(|tile| prefetch(tile, 0, tile.len()));
            let mut patches = Vec::with_capacity(tiles.len());
            for tile in tiles {
                let mut stored = [[0.0; LANES]; MOMENTS];
                unpack(tile, &mut stored, f32::from);
                let [r, g, b, dr, dg, db, _, sg, sb] = stored;
                let cubed = |skews: Lanes| from_fn(|lane| (skews[lane] - 128.0).powi(3));
                let moments = [r, g, b, dr, dg, db, cubed(sg), cubed(sb)];
                patches.push(Patch::from_moments(&moments));
            }
            patches
        }
        dispatch!(cpu.0, _ => kernel(tiles))
    }

    /// Overwrites one quarter of the cells with a quarter of another patch's.
    pub fn set_quarter(&mut self, quarter: usize, source: &Patch, from: usize) {
        for (lanes, source) in self.0.iter_mut().zip(&source.0) {
            lanes.as_chunks_mut::<4>().0[quarter] = source.as_chunks::<4>().0[from];
        }
    }

    /// How much brightness varies within each cell: half its deviation.
    pub fn texture(&self) -> &Lanes {
        &self.0[TEXTURE]
    }

    /// The weighted variance of the cells' mean colours.
    pub fn variety(&self, weights: &Lanes) -> f32 {
        let total = weights.iter().sum::<f32>().max(f32::MIN_POSITIVE);
        let mean = |values: Lanes| {
            values.iter().zip(weights).map(|(value, weight)| value * weight).sum::<f32>() / total
        };
        let variance = |&values: &Lanes| {
            let middle = mean(values);
            mean(values.map(|value| (value - middle).powi(2)))
        };
        self.0[..TEXTURE].iter().map(variance).sum()
    }

    pub fn gate(&self, lane: usize) -> [f32; GATE_COMPONENTS] {
        from_fn(|position| self.0[position][lane])
    }
}

/// The cells that a window predicts. A cell that is `d` away gives `weight * log2(chance / (d² + noise))`.
#[derive(Clone)]
pub(crate) struct Template {
    cells: Patch,
    weights: Lanes,
    noise: Lanes,
    /// The evidence that the numerators give.
    base: f32,
}

/// A float's bits, read as an integer and scaled by this, are its base 2 logarithm to within 0.09, plus 127.
const LOG_OF_BITS: f32 = 1.0 / (1 << 23) as f32;

impl Template {
    pub fn new(cells: Patch, weights: Lanes, noise: Lanes, chance: Lanes) -> Template {
        let base = (0..LANES)
            .map(|lane| weights[lane] * (chance[lane].to_bits() as f32 * LOG_OF_BITS - 127.0))
            .sum();
        Template { cells, weights, noise, base }
    }

    pub fn cells(&self) -> &Patch {
        &self.cells
    }

    #[inline(always)]
    fn weigh<S: Simd>(&self, simd: S, patch: &Patch) -> f32 {
        let mut squares = f32x16::from_slice(simd, &self.noise);
        for (expected, found) in self.cells.0.iter().zip(&patch.0) {
            let difference = f32x16::from_slice(simd, expected) - f32x16::from_slice(simd, found);
            squares += difference * difference;
        }
        let bits: i32x16<S> = squares.bitcast();
        let logs = bits.to_float::<f32x16<S>>() * LOG_OF_BITS - 127.0;
        self.base - (logs * f32x16::from_slice(simd, &self.weights)).reduce_sum()
    }

    /// The evidence, in about bits, that these are the cells predicted.
    pub fn evidence(&self, cpu: Cpu, patch: &Patch) -> f32 {
        dispatch!(cpu.0, simd => self.weigh(simd, patch))
    }
}

/// One cell of a template, which a stored picture must be near before the rest is worth comparing.
#[derive(Clone, Copy)]
pub(crate) struct Gate {
    pub components: [f32; GATE_COMPONENTS],
    /// The square of how near.
    pub squared_radius: f32,
    /// The position of its template.
    pub template: u32,
}

/// The components that gates are compared with, for sixteen pictures or lines.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub(crate) struct Points([Lanes; GATE_COMPONENTS]);

impl Points {
    /// Up to sixteen. The other lanes are out of every gate's reach.
    pub fn new(components: impl Iterator<Item = [f32; GATE_COMPONENTS]>) -> Points {
        let mut points = Points([[1e6; LANES]; GATE_COMPONENTS]);
        for (lane, components) in components.enumerate() {
            (0..GATE_COMPONENTS).for_each(|position| points.0[position][lane] = components[position]);
        }
        points
    }

    /// The first `count` cells of a patch.
    pub fn of_cells(patch: &Patch, count: usize) -> Points {
        Points::new((0..count).map(|lane| patch.gate(lane)))
    }

    #[inline(always)]
    fn squares<S: Simd>(&self, simd: S, gate: &Gate) -> f32x16<S> {
        let mut squares = f32x16::splat(simd, 0.0);
        for (lanes, expected) in self.0.iter().zip(gate.components) {
            let difference = f32x16::from_slice(simd, lanes) - expected;
            squares += difference * difference;
        }
        squares
    }
}

/// Raises each patch's best evidence, with the position of the template that gave it, by the templates
/// whose gates reach it. `points` lists the same pictures as `patches`.
pub(crate) fn screen(
    cpu: Cpu,
    (templates, gates): (&[Template], &[Gate]),
    (patches, points): (&[Patch], &[Points]),
    best: &mut [(f32, u32)],
) {
    #[inline(always)]
    fn kernel<S: Simd>(
        simd: S,
        (templates, gates): (&[Template], &[Gate]),
        (patches, points): (&[Patch], &[Points]),
        best: &mut [(f32, u32)],
    ) {
        for gate in gates {
            let template = &templates[gate.template as usize];
            for (points, first) in points.chunks(4).zip((0..).step_by(4 * LANES)) {
                let mut near = 0;
                for (points, shift) in points.iter().zip((0..).step_by(LANES)) {
                    near |= points.squares(simd, gate).simd_le(gate.squared_radius).to_bitmask() << shift;
                }
                while near != 0 {
                    let position = first + near.trailing_zeros() as usize;
                    near &= near - 1;
                    let evidence = template.weigh(simd, &patches[position]);
                    if evidence > best[position].0 {
                        best[position] = (evidence, gate.template);
                    }
                }
            }
        }
    }
    dispatch!(cpu.0, simd => kernel(simd, (templates, gates), (patches, points), best))
}

/// For each gate, hands over its position and those of about the `count` nearest of `points`.
pub(crate) fn nearest_points(
    cpu: Cpu,
    gates: &[Gate],
    points: &[Points],
    count: usize,
    each: impl FnMut(usize, usize),
) {
    /// How many points one of the sample stands for. How far to look is judged from the sample.
    const SPARSITY: usize = 11;

    #[inline(always)]
    fn kernel<S: Simd>(
        simd: S,
        gates: &[Gate],
        points: &[Points],
        count: usize,
        mut each: impl FnMut(usize, usize),
    ) {
        let sampled = (0..points.len() * LANES)
            .step_by(SPARSITY)
            .map(|at| points[at / LANES].0.map(|lanes| lanes[at % LANES]));
        let sample: Vec<_> = sampled
            .collect::<Vec<_>>()
            .chunks(LANES)
            .map(|chunk| Points::new(chunk.iter().copied()))
            .collect();
        let mut least = vec![0.0; count.div_ceil(SPARSITY)];
        for (position, gate) in gates.iter().enumerate() {
            least.fill(f32::MAX);
            for sample in &sample {
                let squares = sample.squares(simd, gate);
                for lane in lanes(squares.simd_lt(least[0]).to_bitmask() as u16) {
                    least[0] = least[0].min(squares[lane]);
                    least.sort_unstable_by(|a, b| b.total_cmp(a));
                }
            }
            for (points, first) in points.iter().zip((0..).step_by(LANES)) {
                for lane in lanes(points.squares(simd, gate).simd_le(least[0]).to_bitmask() as u16) {
                    each(position, first + lane);
                }
            }
        }
    }
    dispatch!(cpu.0, simd => kernel(simd, gates, points, count, each))
}

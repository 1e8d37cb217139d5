//! Weighted least squares with up to eight unknowns.

use std::array::from_fn;

use fearless_simd::{dispatch, f32x8, prelude::*};

use crate::kernel::Cpu;

/// The factor of each unknown, what their sum should be, and the weight.
pub(crate) type Observation = ([f32; 8], f32, f32);

/// Solves the normal equations, damped so that an unknown which nothing determines stays at zero.
pub(crate) fn least_squares(cpu: Cpu, observations: &[Observation]) -> Option<[f32; 8]> {
    #[inline(always)]
    fn sums<S: Simd>(simd: S, observations: &[Observation]) -> [[f32; 8]; 9] {
        let mut sums = [f32x8::splat(simd, 0.0); 9];
        for (terms, target, weight) in observations {
            let weighted = f32x8::from_slice(simd, terms) * *weight;
            for term in 0..8 {
                sums[term] += weighted * terms[term];
            }
            sums[8] += weighted * *target;
        }
        sums.map(Into::into)
    }
    let sums = dispatch!(cpu.0, simd => sums(simd, observations));
    let mut equations: [[f64; 9]; 8] = from_fn(|equation| from_fn(|term| sums[term][equation].into()));
    for (index, equation) in equations.iter_mut().enumerate() {
        equation[index] = equation[index] * 1.0001 + 0.01;
    }
    for pivot in 0..8 {
        let (mut row, scale) = (equations[pivot], 1.0 / equations[pivot][pivot]);
        row.iter_mut().for_each(|value| *value *= scale);
        for equation in &mut equations {
            let factor = equation[pivot];
            equation.iter_mut().zip(&row).for_each(|(value, term)| *value -= factor * term);
        }
        equations[pivot] = row;
    }
    let solution = equations.map(|equation| equation[8] as f32);
    solution.iter().all(|value| value.is_finite()).then_some(solution)
}

//! The kernel that finds the codes in a range.
//!
//! Codes are cut into *planes* of bytes, the most significant first. The first plane decides nearly
//! every code, so the others are read only where it ties with an end of the range.

use fearless_simd::{dispatch, prelude::*, u8x64};

use super::Cpu;
use super::cpu::prefetch;

/// How many tied words ahead the second plane is fetched.
const AHEAD: usize = 16;

/// Sets in `found` the bit of each code that is in `among`, and from `low` to `high`. Each plane, of
/// which there is at least one, has 64 bytes for each word.
pub(crate) fn find_codes(cpu: Cpu, planes: &[&[u8]], ends: [&[u8]; 2], among: &[u64], found: &mut [u64]) {
    dispatch!(cpu.0, simd => kernel(simd, planes, ends, among, found));
}

#[inline(always)]
fn kernel<S: Simd>(simd: S, planes: &[&[u8]], [low, high]: [&[u8]; 2], among: &[u64], found: &mut [u64]) {
    let is_lenient = |rest: &[u8], lenient: u8| rest.iter().all(|&byte| byte == lenient);
    // The first bytes that may be in the range, and those that surely are.
    let (least, most) = (i16::from(low[0]), i16::from(high[0]));
    let (surely_least, surely_most) =
        (least + i16::from(!is_lenient(&low[1..], 0)), most - i16::from(!is_lenient(&high[1..], u8::MAX)));
    let any_is_sure = if surely_least <= surely_most { u64::MAX } else { 0 };
    let [least, span, surely_least, sure_span] =
        [least, most - least, surely_least, surely_most - surely_least].map(|byte| byte as u8);
    let (least, span) = (u8x64::splat(simd, least), u8x64::splat(simd, span));
    let (surely_least, sure_span) = (u8x64::splat(simd, surely_least), u8x64::splat(simd, sure_span));
    // Listed without a branch, and so that their cache misses overlap.
    let (mut tied, mut ties) = (vec![0; among.len()], 0);
    for (position, ((bytes, among), found)) in
        planes[0].chunks_exact(64).zip(among).zip(&mut *found).enumerate()
    {
        // A byte below the least wraps round, so one comparison tests both ends.
        let bytes = u8x64::from_slice(simd, bytes);
        let inside = (bytes - least).simd_le(span).to_bitmask() & among;
        let tie = !((bytes - surely_least).simd_le(sure_span).to_bitmask() & any_is_sure);
        *found |= inside & !tie;
        tied[ties] = position as u32;
        ties += usize::from(inside & tie != 0);
    }
    for (turn, position) in tied[..ties].iter().map(|&position| position as usize).enumerate() {
        if let Some(&later) = tied.get(turn + AHEAD) {
            prefetch(planes[1], 64 * later as usize, 64);
        }
        let [mut inside, mut at_low, mut at_high] = [among[position]; 3];
        for ((plane, &low), &high) in planes.iter().zip(low).zip(high) {
            let bytes = u8x64::from_slice(simd, &plane[64 * position..][..64]);
            let (low, high) = (u8x64::splat(simd, low), u8x64::splat(simd, high));
            inside &=
                !(at_low & bytes.simd_lt(low).to_bitmask() | at_high & bytes.simd_gt(high).to_bitmask());
            at_low &= bytes.simd_eq(low).to_bitmask();
            at_high &= bytes.simd_eq(high).to_bitmask();
            if (at_low | at_high) & inside == 0 {
                break;
            }
        }
        found[position] |= inside;
    }
}

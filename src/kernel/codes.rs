//! The kernel that finds the codes in a range.
//!
//! Codes are cut into *planes* of bytes, the most significant first. The first plane decides nearly
//! every code, so the others are read only where it ties with an end of the range.

use fearless_simd::{dispatch, prelude::*, u8x64};

use super::Cpu;

/// Sets in `found` the bit of each code that is in `among`, and from `low` to `high`. Each plane, of
/// which there is at least one, has 64 bytes for each word.
pub(crate) fn find_codes(cpu: Cpu, planes: &[&[u8]], ends: [&[u8]; 2], among: &[u64], found: &mut [u64]) {
    dispatch!(cpu.0, simd => kernel(simd, planes, ends, among, found));
}

#[inline(always)]
fn kernel<S: Simd>(simd: S, planes: &[&[u8]], [low, high]: [&[u8]; 2], among: &[u64], found: &mut [u64]) {
    let can_tie =
        |rest: &[u8], lenient: u8| if rest.iter().all(|&byte| byte == lenient) { 0 } else { u64::MAX };
    let (low_ties, high_ties) = (can_tie(&low[1..], 0), can_tie(&high[1..], u8::MAX));
    let (least, most) = (u8x64::splat(simd, low[0]), u8x64::splat(simd, high[0]));
    // Listed without a branch, and so that their cache misses overlap.
    let (mut tied, mut ties) = (vec![0; among.len()], 0);
    for (position, ((bytes, among), found)) in
        planes[0].chunks_exact(64).zip(among).zip(&mut *found).enumerate()
    {
        let bytes = u8x64::from_slice(simd, bytes);
        let inside = (bytes.simd_ge(least) & bytes.simd_le(most)).to_bitmask() & among;
        let tie = bytes.simd_eq(least).to_bitmask() & low_ties | bytes.simd_eq(most).to_bitmask() & high_ties;
        *found |= inside & !tie;
        tied[ties] = position as u32;
        ties += usize::from(inside & tie != 0);
    }
    for position in tied[..ties].iter().map(|&position| position as usize) {
        let (mut is_above, mut is_below) = (u64::MAX, u64::MAX);
        for ((plane, &low), &high) in planes.iter().zip(low).zip(high).rev() {
            let bytes = u8x64::from_slice(simd, &plane[64 * position..][..64]);
            let (low, high) = (u8x64::splat(simd, low), u8x64::splat(simd, high));
            is_above = bytes.simd_gt(low).to_bitmask() | bytes.simd_eq(low).to_bitmask() & is_above;
            is_below = bytes.simd_lt(high).to_bitmask() | bytes.simd_eq(high).to_bitmask() & is_below;
        }
        found[position] |= is_above & is_below & among[position];
    }
}

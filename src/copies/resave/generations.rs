//! Copies of copies, where the file between is gone: a photo that a messenger reduced and compressed,
//! and that was then enlarged.
//!
//! A JPEG between leaves its grid of blocks in the copy, and the grid's period gives its size. At that
//! size the copy is held to that JPEG's steps, as any other is to its own. No filter or grain leaves such a trace.

use fast_image_resize::FilterType;
use itertools::{Itertools, izip};

use super::Descent;
use super::fit::Fit;
use super::samples::{Channel, Samples};
use super::tint::Tint;
use crate::copies::kernel::BLOCK;

/// Each size at which the copy's bandwidth is tried is this share of the last, and there are at most this many.
const LADDER: (f64, usize) = (0.8, 8);
/// The least size between, as a share of the size that has the copy's bandwidth.
const LEAST_SHARE: f64 = 0.75;
/// The fewest blocks along a side whose grid can be seen.
const LEAST_BLOCKS: usize = 6;
/// How many sizes are tried for each grid, and how many of the likeliest grids.
const NEIGHBOURS: usize = 3;
const GRIDS: usize = 3;

/// Only the `suspects` are tried as the copy.
pub(super) fn direction(both: [&Samples; 2], tint: &Tint, suspects: [bool; 2]) -> Descent {
    let follows = |target: usize| {
        let holds = |size| {
            Fit::of_reduced(&both[target].reduced(size)?, both[1 - target], |step| tint.strain(target, step))
        };
        grids(&both[target].luma, &both[1 - target].luma)
            .unwrap_or_default()
            .into_iter()
            .any(|size| holds(size) == Some(true))
    };
    match [0, 1].map(|target| suspects[target] && follows(target)) {
        [false, true] => Descent::From(0),
        [true, false] => Descent::From(1),
        _ => Descent::Neither,
    }
}

/// The source on the target's pixels, with no more detail than the target has, and the width that holds it.
fn band_limited(target: &Channel, source: &Channel) -> Option<(usize, Channel)> {
    let within_target = (source.width > target.width)
        .then(|| source.scaled((target.width, target.height), FilterType::Lanczos3));
    let source = within_target.as_ref().map_or(Some(source), Option::as_ref)?;
    let mut best: Option<(u64, usize, Channel)> = None;
    for share in std::iter::successors(Some(1.0), |share| Some(share * LADDER.0)).take(LADDER.1) {
        let reduced = source.scaled(source.size_at(share), FilterType::Lanczos3)?;
        let restored = reduced.scaled((target.width, target.height), FilterType::CatmullRom)?;
        let error = restored.distance(target);
        if best.as_ref().is_some_and(|best| best.0 <= error) {
            break;
        }
        best = Some((error, reduced.width, restored));
    }
    best.map(|(_, width, restored)| (width, restored))
}

/// The likeliest sizes of a JPEG between the source and the target.
fn grids(target: &Channel, source: &Channel) -> Option<Vec<(usize, usize)>> {
    let (bandwidth, predicted) = band_limited(target, source)?;
    // A picture that uses all of its pixels was not enlarged.
    if bandwidth >= target.width {
        return None;
    }
    let [columns, rows] = jumps(target, &predicted);
    let widths = ((LEAST_SHARE * bandwidth as f64) as usize).max(LEAST_BLOCKS * BLOCK)
        ..=source.width.min(target.width);
    let sizes = widths.filter(|width| width.abs_diff(target.width) > 4).flat_map(|width| {
        let height = width * source.height / source.width;
        let score = comb(&columns, width);
        // Both sides were rounded from one scale.
        let heights = (height.saturating_sub(1)..=height + 1)
            .filter(|&height| (BLOCK..=source.height).contains(&height));
        heights.map(|height| (score + comb(&rows, height), (width, height))).collect_vec()
    });
    // A grid's neighbours score well too, and must not crowd out another grid.
    let mut best: Vec<(usize, usize)> = Vec::new();
    for (_, size) in sizes.sorted_by(|a, b| b.0.total_cmp(&a.0)) {
        if best.len() < GRIDS * NEIGHBOURS
            && best.iter().filter(|known| known.0.abs_diff(size.0) <= BLOCK).count() < NEIGHBOURS
        {
            best.push(size);
        }
    }
    Some(best)
}

/// How much more one channel jumps than the other before each column and each row, on average.
fn jumps(own: &Channel, other: &Channel) -> [Vec<f32>; 2] {
    // On a logarithmic scale, the picture's own edges have little say.
    let sizes: [f32; 256] = std::array::from_fn(|jump| (jump as f32).ln_1p());
    let (mut columns, mut rows) = (vec![0.0; own.width], vec![0.0; own.height]);
    for (channel, sign) in [(own, 1.0), (other, -1.0)] {
        let size = |a: &u8, b: &u8| sign * sizes[usize::from(a.abs_diff(*b))];
        for (sum, (above, row)) in izip!(&mut rows[1..], channel.values.chunks(channel.width).tuple_windows())
        {
            izip!(&mut columns[1..], row, &row[1..]).for_each(|(sum, a, b)| *sum += size(a, b));
            *sum += izip!(above, row).map(|(a, b)| size(a, b)).sum::<f32>();
        }
    }
    [(columns, own.height), (rows, own.width)]
        .map(|(sums, count)| sums.into_iter().map(|sum| sum / count as f32).collect())
}

/// How much larger the jumps are at the edges of the blocks of a picture of this length than at their middles.
fn comb(jumps: &[f32], length: usize) -> f32 {
    let period = (BLOCK * jumps.len()) as f32 / length as f32;
    let at = |position: f32| {
        let before = (position as usize).min(jumps.len().saturating_sub(2));
        jumps
            .get(before + 1)
            .map_or(0.0, |after| jumps[before] + (position - before as f32) * (after - jumps[before]))
    };
    let edges = 1..length / BLOCK;
    let count = edges.len().max(1) as f32;
    edges.map(|edge| at(edge as f32 * period) - at((edge as f32 - 0.5) * period)).sum::<f32>() / count.sqrt()
}

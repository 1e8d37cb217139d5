//! Whether two overlaid pictures show the same thing.

use itertools::{iproduct, izip};

use super::kind::{DETAIL, Kind};
use super::overlay::{Overlay, Slopes};
use super::plane::Plane;

/// How well the slopes of two blocks correlate if they match.
const MATCHING: f32 = 0.7;
/// The share of detailed blocks that must match. Noise and compression spoil the others.
const AGREEMENT: f32 = 0.75;
/// The same if the pictures had to be aligned, since two frames from a camera in the hand align too.
const AGREEMENT_IF_MOVED: f32 = 0.92;
/// The share of a photo that may change in any way, and the share that a watermark may cover.
const SPECK: f32 = 0.0003;
const WATERMARK: f32 = 0.12;

/// Whether the overlay is of one picture and its copy, leaving colour aside.
pub(super) fn same_content(overlay: &Overlay, kind: Kind) -> Option<Changes> {
    let slopes = overlay.slopes();
    let changes = Changes::find(overlay, &slopes, kind);
    let gain = overlay.tone.gain.max(1.0 / overlay.tone.gain);
    // In a drawing, a colour that has become a darker grey is another colour.
    let most_gain = if kind != Kind::Photo && overlay.greyed { 1.1 } else { 2.0 };
    let same = gain <= most_gain
        && (changes.pixels.is_empty() || kind == Kind::Photo && changes.are_a_watermark(overlay, &slopes))
        && (kind != Kind::Sparse || changes.mean.abs() <= 1.0)
        && agreement(&slopes, |block| changes.near[block]).0
            >= if overlay.moved { AGREEMENT_IF_MOVED } else { AGREEMENT };
    same.then_some(changes)
}

/// Whether the overlay's details match nearly everywhere, whatever else differs. `None` if it has too few.
pub(super) fn same_details(overlay: &Overlay) -> Option<bool> {
    let (share, detailed) = agreement(&overlay.slopes(), |_| false);
    (detailed >= 6.0).then_some(share >= AGREEMENT)
}

/// The side, in pixels, of the squares in which details are compared.
const BLOCK: usize = 8;

fn block_of(at: usize, side: usize) -> usize {
    at / side / BLOCK * (side / BLOCK) + at % side / BLOCK
}

/// The share of detailed blocks whose slopes match, and how many are detailed. Directions count apart,
/// since two pages of text have their lines in the same places and only their words elsewhere.
fn agreement([frame, other]: &Slopes, skips: impl Fn(usize) -> bool) -> (f32, f32) {
    let side = frame[0].side;
    let tallies = [0, 1].map(|direction| {
        let (mut matching, mut detailed) = (0.0, 0.0);
        let corners = iproduct!((0..side).step_by(BLOCK), (0..side).step_by(BLOCK)).enumerate();
        for (_, (top, left)) in corners.filter(|(block, _)| !skips(*block)) {
            let mut lanes = [[0.0; BLOCK]; 2];
            for start in (top..top + BLOCK).map(|y| y * side + left) {
                let [a, b] = [frame, other].map(|slopes| &slopes[direction].values[start..][..BLOCK]);
                for lane in 0..BLOCK {
                    lanes[0][lane] += a[lane] * a[lane] + b[lane] * b[lane];
                    lanes[1][lane] += 2.0 * a[lane] * b[lane];
                }
            }
            let [energy, common] = lanes.map(|lanes| lanes.iter().sum::<f32>());
            if energy > 2.0 * (BLOCK as f32 * DETAIL).powi(2) {
                detailed += 1.0;
                matching += f32::from(common > MATCHING * energy);
            }
        }
        (matching, detailed)
    });
    // A direction with a handful of blocks says little by itself.
    let shares = tallies.map(|(matching, detailed)| (matching + 2.0) / (detailed + 2.0));
    (f32::min(shares[0], shares[1]), tallies[0].1 + tallies[1].1)
}

/// Where the pictures differ by more than resizing and compression explain.
pub(super) struct Changes {
    /// Each changed pixel, and by how much the frame is brighter there.
    pixels: Vec<(usize, f32)>,
    /// For each block, whether it holds one.
    near: Vec<bool>,
    /// By how much the frame is brighter overall.
    mean: f32,
    /// The largest difference anywhere, explained or not.
    pub largest: f32,
}

impl Changes {
    fn find(overlay: &Overlay, [frame, other]: &Slopes, kind: Kind) -> Changes {
        let side = overlay.luma[0].side;
        let errors: Vec<f32> = izip!(&overlay.luma[0].values, &overlay.luma[1].values, &overlay.shared)
            .map(|(a, b, &shared)| if shared { a - b } else { 0.0 })
            .collect();
        let steepness =
            |slopes: &[Plane; 2], at: usize| slopes[0].values[at].abs() + slopes[1].values[at].abs();
        let slope = |at: usize| steepness(frame, at).min(steepness(other, at));
        // An edit leaves errors along every edge alike, so the edges set the scale for all.
        let step = if kind == Kind::Sparse { 1 } else { (errors.len() / 4096) | 1 };
        let edges = (0..errors.len()).step_by(step).filter(|&at| overlay.shared[at] && slope(at) > DETAIL);
        let mut sizes: Vec<_> = edges.map(|at| errors[at].abs()).chain([0.0]).collect();
        let rank = sizes.len() * 85 / 100;
        let usual = *sizes.select_nth_unstable_by(rank, f32::total_cmp).1;
        let (least, most) = if kind == Kind::Photo { (14.0, 40.0) } else { (4.0, 30.0) };
        let limit = (least + 3.0 * usual).min(most);
        // The steepest edges err the most.
        let give = 0.15 * usual.min(4.0);
        let pixels: Vec<_> = (errors.iter().copied().enumerate())
            .filter(|&(at, error)| error.abs() > limit && error.abs() > limit + give * slope(at))
            .collect();
        let mut near = vec![false; errors.len() / (BLOCK * BLOCK)];
        pixels.iter().for_each(|&(at, _)| near[block_of(at, side)] = true);
        let largest = errors.iter().fold(0.0, |largest, error| error.abs().max(largest));
        Changes { pixels, near, largest, mean: errors.iter().sum::<f32>() / errors.len() as f32 }
    }

    /// A watermark is thin, and is in one picture only. A moved subject or other words are in both.
    fn are_a_watermark(&self, overlay: &Overlay, slopes: &Slopes) -> bool {
        let (side, count) = (overlay.luma[0].side, self.pixels.len() as f32);
        let share = count / overlay.shared.len() as f32;
        let brighter = self.pixels.iter().filter(|(_, error)| *error > 0.0).count() as f32 / count;
        let [frame, other] = slopes.each_ref().map(|slopes| {
            let energy =
                |&(at, _): &(usize, f32)| slopes[0].values[at].powi(2) + slopes[1].values[at].powi(2);
            self.pixels.iter().map(energy).sum::<f32>()
        });
        let one_sided = !(0.1..0.9).contains(&brighter) || frame.max(other) > 3.0 * frame.min(other);
        share < SPECK || share < WATERMARK && one_sided && !self.fill_a_square(side)
    }

    /// Whether nearly all of some square, an eighth of the side across, has changed.
    fn fill_a_square(&self, side: usize) -> bool {
        const CELLS: usize = 32;
        const ACROSS: usize = CELLS / 8;
        let mut counts = [[0; CELLS]; CELLS];
        self.pixels
            .iter()
            .for_each(|(at, _)| counts[at / side * CELLS / side][at % side * CELLS / side] += 1);
        iproduct!(counts.windows(ACROSS), 0..=CELLS - ACROSS).any(|(rows, left)| {
            let changed: usize = rows.iter().flat_map(|row| &row[left..][..ACROSS]).sum();
            changed as f32 >= 0.9 * (side * side / 64) as f32
        })
    }
}

/// Whether no part has another colour, away from a watermark. A grey copy has none to compare.
pub(super) fn same_colours(overlay: &Overlay, changes: &Changes, kind: Kind) -> bool {
    if overlay.greyed && kind != Kind::Sparse {
        return true;
    }
    let (side, [frame, other]) = (overlay.luma[0].side, &overlay.chroma);
    let (mut compared, mut changed, mut total) = (0.0, 0.0, [0.0; 2]);
    for (y, x) in iproduct!(0..side / 2, 0..side / 2) {
        let (at, full) = (y * side / 2 + x, 2 * (y * side + x));
        if overlay.shared[full] && !changes.near[block_of(full, side)] {
            let [a, b] = [frame, other].map(|planes| planes.each_ref().map(|plane| plane.values[at]));
            let error = (a[0] - b[0]).abs() + (a[1] - b[1]).abs();
            let strength = a[0].abs() + a[1].abs() + b[0].abs() + b[1].abs();
            compared += 1.0;
            changed += f32::from(error > 16.0 + 0.25 * strength);
            total = [total[0] + a[0] - b[0], total[1] + a[1] - b[1]];
        }
    }
    match kind {
        Kind::Photo => changed <= 0.03 * compared,
        Kind::Graphic => changed <= 0.0005 * compared,
        Kind::Sparse => changed == 0.0 && total.iter().all(|sum: &f32| sum.abs() <= 2.0 * compared),
    }
}

//! A picture's lowest DCT coefficients, and how well they correlate if one picture is a part of another.

use std::array::from_fn;
use std::sync::LazyLock;

use itertools::{Itertools, iproduct};

use super::dct::{Moves, cosine, cropping, transposed};
use super::sketch::Sketch;
use crate::copies::colour::luma;
use crate::copies::kernel::{Coefficients, coefficient, parity_sums, product};
use crate::copies::pose::{Pose, area, inverse};
use crate::describe::Canvas;
use crate::model::{Rect, Transform};

/// The shares of both sides that a zoom keeps, and of one side that a change of aspect ratio keeps, in a scan.
const ZOOMS: [f32; 2] = [0.89, 0.78];
const CUTS: [f32; 3] = [0.85, 0.71, 0.58];
/// The zooms that are tried on a pair.
const FINE_ZOOMS: [f64; 4] = [0.95, 0.89, 0.83, 0.77];
/// The shares of one side that a picture takes of a screenshot or of a frame with a caption.
const FRAMED: [f32; 6] = [0.86, 0.75, 0.63, 0.52, 0.42, 0.33];
/// The steps, as a share of the frame, in which it is slid along that side.
const SLIDE: f32 = 0.06;
/// The logarithm of a ratio of aspect ratios that counts as none.
const SAME_ASPECT: f64 = 0.04;
/// Poses whose distances are this close are all worth trying, as for a symmetric picture.
const TIED: f32 = 0.015;

/// The frequencies along each axis that are kept. A crop's lowest come from higher ones of the whole, which
/// a decoded picture has and a descriptor has not.
const FREQUENCIES: usize = 12;

type Table = [[f32; FREQUENCIES]; FREQUENCIES];

/// How one picture may lie on another.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Guess {
    pub pose: Pose,
    /// From 0, for equal descriptors, to 1.
    pub distance: f32,
}

impl Guess {
    pub fn new(pose: Pose, distance: f32) -> Guess {
        // Rounding may leave equal descriptors a hair apart.
        Guess { pose, distance: if distance < 1e-5 { 0.0 } else { distance.min(1.0) } }
    }

    /// For a picture that lies like this on the one that was guessed for.
    pub fn after(self, pose: Pose) -> Guess {
        Guess { pose: pose.then(self.pose), ..self }
    }

    /// For a picture on which the one that was guessed at lies like this.
    pub fn before(self, pose: Pose) -> Guess {
        Guess { pose: self.pose.then(pose), ..self }
    }

    /// The nearest and those that tie with it, one for each transform. Of those, the plainest comes first.
    pub(super) fn best(mut guesses: Vec<Guess>) -> Vec<Guess> {
        guesses.sort_by(|a, b| a.distance.total_cmp(&b.distance));
        let most = guesses.first().map_or(0.0, |nearest| nearest.distance + TIED);
        let tied = guesses
            .into_iter()
            .filter(|guess| guess.distance <= most)
            .unique_by(|guess| guess.pose.transform);
        tied.sorted_by_key(|guess| guess.pose.transform).collect()
    }

    pub fn least_distance(guesses: &[Guess]) -> f32 {
        guesses.iter().fold(1.0, |least, guess| guess.distance.min(least))
    }
}

/// What a `shape` vector stands for. It weighs each coefficient by the sum of its frequencies, which this undoes.
pub(super) fn coefficients(shape: &[u8; 63]) -> Coefficients {
    from_fn(|down| {
        from_fn(|across| match 8 * down + across {
            0 => 0.0,
            at => coefficient(shape[at - 1]) / (down + across) as f32,
        })
    })
}

/// 1 for every coefficient but the constant one, and for those that a frame's straight edges leave alone.
pub(super) static ALL: LazyLock<Coefficients> =
    LazyLock::new(|| from_fn(|y| from_fn(|x| f32::from(x + y > 0))));
pub(super) static OFF_AXIS: LazyLock<Coefficients> =
    LazyLock::new(|| from_fn(|y| from_fn(|x| f32::from(x * y > 0))));

/// Weighted as `shape` is, and scaled to a length of 1.
fn unit(table: &Table, kept: &Coefficients) -> Coefficients {
    let weighted: Coefficients = from_fn(|y| from_fn(|x| table[y][x] * kept[y][x] * (x + y) as f32));
    let [[a, b], [c, d]] = parity_sums(&weighted, &weighted);
    let scale = 1.0 / (a + b + c + d + 1e-12).sqrt();
    weighted.map(|row| row.map(|value| value * scale))
}

/// The map to the coefficients of a centred span, and its transpose, for the nearest 64th.
fn centred(share: f32) -> &'static [Table; 2] {
    static MAPS: LazyLock<Vec<[Table; 2]>> = LazyLock::new(|| {
        let map = |share: f32| cropping((1.0 - share) / 2.0, share, |_| 1.0);
        (0..=64_u8).map(|parts| map(f32::from(parts) / 64.0)).map(|map| [map, transposed(&map)]).collect()
    });
    &MAPS[((share * 64.0).round() as usize).min(64)]
}

#[derive(Clone)]
pub(in crate::copies) struct Shape {
    coefficients: Table,
    /// The width over the height, if it is known.
    aspect: Option<f64>,
}

impl Shape {
    pub fn of_sketch(sketch: &Sketch, (width, height): (u32, u32)) -> Shape {
        let known = |y: usize, x: usize| sketch.coefficients.get(y).and_then(|row| row.get(x)).copied();
        let coefficients = from_fn(|y| from_fn(|x| known(y, x).unwrap_or(0.0)));
        Shape { coefficients, aspect: (height > 0).then(|| f64::from(width) / f64::from(height)) }
    }

    pub fn of_canvas(canvas: &Canvas, (width, height): (f64, f64)) -> Shape {
        const SIDE: usize = 32;
        static BASIS: LazyLock<[[f32; FREQUENCIES]; SIDE]> = LazyLock::new(|| {
            from_fn(|at| {
                from_fn(|frequency| cosine(frequency, (at as f32 + 0.5) / SIDE as f32) / SIDE as f32)
            })
        });
        let mut coefficients = Table::default();
        for (row, down) in canvas.resized(Rect::WHOLE, SIDE as u32).pixels().chunks_exact(SIDE).zip(&*BASIS) {
            let mut along = [0.0; FREQUENCIES];
            for (pixel, across) in row.iter().zip(&*BASIS) {
                let grey = luma(pixel.map(f32::from));
                along = from_fn(|x| along[x] + grey * across[x]);
            }
            coefficients = from_fn(|y| from_fn(|x| coefficients[y][x] + down[y] * along[x]));
        }
        coefficients[0][0] = 0.0;
        Shape { coefficients, aspect: Some(width / height) }
    }

    pub(super) fn unit(&self, kept: &Coefficients) -> Coefficients {
        unit(&self.coefficients, kept)
    }

    /// Those of its centre.
    fn cropped(&self, [across, down]: [f32; 2]) -> Table {
        product(&product(&centred(down)[0], &self.coefficients), &centred(across)[1])
    }

    /// Those of a plain picture that has this one at its centre.
    fn padded(&self, [across, down]: [f32; 2]) -> Table {
        product(&product(&centred(down)[1], &self.coefficients), &centred(across)[0])
    }

    /// Whether a frame's straight edges may be what it mostly shows, or it has a plain edge.
    pub fn may_be_framed(&self) -> bool {
        /// The share of its energy on the axes, and an edge's contrast as a share of the middle's. With
        /// either, a quarter of photos are taken, and nine in ten of those with a border, bars or a screen.
        const FRAME: (f32, f32) = (0.4, 0.2);
        let (all, inner) = (self.unit(&ALL), self.unit(&OFF_AXIS));
        let off_axis: f32 = parity_sums(&all, &inner).as_flattened().iter().sum();
        // What gives the line along each edge, and three across the middle.
        static LINES: LazyLock<[Table; 5]> =
            LazyLock::new(|| [0.0, 0.94, 0.28, 0.47, 0.66].map(|start| cropping(start, 0.06, |_| 1.0)));
        let has_plain_edge = |table: &Table| {
            let contrast = |map: &Table| {
                product(map, table)[0][1..].iter().map(|value| value * value).sum::<f32>().sqrt()
            };
            let [first, last, middle @ ..] = LINES.each_ref().map(contrast);
            first.min(last) < FRAME.1 * middle.iter().sum::<f32>() / 3.0
        };
        1.0 - off_axis * off_axis > FRAME.0
            || [self.coefficients, transposed(&self.coefficients)].iter().any(has_plain_edge)
    }

    fn shares(is_wide: bool) -> impl Iterator<Item = [f32; 2]> {
        let cuts = CUTS.into_iter().filter(move |_| is_wide).flat_map(|cut| [[cut, 1.0], [1.0, cut]]);
        ZOOMS.into_iter().take(if is_wide { ZOOMS.len() } else { 1 }).map(|zoom| [zoom; 2]).chain(cuts)
    }

    /// What a scan looks for to find this picture and its centred crops. Unless `is_wide`, only light ones.
    pub(super) fn probes_of_parts(&self, is_wide: bool) -> impl Iterator<Item = Coefficients> {
        [self.unit(&ALL)]
            .into_iter()
            .chain(Shape::shares(is_wide).map(|shares| unit(&self.cropped(shares), &ALL)))
    }

    /// What it looks for to find the pictures that this one is a centred crop of.
    pub(super) fn probes_of_wholes(&self, is_wide: bool) -> impl Iterator<Item = Coefficients> {
        Shape::shares(is_wide).map(|shares| unit(&self.padded(shares), &ALL))
    }

    /// What it looks for, off the axes, to find this picture in a frame. Each comes with its window there.
    pub(super) fn probes_of_frames(&self) -> Vec<(Rect, Coefficients)> {
        static SPANS: LazyLock<Vec<(f32, f32, Table)>> = LazyLock::new(|| {
            let spans = FRAMED.into_iter().flat_map(|share| {
                let steps = ((1.0 - share) / SLIDE / 2.0).round() as u8 * 2;
                (0..=steps).map(move |step| ((1.0 - share) * f32::from(step) / f32::from(steps), share))
            });
            spans.map(|(start, share)| (start, share, cropping(start, share, |_| 1.0))).collect()
        });
        let slid = SPANS.iter().flat_map(|(start, share, map)| {
            let (start, share) = (f64::from(*start), f64::from(*share));
            [
                (
                    Rect { y: start, height: share, ..Rect::WHOLE },
                    product(&transposed(map), &self.coefficients),
                ),
                (Rect { x: start, width: share, ..Rect::WHOLE }, product(&self.coefficients, map)),
            ]
        });
        let borders = iproduct!([0.92, 0.84, 0.76], [0.92, 0.84, 0.76])
            .map(|(across, down)| (centre(across, down), self.padded([across as f32, down as f32])));
        slid.chain(borders).map(|(window, table)| (window, unit(&table, &OFF_AXIS))).collect()
    }

    /// The centred windows that this picture may cover of another, given their aspect ratios.
    fn windows(&self, other: &Shape, swaps: bool) -> Vec<Rect> {
        let own = self.aspect.map(|aspect| if swaps { 1.0 / aspect } else { aspect });
        let ratio = own.zip(other.aspect).map_or(1.0, |(own, other)| own / other);
        let mut parts = vec![(1.0, 1.0)];
        if ratio.ln().abs() < 4.0 * SAME_ASPECT {
            parts.extend(FINE_ZOOMS.iter().flat_map(|&zoom| [(zoom, zoom), (1.0 / zoom, 1.0 / zoom)]));
        }
        if ratio.ln().abs() > SAME_ASPECT && (0.4..2.5).contains(&ratio) {
            for zoom in [1.0, FINE_ZOOMS[1]] {
                parts.push((ratio.min(1.0) * zoom, zoom / ratio.max(1.0)));
                parts.push((ratio.max(1.0) / zoom, 1.0 / ratio.min(1.0) / zoom));
            }
        }
        parts.into_iter().map(|(width, height)| centre(width, height)).collect()
    }

    /// The correlation, by parity, if this picture covers a centred window of the other.
    pub(super) fn sums(&self, other: &Shape, window: Rect, kept: &Coefficients) -> [[f32; 2]; 2] {
        let part =
            |shape: &Shape, part: Rect| unit(&shape.cropped([part.width as f32, part.height as f32]), kept);
        match area(window) <= 1.0 {
            true => parity_sums(&self.unit(kept), &part(other, window)),
            false => parity_sums(&part(self, inverse(window)), &other.unit(kept)),
        }
    }

    pub(super) fn transposed(&self) -> Shape {
        Shape { coefficients: transposed(&self.coefficients), aspect: self.aspect }
    }

    /// The best ways in which this picture may lie on another, with their centres together.
    pub fn guesses(&self, other: &Shape, transforms: &[Transform]) -> Vec<Guess> {
        let mut guesses = Vec::new();
        for (swaps, own) in [(false, self.clone()), (true, self.transposed())] {
            let transforms =
                transforms.iter().filter(|&&transform| Moves::of(transform).swaps == swaps).collect_vec();
            for window in self.windows(other, swaps).into_iter().filter(|_| !transforms.is_empty()) {
                let sums = own.sums(other, window, &ALL);
                guesses.extend(transforms.iter().map(|&&transform| {
                    Guess::new(Pose { transform, window }, 1.0 - Moves::of(transform).combine(sums).abs())
                }));
            }
        }
        Guess::best(guesses)
    }

    /// The best way in which a picture with these [`Shape::probes_of_frames`] may lie inside this one's frame.
    pub(super) fn guess_as_frame(
        &self,
        probes: &[(Rect, Coefficients)],
        transforms: &[Transform],
    ) -> Vec<Guess> {
        let frames = [self.unit(&OFF_AXIS), self.transposed().unit(&OFF_AXIS)];
        let guesses = iproduct!(probes, transforms).map(|((window, probe), &transform)| {
            let moves = Moves::of(transform);
            let mut sums = parity_sums(probe, &frames[usize::from(moves.swaps)]);
            if moves.swaps {
                sums = transposed(&sums);
            }
            Guess::new(Pose::onto(*window).then(Pose::whole(transform)), 1.0 - moves.combine(sums))
        });
        Guess::best(guesses.collect())
    }
}

fn centre(width: f64, height: f64) -> Rect {
    Rect { x: (1.0 - width) / 2.0, y: (1.0 - height) / 2.0, width, height }
}

/// The centred window with this share of each side.
pub(in crate::copies) fn zoomed(share: f64) -> Rect {
    centre(share, share)
}

//! What differs between two related pictures once their tones are matched.

use itertools::{Itertools, iproduct, izip};

use super::align::{Warp, inside};
use super::plane::Plane;
use super::structure::Overlap;
use crate::copies::colour::{chroma, luma};
use crate::copies::kernel::least_squares;
use crate::describe::Canvas;
use crate::kernel::Cpu;
use crate::model::Rect;

/// About how many pixels a tone curve is fitted to.
const SAMPLES: usize = 400;
/// A gradient, in grey levels a pixel, above which a pixel is on an edge.
const EDGE: f32 = 1.5;
/// A pixel has changed if it is off by this many grey levels, and this many times what is usual on edges.
const CHANGED: (f32, f32) = (12.0, 3.5);
/// The share of a gradient that an imperfect alignment adds to a pixel's error.
const SLIP: f32 = 0.5;
/// Fewer changed pixels than this are noise.
const LEAST_PIXELS: usize = 6;
/// Changes are one picture's own if this share of them go one way, or its edges there have this many
/// times the other's energy.
const ONE_SIDED: (f32, f32) = (0.9, 3.0);
/// Changes are a thing, and no strokes of letters, if a square with this part of the side fits in at this share of them.
const OBJECT: (usize, f32) = (64, 0.3);
/// If all of one picture's edges are this many times as steep, changes in up to this share of it are a filter's.
const FILTERED: (f32, f32) = (1.12, 0.005);
/// A picture whose colour differences stay below this is grey.
const GREY: f32 = 2.5;

/// In each pair, the query comes first.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(in crate::copies) struct Changes {
    /// Whether this one alone has marks of its own, such as a watermark or a caption.
    pub marked: [bool; 2],
    /// Whether this one alone is grey.
    pub grey: [bool; 2],
    /// Whether each shows something that the other lacks, as with another caption or a subject that moved.
    pub mutual: bool,
    /// Whether something solid has come or gone, such as a passer-by or a sticker.
    pub object: bool,
}

impl Changes {
    pub fn new(overlap: &Overlap) -> Changes {
        let (canvases, sides) = (overlap.canvases(), overlap.sides(u32::MAX));
        let side = sides[0];
        let planes = |at: usize| {
            [0, 1, 2].map(|channel| Plane::of(&canvases[at], |rgb| rgb[channel]).reduced(sides[at]))
        };
        let (template, mut image) = (planes(0), planes(1));
        let points = overlap.warp.points(side);
        if overlap.warp != Warp::onto(Rect::WHOLE) || image[0].side != side {
            image = image.map(|plane| plane.sampled(side, &points));
        }
        // Frames and turned corners bleed in from the edges.
        let margin = if overlap.warp == Warp::onto(Rect::WHOLE) && overlap.pose.window == Rect::WHOLE {
            0.0
        } else {
            0.04
        };
        let own = Warp::onto(Rect::WHOLE).points(side);
        let shared = izip!(&own, points)
            .map(|(&own, there)| inside(own, margin) && inside(there, margin))
            .collect_vec();
        let both = [template, image].map(|planes| planes.map(|plane| plane.smoothed()));
        // Only the picture that has kept more of its tones and colours can predict the other.
        let fits = [0, 1].map(|from| Tone::fit(&both[from], &both[1 - from], &own, &shared));
        let from = usize::from(fits[1].error < fits[0].error);
        let mut lumas = [fits[from].apply(&both[from], &own), brightness(&both[1 - from])];
        lumas.rotate_left(from);
        let mut changes = Changes::between(&lumas, &shared);
        let greys = canvases.each_ref().map(is_grey);
        changes.grey = [greys[0] && !greys[1], greys[1] && !greys[0]];
        if overlap.query_shows_less { changes } else { changes.reversed() }
    }

    /// With the other picture as the query.
    pub fn reversed(mut self) -> Changes {
        self.marked.reverse();
        self.grey.reverse();
        self
    }

    fn between(lumas: &[Plane; 2], shared: &[bool]) -> Changes {
        let side = lumas[0].side;
        let errors = lumas[0].zip(&lumas[1], |a, b| a - b).values;
        let [own, other] = lumas.each_ref().map(|plane| {
            let [across, down] = plane.gradients();
            across.zip(&down, |across, down| across.abs() + down.abs()).values
        });
        let steepness = |at: usize| own[at].min(other[at]);
        // An edit leaves errors along every edge alike, so the edges set the scale for all.
        let sampled = (0..errors.len()).step_by((errors.len() / (3 * SAMPLES)) | 1);
        let edges = sampled.filter(|&at| shared[at] && steepness(at) > EDGE);
        let steepest = [&own, &other].map(|steepness| edges.clone().map(|at| steepness[at]).sum::<f32>());
        let is_filtered = steepest[0].max(steepest[1]) > FILTERED.0 * steepest[0].min(steepest[1]);
        let mut sizes = edges.map(|at| errors[at].abs()).chain([0.0]).collect_vec();
        let rank = sizes.len() * 3 / 4;
        let limit = CHANGED.0 + CHANGED.1 * *sizes.select_nth_unstable_by(rank, f32::total_cmp).1;
        let changed = izip!(0.., &errors, shared)
            .map(|(at, error, &shared)| {
                shared && error.abs() > limit && error.abs() > limit + SLIP * steepness(at)
            })
            .collect_vec();
        let places = changed.iter().positions(|&changed| changed).collect_vec();
        if places.len() < LEAST_PIXELS
            || is_filtered && (places.len() as f32) < FILTERED.1 * changed.len() as f32
        {
            return Changes::default();
        }
        let brighter = places.iter().filter(|&&at| errors[at] > 0.0).count() as f32 / places.len() as f32;
        let energies =
            [&own, &other].map(|steepness| places.iter().map(|&at| steepness[at].powi(2)).sum::<f32>());
        let most = usize::from(energies[1] > energies[0]);
        let is_one_sided =
            brighter.max(1.0 - brighter) >= ONE_SIDED.0 || energies[most] >= ONE_SIDED.1 * energies[1 - most];
        let across = (side / OBJECT.0).max(4);
        let starts_a_square = |&&at: &&usize| {
            at % side + across <= side
                && iproduct!(0..across, 0..across).all(|(y, x)| changed.get(at + y * side + x) == Some(&true))
        };
        // A band from edge to edge is a caption's ground.
        let is_band = changed
            .chunks_exact(side)
            .any(|row| row.iter().filter(|&&changed| changed).count() > side * 3 / 4);
        Changes {
            marked: [0, 1].map(|picture| is_one_sided && picture == most),
            mutual: !is_one_sided,
            object: !is_band
                && places.iter().filter(starts_a_square).count() as f32 >= OBJECT.1 * places.len() as f32,
            ..Changes::default()
        }
    }
}

fn is_grey(canvas: &Canvas) -> bool {
    let is_tinted =
        |pixel: &[u8; 3]| chroma(pixel.map(f32::from)).iter().any(|difference| difference.abs() > GREY);
    !canvas.pixels().iter().step_by(7).any(is_tinted)
}

fn brightness([red, green, blue]: &[Plane; 3]) -> Plane {
    let values = izip!(&red.values, &green.values, &blue.values).map(|(&r, &g, &b)| luma([r, g, b]));
    Plane { side: red.side, values: values.collect() }
}

/// One picture's brightness as a function of the other's colour: a channel mix, a curve and a vignette.
struct Tone {
    factors: [f32; 8],
    /// The mean error that it leaves, in units of the predicted picture's contrast.
    error: f32,
}

impl Tone {
    #[inline(always)]
    fn terms([red, green, blue]: [f32; 3], [x, y]: [f32; 2]) -> [f32; 8] {
        let (red, green, blue) = (red / 128.0 - 1.0, green / 128.0 - 1.0, blue / 128.0 - 1.0);
        let (grey, radius) = (luma([red, green, blue]), 2.0 * ((x - 0.5).powi(2) + (y - 0.5).powi(2)));
        [1.0, red, green, blue, grey * grey, grey * grey * grey, radius, radius * grey]
    }

    #[inline(always)]
    fn predict(&self, terms: &[f32; 8]) -> f32 {
        let pair = |at: usize| terms[at] * self.factors[at] + terms[at + 4] * self.factors[at + 4];
        (pair(0) + pair(2)) + (pair(1) + pair(3))
    }

    /// By reweighted least squares, so that the changes themselves have little say.
    fn fit(from: &[Plane; 3], to: &[Plane; 3], points: &[[f32; 2]], shared: &[bool]) -> Tone {
        let sampled = (0..shared.len()).step_by((shared.len() / SAMPLES) | 1).filter(|&at| shared[at]);
        let rgb =
            |[red, green, blue]: &[Plane; 3], at: usize| [red.values[at], green.values[at], blue.values[at]];
        let mut samples =
            sampled.map(|at| (Tone::terms(rgb(from, at), points[at]), luma(rgb(to, at)), 1.0)).collect_vec();
        let count = samples.len().max(1) as f32;
        let mut tone = Tone { factors: [0.0; 8], error: 0.0 };
        for _ in 0..2 {
            tone.factors = least_squares(Cpu::best(), &samples).unwrap_or_default();
            samples
                .iter_mut()
                .for_each(|(terms, target, weight)| *weight = (*target - tone.predict(terms)).abs());
            tone.error = samples.iter().map(|sample| sample.2).sum::<f32>() / count;
            samples.iter_mut().for_each(|(.., weight)| {
                *weight = 1.0 / (1.0 + (*weight / (2.0 * tone.error + 1.0)).powi(2))
            });
        }
        let mean = samples.iter().map(|sample| sample.1).sum::<f32>() / count;
        let contrast = samples.iter().map(|sample| (sample.1 - mean).abs()).sum::<f32>() / count;
        Tone { error: tone.error / (contrast + 1.0), ..tone }
    }

    fn apply(&self, [red, green, blue]: &[Plane; 3], points: &[[f32; 2]]) -> Plane {
        let pixels = izip!(&red.values, &green.values, &blue.values, points);
        let values =
            pixels.map(|(&r, &g, &b, &point)| self.predict(&Tone::terms([r, g, b], point)).clamp(0.0, 255.0));
        Plane { side: red.side, values: values.collect() }
    }
}

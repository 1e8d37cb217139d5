//! Whether two pictures have their edges in the same places, whatever their tones and colours.

use itertools::{iproduct, izip};

use super::align::{Warp, align, inside};
use super::plane::Plane;
use super::thumbnail::{Thumbnail, View, power_of_two};
use crate::copies::colour::luma;
use crate::copies::pose::{Pose, area, clipped, inverse, shared_area};
use crate::describe::Canvas;
use crate::model::Rect;

const MIN_SIDE: u32 = 16;
/// The side, in pixels, of the squares in which edges are compared.
const BLOCK: usize = 8;
/// How well the gradients of two blocks correlate if they match.
const MATCHING: f32 = 0.7;
/// A block shows detail if its gradients vary by this share of its picture's, within these grey levels a pixel.
const DETAIL: (f32, [f32; 2]) = (0.15, [0.25, 0.8]);
/// How much a block counts against a pair if just one has detail there, as under a mark or a highlight.
const ONE_SIDED_WEIGHT: f32 = 0.25;
/// The agreement that shows two pictures to be related, and that which no alignment would improve.
const RELATED: f32 = 0.6;
const IN_REGISTER: f32 = 0.9;
/// With fewer detailed blocks than this, strangers agree by chance.
const LEAST_BLOCKS: f32 = 8.0;
/// The least share of one of the two that the other must show.
const LEAST_OVERLAP: f64 = 0.6;

/// What the pixels say of a supposed pose.
pub(in crate::copies) enum Finding<'a> {
    Related(Overlap<'a>),
    /// With the agreement that there was.
    Unrelated(f32),
    /// The part that they share has too little detail to tell.
    Plain,
}

/// Two views, aligned.
pub(in crate::copies) struct Overlap<'a> {
    /// How the whole query lies on the whole stored picture.
    pub pose: Pose,
    /// The share of detailed blocks that match.
    pub agreement: f32,
    /// The query's view and the stored one.
    pub views: [&'a View; 2],
    /// From the view that shows less into the other.
    pub(super) warp: Warp,
    pub(super) query_shows_less: bool,
}

impl Overlap<'_> {
    /// The two canvases, both upright as the stored one is, the one that shows less first.
    pub(super) fn canvases(&self) -> [Canvas; 2] {
        let (query, stored) =
            (self.views[0].canvas.transformed(self.pose.transform), self.views[1].canvas.clone());
        if self.query_shows_less { [query, stored] } else { [stored, query] }
    }

    /// Whether one view lies inside the other, as a crop does and a second shot does not.
    pub fn is_nested(&self) -> bool {
        const NESTED: f64 = 0.985;
        let window = self.warp.window();
        area(clipped(window)).max(area(clipped(inverse(window)))) >= NESTED
    }

    /// The sides at which the view that shows less and the other have about one scale.
    pub(super) fn sides(&self, most: u32) -> [usize; 2] {
        let [mut less, mut more] = self.views.map(|view| view.canvas.side());
        if !self.query_shows_less {
            (less, more) = (more, less);
        }
        let scale = area(self.warp.window()).sqrt();
        let side = power_of_two(f64::from(more) * scale).min(less).clamp(MIN_SIDE, most);
        [side, power_of_two(f64::from(side) / scale * 1.2).max(MIN_SIDE)].map(|side| side as usize)
    }
}

/// Whether the query is related to the stored picture, and lies on it about as guessed.
pub(in crate::copies) fn overlap<'a>(
    query: &'a Thumbnail,
    stored: &'a Thumbnail,
    guess: Pose,
) -> Finding<'a> {
    let views = views(query, stored, guess);
    let first = compare(views, guess);
    let on_black = [
        query.on_black.as_ref().map(|view| [view, &stored.whole]),
        stored.on_black.as_ref().map(|view| [&query.whole, view]),
    ];
    match (&first, on_black) {
        (Finding::Unrelated(_), [Some(views), None] | [None, Some(views)]) => match compare(views, guess) {
            Finding::Plain => first,
            second => second,
        },
        _ => first,
    }
}

/// Of each picture, the smallest view that holds what the other shows.
fn views<'a>(query: &'a Thumbnail, stored: &'a Thumbnail, guess: Pose) -> [&'a View; 2] {
    const HOLDS: f64 = 0.85;
    let on = |part: Rect, pose: Pose| Pose::onto(part).then(pose).window;
    // Two pictures in the same frame would agree on the frame alone.
    for (own, other) in iproduct!(query.inner.iter().rev(), stored.inner.iter().rev()) {
        let landing = on(own.part, guess);
        if shared_area(landing, other.part) >= HOLDS * area(landing).max(area(other.part)) {
            return [own, other];
        }
    }
    [(query, guess.reversed()), (stored, guess)].map(|(picture, other)| {
        let shown = clipped(other.window);
        let holds =
            |view: &&View| area(shown) < HOLDS.sqrt() && shared_area(shown, view.part) >= HOLDS * area(shown);
        picture.inner.iter().rev().find(holds).unwrap_or(&picture.whole)
    })
}

fn compare<'a>(views: [&'a View; 2], guess: Pose) -> Finding<'a> {
    let [from, to] = views.map(|view| Pose::onto(view.part));
    let mut window = from.then(guess).then(to.reversed()).window;
    // Frames are found to within a pixel or so, which would otherwise count as a move.
    if shared_area(window, Rect::WHOLE) >= 0.995 * area(window).max(1.0) {
        window = Rect::WHOLE;
    }
    let query_shows_less = area(window) <= 1.0;
    let start = Warp::onto(if query_shows_less { window } else { inverse(window) });
    let mut overlap = Overlap { pose: guess, agreement: 0.0, views, warp: start, query_shows_less };
    let (canvases, sides) = (overlap.canvases(), overlap.sides(Thumbnail::SIDE));
    let [template, image] = [0, 1].map(|at| Plane::of(&canvases[at], luma).reduced(sides[at]));
    let mut tally =
        if window == Rect::WHOLE { Tally::new(&template, &image, start) } else { Tally::default() };
    if tally.agreement() < IN_REGISTER || tally.correlation() < 0.97 {
        if let Some(warp) =
            align(&template, &image, start, canvases[0].side().max(Thumbnail::SIDE) as usize / 2)
        {
            let aligned = Tally::new(&template, &image, warp);
            if aligned.correlation() > tally.correlation() + 0.005 {
                (tally, overlap.warp) = (aligned, warp);
            }
        } else if window != Rect::WHOLE && template.side <= 32 {
            tally = Tally::new(&template, &image, start);
        }
    }
    let window = overlap.warp.window();
    let shown = area(clipped(window)).max(area(clipped(inverse(window))));
    tracing::trace!(
        agreement = tally.agreement(),
        blocks = tally.detailed(),
        correlation = tally.correlation(),
        shown,
        "structure"
    );
    if tally.compared > 0 && tally.detailed() + tally.one_sided() < LEAST_BLOCKS {
        return Finding::Plain;
    }
    if tally.agreement() < RELATED || tally.detailed() < LEAST_BLOCKS || shown < LEAST_OVERLAP {
        return Finding::Unrelated(tally.agreement());
    }
    let window = if query_shows_less { window } else { inverse(window) };
    let between = Pose { transform: guess.transform, window };
    overlap.pose = if views.iter().all(|view| view.part == Rect::WHOLE) {
        between
    } else {
        from.reversed().then(between).then(to)
    };
    overlap.agreement = tally.agreement();
    Finding::Related(overlap)
}

/// Counts of blocks, for horizontal and for vertical gradients. The two count apart, since two pages
/// of text have their lines in the same places and only their words elsewhere.
#[derive(Default)]
struct Tally {
    compared: usize,
    detailed: [f32; 2],
    matching: [f32; 2],
    one_sided: [f32; 2],
    correlations: f32,
}

impl Tally {
    fn new(template: &Plane, image: &Plane, warp: Warp) -> Tally {
        let side = template.side;
        let is_still = warp == Warp::onto(Rect::WHOLE) && image.side == side;
        let image =
            if is_still { image.smoothed() } else { image.sampled(side, &warp.points(side)).smoothed() };
        let [own, other] = [template.smoothed(), image].map(|plane| plane.gradients());
        let is_shared = |&(top, left): &(usize, usize)| {
            let corners = iproduct!([left + 1, left + BLOCK - 1], [top + 1, top + BLOCK - 1]);
            corners
                .map(|(x, y)| warp.apply([x, y].map(|at| at as f32 / side as f32)))
                .all(|at| inside(at, 0.0))
        };
        let corners: Vec<_> =
            iproduct!((0..side).step_by(BLOCK), (0..side).step_by(BLOCK)).filter(is_shared).collect();
        let mut tally = Tally { compared: corners.len(), ..Tally::default() };
        for (direction, own, other) in izip!(0.., &own, &other) {
            let blocks: Vec<_> = corners.iter().map(|&corner| covariances(own, other, corner)).collect();
            let least = [0, 1].map(|picture| {
                let mean =
                    blocks.iter().map(|block| block[picture]).sum::<f32>() / blocks.len().max(1) as f32;
                (DETAIL.0 * mean.sqrt()).clamp(DETAIL.1[0], DETAIL.1[1]).powi(2)
            });
            for [a, b, common] in blocks {
                if a > least[0] && b > least[1] {
                    // A recolouring can reverse any edge.
                    let correlation = common.abs() / (a * b).sqrt();
                    tally.detailed[direction] += 1.0;
                    tally.matching[direction] += f32::from(correlation > MATCHING);
                    tally.correlations += correlation;
                } else if a > 4.0 * least[0] || b > 4.0 * least[1] {
                    tally.one_sided[direction] += 1.0;
                }
            }
        }
        tally
    }

    fn detailed(&self) -> f32 {
        self.detailed[0] + self.detailed[1]
    }

    fn one_sided(&self) -> f32 {
        self.one_sided[0] + self.one_sided[1]
    }

    fn correlation(&self) -> f32 {
        self.correlations / self.detailed().max(1.0)
    }

    fn agreement(&self) -> f32 {
        // A direction with a handful of blocks says little by itself, so it leans on the other.
        const PRIOR: f32 = 2.0;
        let totals =
            [0, 1].map(|direction| self.detailed[direction] + ONE_SIDED_WEIGHT * self.one_sided[direction]);
        let overall = (self.matching[0] + self.matching[1]) / (totals[0] + totals[1] + 1.0);
        let [across, down] = [0, 1]
            .map(|direction| (self.matching[direction] + PRIOR * overall) / (totals[direction] + PRIOR));
        across.min(down).min(overall)
    }
}

/// The variances of two planes within a block, and their covariance.
fn covariances(a: &Plane, b: &Plane, (top, left): (usize, usize)) -> [f32; 3] {
    let mut lanes = [[0.0; BLOCK]; 5];
    for start in (top..top + BLOCK).map(|y| y * a.side + left) {
        let [a, b] = [a, b].map(|plane| &plane.values[start..][..BLOCK]);
        for lane in 0..BLOCK {
            let (a, b) = (a[lane], b[lane]);
            for (sums, term) in lanes.iter_mut().zip([a, b, a * a, b * b, a * b]) {
                sums[lane] += term;
            }
        }
    }
    let [a, b, aa, bb, ab] = lanes.map(|lanes| lanes.iter().sum::<f32>() / (BLOCK * BLOCK) as f32);
    [aa - a * a, bb - b * b, ab - a * b]
}

//! Confirms a suspected copy on the pixels of both pictures, aligned.

mod align;
mod kind;
mod overlay;
mod plane;
mod verdict;

use align::{Warp, align};
use itertools::Itertools;
use kind::Kind;
use overlay::Overlay;
use plane::Plane;
use verdict::{same_colours, same_content, same_details};

use super::pose::{Pose, area, clipped, inverse};
use super::tint::luma;
use crate::describe::{Canvas, Picture};
use crate::error::Result;
use crate::model::{Rect, Transform};

const MIN_SIDE: u32 = 16;
const USUAL_SIDE: u32 = 256;
/// The side at which two drawings, or two photos of one size, get a second look, since one digit may be all that differs.
const CLOSE_SIDE: u32 = 1024;
/// A difference in grey levels that small lettering exceeds even at the usual side.
const TRACE: f32 = 3.0;
const ICON_SIDE: u32 = 256;
const FAINT_SPAN: u8 = 8;
/// One picture must hold this much of the other. Two views that each show something new are not copies.
const CONTAINED: f64 = 0.99;
/// The least share of the larger view that a trimmed copy keeps.
const TRIMMED: f64 = 0.7;
/// The largest turn, in radians.
const MAX_SLANT: f32 = 0.15;

/// A picture at the size at which it is compared: about its own, up to a limit.
pub(crate) struct Pixels {
    /// For a closer look.
    picture: Picture,
    /// Whether there are further frames or pages, which the canvas does not show.
    is_sequence: bool,
    canvas: Canvas,
    kind: Kind,
}

impl Pixels {
    /// Decodes a picture. Its size, if known, saves a step.
    pub fn new(picture: Picture, size: Option<(u32, u32)>) -> Result<Pixels> {
        let side_for = |size| own_side(size).min(USUAL_SIDE);
        let canvas = picture.canvas(size.map_or(USUAL_SIDE, side_for))?;
        let canvas = canvas.resized(Rect::WHOLE, side_for(canvas.source_size()));
        let kind = Kind::of(&Plane::mix(&planes(&canvas, USUAL_SIDE), luma));
        Ok(Pixels { is_sequence: picture.is_sequence(), picture, canvas, kind })
    }

    pub fn canvas(&self) -> &Canvas {
        &self.canvas
    }

    /// About how much memory it holds.
    pub fn bytes(&self) -> usize {
        self.picture.encoded().map_or(0, <[u8]>::len) + size_of_val(self.canvas.pixels())
    }
}

/// The side of the square that has about as many pixels as a picture of this size.
fn own_side((width, height): (u32, u32)) -> u32 {
    power_of_two((f64::from(width) * f64::from(height)).sqrt()).max(MIN_SIDE)
}

/// The power of two that is nearest to a size, leaning downward.
fn power_of_two(size: f64) -> u32 {
    1 << ((size * 1.25) as u32).max(1).ilog2()
}

fn planes(canvas: &Canvas, side: u32) -> [Plane; 3] {
    [0, 1, 2].map(|channel| {
        let values = canvas.pixels().iter().map(|pixel| f32::from(pixel[channel])).collect();
        Plane { side: canvas.side() as usize, values }.reduced(side as usize)
    })
}

/// Two pictures at about the same scale, of which the frame is the one that shows less.
struct Pair {
    frame: [Plane; 3],
    other: [Plane; 3],
    start: Warp,
    /// A window's width over its height, if the frame was not stretched.
    aspect: f64,
    guess: Pose,
    query_is_frame: bool,
}

impl Pair {
    fn new(query: &Canvas, stored: &Canvas, guess: Pose) -> Pair {
        let turned = query.transformed(guess.transform);
        let query_is_frame = area(guess.window) <= 1.0;
        let (frame, other, window) = match query_is_frame {
            true => (&turned, stored, guess.window),
            false => (stored, &turned, inverse(guess.window)),
        };
        let shape = |(width, height): (u32, u32)| f64::from(width) / f64::from(height);
        let aspect = shape(frame.source_size()) / shape(other.source_size());
        let scale = area(window).sqrt();
        let side = power_of_two(f64::from(other.side()) * scale).clamp(MIN_SIDE, frame.side());
        let other = planes(other, power_of_two(f64::from(side) / scale * 1.2));
        Pair { frame: planes(frame, side), other, start: Warp::onto(window), aspect, guess, query_is_frame }
    }

    /// The guess, and then windows of a few sizes about it that have the shape of an unstretched crop.
    fn starts(&self) -> impl Iterator<Item = Warp> {
        let Rect { x, y, width, height } = self.start.window();
        let reshaped = move |scale: f64| {
            let across = scale * (width * height * self.aspect).sqrt();
            let down = across / self.aspect;
            Warp::onto(Rect {
                x: x + (width - across) / 2.0,
                y: y + (height - down) / 2.0,
                width: across,
                height: down,
            })
        };
        [self.start].into_iter().chain([1.0, 0.88, 1.14].map(reshaped))
    }

    fn aligned(&self, start: Warp) -> Option<Warp> {
        let warp = align(&Plane::mix(&self.frame, luma), &Plane::mix(&self.other, luma), start)?;
        (warp.slant() <= MAX_SLANT).then_some(warp)
    }

    fn overlay(&self, warp: Warp, kind: Kind) -> Option<Overlay> {
        Overlay::new(&self.frame, &self.other, warp, kind != Kind::Sparse)
    }

    fn pose(&self, warp: Warp) -> Pose {
        let window = if self.query_is_frame { warp.window() } else { inverse(warp.window()) };
        Pose { window, ..self.guess }
    }
}

/// How the query lies on the stored picture, if they are copies and it lies about as guessed.
pub(crate) fn copy(query: &Pixels, stored: &Pixels, guess: Pose) -> Option<Pose> {
    if query.is_sequence || stored.is_sequence {
        return (query.picture.encoded() == stored.picture.encoded()).then_some(guess);
    }
    let (pair, kind) = (Pair::new(&query.canvas, &stored.canvas, guess), query.kind.max(stored.kind));
    if !may_be_alike(&pair, [&query.canvas, &stored.canvas], kind) {
        return None;
    }
    let holds = |&warp: &Warp| {
        let changes = pair.overlay(warp, kind).and_then(|overlay| {
            same_content(&overlay, kind).filter(|changes| same_colours(&overlay, changes, kind))
        });
        changes.is_some_and(|changes| bears_a_close_look([query, stored], guess, warp, changes.largest))
    };
    let overlaps = |warp: &Warp| {
        let shares = [warp.window(), inverse(warp.window())].map(|window| area(clipped(window)));
        shares[0].max(shares[1]) >= CONTAINED
            && shares[0].min(shares[1]) >= TRIMMED * area(pair.start.window())
    };
    if guess.window == Rect::WHOLE && holds(&pair.start) {
        return Some(guess);
    }
    // Aligning would turn any small disc into any other.
    let aligned = (kind != Kind::Sparse).then(|| pair.aligned(pair.start))??;
    Some(aligned).filter(overlaps).filter(holds).map(|warp| pair.pose(warp))
}

/// What tells apart pictures with so little in them that the tolerances for an edit would hide it.
fn may_be_alike(pair: &Pair, both: [&Canvas; 2], kind: Kind) -> bool {
    let is_small = |canvas: &&Canvas| canvas.source_size().0.max(canvas.source_size().1) <= ICON_SIDE;
    let is_icon = kind != Kind::Photo && both.iter().all(is_small);
    // An arrow that has been turned is another icon.
    if is_icon && pair.guess.transform != Transform::None {
        return false;
    }
    let span = |canvas: &Canvas| {
        let greens = canvas.pixels().iter().map(|pixel| pixel[1]);
        greens.minmax().into_option().map_or(0, |(low, high)| high - low)
    };
    // A mask of labels has all its content in a few levels.
    let is_faint = || (1..=FAINT_SPAN).contains(&span(both[0]).max(span(both[1])));
    kind != Kind::Sparse
        || (pair.aspect.ln().abs() < 0.1 && (!is_faint() || both[0].pixels() == both[1].pixels()))
}

/// Whether the two still match at a larger size, given the `largest` difference at the usual one.
fn bears_a_close_look(both: [&Pixels; 2], guess: Pose, warp: Warp, largest: f32) -> bool {
    let [query, stored] = both.map(|pixels| &pixels.picture);
    let [a, b] = both.map(|pixels| own_side(pixels.canvas.source_size()));
    let in_register = a == b && warp == Warp::onto(Rect::WHOLE);
    let overlap = area(clipped(warp.window())).min(area(clipped(inverse(warp.window()))));
    // Photos are looked into only where they may be one background with other words on it.
    let of_photos = both.iter().any(|pixels| pixels.kind == Kind::Photo);
    if of_photos && !(a == b && overlap >= CONTAINED && largest > TRACE) {
        return true;
    }
    // At full size, two ways of resizing differ as much as two letters do.
    let side = if in_register || of_photos { a } else { a.min(b) / 2 }.min(CLOSE_SIDE);
    let kind = both[0].kind.max(both[1].kind);
    let look = || {
        let pair = Pair::new(&query.canvas(side).ok()?, &stored.canvas(side).ok()?, guess);
        same_content(&pair.overlay(warp, kind)?, kind)
    };
    side <= USUAL_SIDE || look().is_some()
}

/// What the pixels say of a supposed crop.
pub(crate) enum Finding {
    /// One was cut from the other, and lies like this.
    Confirmed(Pose),
    Refuted,
    /// The part that they share has too little detail to tell.
    Unsure,
}

/// Whether one picture was cut from the other about as guessed.
pub(crate) fn crop(query: &Pixels, stored: &Pixels, guess: Pose) -> Finding {
    let pair = Pair::new(&query.canvas, &stored.canvas, guess);
    let mut finding = Finding::Unsure;
    for start in pair.starts() {
        let warp = pair.aligned(start).unwrap_or(start);
        match pair.overlay(warp, Kind::Photo).as_ref().and_then(same_details) {
            Some(true) => return Finding::Confirmed(pair.pose(warp)),
            Some(false) => finding = Finding::Refuted,
            None => {}
        }
    }
    finding
}

//! Finds the picture inside a border, bars or a screenshot.

use std::ops::Range;

use itertools::{Itertools, iproduct};

use crate::copies::pose::{area, shared_area};
use crate::describe::Canvas;
use crate::kernel::{Cpu, vectorised};
use crate::model::Rect;

/// The side of the canvas that is searched.
pub(super) const SEARCH_SIDE: u32 = 256;
const SIDE: usize = SEARCH_SIDE as usize;
/// How far compression moves a channel of a plain ground.
const PLAIN: u8 = 5;
/// The share of an edge that must have one colour for there to be a frame at all, and for that
/// colour to be one of its grounds.
const EDGE_SHARES: (f32, f32) = (0.8, 0.25);
/// What another pixel counts for a part, and one of the ground against it. A line of text is then no part of the picture.
const WEIGHTS: (i16, i16) = (2, 3);
/// The pixels along each cell of the first, coarse search.
const CELL: usize = 8;
/// The least share of each side that a picture takes of its frame.
const LEAST_SHARE: f64 = 0.12;
/// Two parts that share this much are one.
const SAME_AREA: f64 = 0.95;

type Span = Range<usize>;

#[inline(always)]
fn is_near(a: [u8; 3], b: [u8; 3]) -> bool {
    a[0].abs_diff(b[0]).max(a[1].abs_diff(b[1])).max(a[2].abs_diff(b[2])) <= PLAIN
}

/// For each edge, the colours that it has at a few places, with the share of it that each takes.
fn edge_colours(canvas: &Canvas) -> impl Iterator<Item = ([u8; 3], f32)> {
    let (side, pixels) = (canvas.side() as usize, canvas.pixels());
    let edges = [(0, 1), (side * (side - 1), 1), (0, side), (side - 1, side)];
    iproduct!(edges, [1, 4, 7]).map(move |((start, step), eighths)| {
        let colour = pixels[start + step * (side * eighths / 8)];
        let near = (0..side).filter(|at| is_near(pixels[start + step * at], colour)).count();
        (colour, near as f32 / side as f32)
    })
}

pub(super) fn has_plain_edge(canvas: &Canvas) -> bool {
    edge_colours(canvas).any(|(_, share)| share >= EDGE_SHARES.0)
}

/// The colours that fill much of an edge, the plainest first.
fn grounds(canvas: &Canvas) -> Vec<[u8; 3]> {
    let mut grounds: Vec<[u8; 3]> = Vec::new();
    let edges = edge_colours(canvas).filter(|edge| edge.1 >= EDGE_SHARES.1);
    for (colour, _) in edges.sorted_by(|a, b| b.1.total_cmp(&a.1)) {
        if !grounds.iter().any(|&known| is_near(known, colour)) {
            grounds.push(colour);
        }
    }
    grounds
}

/// Whether what lies around a part is mostly plain ground, as a frame is and the rest of a photo is not.
pub(in crate::copies) fn surrounds(canvas: &Canvas, part: Rect) -> bool {
    const MOSTLY: f32 = 0.55;
    let (side, grounds) = (canvas.side() as usize, grounds(canvas));
    let covers = |at: usize, start: f64, length: f64| {
        (start * side as f64 - 1.0..(start + length) * side as f64).contains(&(at as f64))
    };
    let (mut around, mut plain) = (0.0, 0.0);
    for (at, &pixel) in canvas.pixels().iter().enumerate() {
        if !covers(at % side, part.x, part.width) || !covers(at / side, part.y, part.height) {
            around += 1.0;
            plain += f32::from(grounds.iter().any(|&ground| is_near(ground, pixel)));
        }
    }
    plain >= MOSTLY * around
}

/// The parts that may be the picture, the largest first: the box around all that is not ground, the
/// largest block between blank lines, and the largest part that is mostly not ground.
pub(super) fn inner_parts(canvas: &Canvas) -> Vec<Rect> {
    let grounds = grounds(canvas);
    let all = Weights::new(canvas, &grounds);
    // A dark picture's own edge can pass for a ground, so each of the plainest is also tried alone.
    let alone = grounds
        .iter()
        .take(if grounds.len() > 1 { 2 } else { 0 })
        .map(|&ground| Weights::new(canvas, &[ground]).block());
    let mut parts = vec![Rect::WHOLE];
    for [columns, rows] in [all.bounds(), all.block(), all.heaviest()].into_iter().chain(alone) {
        let [x, y, width, height] =
            [columns.start, rows.start, columns.len(), rows.len()].map(|pixels| pixels as f64 / SIDE as f64);
        let part = Rect { x, y, width, height };
        let is_new = |&known: &Rect| shared_area(known, part) < SAME_AREA * area(known).max(area(part));
        if width.min(height) >= LEAST_SHARE && parts.iter().all(is_new) {
            parts.push(part);
        }
    }
    parts.into_iter().skip(1).sorted_by(|a, b| area(*b).total_cmp(&area(*a))).collect()
}

/// Positive for each pixel that is not ground.
struct Weights(Vec<i16>);

impl Weights {
    fn new(canvas: &Canvas, grounds: &[[u8; 3]]) -> Weights {
        let mut weights = vec![WEIGHTS.0; SIDE * SIDE];
        for &ground in grounds {
            vectorised(
                Cpu::best(),
                #[inline(always)]
                || {
                    for (weight, &pixel) in weights.iter_mut().zip(canvas.pixels()) {
                        *weight = if is_near(ground, pixel) { -WEIGHTS.1 } else { *weight };
                    }
                },
            );
        }
        Weights(weights)
    }

    /// The sums of each column and of each row, within a part.
    fn profiles(&self, [columns, rows]: &[Span; 2]) -> [[i16; SIDE]; 2] {
        let mut sums = [[0; SIDE]; 2];
        for (y, row) in self.0.chunks_exact(SIDE).enumerate() {
            sums[1][y] = row[columns.clone()].iter().sum();
            if rows.contains(&y) {
                sums[0].iter_mut().zip(row).for_each(|(sum, weight)| *sum += weight);
            }
        }
        sums
    }

    /// For each column and each row within a part, whether it is more than ground.
    fn inked(&self, part: &[Span; 2]) -> [[bool; SIDE]; 2] {
        /// Compression leaves a few specks in a ground.
        const SPECKS: i16 = 3;
        let profiles = self.profiles(part);
        [0, 1].map(|axis| {
            let blank = SPECKS * WEIGHTS.0 - (part[1 - axis].len() as i16 - SPECKS) * WEIGHTS.1;
            std::array::from_fn(|line| part[axis].contains(&line) && profiles[axis][line] > blank)
        })
    }

    fn bounds(&self) -> [Span; 2] {
        self.inked(&[0..SIDE, 0..SIDE]).map(|lines| {
            let ends = lines.iter().positions(|&is_inked| is_inked).minmax().into_option();
            ends.map_or(0..0, |(first, last)| first..last + 1)
        })
    }

    /// An XY-cut: the longest run of rows with no blank one among them, then of columns, and both once more.
    fn block(&self) -> [Span; 2] {
        let mut part = [0..SIDE, 0..SIDE];
        for axis in [1, 0, 1, 0] {
            part[axis] = heaviest_span(
                &self.inked(&part)[axis].map(|is_inked| if is_inked { 1 } else { -(SIDE as i32) }),
            )
            .1;
        }
        part
    }

    /// The maximum-sum rectangle: found among cells, and then each axis again among pixels.
    fn heaviest(&self) -> [Span; 2] {
        const CELLS: usize = SIDE / CELL;
        let mut cells = [[0; CELLS]; CELLS];
        for (at, weights) in self.0.chunks_exact(CELL).enumerate() {
            cells[at / CELLS / CELL][at % CELLS] += i32::from(weights.iter().sum::<i16>());
        }
        let mut best = (0, [0..0, 0..0]);
        for top in 0..CELLS {
            let mut sums = [0; CELLS];
            for (bottom, row) in cells.iter().enumerate().skip(top) {
                sums.iter_mut().zip(row).for_each(|(sum, weight)| *sum += weight);
                let (total, columns) = heaviest_span(&sums);
                if total > best.0 {
                    best = (total, [columns, top..bottom + 1]);
                }
            }
        }
        let coarse = best.1.map(|span| span.start * CELL..span.end * CELL);
        self.profiles(&coarse).map(|sums| heaviest_span(&sums.map(i32::from)).1)
    }
}

/// Kadane's maximum-sum span, with its sum.
fn heaviest_span(weights: &[i32]) -> (i32, Span) {
    let (mut best, mut sum, mut start) = ((0, 0..0), 0, 0);
    for (at, weight) in weights.iter().enumerate() {
        if sum <= 0 {
            (sum, start) = (0, at);
        }
        sum += weight;
        if sum > best.0 {
            best = (sum, start..at + 1);
        }
    }
    best
}

/// The canvas with its white made black, if white lies all around a subject.
///
/// Transparency is flattened on white here, and on black by many other programs.
pub(super) fn on_black(canvas: &Canvas) -> Option<Canvas> {
    /// The share of the edges' samples that must be white, since the subject may touch some.
    const WHITE_EDGES: usize = 8;
    let is_white = |pixel: [u8; 3]| is_near(pixel, [255; 3]);
    let is_cut_out = edge_colours(canvas).filter(|edge| is_white(edge.0)).count() >= WHITE_EDGES;
    is_cut_out.then(|| canvas.mapped(|pixel| if is_white(pixel) { [0; 3] } else { pixel }))
}

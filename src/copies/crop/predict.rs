//! What a stored picture's cells must be if the query lies on it in a supposed window.

use std::array::from_fn;
use std::cell::OnceCell;
use std::f32::consts::SQRT_2;

use crate::copies::kernel::{Lanes, Patch, Template};
use crate::describe::Canvas;
use crate::describe::formulas::central_moments;
use crate::model::tile::LANES;
use crate::model::{Node, Rect};

/// The side at which `colour` sees a cell. A deviation depends on it, so the query is seen likewise.
const CELL_PIXELS: f32 = 16.0;
/// The sizes at which the query can be seen, each √2 times the last.
const SIDES: [u32; 9] = [16, 22, 32, 45, 64, 90, 128, 181, 256];
/// The cells along a patch.
pub(super) const PATCH_SIDE: usize = 4;

/// The variance by which a stranger's flat cell differs: this much, this share of the variance between
/// the query's cells, and at most this.
const STRANGER_VARIANCE: (f32, f32, f32) = (3.0, 0.3, 100.0);
/// The share of a stranger's variance that the unseen part of a cell has.
const HIDDEN_VARIANCE: f32 = 0.4;

/// Where the query starts and ends along one axis, in cells from the start of a patch.
pub(super) type Span = [f32; 2];

/// How well a window is known, and so how closely cells can be expected to match.
#[derive(Clone, Copy)]
pub(super) struct Precision {
    /// The variance that compression and rounding add.
    floor: f32,
    /// The share of a cell's own variance that the window's error adds.
    slip: f32,
    /// How fast a cell's weight falls with the share of it that the query shows.
    caution: i32,
    /// The share of a cell's variance by which a stranger's cell differs from it.
    spread: f32,
}

impl Precision {
    /// Of a window on the grid that the shortlist tries.
    pub const COARSE: Precision = Precision { floor: 10.0, slip: 0.02, caution: 2, spread: 0.5 };
    /// Of a window that is free to move.
    pub const FINE: Precision = Precision { floor: 1.5, slip: 0.003, caution: 1, spread: 0.25 };
}

/// The sums of R, G, B, their squares, and the cubes of G and B, each counted from mid-grey.
type Sums = [f32; 8];

/// A summed-area table: the sums over all pixels above and to the left of each corner.
struct Table {
    side: usize,
    corners: Vec<Sums>,
}

fn blend(a: &Sums, b: &Sums, share: f32) -> Sums {
    from_fn(|sum| a[sum] + share * (b[sum] - a[sum]))
}

impl Table {
    fn new(canvas: &Canvas) -> Table {
        let side = canvas.side() as usize;
        let mut corners = vec![[0.0; 8]; (side + 1) * (side + 1)];
        for (y, row) in canvas.pixels().chunks_exact(side).enumerate() {
            let mut along = [0.0; 8];
            for (x, pixel) in row.iter().enumerate() {
                let [r, g, b] = pixel.map(|sample| f32::from(sample) - 128.0);
                let powers = [r, g, b, r * r, g * g, b * b, g * g * g, b * b * b];
                along = from_fn(|sum| along[sum] + powers[sum]);
                let above = corners[y * (side + 1) + x + 1];
                corners[(y + 1) * (side + 1) + x + 1] = from_fn(|sum| above[sum] + along[sum]);
            }
        }
        Table { side, corners }
    }

    /// The corner before a position in fractions, and how far past that corner it is.
    fn locate(&self, fraction: f32) -> (usize, f32) {
        let pixel = fraction * self.side as f32;
        let corner = (pixel as usize).min(self.side - 1);
        (corner, pixel - corner as f32)
    }

    fn at(&self, (x, across): (usize, f32), (y, down): (usize, f32)) -> Sums {
        let row = |y: usize| {
            let start = y * (self.side + 1) + x;
            blend(&self.corners[start], &self.corners[start + 1], across)
        };
        blend(&row(y), &row(y + 1), down)
    }
}

/// A query, ready to predict cells from.
pub(super) struct Predictor {
    canvas: Canvas,
    tables: [OnceCell<Table>; SIDES.len()],
    /// The column and row of each lane of a patch.
    cells: [(usize, usize); LANES],
}

impl Predictor {
    pub fn new(canvas: Canvas) -> Predictor {
        let mut cells = [(0, 0); LANES];
        Node::all_at(2)
            .for_each(|node| cells[node.index()] = (node.cell().0 as usize, node.cell().1 as usize));
        Predictor { canvas, tables: Default::default(), cells }
    }

    /// Whether the query has the pixels to predict this many cells across.
    pub fn resolves(&self, cells: f32) -> bool {
        self.canvas.side() as f32 >= CELL_PIXELS / 2.0 * cells
    }

    /// The table that sees a cell best when the query is this many cells across.
    fn table(&self, cells: f32) -> &Table {
        let wanted = (CELL_PIXELS * cells).min(self.canvas.side() as f32);
        let position =
            SIDES.partition_point(|&side| side as f32 * SQRT_2.sqrt() < wanted).min(SIDES.len() - 1);
        self.tables[position].get_or_init(|| Table::new(&self.canvas.resized(Rect::WHOLE, SIDES[position])))
    }

    /// The cells of a patch, and the share of each that the query shows. `cell` is their side in the spans' units.
    pub fn cells(&self, spans: [Span; 2], cell: f32) -> (Patch, Lanes) {
        let sizes = spans.map(|[start, end]| (end - start) / cell);
        let table = self.table((sizes[0] * sizes[1]).sqrt());
        let [xs, ys]: [[f32; PATCH_SIDE + 1]; 2] = spans.map(|[start, end]| {
            from_fn(|edge| ((edge as f32 * cell - start) / (end - start)).clamp(0.0, 1.0))
        });
        let [columns, rows] = [xs, ys].map(|edges| edges.map(|edge| table.locate(edge)));
        let corners = rows.map(|row| columns.map(|column| table.at(column, row)));
        let (mut sums, mut areas) = ([[0.0; LANES]; 8], [0.0; LANES]);
        for (lane, &(x, y)) in self.cells.iter().enumerate() {
            areas[lane] = (xs[x + 1] - xs[x]) * (ys[y + 1] - ys[y]);
            let [above, below] = [&corners[y], &corners[y + 1]];
            let inside: Sums =
                from_fn(|sum| (below[x + 1][sum] - below[x][sum]) - (above[x + 1][sum] - above[x][sum]));
            (0..8).for_each(|sum| sums[sum][lane] = inside[sum]);
        }
        let mut moments = [[0.0; LANES]; 8];
        for lane in 0..LANES {
            let each = 1.0 / (areas[lane] * (table.side * table.side) as f32).max(1.0);
            for channel in 0..3 {
                // Red's cubes are not summed, since a patch has no use for its skew.
                let powers = [channel, 3 + channel, 5 + channel].map(|sum| sums[sum][lane] * each);
                let [variance, third] = central_moments(1.0, powers);
                moments[channel][lane] = powers[0] + 128.0;
                moments[3 + channel][lane] = variance.max(0.0).sqrt();
                if channel > 0 {
                    moments[5 + channel][lane] = third;
                }
            }
        }
        (Patch::from_moments(&moments), areas.map(|area| area * sizes[0] * sizes[1]))
    }

    /// What to hold a stored patch against.
    pub fn template(&self, spans: [Span; 2], precision: Precision) -> Template {
        let (cells, shown) = self.cells(spans, 1.0);
        let variance = cells.texture().map(|deviation| deviation * deviation);
        let (least, share, most) = STRANGER_VARIANCE;
        let unforeseen = (least + share * cells.variety(&shown)).min(most);
        // A flat cell is like its neighbours and like many strangers, so its match says less.
        let chance = variance.map(|variance| precision.spread * variance + unforeseen);
        let noise = from_fn(|lane| {
            let hidden = 1.0 - shown[lane];
            precision.floor
                + precision.slip * variance[lane]
                + HIDDEN_VARIANCE * hidden * hidden * chance[lane]
        });
        Template::new(cells, shown.map(|shown| shown.powi(precision.caution)), noise, chance)
    }
}

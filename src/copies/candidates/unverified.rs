//! The verdict on two pictures of which one has only a descriptor.

use itertools::{Itertools, iproduct};

use super::dct::Moves;
use super::shape::{ALL, OFF_AXIS, Shape, zoomed};
use super::sketch::{LANDINGS, Sketch, largest_difference};
use crate::copies::pose::Pose;
use crate::model::{Rect, Transform};

/// The shares of each side that a light trim keeps.
pub(in crate::copies) const TRIMS: [f64; 5] = [0.97, 0.94, 0.92, 0.89, 0.86];
/// The largest distance of the shapes, off the axes too so that a shared frame does not count.
const SHAPES: (f32, f32) = (0.06, 0.08);
/// How many times that is allowed where one picture's edges have been made up.
const MADE_UP: f32 = 1.8;
/// The largest distance of the textures and of the colours.
const MAPS: (f32, f32) = (0.3, 0.4);

/// Two descriptors that are taken for one picture.
#[derive(Clone, Copy, Debug)]
pub(in crate::copies) struct Resemblance {
    pub pose: Pose,
    /// Whether a cell or two differ far more than the rest, as when something has moved or was added.
    pub differs_locally: bool,
}

impl Resemblance {
    /// It says nothing of pages, which the caller rules out.
    pub fn new(own: &Sketch, other: &Sketch, transforms: &[Transform]) -> Option<Resemblance> {
        Resemblance::within(1.0, own, other, transforms)
    }

    /// For a picture that has been extended by repeating its edges, to the framing that the other may have.
    pub fn of_extended(own: &Sketch, other: &Sketch, transforms: &[Transform]) -> Option<Resemblance> {
        Resemblance::within(MADE_UP, own, other, transforms)
    }

    fn within(slack: f32, own: &Sketch, other: &Sketch, transforms: &[Transform]) -> Option<Resemblance> {
        let (shape, other_shape) = (Shape::of_sketch(own, (0, 0)), Shape::of_sketch(other, (0, 0)));
        let shapes = [shape.transposed(), shape];
        let trims = if slack > 1.0 { &[][..] } else { &TRIMS };
        let windows =
            || [1.0].into_iter().chain(trims.iter().flat_map(|&kept| [kept, 1.0 / kept])).map(zoomed);
        let distance = |pose: Pose, kept| {
            let moves = Moves::of(pose.transform);
            1.0 - moves.combine(shapes[usize::from(!moves.swaps)].sums(&other_shape, pose.window, kept))
        };
        let plausible =
            own.guesses(other, transforms).into_iter().map(|guess| guess.pose.transform).collect_vec();
        let poses = iproduct!(plausible, windows()).map(|(transform, window)| Pose { transform, window });
        let (least, pose) =
            poses.map(|pose| (distance(pose, &ALL), pose)).min_by(|a, b| a.0.total_cmp(&b.0))?;
        let (off_axis, [texture, colours]) =
            (distance(pose, &OFF_AXIS), own.map_distances(other, pose.transform));
        let differs_locally = pose.window == Rect::WHOLE && has_outlier(own, other, pose.transform);
        let holds = least <= slack * SHAPES.0
            && off_axis <= slack * SHAPES.1
            && texture <= MAPS.0
            && colours <= MAPS.1;
        holds.then_some(Resemblance { pose, differs_locally })
    }
}

/// Whether most cells are as good as equal, and yet one is not.
fn has_outlier(own: &Sketch, other: &Sketch, transform: Transform) -> bool {
    /// The cell at this rank sets what is usual. The furthest is an outlier at this many levels, and this many times that.
    const OUTLIER: (usize, u16, u16) = (11, 2, 2);
    let landings = &LANDINGS[transform as usize];
    let differences =
        (0..16).map(|cell| u16::from(largest_difference(&own.cells[cell], &other.cells[landings[cell]])));
    let differences = differences.sorted().collect_vec();
    let usual = differences[OUTLIER.0];
    usual <= 2 && differences[15] > OUTLIER.1 + OUTLIER.2 * usual
}

impl Sketch {
    /// Whether it may be of a page, an icon or a plain colour, which a descriptor cannot stand for.
    pub fn may_be_a_document(&self) -> bool {
        /// The least deviation of a cell with texture, and how many cells have that in a photo.
        const TEXTURED: (u8, usize) = (3, 4);
        /// How far a cell of paper or of a dark screen is from the usual one, and how many such make a page.
        const PAPER: (u8, usize) = (12, 11);
        let textured =
            self.cells.iter().filter(|cell| cell[3..].iter().any(|&deviation| deviation >= TEXTURED.0));
        // Text takes a cell's mean away from the ground's by about its deviation, and gives it no colour.
        let grounds = [1, -1].map(|towards: i16| {
            self.cells.map(|cell| {
                std::array::from_fn::<_, 3, _>(|at| {
                    (i16::from(cell[at]) + towards * i16::from(cell[3 + at])).clamp(0, 255) as u8
                })
            })
        });
        let is_paper = |grounds: &[[u8; 3]; 16]| {
            grounds.iter().any(|usual| {
                grounds.iter().filter(|ground| largest_difference(*ground, usual) <= PAPER.0).count()
                    >= PAPER.1
            })
        };
        textured.count() < TEXTURED.1 || grounds.iter().any(is_paper)
    }
}

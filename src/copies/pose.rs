//! How one picture lies on another.

use crate::model::{Match, Record, Rect, Transform};

/// The query, once transformed, covers `window` of the stored picture.
///
/// The window reaches past the stored picture's edges where the query shows more than it does.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Pose {
    pub transform: Transform,
    pub window: Rect,
}

/// A part that lacks no more than this share of a picture is the whole of it, within the alignment's error.
const OVERHANG: f64 = 0.03;

impl Pose {
    pub fn whole(transform: Transform) -> Pose {
        Pose { transform, window: Rect::WHOLE }
    }

    /// How a part lies on its picture.
    pub fn onto(part: Rect) -> Pose {
        Pose { transform: Transform::None, window: part }
    }

    /// How the stored picture lies on the query.
    pub fn reversed(self) -> Pose {
        let transform = undo(self.transform);
        Pose { transform, window: moved(inverse(self.window), transform) }
    }

    /// How the query lies on a third picture, given how the stored one does.
    pub fn then(self, next: Pose) -> Pose {
        let (inner, outer) = (moved(self.window, next.transform), next.window);
        let (x, y) = (outer.x + inner.x * outer.width, outer.y + inner.y * outer.height);
        let window = Rect { x, y, width: inner.width * outer.width, height: inner.height * outer.height };
        // A cell on no axis of symmetry lands elsewhere under each transform.
        let landing = next.transform.cell(self.transform.cell((1, 0), 4), 4);
        let transform =
            Transform::ALL.into_iter().find(|both| both.cell((1, 0), 4) == landing).unwrap_or_default();
        Pose { transform, window }
    }

    /// The part of the stored picture that the query shows, unless that is all of it.
    pub fn part(self) -> Option<Rect> {
        Some(clipped(self.window)).filter(|&part| area(part) < 1.0 - OVERHANG)
    }

    pub fn into_match(self, record: Record, distance: f64) -> Match {
        let found = Match::new(record, distance, clipped(self.window), self.transform, None);
        Match { query_rect: self.reversed().part(), ..found }
    }
}

pub(super) fn area(rect: Rect) -> f64 {
    rect.width * rect.height
}

pub(super) fn shared_area(a: Rect, b: Rect) -> f64 {
    let shared =
        |a: f64, a_length: f64, b: f64, b_length: f64| ((a + a_length).min(b + b_length) - a.max(b)).max(0.0);
    shared(a.x, a.width, b.x, b.width) * shared(a.y, a.height, b.y, b.height)
}

/// The whole picture, in fractions of this part of it.
pub(super) fn inverse(part: Rect) -> Rect {
    let (width, height) = (1.0 / part.width, 1.0 / part.height);
    Rect { x: (0.0 - part.x) * width, y: (0.0 - part.y) * height, width, height }
}

/// The part of a rectangle that lies in the picture.
pub(super) fn clipped(rect: Rect) -> Rect {
    let (x, y) = (rect.x.clamp(0.0, 1.0), rect.y.clamp(0.0, 1.0));
    let (right, bottom) = ((rect.x + rect.width).clamp(x, 1.0), (rect.y + rect.height).clamp(y, 1.0));
    Rect { x, y, width: right - x, height: bottom - y }
}

/// The transform that undoes this one.
pub(super) fn undo(transform: Transform) -> Transform {
    match transform {
        Transform::Rotate90 => Transform::Rotate270,
        Transform::Rotate270 => Transform::Rotate90,
        its_own_inverse => its_own_inverse,
    }
}

/// Where a rectangle lands when its picture is transformed.
pub(super) fn moved(rect: Rect, transform: Transform) -> Rect {
    let mirrored = if transform.mirrors() { Rect { x: 1.0 - rect.x - rect.width, ..rect } } else { rect };
    let turn = |r: Rect, _| Rect { x: 1.0 - r.y - r.height, y: r.x, width: r.height, height: r.width };
    (0..transform.quarter_turns()).fold(mirrored, turn)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Node;

    #[test]
    fn rectangles_move_as_nodes_do() {
        for (transform, node) in itertools::iproduct!(Transform::ALL, Node::all_at(2)) {
            assert_eq!(moved(node.rect(), transform), transform.node(node).rect());
            assert_eq!(undo(transform).node(transform.node(node)), node);
        }
    }

    #[test]
    fn a_pose_and_its_reverse_cancel() {
        for transform in Transform::ALL {
            let pose = Pose { transform, window: Rect { x: 0.125, y: 0.5, width: 0.5, height: 0.25 } };
            assert_eq!(pose.then(pose.reversed()), Pose::whole(Transform::None));
        }
    }
}

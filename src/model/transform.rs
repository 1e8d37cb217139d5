//! The eight ways to turn and mirror a picture.

use std::fmt;

use serde::{Serialize, Serializer};

use super::Node;

/// An optional left-to-right mirror, followed by clockwise quarter turns.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[allow(missing_docs, reason = "the names say it all")]
pub enum Transform {
    #[default]
    None,
    Rotate90,
    Rotate180,
    Rotate270,
    Mirror,
    MirrorRotate90,
    MirrorRotate180,
    MirrorRotate270,
}

impl Transform {
    /// Every transform, the identity first.
    pub const ALL: [Transform; 8] = [
        Transform::None,
        Transform::Rotate90,
        Transform::Rotate180,
        Transform::Rotate270,
        Transform::Mirror,
        Transform::MirrorRotate90,
        Transform::MirrorRotate180,
        Transform::MirrorRotate270,
    ];

    pub(crate) fn mirrors(self) -> bool {
        self >= Transform::Mirror
    }

    pub(crate) fn quarter_turns(self) -> u8 {
        self as u8 % 4
    }

    /// Where the cell at `(x, y)` of a square grid lands.
    pub(crate) fn cell(self, (x, y): (u32, u32), side: u32) -> (u32, u32) {
        let start = (if self.mirrors() { side - 1 - x } else { x }, y);
        (0..self.quarter_turns()).fold(start, |(x, y), _| (side - 1 - y, x))
    }

    /// Where a quadrant lands.
    pub(crate) fn node(self, node: Node) -> Node {
        let (x, y) = self.cell(node.cell(), node.side());
        Node::from_cell(node.level(), x, y)
    }
}

impl fmt::Display for Transform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Transform::None => "none",
            Transform::Rotate90 => "rotate90",
            Transform::Rotate180 => "rotate180",
            Transform::Rotate270 => "rotate270",
            Transform::Mirror => "mirror",
            Transform::MirrorRotate90 => "mirror-rotate90",
            Transform::MirrorRotate180 => "mirror-rotate180",
            Transform::MirrorRotate270 => "mirror-rotate270",
        })
    }
}

impl Serialize for Transform {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

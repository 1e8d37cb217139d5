//! Quadtree nodes and the part of a picture that each one covers.

use std::fmt;
use std::str::FromStr;

use itertools::Itertools;
use serde::{Serialize, Serializer};

use super::text::items;
use crate::error::{Error, Result, invalid};

/// The parts of a picture that have names, and their nodes.
const NAMED: [(&str, &[&str]); 10] = [
    ("top", &["00", "01"]),
    ("bottom", &["02", "03"]),
    ("left", &["00", "02"]),
    ("right", &["01", "03"]),
    ("top-left", &["00"]),
    ("top-right", &["01"]),
    ("bottom-left", &["02"]),
    ("bottom-right", &["03"]),
    ("centre", &["003", "012", "021", "030"]),
    ("center", &["003", "012", "021", "030"]),
];

fn named(text: &str) -> Option<&'static [&'static str]> {
    NAMED.iter().find(|(name, _)| name.eq_ignore_ascii_case(text.trim())).map(|(_, nodes)| *nodes)
}

/// A quadrant: `0` is the whole picture, and the children of `k` are `k0` to `k3` (NW, NE, SW, SE).
///
/// In text, `top-left`, `top-right`, `bottom-left` and `bottom-right` stand for `00` to `03`.
/// Nodes sort as arrays list them: level by level.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Node {
    level: u8,
    index: u16,
}

impl Node {
    /// The whole picture.
    pub const ROOT: Node = Node { level: 0, index: 0 };

    /// The most levels that a quadtree may have.
    pub(crate) const MAX_LEVELS: u8 = 5;

    /// The nodes of a list such as `000,03` or `left,centre`. Besides nodes, it may hold `top`,
    /// `bottom`, `left`, `right` and `centre`, in any case. Named parts may overlap the others.
    ///
    /// # Errors
    /// [`Error::Invalid`], naming the item that is neither.
    pub fn parse_region(list: &str) -> Result<Vec<Node>> {
        let texts = items(list).flat_map(|item| named(item).map_or_else(|| vec![item], <[_]>::to_vec));
        let nodes = texts.map(Node::from_str).collect::<Result<Vec<_>>>()?;
        if items(list).all(|item| named(item).is_none()) {
            return Ok(nodes);
        }
        let is_outermost = |node: &Node| !nodes.iter().any(|other| other != node && other.contains(*node));
        Ok(nodes.iter().copied().filter(is_outermost).unique().collect())
    }

    /// The depth below the root.
    pub fn level(self) -> u8 {
        self.level
    }

    /// The part of the picture that this node covers.
    pub fn rect(self) -> Rect {
        let (x, y) = self.cell();
        let size = 1.0 / f64::from(self.side());
        Rect { x: f64::from(x) * size, y: f64::from(y) * size, width: size, height: size }
    }

    /// The position among the nodes of its level.
    pub(crate) fn index(self) -> usize {
        self.index.into()
    }

    pub(crate) fn count_at(level: u8) -> usize {
        1 << (2 * level)
    }

    pub(crate) fn all_at(level: u8) -> impl Iterator<Item = Node> + Clone {
        (0..Node::count_at(level) as u16).map(move |index| Node { level, index })
    }

    /// How many cells lie along one edge of this node's grid.
    pub(crate) fn side(self) -> u32 {
        1 << self.level
    }

    /// The column and row on this node's grid.
    pub(crate) fn cell(self) -> (u32, u32) {
        let index = u32::from(self.index);
        let axis = |bits: u32| (0..self.level).map(|i| (bits >> (2 * i) & 1) << i).sum();
        (axis(index), axis(index >> 1))
    }

    pub(crate) fn from_cell(level: u8, x: u32, y: u32) -> Node {
        let index: u32 = (0..level).map(|i| ((x >> i & 1) | (y >> i & 1) << 1) << (2 * i)).sum();
        Node { level, index: index as u16 }
    }

    /// Whether `other` is this node or lies below it.
    pub(crate) fn contains(self, other: Node) -> bool {
        other.level >= self.level && other.index >> (2 * (other.level - self.level)) == self.index
    }

    /// The node that `inner` names when this quadrant is taken as a whole picture.
    pub(crate) fn join(self, inner: Node) -> Node {
        let index = self.index << (2 * inner.level) | inner.index;
        Node { level: self.level + inner.level, index }
    }

    /// The weight of this node unless a query gives another: its share of the picture's area.
    pub(crate) fn default_weight(self) -> f64 {
        1.0 / Node::count_at(self.level) as f64
    }
}

impl FromStr for Node {
    type Err = Error;

    fn from_str(text: &str) -> Result<Node> {
        let text = match named(text) {
            Some(&[node]) => node,
            Some(nodes) => {
                let (name, nodes) = (text.trim(), nodes.join(", "));
                return Err(invalid!(
                    "{name} is several nodes ({nodes}), and one is needed here, such as top-left"
                ));
            }
            None => text.trim(),
        };
        let digits = text.strip_prefix('0').filter(|digits| {
            digits.len() < Node::MAX_LEVELS.into() && digits.bytes().all(|d| (b'0'..=b'3').contains(&d))
        });
        let digits = digits.ok_or_else(|| {
            invalid!(
                "{text:?} is not a node: write 0, then up to four digits from 0 to 3, as in 031, or a name \
                 such as left, top-right or centre"
            )
        })?;
        let index = digits.bytes().fold(0, |index, digit| index << 2 | u16::from(digit - b'0'));
        Ok(Node { level: digits.len() as u8, index })
    }
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digit = |i: u8| char::from(b'0' + (self.index >> (2 * i) & 3) as u8);
        f.pad(&(0..=self.level).rev().map(digit).collect::<String>())
    }
}

impl Serialize for Node {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// A part of an upright picture, in fractions of its size. It serialises as `[x, y, width, height]`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rect {
    /// The left edge.
    pub x: f64,
    /// The top edge.
    pub y: f64,
    /// The width.
    pub width: f64,
    /// The height.
    pub height: f64,
}

impl Rect {
    /// The whole picture.
    pub const WHOLE: Rect = Rect { x: 0.0, y: 0.0, width: 1.0, height: 1.0 };

    /// The smallest rectangle that holds both.
    pub(crate) fn union(self, other: Rect) -> Rect {
        let (x, y) = (self.x.min(other.x), self.y.min(other.y));
        let width = (self.x + self.width).max(other.x + other.width) - x;
        let height = (self.y + self.height).max(other.y + other.height) - y;
        Rect { x, y, width, height }
    }
}

impl Serialize for Rect {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        [self.x, self.y, self.width, self.height].serialize(serializer)
    }
}

/// A named part of several nodes gives each of them the value.
pub(crate) fn by_node<T: Copy>(
    list: &str,
    what: &str,
    parse: impl Fn(&str) -> Result<T>,
) -> Result<Vec<(Node, T)>> {
    let mut all = Vec::new();
    for (part, value) in super::text::pairs(list) {
        let value = value.filter(|_| !part.is_empty());
        let value = value.ok_or_else(|| invalid!("{part:?} is not of the form NODE={what}"))?;
        let (nodes, value) = (Node::parse_region(part)?, parse(value)?);
        all.extend(nodes.into_iter().map(|node| (node, value)));
    }
    Ok(all)
}

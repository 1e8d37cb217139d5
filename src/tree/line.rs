//! A line: one cluster of one keyspace, and the value that sled stores.

use serde::{Deserialize, Serialize};

use super::points::Space;
use super::{Keyspace, postings};
use crate::error::Result;
use crate::kernel::Minkowski;
use crate::model::Content;
use crate::store::{Row, codec};

/// The smallest and the largest value of each component.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Corners {
    #[serde(with = "serde_bytes")]
    pub low: Vec<u8>,
    #[serde(with = "serde_bytes")]
    pub high: Vec<u8>,
}

impl Corners {
    pub fn empty(dims: usize) -> Corners {
        Corners { low: vec![u8::MAX; dims], high: vec![0; dims] }
    }

    #[inline]
    pub fn widen(&mut self, vector: &[u8]) {
        for ((low, high), &value) in self.low.iter_mut().zip(&mut self.high).zip(vector) {
            (*low, *high) = (value.min(*low), value.max(*high));
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Line {
    /// The mean of the node's own vectors when the line was made.
    #[serde(with = "serde_bytes")]
    pub centroid: Vec<u8>,
    /// The default distance from the centroid to its furthest vector, rounded up.
    pub radius: f32,
    /// One for each of the keyspace's contents.
    pub boxes: Vec<Corners>,
    #[serde(with = "serde_bytes")]
    pub postings: Vec<u8>,
}

impl Line {
    /// The tightest line around these ascending rows. `minkowski` is the default one.
    pub fn enclose(space: &Space, minkowski: &Minkowski, rows: &[Row]) -> Result<Line> {
        let dims = space.keyspace.dims;
        let (mut sums, mut buffer) = (vec![rows.len() as u64 / 2; dims], vec![0; dims]);
        for &row in rows {
            let vector = space.of(Content::Vector).get(row, &mut buffer)?;
            sums.iter_mut().zip(vector).for_each(|(sum, &value)| *sum += u64::from(value));
        }
        let mut line = Line {
            centroid: sums.iter().map(|sum| (sum / rows.len() as u64) as u8).collect(),
            radius: 0.0,
            boxes: vec![Corners::empty(dims); space.points.len()],
            postings: postings::encode(rows),
        };
        line.widen(space, minkowski, rows)?;
        Ok(line)
    }

    /// Grows the boxes and the radius to hold these rows.
    pub fn widen(&mut self, space: &Space, minkowski: &Minkowski, rows: &[Row]) -> Result<()> {
        let mut buffer = vec![0; space.keyspace.dims];
        for (&content, corners) in space.keyspace.contents().iter().zip(&mut self.boxes) {
            for &row in rows {
                let vector = space.of(content).get(row, &mut buffer)?;
                corners.widen(vector);
                if content == Content::Vector {
                    self.radius =
                        self.radius.max((minkowski.distance(&self.centroid, vector) as f32).next_up());
                }
            }
        }
        Ok(())
    }

    pub fn encode(&self) -> Vec<u8> {
        codec::seal(codec::encode(self))
    }

    pub fn decode(keyspace: Keyspace, bytes: &[u8]) -> Result<Line, String> {
        let line: Line = codec::decode(codec::unseal(bytes)?)?;
        let vectors =
            || line.boxes.iter().flat_map(|corners| [&corners.low, &corners.high]).chain([&line.centroid]);
        let fits = line.boxes.len() == keyspace.contents().len()
            && vectors().all(|vector| vector.len() == keyspace.dims);
        if fits { Ok(line) } else { Err("a line does not fit its keyspace".to_owned()) }
    }
}

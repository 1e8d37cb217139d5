//! The vectors that one keyspace clusters and boxes, by row.

use std::ops::Range;

use super::Keyspace;
use crate::error::Result;
use crate::model::{Content, Node};
use crate::store::{ColumnReader, Row, View};

/// The most memory that one keyspace's copy of a column may take.
const LOAD_BYTES: usize = 96 << 20;

/// One node's vectors or summaries.
pub(super) struct Points<'a> {
    pub dims: usize,
    node: Node,
    locate: Box<dyn Fn(Row) -> (ColumnReader<'a>, u32) + Sync + 'a>,
    /// The vectors of the rows from `first` on, side by side, which is much quicker to read at random; or empty.
    loaded: Vec<u8>,
    first: Row,
}

impl Points<'_> {
    /// The vector of a row, perhaps by way of `buffer`.
    #[inline]
    pub fn get<'b>(&'b self, row: Row, buffer: &'b mut [u8]) -> Result<&'b [u8]> {
        if self.loaded.is_empty() {
            let (reader, row) = (self.locate)(row);
            reader.vector(row, self.node, buffer)?;
            return Ok(buffer);
        }
        Ok(&self.loaded[(row - self.first) as usize * self.dims..][..self.dims])
    }

    /// The vectors of these rows, side by side.
    pub fn gather(&self, rows: &[Row]) -> Result<Vec<u8>> {
        let (mut vectors, mut buffer) = (Vec::with_capacity(rows.len() * self.dims), vec![0; self.dims]);
        for &row in rows {
            vectors.extend_from_slice(self.get(row, &mut buffer)?);
        }
        Ok(vectors)
    }
}

/// A keyspace's points, one set for each of its contents.
pub(super) struct Space<'a> {
    pub keyspace: Keyspace,
    pub points: Vec<Points<'a>>,
}

impl<'a> Space<'a> {
    /// Reads from the store as it goes.
    fn mapped(view: &'a View, keyspace: Keyspace) -> Space<'a> {
        let points = keyspace.contents().iter().map(|&content| Points {
            dims: keyspace.dims,
            node: keyspace.node,
            locate: Box::new(view.column(keyspace.column(content))),
            loaded: Vec::new(),
            first: 0,
        });
        Space { keyspace, points: points.collect() }
    }

    /// Copies the points of some rows into memory if they fit, which suits work on all of those and no others.
    pub fn loaded(view: &'a View, keyspace: Keyspace, rows: Range<Row>) -> Result<Space<'a>> {
        let mut space = Space::mapped(view, keyspace);
        let (dims, mut room) = (keyspace.dims, LOAD_BYTES);
        let bytes = rows.len() * dims;
        let clustered_first = [keyspace.clusters].into_iter().chain(keyspace.contents().iter().copied());
        for content in clustered_first {
            let points = &mut space.points[content as usize];
            if points.loaded.is_empty() && bytes <= room {
                room -= bytes;
                (points.loaded, points.first) = (vec![0; bytes], rows.start);
                let mut out = points.loaded.chunks_exact_mut(dims);
                for part in &view.parts {
                    let reader = part.segment.column(keyspace.column(content));
                    (rows.start.max(part.first)..rows.end.min(part.end()))
                        .zip(&mut out)
                        .try_for_each(|(row, out)| reader.vector(row - part.first, keyspace.node, out))?;
                }
            }
        }
        Ok(space)
    }

    pub fn of(&self, content: Content) -> &Points<'a> {
        &self.points[content as usize]
    }

    pub fn clustered(&self) -> &Points<'a> {
        self.of(self.keyspace.clusters)
    }
}

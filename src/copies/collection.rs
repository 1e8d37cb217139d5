//! The stored pictures, as copy detection reads them.

use super::cosines::{FLATNESS, transposed, unit};
use super::sketch::Sketch;
use crate::error::{Result, invalid};
use crate::kernel::{MOMENTS, coefficient, correlated};
use crate::model::tile::{LANES, lanes};
use crate::model::{Builtin, Column, Content, Descriptor, Prefix, Record};
use crate::search::Source;
use crate::store::{ColumnReader, Row, RowSet};

/// The correlation of plain `shape` vectors below which a scan does not sketch a row. Edits leave more.
const WORTH_SKETCHING: f32 = 0.5;

/// The live rows under some prefixes, and the features that tell copies.
pub(super) struct Collection<'a> {
    pub source: Source<'a>,
    /// The position of `colour` in the schema.
    pub colour: usize,
    /// The level of `colour` that sketches are made from.
    pub level: u8,
    /// For each segment, that level, and the root's `shape`.
    columns: Vec<(ColumnReader<'a>, Option<ColumnReader<'a>>)>,
    has_shape: bool,
    only: Option<std::sync::Arc<RowSet>>,
}

impl<'a> Collection<'a> {
    /// With no prefixes, it is every picture.
    pub fn new(source: Source<'a>, prefixes: &[Prefix]) -> Result<Collection<'a>> {
        let schema = source.view.schema();
        let at = |builtin: Builtin, level: u8| {
            let feature = schema.position(builtin.name()).ok()?;
            schema.features()[feature].levels().contains(&level).then_some(Column::new(
                feature,
                level,
                Content::Vector,
            ))
        };
        let colour = at(Builtin::Colour, 2).or_else(|| at(Builtin::Colour, 1));
        let colour = colour.ok_or_else(|| {
            invalid!("copies and crops need the feature colour at level 1 or 2, which this database lacks")
        })?;
        let shape = at(Builtin::Shape, 0);
        let segments = source.view.parts.iter().map(|part| &part.segment);
        Ok(Collection {
            source,
            colour: colour.feature,
            level: colour.level,
            columns: segments
                .map(|segment| (segment.column(colour), shape.map(|shape| segment.column(shape))))
                .collect(),
            has_shape: shape.is_some(),
            only: source.view.rows_under(prefixes)?,
        })
    }

    pub fn len(&self) -> usize {
        self.only.as_ref().map_or(self.source.view.len(), |only| only.len())
    }

    pub fn contains(&self, row: Row) -> bool {
        self.only.as_ref().map_or_else(|| !self.source.view.removed.contains(row), |only| only.contains(row))
    }

    pub fn rows(&self) -> impl Iterator<Item = Row> {
        let all = self.only.is_none().then(|| self.source.view.live_rows());
        self.only.iter().flat_map(|only| only.iter()).chain(all.into_iter().flatten())
    }

    /// The highest frequency of the shape that a sketch knows well.
    pub fn highest_frequency(&self) -> usize {
        if self.has_shape { 6 } else { 4 }
    }

    pub fn record(&self, row: Row) -> Result<Record> {
        self.source.view.stored(row)?.record()
    }

    pub fn sketch(&self, row: Row) -> Result<Sketch> {
        let position = self.source.view.part_of(row);
        let (row, (colour, shape)) = (row - self.source.view.parts[position].first, &self.columns[position]);
        let (mut cells, mut cosines) = ([0; 16 * MOMENTS], [0; 63]);
        let cells = &mut cells[..MOMENTS << (2 * self.level)];
        colour.row(row, cells)?;
        shape.map(|shape| shape.row(row, &mut cosines)).transpose()?;
        Ok(Sketch::new(cells, shape.map(|_| &cosines)))
    }

    fn shape_of<'d>(&self, descriptor: &'d Descriptor) -> Result<Option<&'d [u8; 63]>> {
        let spec =
            self.has_shape.then(|| self.source.view.schema().feature(Builtin::Shape.name())).transpose()?;
        Ok(spec.map(|spec| descriptor.bytes(spec)).transpose()?.and_then(<[u8]>::first_chunk))
    }

    /// The sketch of a descriptor that is not stored.
    pub fn sketch_of(&self, descriptor: &Descriptor) -> Result<Sketch> {
        let spec = &self.source.view.schema().features()[self.colour];
        let cells = &descriptor.bytes(spec)?[spec.level_start(self.level)..spec.level_start(self.level + 1)];
        Ok(Sketch::new(cells, self.shape_of(descriptor)?))
    }

    /// The rows whose shape is at all like this descriptor's under some transform. It scans `shape`.
    pub fn resembling(&self, descriptor: &Descriptor) -> Result<Vec<Row>> {
        let Some(shape) = self.shape_of(descriptor)? else {
            return Ok(self.rows().collect());
        };
        let mut probe = [[0.0; 8]; 8];
        probe.as_flattened_mut()[1..].copy_from_slice(&shape.map(coefficient));
        let probes = [unit(probe), unit(transposed(&probe))];
        let mut rows = Vec::new();
        for (part, (_, column)) in self.source.view.parts.iter().zip(&self.columns) {
            let tiles = column.map(|column| column.section.read_all()).transpose()?.unwrap_or_default();
            for (tile, first) in tiles.as_chunks().0.iter().zip((part.first..part.end()).step_by(LANES)) {
                let near = lanes(correlated(self.source.cpu, tile, &probes, FLATNESS, WORTH_SKETCHING));
                rows.extend(
                    near.map(|lane| first + lane as Row)
                        .filter(|&row| row < part.end() && self.contains(row)),
                );
            }
        }
        Ok(rows)
    }
}

//! The stored pictures, as copy detection reads them.

use std::ops::Range;

use super::sketch::Sketch;
use crate::copies::kernel::MOMENTS;
use crate::error::{Result, invalid};
use crate::filter::{Clause, Filter};
use crate::model::tile::LANES;
use crate::model::{Builtin, Column, Content, Descriptor, Record};
use crate::search::{Query, Source};
use crate::store::{ColumnReader, Eligible, Row};

/// The rows that pass a filter, and the features that tell copies.
pub(in crate::copies) struct Collection<'a> {
    pub source: Source<'a>,
    /// The position of `colour` in the schema.
    pub colour: usize,
    /// The level of `colour` that sketches are made from.
    pub level: u8,
    /// For each segment, that level, and the root's `shape`.
    columns: Vec<(ColumnReader<'a>, Option<ColumnReader<'a>>)>,
    pub has_shape: bool,
    filter: Filter,
    pub eligible: Eligible<'a>,
}

impl<'a> Collection<'a> {
    pub fn new(source: Source<'a>, filter: Filter) -> Result<Collection<'a>> {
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
            invalid!(Schema: "copies and crops need the feature colour at level 1 or 2, which this database lacks; `alter` adds it")
        })?;
        let shape = at(Builtin::Shape, 0);
        let features = [Some(colour), shape].into_iter().flatten().map(|column| column.feature);
        let segments = source.view.parts.iter().map(|part| &part.segment);
        Ok(Collection {
            source,
            colour: colour.feature,
            level: colour.level,
            columns: segments
                .map(|segment| (segment.column(colour), shape.map(|shape| segment.column(shape))))
                .collect(),
            has_shape: shape.is_some(),
            eligible: source.view.eligible(&filter, &features.collect::<Vec<_>>(), source.cpu)?.told(),
            filter,
        })
    }

    /// A query by `colour` among these pictures.
    pub fn restrict(&self, query: Query) -> Query {
        let shape = self.has_shape.then(|| Clause::Having(Builtin::Shape.name().to_owned()));
        let filter = shape.into_iter().fold(self.filter.clone(), Filter::and);
        query
            .by(Builtin::Colour.name(), 1.0)
            .filter(filter.and(Clause::Having(Builtin::Colour.name().to_owned())))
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

    /// Each segment's rows and its tiles of `shape`, of which the last may have lanes to spare.
    pub(super) fn shape_tiles(&self) -> impl Iterator<Item = Result<(Range<Row>, &[[u8; 63 * LANES]])>> {
        self.source.view.parts.iter().zip(&self.columns).map(|(part, (_, column))| {
            let tiles = column.map(|column| column.section.read_all()).transpose()?.unwrap_or_default();
            Ok((part.first..part.end(), tiles.as_chunks().0))
        })
    }
}

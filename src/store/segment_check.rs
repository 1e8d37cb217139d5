//! Checking a segment.

use super::Segment;
use super::attribute_writer::AttributeWriter;
use crate::error::Result;
use crate::model::{Content, Node};

impl Segment {
    /// Checks every byte, the order of the keys, and that what is derived follows from its source.
    pub fn verify(&self) -> Result<()> {
        self.file().check_all()?;
        self.failures().map(drop)?;
        let (mut previous, mut attributes): (&[u8], _) = (&[], AttributeWriter::default());
        for rank in 0..self.meta.records {
            let stored = self.ranked(rank)?;
            let record = self.stored(stored.slot)?.record()?;
            if stored.key <= previous || record.key.as_bytes() != stored.key {
                return Err(self.damaged("its keys are out of order"));
            }
            attributes
                .add(stored.slot, &record)
                .map_err(|name| self.damaged(format_args!("{name} has two types")))?;
            previous = stored.key;
        }
        if self.has_attribute_columns() {
            self.verify_attributes(attributes)?;
        }
        let amended = self.amendments().map(|slot| self.amended_row(slot)).collect::<Result<Vec<_>>>()?;
        if !amended.is_sorted_by(|a, b| a < b) || self.numbers()? != self.find_numbers()? {
            return Err(self.damaged("its lists of rows and numbers do not fit its records"));
        }
        let (mut found, mut expected) = (Vec::new(), Vec::new());
        for row in 0..self.meta.rows {
            let descriptor = self.descriptor(row)?;
            for &(column, _) in self.columns.iter().filter(|(column, _)| column.content == Content::Summary) {
                let spec = &self.schema.features()[column.feature];
                let Some(bytes) = descriptor.get(spec.name()) else { continue };
                found.resize(Node::count_at(column.level) * spec.dims(), 0);
                expected.resize(found.len(), 0);
                self.column(column).row(row, &mut found)?;
                column.fill(spec, bytes, &mut expected);
                if found != expected {
                    return Err(
                        self.damaged(format_args!("the summary of row {row} does not fit its vectors"))
                    );
                }
            }
        }
        Ok(())
    }

    fn verify_attributes(&self, expected: AttributeWriter) -> Result<()> {
        let mut stored = self.meta.attributes.iter();
        for (meta, bytes) in expected.finish(self.amendments().end) {
            let found = self.attribute(&meta.name).map(|column| column.section.read_all()).transpose()?;
            if stored.next() != Some(&meta) || found != Some(&bytes) {
                return Err(
                    self.damaged(format_args!("its column of {:?} does not fit its records", meta.name))
                );
            }
        }
        stored
            .next()
            .map_or(Ok(()), |extra| Err(self.damaged(format_args!("no record has its {:?}", extra.name))))
    }
}

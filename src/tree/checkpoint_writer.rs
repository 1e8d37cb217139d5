//! Writing a checkpoint, one keyspace after another.

use std::ops::Range;

use super::Keyspace;
use super::checkpoint::Meta;
use super::line::{Corners, Line};
use crate::error::Result;
use crate::model::Content;
use crate::model::tile::{self, LANES};
use crate::store::{Disk, FileEntry, PagedWriter, Row};

pub(super) struct CheckpointWriter<'a> {
    file: PagedWriter<'a>,
    lines: Vec<u32>,
}

impl<'a> CheckpointWriter<'a> {
    pub fn create(disk: &'a Disk, number: u64) -> Result<CheckpointWriter<'a>> {
        let file = PagedWriter::create(disk, disk.folder.checkpoint(number), number)?;
        Ok(CheckpointWriter { file, lines: Vec::new() })
    }

    /// Adds the next keyspace, which has at least one line.
    pub fn keyspace(&mut self, keyspace: Keyspace, lines: &[Line]) -> Result<()> {
        let dims = keyspace.dims;
        for content in [Content::Vector, Content::Summary] {
            let boxes: Vec<_> = lines.iter().filter_map(|line| line.boxes.get(content as usize)).collect();
            self.tiers(dims, &boxes)?;
            self.file.end_section()?;
        }
        for lines in lines.chunks(LANES) {
            self.file.write(&tile::pack(dims, lines.iter().map(|line| &line.centroid[..])))?;
            let radii: [_; LANES] =
                std::array::from_fn(|lane| lines.get(lane).map_or(0.0, |line| line.radius).to_le_bytes());
            self.file.write(radii.as_flattened())?;
        }
        self.file.end_section()?;
        let mut offset = 0_u64;
        for len in std::iter::once(0).chain(lines.iter().map(|line| line.postings.len())) {
            offset += len as u64;
            self.file.write(&offset.to_le_bytes())?;
        }
        self.file.end_section()?;
        lines.iter().try_for_each(|line| self.file.write(&line.postings))?;
        self.lines.push(lines.len() as u32);
        self.file.end_section()
    }

    /// Writes these boxes, then the tiers above them.
    fn tiers(&mut self, dims: usize, boxes: &[&Corners]) -> Result<()> {
        let mut above = Vec::new();
        for group in boxes.chunks(LANES) {
            self.file.write(&tile::pack(dims, group.iter().map(|corners| &corners.low[..])))?;
            self.file.write(&tile::pack(dims, group.iter().map(|corners| &corners.high[..])))?;
            let mut around = Corners::empty(dims);
            group
                .iter()
                .flat_map(|corners| [&corners.low, &corners.high])
                .for_each(|corner| around.widen(corner));
            above.push(around);
        }
        if above.len() > 1 { self.tiers(dims, &above.iter().collect::<Vec<_>>()) } else { Ok(()) }
    }

    pub fn finish(self, rows: Range<Row>) -> Result<FileEntry> {
        self.file.finish(&Meta { rows, lines: self.lines })
    }
}

//! Gathering candidate rows into blocks, without those that are removed or filtered out.

use std::ops::Range;

use crate::kernel::Block;
use crate::model::tile::LANES;
use crate::store::{Eligible, Row, View};

const BLOCK: Row = LANES as Row;

pub(super) struct Batch<'a> {
    view: &'a View,
    pub eligible: &'a Eligible<'a>,
    /// For each segment.
    blocks: Vec<Vec<Block>>,
    /// The position and rows of the segment that got the last rows, and mostly gets the next.
    recent: (usize, Range<Row>),
}

impl<'a> Batch<'a> {
    pub fn new(view: &'a View, eligible: &'a Eligible<'a>) -> Batch<'a> {
        let recent = (0, 0..view.first_of(1));
        Batch { view, eligible, blocks: vec![Vec::new(); view.parts.len()], recent }
    }

    #[inline(always)]
    pub fn add(&mut self, rows: Range<Row>) {
        let (position, Range { start: first, end }) = self.recent;
        let start = rows.start.wrapping_sub(first);
        match rows.end.saturating_sub(rows.start) {
            0 => {}
            _ if rows.start < first || rows.end > end => self.add_anywhere(rows),
            1 => self.blocks[position].push(Block::new(start / BLOCK, 1 << (start % BLOCK))),
            len => push(&mut self.blocks[position], start..start + len),
        }
    }

    /// As [`Batch::add`], for a long stretch. Where few rows pass, it steps over the rest 64 at a time.
    pub fn add_scanned(&mut self, rows: Range<Row>) {
        if self.eligible.len() >= self.view.rows() as usize / LANES {
            return self.add(rows);
        }
        for (part, blocks) in self.view.parts.iter().zip(&mut self.blocks) {
            let own = |row: Row| row.clamp(part.first, part.end()) - part.first;
            let (start, end) = (own(rows.start), own(rows.end));
            for first in (start / 64 * 64..end).step_by(64).filter(|_| start < end) {
                let mut passing = self.eligible.sixty_four(part.first + first);
                if passing != 0 {
                    passing &= u64::MAX << start.saturating_sub(first)
                        & u64::MAX >> (first + 64).saturating_sub(end);
                    let len = blocks.len();
                    // Written without a branch for each, which could not be predicted.
                    let (mut four, mut count) = ([Block::new(0, 0); 4], 0);
                    for quarter in 0..4 {
                        let mask = (passing >> (BLOCK * quarter)) as u16;
                        four[count % 4] = Block::new(first / BLOCK + quarter, mask);
                        count += usize::from(mask != 0);
                    }
                    blocks.extend(four);
                    blocks.truncate(len + count);
                }
            }
        }
    }

    fn add_anywhere(&mut self, mut rows: Range<Row>) {
        while !rows.is_empty() {
            let position = self.view.part_of(rows.start);
            let part = &self.view.parts[position];
            let end = part.end().min(rows.end);
            push(&mut self.blocks[position], rows.start - part.first..end - part.first);
            (rows.start, self.recent) = (end, (position, part.first..part.end()));
        }
    }

    /// One segment's blocks. The list should come back to [`Batch::recycle`].
    pub fn take(&mut self, position: usize) -> Vec<Block> {
        let (mut blocks, first) =
            (std::mem::take(&mut self.blocks[position]), self.view.parts[position].first);
        if !self.eligible.is_every_row() {
            blocks.retain_mut(|block| {
                block.mask &= self.eligible.sixty_four(first + block.index * BLOCK) as u16;
                block.mask != 0
            });
        }
        blocks
    }

    pub fn recycle(&mut self, position: usize, mut blocks: Vec<Block>) {
        blocks.clear();
        self.blocks[position] = blocks;
    }
}

/// Adds a segment's own rows, of which there is at least one.
fn push(blocks: &mut Vec<Block>, rows: Range<Row>) {
    let (first, last) = (rows.start / BLOCK, (rows.end - 1) / BLOCK);
    let (from, to) = (u16::MAX << (rows.start % BLOCK), u16::MAX >> (BLOCK - 1 - (rows.end - 1) % BLOCK));
    if first == last {
        return blocks.push(Block::new(first, from & to));
    }
    match blocks.last_mut() {
        Some(previous) if previous.index == first => previous.mask |= from,
        _ => blocks.push(Block::new(first, from)),
    }
    blocks.extend((first + 1..last).map(|index| Block::new(index, u16::MAX)));
    blocks.push(Block::new(last, to));
}

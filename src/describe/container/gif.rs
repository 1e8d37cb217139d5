//! The blocks of a GIF file.

use std::iter;

pub enum Block<'a> {
    /// A frame, by its left, top, width and height.
    Frame([u16; 4]),
    /// An extension's label, and its data as [`sub_blocks`] takes it.
    Extension(u8, &'a [u8]),
}

/// Yields each whole block before the trailer byte.
pub struct Blocks<'a> {
    /// The logical screen's width and height.
    pub screen: [u16; 2],
    /// What has not been yielded.
    pub rest: &'a [u8],
}

impl<'a> Blocks<'a> {
    pub fn of(file: &'a [u8]) -> Option<Blocks<'a>> {
        let (header, rest) = file.split_first_chunk::<13>()?;
        Some(Blocks { screen: words(&header[6..]), rest: rest.get(palette_bytes(header[10])..)? })
    }
}

impl<'a> Iterator for Blocks<'a> {
    type Item = Block<'a>;

    fn next(&mut self) -> Option<Block<'a>> {
        let (block, data) = match self.rest {
            [b'!', label, data @ ..] => (Block::Extension(*label, data), data),
            [b',', frame @ ..] => {
                let (header, rest) = frame.split_first_chunk::<9>()?;
                // The size of the first LZW code follows the palette.
                (Block::Frame(words(header)), rest.get(palette_bytes(header[8]) + 1..)?)
            }
            _ => return None,
        };
        let length: usize = sub_blocks(data).map(|part| 1 + part.len()).sum();
        self.rest = data[length..].strip_prefix(&[0])?;
        Some(block)
    }
}

/// The runs of up to 255 bytes that a block's data is cut into.
pub fn sub_blocks(mut data: &[u8]) -> impl Iterator<Item = &[u8]> {
    iter::from_fn(move || {
        let (&length, after) = data.split_first().filter(|(length, _)| **length > 0)?;
        let part;
        (part, data) = after.split_at_checked(length.into())?;
        Some(part)
    })
}

fn palette_bytes(flags: u8) -> usize {
    if flags & 0x80 == 0 { 0 } else { 6 << (flags & 7) }
}

fn words<const N: usize>(bytes: &[u8]) -> [u16; N] {
    std::array::from_fn(|index| u16::from_le_bytes(bytes.as_chunks().0[index]))
}

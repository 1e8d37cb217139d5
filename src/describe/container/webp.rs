//! The chunks of a WebP file.

const HEADER_BYTES: usize = 12;

/// Yields each whole chunk's type and data.
pub struct Chunks<'a> {
    /// What has not been yielded.
    pub rest: &'a [u8],
}

impl<'a> Chunks<'a> {
    pub fn of(file: &'a [u8]) -> Chunks<'a> {
        Chunks { rest: file.get(HEADER_BYTES..).unwrap_or_default() }
    }
}

impl<'a> Iterator for Chunks<'a> {
    type Item = (&'a [u8; 4], &'a [u8]);

    fn next(&mut self) -> Option<Self::Item> {
        let (kind, after) = self.rest.split_first_chunk()?;
        let (length, after) = after.split_first_chunk()?;
        let (data, after) = after.split_at_checked(u32::from_le_bytes(*length) as usize)?;
        self.rest = after.get(data.len() % 2..).unwrap_or_default();
        Some((kind, data))
    }
}

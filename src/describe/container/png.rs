//! The chunks of a PNG file.

const SIGNATURE_BYTES: usize = 8;

/// Yields each whole chunk's type and data, up to and with `IEND`. Checksums are not checked.
pub struct Chunks<'a> {
    /// What has not been yielded.
    pub rest: &'a [u8],
    pub ended: bool,
}

impl<'a> Chunks<'a> {
    pub fn of(file: &'a [u8]) -> Chunks<'a> {
        Chunks { rest: file.get(SIGNATURE_BYTES..).unwrap_or_default(), ended: false }
    }
}

impl<'a> Iterator for Chunks<'a> {
    type Item = (&'a [u8; 4], &'a [u8]);

    fn next(&mut self) -> Option<Self::Item> {
        let (length, after) = self.rest.split_first_chunk().filter(|_| !self.ended)?;
        let (kind, after) = after.split_first_chunk()?;
        let (data, after) = after.split_at_checked(u32::from_be_bytes(*length) as usize)?;
        self.rest = after.get(4..)?;
        self.ended = kind == b"IEND";
        Some((kind, data))
    }
}

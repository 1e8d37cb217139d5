//! The boxes of ISO base media files: HEIF, JPEG XL and CR3.

/// Yields each whole box's type and content.
pub struct Boxes<'a> {
    /// What has not been yielded.
    pub rest: &'a [u8],
}

impl<'a> Iterator for Boxes<'a> {
    type Item = (&'a [u8; 4], &'a [u8]);

    fn next(&mut self) -> Option<Self::Item> {
        let (length, after) = self.rest.split_first_chunk()?;
        let (kind, after) = after.split_first_chunk::<4>()?;
        let (start, end) = match u32::from_be_bytes(*length) {
            // Zero padding is not a box that runs to the end.
            0 if kind == &[0; 4] => return None,
            0 => (8, self.rest.len()),
            1 => (16, usize::try_from(u64::from_be_bytes(*after.first_chunk()?)).ok()?),
            length => (8, length as usize),
        };
        let content = self.rest.get(start..end)?;
        self.rest = &self.rest[end..];
        Some((kind, content))
    }
}

/// An EXIF block out of its box or item, where it follows the offset of its header.
#[cfg(any(feature = "avif", feature = "heic", feature = "jxl"))]
pub fn exif(boxed: &[u8]) -> &[u8] {
    let block =
        boxed.split_first_chunk().and_then(|(skip, rest)| rest.get(u32::from_be_bytes(*skip) as usize..));
    block.unwrap_or(boxed)
}

//! What a stored failure says of when to try its file again. It has that in place of the file's digest.

use xxhash_rust::xxh3::xxh3_128;

use crate::model::Failure;

/// Where the limit starts, after the hash of the release's name.
const LIMIT: usize = 12;

fn release() -> [u8; 16] {
    xxh3_128(concat!("quipdb ", env!("CARGO_PKG_VERSION")).as_bytes()).to_le_bytes()
}

impl Failure {
    /// `limit` is that on megapixels, if it is what refused the file.
    pub(super) fn mark(&mut self, limit: Option<u32>) {
        self.file.digest = release();
        self.file.digest[LIMIT..].copy_from_slice(&limit.unwrap_or(u32::MAX).to_le_bytes());
    }

    /// Another release may read the file.
    pub(super) fn is_of_this_release(&self) -> bool {
        self.file.digest[..LIMIT] == release()[..LIMIT]
    }

    pub(super) fn limit(&self) -> Option<u32> {
        let limit = u32::from_le_bytes(*self.file.digest.last_chunk()?);
        (self.is_of_this_release() && limit != u32::MAX).then_some(limit)
    }
}

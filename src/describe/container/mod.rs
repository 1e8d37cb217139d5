//! The framing of picture files: segments, chunks, boxes and directories, borrowed from the file's bytes.
//!
//! Decoders and [`Contents`](super::Contents) both start here. Nothing is decompressed, and
//! every walk ends within a number of steps that the file's length bounds.

#[cfg(any(feature = "avif", feature = "heic"))]
pub(super) mod av1;
pub(super) mod boxes;
pub(super) mod gif;
#[cfg(any(feature = "avif", feature = "heic"))]
pub(super) mod heif;
pub(super) mod ifd;
pub(super) mod jpeg;
pub(super) mod png;
pub(super) mod raw;
pub(super) mod tag;
pub(super) mod webp;

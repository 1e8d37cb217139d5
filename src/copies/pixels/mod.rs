//! Whether two pictures are related, judged on small renderings of both.
//!
//! A `Thumbnail` holds a picture and what lies inside its `frame`. Two are aligned (`align`), their
//! edges are compared whatever their tones (`structure`), and what still differs is sorted into kinds
//! (`changes`). Unless one says otherwise, the constants were tuned on the `tune` half of
//! `benches/copies`, with the edits that it calls `VERSIONS`.

mod align;
mod changes;
mod frame;
mod plane;
mod structure;
mod text;
mod thumbnail;

pub(super) use changes::Changes;
pub(super) use frame::surrounds;
pub(super) use structure::{Finding, overlap};
pub(super) use text::is_document;
pub(super) use thumbnail::Thumbnail;

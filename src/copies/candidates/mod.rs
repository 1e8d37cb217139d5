//! Which pictures may be related, from their descriptors alone.
//!
//! A `Sketch` compares whole pictures of about one framing, and is strict enough for millions. A `Shape`
//! also allows for crops and frames, and `neighbours` scans for the best few. Where there are no pixels
//! to settle a pair, `unverified` does. The constants were tuned on the `tune` half of `benches/copies`.

mod collection;
mod dct;
mod neighbours;
mod shape;
mod sketch;
mod unverified;

pub(super) use collection::Collection;
pub(super) use dct::{Moves, OF_CELLS, transposed};
pub(super) use neighbours::{MOST_SCANNED, Shapes, stored_neighbours};
pub(super) use shape::{Guess, Shape, zoomed};
pub(super) use sketch::Sketch;
pub(super) use unverified::{Resemblance, TRIMS};

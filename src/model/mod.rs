//! The nouns: nodes, schemas, descriptors, records, transforms and metrics. Nothing here does I/O.

mod builtin;
mod colour;
mod column;
mod descriptor;
mod feature;
mod key;
mod metric;
mod node;
mod record;
mod schema;
mod tally;
pub(crate) mod text;
pub(crate) mod tile;
mod transform;

pub(crate) use builtin::Builtin;
pub use colour::Colour;
pub(crate) use column::{Column, Content, summarise};
pub use descriptor::Descriptor;
pub use feature::{Component, FeatureSpec, Symmetry};
pub use key::{Key, Prefix};
pub use metric::Metric;
pub use node::{Node, Rect};
pub use record::{Entry, Failure, FileStamp, Match, Record, Sameness};
pub use schema::Schema;
pub use tally::Tally;
pub use transform::Transform;

//! The nouns: nodes, schemas, descriptors, records, transforms and metrics. Nothing here does I/O.

mod builtin;
mod colour;
mod column;
mod descriptor;
mod feature;
mod key;
mod metric;
mod node;
mod problem;
mod progress;
mod record;
mod schema;
mod system;
mod tally;
pub(crate) mod text;
pub(crate) mod tile;
mod transform;

pub(crate) use builtin::Builtin;
pub use colour::Colour;
pub(crate) use column::{Column, Content, summarise};
pub use descriptor::Descriptor;
pub use feature::{Component, FeatureSpec, Symmetry, check_scale, parse_range};
pub use key::{Key, Prefix};
pub use metric::Metric;
pub(crate) use node::by_node;
pub use node::{Node, Rect};
pub use problem::Problem;
pub(crate) use progress::{Callbacks, callback_setters, proceed};
pub use progress::{Event, Phase};
pub use record::{Entry, Failure, FileStamp, Match, Record, Sameness};
pub use schema::Schema;
pub use tally::Tally;
pub use transform::Transform;

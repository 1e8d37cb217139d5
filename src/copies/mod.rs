//! What [`Snapshot::duplicates`](crate::Snapshot::duplicates) returns, and what
//! [`Database::clean`](crate::Database::clean) takes. Unlike the rest of a search, these are heuristics.

// Two questions are asked apart. "Are these one picture?" wants recall: descriptors give `candidates`,
// and small renderings settle them (`pixels`). "May this file go?" wants certainty: the pictures are
// compared at full size (`resave`), and then all else that the files hold. `relation` joins the two,
// and `query`, `upload` and `groups` apply it. `crop` finds where one picture lies in another, and
// `clean` moves spare files away.

mod candidates;
pub(crate) mod clean;
mod colour;
mod crop;
pub(crate) mod distinct;
mod files;
mod groups;
mod kernel;
mod pixels;
mod pose;
mod query;
mod relation;
mod resave;
mod subject;
mod upload;

pub use clean::{CleanOptions, CleanOutcome, CleanPlan, CleanReport, CleanedFile};
pub(crate) use crop::least_crop;
pub(crate) use files::Loader;
pub(crate) use groups::duplicates;
pub use groups::{Duplicate, DuplicateOptions, Group};
pub(crate) use query::{passed_over, search};
pub(crate) use upload::{Guessed, Unsettled, Upload};

pub use crate::model::Sameness;

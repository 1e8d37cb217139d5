//! Carries out a plan: moves spare files away, and puts them back.
//!
//! A `plan` names the files, `check` decides whether each may go, and `destination` moves it, through
//! `transfer` or `trash`. The `journal` hears of a move before it is made. `Database::clean` takes
//! these steps a batch at a time, and changes the records.

pub(crate) mod check;
pub(crate) mod destination;
pub(crate) mod disk;
pub(crate) mod indexed;
pub(crate) mod journal;
mod options;
pub(crate) mod plan;
mod report;
pub(crate) mod surroundings;
mod system;
mod transfer;
mod trash;

pub use options::CleanOptions;
pub use plan::CleanPlan;
pub use report::{CleanOutcome, CleanReport, CleanedFile};

/// A step's outcome for one file. The error says why the file stays, and the run goes on.
pub(crate) type Verdict<T = ()> = Result<T, String>;

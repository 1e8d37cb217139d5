//! Hooks for quipdb's own tests. They are not part of the API.

use std::sync::Arc;

use super::policy::Task;
use super::{Database, Options, Snapshot};
use crate::error::Result;
pub use crate::kernel::Cpu;
pub use crate::store::{FileSystem, NewFile, RealFileSystem};

/// Sends every write of quipdb's own files through `fs`.
pub fn with_file_system(options: Options, fs: Arc<dyn FileSystem>) -> Options {
    Options { fs, ..options }
}

/// Makes maintenance due at this many rows, so that small databases go through all of it.
pub fn with_least_rows(options: Options, least_rows: u32) -> Options {
    Options { least_rows, ..options }
}

/// Runs the kernels on this instruction set.
pub fn with_cpu(snapshot: Snapshot, cpu: Cpu) -> Snapshot {
    Snapshot { cpu, ..snapshot }
}

/// Puts the committed rows on the last run's lines, if there is a run. `midway` is called again and again
/// while the job runs, and can commit or stop it.
pub fn insert_lines(database: &Database, midway: &(dyn Fn() -> Result<()> + Sync)) -> Result<()> {
    database.maintenance.force(Task::Insert, false, midway)
}

/// Re-clusters the committed rows, calling `midway` as [`insert_lines`] does.
pub fn recluster(database: &Database, midway: &(dyn Fn() -> Result<()> + Sync)) -> Result<()> {
    recluster_from(database, 0, midway)
}

/// As [`recluster`], for the rows from a run's on. Past the last run, it makes a new one of the tail.
pub fn recluster_from(
    database: &Database,
    run: usize,
    midway: &(dyn Fn() -> Result<()> + Sync),
) -> Result<()> {
    database.maintenance.force(Task::Recluster(run), false, midway)
}

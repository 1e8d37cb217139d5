//! Hooks for quipdb's own tests. They are not part of the API.

use std::sync::Arc;

use super::maintenance::Task;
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

/// Puts the committed rows on the lines, if there are lines. `midway` is called again and again
/// while the job runs, and can commit or stop it.
pub fn insert_lines(database: &Database, midway: &(dyn Fn() -> Result<()> + Sync)) -> Result<()> {
    database.maintenance.run(|| Some(Task::Insert), false, midway).map(drop)
}

/// Re-clusters the committed rows, calling `midway` as [`insert_lines`] does.
pub fn recluster(database: &Database, midway: &(dyn Fn() -> Result<()> + Sync)) -> Result<()> {
    database.maintenance.run(|| Some(Task::Recluster), false, midway).map(drop)
}

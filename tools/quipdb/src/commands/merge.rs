//! `quipdb merge`.

use std::path::PathBuf;

use anyhow::Result;
use quipdb::{Snapshot, Tally, frontend};

use crate::Status;
use crate::context::Context;

#[derive(clap::Args)]
pub struct Args {
    /// The databases to take records from. Under the same key, a later one wins
    #[arg(value_name = "DB", required = true)]
    sources: Vec<PathBuf>,
}

pub fn run(args: Args, context: &Context) -> Result<Status> {
    let sources = args.sources.iter().map(Snapshot::open).collect::<Result<Vec<_>, _>>()?;
    // All are checked first, so that one that does not fit changes nothing.
    let fitting =
        |schema: &quipdb::Schema| sources.iter().try_for_each(|source| frontend::check_fills(source, schema));
    frontend::check_types(&Vec::from_iter(&sources))?;
    let first = sources[0].schema();
    let database = context.writer_or_new(|| Ok(fitting(first).map(|()| first.clone())?))?;
    fitting(database.schema())?;
    sources.iter().try_for_each(|source| frontend::check_types(&[&database.snapshot(), source]))?;
    let (progress, mut tally) = (context.progress(), Tally::default());
    for source in &sources {
        tally += progress.busy("merging", || database.merge(source))?;
    }
    progress.busy("clustering", || database.close())?;
    context.output().tally(tally)?;
    Ok(Status::Done)
}

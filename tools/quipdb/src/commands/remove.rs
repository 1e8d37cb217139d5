//! `quipdb remove`.

use std::ffi::OsString;

use anyhow::Result;
use serde_json::json;

use super::targets::{TargetArgs, dry_run};
use crate::Status;
use crate::context::Context;

#[derive(clap::Args)]
pub struct Args {
    /// Keys, or the paths of files. The files themselves are never touched
    #[arg(value_name = "KEY")]
    keys: Vec<OsString>,
    #[command(flatten)]
    targets: TargetArgs,
}

pub fn run(Args { keys, targets }: Args, context: &Context) -> Result<Status> {
    if targets.dry_run {
        let snapshot = context.snapshot()?;
        return dry_run(context, &snapshot, &targets.resolve(&snapshot, &keys)?.0, "removed");
    }
    let database = context.writer()?;
    let removed = match targets.resolve(&database.snapshot(), &keys)? {
        // This forgets the failed files there too.
        (_, prefixes) if !prefixes.is_empty() && !targets.filter.is_given() => {
            prefixes.iter().map(|prefix| database.remove_prefix(prefix)).sum::<Result<_, _>>()?
        }
        (filter, _) => database.remove_where(filter)?,
    };
    database.close()?;
    context.output().only(&json!({ "removed": removed }), format_args!("{removed} removed"))?;
    Ok(Status::Done)
}

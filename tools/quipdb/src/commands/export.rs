//! `quipdb export`.

use std::path::PathBuf;

use anyhow::Result;
use quipdb::frontend;

use crate::Status;
use crate::context::Context;
use crate::filter::FilterArgs;

#[derive(clap::Args)]
pub struct Args {
    /// Where to write the array, shaped (n, nodes, dims); - is standard output
    #[arg(value_name = "FILE.npy")]
    array: PathBuf,
    /// Where to write the rows' keys, one per line; - is standard output
    #[arg(long, value_name = "FILE")]
    keys: PathBuf,
    /// The feature to write
    #[arg(long, value_name = "NAME", default_value = "colour")]
    feature: String,
    #[command(flatten)]
    filter: FilterArgs,
}

/// It prints nothing, so that either file can be standard output.
pub fn run(args: Args, context: &Context) -> Result<Status> {
    let snapshot = context.snapshot()?;
    let filter = args.filter.filter(&snapshot)?;
    context.progress().busy("exporting", || {
        frontend::export_files(&snapshot, &args.feature, &filter, &args.array, &args.keys)
    })?;
    Ok(Status::Done)
}

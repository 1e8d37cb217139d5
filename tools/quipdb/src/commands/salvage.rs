//! `quipdb salvage`.

use std::path::PathBuf;

use anyhow::Result;

use crate::Status;
use crate::context::Context;
use crate::messages;

#[derive(clap::Args)]
pub struct Args {
    /// Where to create the new database
    new_db: PathBuf,
}

pub fn run(args: Args, context: &Context) -> Result<Status> {
    let path = context.path()?;
    let report = context.progress().busy("salvaging", || quipdb::salvage(path, &args.new_db))?;
    for fault in &report.faults {
        messages::say(format_args!("{}: {}", fault.file, fault.problem));
    }
    let (saved, lost, damaged) = (report.saved, report.lost, report.faults.len());
    context
        .output()
        .only(&report, format_args!("{saved} saved, {lost} known to be lost; damaged files: {damaged}"))?;
    Ok(Status::flawed_if(!report.is_complete()))
}

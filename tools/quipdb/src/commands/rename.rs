//! `quipdb rename`.

use std::ffi::OsString;

use anyhow::Result;
use quipdb::frontend;
use serde_json::json;

use crate::Status;
use crate::context::Context;
use crate::scope::say_uncovered;

#[derive(clap::Args)]
pub struct Args {
    /// The prefix, or the one key, as it is now
    old: OsString,
    /// What it becomes. The files themselves are never touched
    new: OsString,
}

pub fn run(args: Args, context: &Context) -> Result<Status> {
    let database = context.writer()?;
    let (old, new) = frontend::resolve_rename(
        &database.snapshot(),
        args.old.as_encoded_bytes(),
        args.new.as_encoded_bytes(),
    )?;
    let moved = database.rename_prefix(&old, &new)?;
    database.close()?;
    if moved == 0 {
        say_uncovered(&args.old);
    }
    context.output().only(&json!({ "moved": moved }), format_args!("{moved} moved"))?;
    Ok(Status::Done)
}

//! `quipdb remove`.

use std::ffi::OsString;

use anyhow::Result;
use quipdb::frontend;
use serde_json::json;

use crate::Status;
use crate::context::Context;
use crate::messages;
use crate::scope::say_uncovered;

#[derive(clap::Args)]
pub struct Args {
    /// Keys, or the paths of files. The files themselves are never touched
    #[arg(value_name = "KEY", required = true)]
    keys: Vec<OsString>,
    /// Take each as a prefix, and forget all that is under it
    #[arg(long)]
    prefix: bool,
}

pub fn run(args: Args, context: &Context) -> Result<Status> {
    let database = context.writer()?;
    let (snapshot, mut removed) = (database.snapshot(), 0);
    // All are resolved first, so that a bad one changes nothing.
    let prefixes = args
        .keys
        .iter()
        .map(|text| frontend::resolve_prefix(&snapshot, text.as_encoded_bytes()))
        .collect::<Result<Vec<_>, _>>()?;
    for (text, prefix) in args.keys.iter().zip(&prefixes) {
        let has_any = snapshot.list(Some(prefix)).next().is_some();
        if args.prefix {
            removed += database.remove_prefix(prefix)?;
            if !has_any {
                say_uncovered(text);
            }
            continue;
        }
        let key = frontend::resolve_key(&snapshot, text.as_encoded_bytes())?;
        removed += usize::from(database.remove(&key)?);
        if snapshot.record(&key)?.is_none() {
            let remedy = if has_any { "; --prefix removes those under it" } else { "" };
            messages::say(format_args!("no record has the key {key}{remedy}"));
        }
    }
    database.close()?;
    context.output().only(&json!({ "removed": removed }), format_args!("{removed} removed"))?;
    Ok(Status::Done)
}

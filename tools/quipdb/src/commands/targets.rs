//! The records that `remove` and `set` act on.

use std::ffi::OsString;

use anyhow::{Result, ensure};
use quipdb::{Filter, Prefix, Snapshot, frontend};
use serde_json::json;

use crate::Status;
use crate::context::Context;
use crate::filter::FilterArgs;
use crate::messages;
use crate::scope::say_uncovered;

#[derive(clap::Args)]
pub struct TargetArgs {
    /// Take each key as a prefix, for all that is under it
    #[arg(long)]
    prefix: bool,
    #[command(flatten)]
    pub filter: FilterArgs,
    /// Only list the keys that it would act on
    #[arg(long)]
    pub dry_run: bool,
}

impl TargetArgs {
    /// The filter, and the prefixes that are in it. A key or prefix without records is told of.
    pub fn resolve(&self, snapshot: &Snapshot, typed: &[OsString]) -> Result<(Filter, Vec<Prefix>)> {
        ensure!(!typed.is_empty() || self.filter.is_given(), "give keys, or --where");
        ensure!(!typed.is_empty() || !self.prefix, "--prefix takes each KEY as one, and none is given");
        let (filter, mut keys, mut prefixes) = (self.filter.filter(snapshot)?, Vec::new(), Vec::new());
        for text in typed {
            let prefix = frontend::resolve_prefix(snapshot, text.as_encoded_bytes())?;
            let has_any = snapshot.list(Some(&prefix)).next().is_some();
            if self.prefix {
                prefixes.push(prefix);
                if !has_any {
                    say_uncovered(text);
                }
                continue;
            }
            let key = keys.push_mut(frontend::resolve_key(snapshot, text.as_encoded_bytes())?);
            if !snapshot.contains(&*key)? {
                let remedy = if has_any { "; --prefix takes those under it" } else { "" };
                messages::say(format_args!("no record has the key {key}{remedy}"));
            }
        }
        let filter = match self.prefix {
            _ if typed.is_empty() => filter,
            true => filter.and(Filter::under(prefixes.clone())),
            false => filter.and(Filter::among(keys)),
        };
        Ok((filter, prefixes))
    }
}

/// Lists the keys that pass, and says how many would be `done`.
pub fn dry_run(context: &Context, snapshot: &Snapshot, filter: &Filter, done: &str) -> Result<Status> {
    let (mut output, mut count) = (context.output(), 0);
    for record in snapshot.list_where(filter, &[])? {
        let key = record?.key;
        output.result(&json!({ "key": key }), &key)?;
        count += 1;
    }
    output.flush()?;
    messages::say(format_args!("{count} would be {done}"));
    Ok(Status::Done)
}

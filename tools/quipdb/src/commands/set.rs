//! `quipdb set`.

use std::ffi::OsString;

use anyhow::{Context as _, Result, ensure};
use quipdb::{Attribute, Snapshot, frontend};
use serde_json::json;

use super::targets::{TargetArgs, dry_run};
use crate::Status;
use crate::context::Context;

const EXAMPLES: &str = "\
A value has the type that its name has, or else that it is written in. NAME:TYPE=VALUE states one of integer,
float, text, boolean, time and tags. NAME= takes the attribute away.

Examples:
  quipdb set photo.jpg rating=5 place=Lisbon tags:tags=sea,boat
  quipdb set --where \"camera LIKE 'canon%'\" owner=studio
  quipdb set --prefix ~/Pictures/scans taken=1974-06-01";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES, override_usage = "quipdb set [OPTIONS] [KEY]... <NAME=VALUE>...")]
pub struct Args {
    /// Keys or the paths of files, and then the attributes
    #[arg(value_name = "KEY... NAME=VALUE", required = true)]
    words: Vec<OsString>,
    #[command(flatten)]
    targets: TargetArgs,
}

pub fn run(Args { mut words, targets }: Args, context: &Context) -> Result<Status> {
    let snapshot = context.snapshot()?;
    let settings = take_settings(&mut words, &snapshot)?;
    let (filter, _) = targets.resolve(&snapshot, &words)?;
    if targets.dry_run {
        return dry_run(context, &snapshot, &filter, "set");
    }
    drop(snapshot);
    let database = context.writer()?;
    let set = database.set_where(filter, settings)?;
    database.close()?;
    context.output().only(&json!({ "set": set }), format_args!("{set} set"))?;
    Ok(Status::Done)
}

/// Takes them from the end, as far back as a word that is a key or has no `=` after a plain name.
fn take_settings(words: &mut Vec<OsString>, snapshot: &Snapshot) -> Result<Vec<(String, Option<Attribute>)>> {
    let known =
        |name: &str| snapshot.attributes().find(|(own, _)| own.eq_ignore_ascii_case(name)).map(|own| own.1);
    let mut settings = Vec::new();
    while let Some(word) = words.last() {
        let text = word.to_string_lossy();
        let is_setting = text.split_once('=').is_some_and(|(name, _)| !name.contains(['/', '\\']));
        if !is_setting || snapshot.contains(frontend::resolve_key(snapshot, word.as_encoded_bytes())?)? {
            break;
        }
        let text =
            word.to_str().with_context(|| format!("{text:?} is not UTF-8, as an attribute must be"))?;
        settings.insert(0, frontend::parse_setting(text, known)?);
        words.pop();
    }
    ensure!(!settings.is_empty(), "give at least one NAME=VALUE, after the keys");
    Ok(settings)
}

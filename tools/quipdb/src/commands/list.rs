//! `quipdb list`.

use std::ffi::OsString;
use std::fmt;

use anyhow::Result;
use quipdb::{Filter, Key, Record, frontend};
use serde::Serialize;

use crate::context::Context;
use crate::filter::FilterArgs;
use crate::{Status, scope};

#[derive(clap::Args)]
pub struct Args {
    /// Only the keys under this prefix
    prefix: Option<OsString>,
    /// List the files that could not be decoded, and why
    #[arg(long, conflicts_with = "FilterArgs")]
    failed: bool,
    /// Add a column of NAME=VALUE for each attribute, as --json always has them
    #[arg(short, long, conflicts_with = "failed")]
    long: bool,
    #[command(flatten)]
    filter: FilterArgs,
}

#[derive(Serialize)]
struct Failed {
    key: Key,
    problem: String,
}

pub fn run(args: Args, context: &Context) -> Result<Status> {
    let (snapshot, mut output) = (context.snapshot()?, context.output());
    let resolve = |typed: OsString| match args.failed {
        true => Ok(frontend::resolve_prefix(&snapshot, typed.as_encoded_bytes())?),
        false => scope::resolve_prefix(&snapshot, &typed),
    };
    let prefix = args.prefix.map(resolve).transpose()?;
    if args.failed {
        for (key, failure) in snapshot.failures()? {
            if prefix.as_ref().is_none_or(|prefix| prefix.covers(&key)) {
                let failed = Failed { key, problem: failure.problem };
                output.result(&failed, format_args!("{}\t{}", failed.key, Key::from(&*failed.problem)))?;
            }
        }
    } else {
        for record in
            snapshot.list_where(&prefix.into_iter().fold(args.filter.filter(&snapshot)?, Filter::and), &[])?
        {
            let record = record?;
            output.result(&record, Row(&record, args.long))?;
        }
    }
    output.flush()?;
    Ok(Status::Done)
}

/// Tabs part the columns, since a tab in a key or a value is shown quoted.
struct Row<'a>(&'a Record, bool);

impl fmt::Display for Row<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Record { key, width, height, value, .. } = self.0;
        if *width == 0 { write!(f, "{key}\t-") } else { write!(f, "{key}\t{width}x{height}") }?;
        if value.is_some() || self.1 {
            write!(f, "\t{}", Key::from(value.as_deref().unwrap_or_default()))?;
        }
        let attributes = if self.1 { self.0.all_attributes() } else { Default::default() };
        attributes
            .iter()
            .try_for_each(|(name, value)| write!(f, "\t{}", Key::from(format!("{name}={value}"))))
    }
}

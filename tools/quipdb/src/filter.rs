//! `--where`, `--among` and `--lacking`.

use std::path::PathBuf;

use anyhow::Result;
use quipdb::npy::KeyList;
use quipdb::{Condition, Filter, Snapshot, frontend};

use crate::messages;

#[derive(Default, clap::Args)]
pub struct FilterArgs {
    /// Only the records that pass this SQL condition, as in "taken >= '2008-01-01' AND width > height" (repeatable)
    #[arg(long = "where", value_name = "EXPR", allow_hyphen_values = true)]
    conditions: Vec<Condition>,
    /// Only the keys in this file, one per line
    #[arg(long, value_name = "FILE")]
    among: Option<PathBuf>,
    /// Only the records that lack this feature
    #[arg(long, value_name = "FEATURE")]
    lacking: Option<String>,
}

impl FilterArgs {
    pub fn is_given(&self) -> bool {
        !self.conditions.is_empty() || self.among.is_some() || self.lacking.is_some()
    }

    pub fn filter(&self, snapshot: &Snapshot) -> Result<Filter> {
        let mut filter = self.conditions.iter().cloned().fold(Filter::all(), Filter::and);
        if let Some(path) = &self.among {
            let typed = KeyList::open(path)?;
            let keys = typed.iter().map(|key| frontend::resolve_key(snapshot, key.to_string()));
            let among = Filter::among(keys.collect::<Result<Vec<_>, _>>()?);
            if snapshot.count(&among)? == 0 {
                messages::say(format_args!("no key in {path:?} has a record"));
            }
            filter = filter.and(among);
        }
        Ok(self.lacking.iter().map(Filter::lacking).fold(filter, Filter::and))
    }
}

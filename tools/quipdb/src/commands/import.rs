//! `quipdb import`.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use quipdb::frontend;
use quipdb::npy::{AttributeTable, Import, KeyList, Rows};

use crate::context::Context;
use crate::{Status, messages};

#[derive(clap::Args)]
pub struct Args {
    /// An array of integers or floats, shaped (n, nodes, dims) or (n, nodes * dims)
    #[arg(value_name = "FILE.npy")]
    array: PathBuf,
    /// The rows' keys, one per line [default: the next unused numbers, from 0]
    #[arg(long, value_name = "FILE")]
    keys: Option<PathBuf>,
    /// The rows' attributes, under the header's names. A column named key gives the keys
    #[arg(long, value_name = "FILE.csv")]
    attributes: Option<PathBuf>,
    /// The feature that the rows are of
    #[arg(long, value_name = "NAME", default_value = "colour")]
    feature: String,
    /// The range of a new feature's floats, which is spread over one byte
    #[arg(long, value_name = "LO..HI", allow_hyphen_values = true, value_parser = frontend::parse_range)]
    range: Option<RangeInclusive<f64>>,
}

pub fn run(args: Args, context: &Context) -> Result<Status> {
    ensure!(
        args.keys.iter().chain(&args.attributes).chain([&args.array]).all(|path| path != Path::new("-")),
        "import reads files, so that it can check all before it changes anything; save standard input first"
    );
    let import = Import::new(Rows::open(&args.array)?).feature(args.feature);
    let import = args.keys.map(KeyList::open).transpose()?.into_iter().fold(import, Import::keys);
    let has_attributes = args.attributes.is_some();
    let import =
        args.attributes.map(AttributeTable::open).transpose()?.into_iter().fold(import, Import::attributes);
    let import = args.range.into_iter().fold(import, Import::range);
    let database = context.writer_or_new(|| Ok(import.schema()?))?;
    let (progress, before) = (context.progress(), database.snapshot());
    let tally = progress.busy("importing", || database.import(&import))?;
    drop(import);
    if has_attributes && !context.quiet {
        let after = database.snapshot();
        let new = after.attributes().filter(|attribute| before.attributes().all(|known| known != *attribute));
        let new: Vec<_> = new.map(|(name, kind)| format!("{name}:{kind}")).collect();
        if !new.is_empty() {
            messages::say(format_args!("new attributes: {}", new.join(", ")));
        }
    }
    if tally.added > 0 && !before.is_empty() && before.schema().features().len() > 1 {
        messages::say(format_args!(
            "{} of the keys are new, so their records lack the other features; a file's key is its absolute path",
            tally.added
        ));
    }
    drop(before);
    progress.busy("clustering", || database.close())?;
    context.output().tally(tally)?;
    Ok(Status::Done)
}

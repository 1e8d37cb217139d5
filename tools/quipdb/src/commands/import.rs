//! `quipdb import`.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use quipdb::frontend;
use quipdb::npy::{Import, KeyList, Rows};

use crate::Status;
use crate::context::Context;

#[derive(clap::Args)]
pub struct Args {
    /// An array of integers or floats, shaped (n, nodes, dims) or (n, nodes * dims)
    #[arg(value_name = "FILE.npy")]
    array: PathBuf,
    /// The rows' keys, one per line [default: the next unused numbers, from 0]
    #[arg(long, value_name = "FILE")]
    keys: Option<PathBuf>,
    /// The feature that the rows are of
    #[arg(long, value_name = "NAME", default_value = "colour")]
    feature: String,
    /// The range of a new feature's floats, which is spread over one byte
    #[arg(long, value_name = "LO..HI", allow_hyphen_values = true, value_parser = frontend::parse_range)]
    range: Option<RangeInclusive<f64>>,
}

pub fn run(args: Args, context: &Context) -> Result<Status> {
    ensure!(
        args.array != Path::new("-") && args.keys.as_deref() != Some(Path::new("-")),
        "import reads files, so that it can check all before it changes anything; save standard input first"
    );
    let import = Import::new(Rows::open(&args.array)?).feature(args.feature);
    let import = args.keys.map(KeyList::open).transpose()?.into_iter().fold(import, Import::keys);
    let import = args.range.into_iter().fold(import, Import::range);
    let database = context.writer_or_new(|| Ok(import.schema()?))?;
    let progress = context.progress();
    let tally = progress.busy("importing", || database.import(&import))?;
    drop(import);
    progress.busy("clustering", || database.close())?;
    context.output().tally(tally)?;
    Ok(Status::Done)
}

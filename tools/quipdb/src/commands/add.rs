//! `quipdb add`.

use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use quipdb::{Database, read_path_list};

use crate::Status;
use crate::context::Context;
use crate::folders::{FolderArgs, observed, say_problems};
use crate::progress::Progress;

#[derive(clap::Args)]
pub struct Args {
    /// Pictures, and folders to look through
    #[arg(value_name = "PATH", required_unless_present = "files_from")]
    paths: Vec<PathBuf>,
    /// Take more paths from a file, one per line or parted by NULs; - is standard input
    #[arg(long, value_name = "FILE")]
    files_from: Option<PathBuf>,
    /// Also forget the files that are gone from these folders
    #[arg(long)]
    prune: bool,
    /// Prune even if over half of a folder's files are gone, or their drive is missing
    #[arg(long, requires = "prune")]
    force: bool,
    /// Decode again the files that failed before
    #[arg(long)]
    retry: bool,
    #[command(flatten)]
    reading: FolderArgs,
}

pub fn run(args: Args, context: &Context) -> Result<Status> {
    let (path, mut paths) = (context.path()?, args.paths);
    if let Some(list) = args.files_from {
        paths.extend(read_path_list(&read(&list).with_context(|| format!("{list:?}"))?));
    }
    let options = args.reading.options().prune(args.prune).force(args.force).retry(args.retry);
    options.check(&paths)?;
    let database = Database::open(path)?;
    let tally = observed(context, options, say_problems, |options| database.add(&paths, options))?;
    Progress::new(context).busy("clustering", || database.close())?;
    context.output().tally(tally)?;
    Ok(Status::flawed_if(tally.failed > 0))
}

/// A file's bytes, or for `-` those of standard input.
pub fn read(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if path == "-" { io::stdin().read_to_end(&mut bytes).map(|_| bytes) } else { fs::read(path) }
}

//! `quipdb add`.

use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail, ensure};
use quipdb::frontend::read_path_list;
use quipdb::{Key, frontend};

use crate::Status;
use crate::context::Context;
use crate::folders::{FolderArgs, observed, say_problems};
use crate::messages::say;

const EXAMPLES: &str = "\
Examples:
  quipdb --db pictures.db add ~/Pictures
  quipdb --db pictures.db add ~/Pictures --prune --exclude '*.gif'
  find . -name '*.jpg' -print0 | quipdb --db pictures.db add --files-from -";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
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
        let listed = read_path_list(&read(&list).with_context(|| format!("{list:?}"))?);
        // A list from `find` has dangling links, and files that have gone since.
        let (present, missing): (Vec<_>, Vec<_>) =
            listed.into_iter().map(tidied).partition(|path| path.exists());
        ensure!(
            missing.is_empty() || !present.is_empty(),
            "none of the paths in {list:?} exists; it must list paths, and not be a picture itself"
        );
        let remedy = if args.prune {
            "; --prune looks only inside folders, and `quipdb remove` forgets a file"
        } else {
            ""
        };
        for path in missing {
            say(format_args!("{}: skipped: it is not there{remedy}", Key::from(path)));
        }
        paths.extend(present);
    }
    if let Some(missing) =
        paths.iter().find(|path| args.prune && path.try_exists().is_ok_and(|exists| !exists))
    {
        bail!(
            "{missing:?} is not there, as on a drive that is away; `quipdb remove --prefix` forgets its records"
        );
    }
    let options = args.reading.options().prune(args.prune).force(args.force).retry(args.retry);
    frontend::check_add(&options, &paths)?;
    let database = context.options().open(path)?;
    let tally = observed(context, options, say_problems, |options| database.add(&paths, options))?;
    context.progress().busy("clustering", || database.close())?;
    context.output().tally(tally)?;
    Ok(Status::flawed_if(tally.failed > 0))
}

/// A listed path without the white space and double quotes that spreadsheets and file managers put
/// around it, unless a file has just that name.
fn tidied(listed: PathBuf) -> PathBuf {
    let trimmed = listed.as_os_str().as_encoded_bytes().trim_ascii();
    let unquoted = trimmed.strip_prefix(b"\"").and_then(|rest| rest.strip_suffix(b"\""));
    let is_tidy = unquoted.is_none() && trimmed.len() == listed.as_os_str().len();
    if is_tidy || listed.exists() {
        return listed;
    }
    let mut spellings =
        [Some(trimmed), unquoted].into_iter().flatten().map(|bytes| Key::from(bytes).to_path());
    spellings.find(|path| path.exists()).unwrap_or_else(|| listed.clone())
}

/// A file's bytes, or for `-` those of standard input.
pub fn read(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if path == "-" { io::stdin().read_to_end(&mut bytes).map(|_| bytes) } else { fs::read(path) }
}

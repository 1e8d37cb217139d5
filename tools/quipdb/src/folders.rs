//! What the commands that read folders share: their options, and how a run is shown.

use anyhow::{Result, ensure};
use quipdb::AddOptions;
use quipdb::report::{Event, Problem};

use crate::context::Context;
use crate::messages;
use crate::signals::{self, Patience};
use crate::system::shell_word;

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Reading folders")]
pub struct FolderArgs {
    /// Pass over files and folders whose name, or the end of whose path, matches (repeatable)
    #[arg(long, value_name = "GLOB")]
    pub exclude: Vec<String>,
    /// Also look at files and folders whose names start with a dot
    #[arg(long)]
    pub hidden: bool,
    /// Refuse pictures of more than N million pixels [default: 500]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub max_megapixels: Option<u32>,
}

/// What a command reads, apart from the database.
#[derive(Clone, Copy, Default)]
pub struct Reads {
    pub folders: bool,
    pub pictures: bool,
}

impl FolderArgs {
    /// Refuses the options that would have nothing to act on.
    pub fn check_used(&self, reads: Reads) -> Result<()> {
        ensure!(reads.folders || !self.hidden, "--hidden is for reading folders, so it needs --in DIR");
        ensure!(
            reads.folders || reads.pictures || self.max_megapixels.is_none(),
            "--max-megapixels is for reading new pictures, so it needs --in DIR"
        );
        Ok(())
    }

    pub fn options(&self) -> AddOptions {
        let options = self.exclude.iter().fold(AddOptions::new().hidden(self.hidden), AddOptions::exclude);
        self.max_megapixels.into_iter().fold(options, AddOptions::max_megapixels)
    }
}

/// Does `run` with a progress bar, and stops it at a signal. Each event also goes to `observer`.
pub fn observed<T>(
    context: &Context,
    options: AddOptions,
    observer: impl Fn(Event) + Send + Sync + 'static,
    run: impl FnOnce(&AddOptions) -> quipdb::Result<T>,
) -> Result<T> {
    let (progress, _patience) = (context.progress(), Patience::new()?);
    let outcome = run(&options.until(signals::stop_requested).observer(move |event| {
        progress.show(&event);
        observer(event);
    }));
    progress.clear();
    Ok(outcome?)
}

/// An observer that says each problem, with the option that would get round it.
pub fn say_problems(event: Event) {
    if let Event::Problem(problem) = event {
        let remedy = match &problem {
            Problem::Kept { .. } => "; --force removes them",
            Problem::Stranded { old, new, .. } => &format!(
                "; unless their drive is only away, `quipdb rename {} {}` merges them",
                shell_word(old),
                shell_word(new)
            ),
            Problem::LinksOut { .. } => "; another --in takes that in",
            Problem::FailedBefore(_) => "; `quipdb list --failed` names them",
            Problem::Unreadable { over_limit: true, .. } => "; --max-megapixels raises it",
            _ => "",
        };
        messages::say(format_args!("{problem}{remedy}"));
    }
}

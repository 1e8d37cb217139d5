//! The `quipdb` command: arguments and glue over the library. `docs/command.md` is its reference.

mod commands;
mod context;
mod filter;
mod folders;
mod messages;
mod output;
mod progress;
mod scope;
#[cfg(feature = "serve")]
mod serve;
mod sheet;
mod signals;
mod system;

use std::process::ExitCode;

use clap::Parser;

use crate::commands::Command;
use crate::context::Context;
use crate::output::ClosedPipe;

const EXAMPLES: &str = "\
Examples, which need no set-up:
  quipdb search photo.jpg --in ~/Pictures
  quipdb search --paint top=skyblue,bottom=green --in ~/Pictures
  quipdb dups ~/Pictures
  quipdb serve --in ~/Pictures

With a database of your own:
  quipdb --db pictures.db add ~/Pictures
  quipdb --db pictures.db search photo.jpg --region left

`quipdb search --help` explains nodes, the parts of a picture that a search can name.";

/// Index folders of pictures, and search them exactly: whole pictures, sub-images, regions and copies.
#[derive(Parser)]
#[command(name = "quipdb", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    context: Context,
}

/// How a command that ran to its end went.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Status {
    Done = 0,
    /// Done, but a picture was unreadable, damage was found, or a salvage lost records.
    Flawed = 1,
}

impl Status {
    fn flawed_if(flawed: bool) -> Status {
        if flawed { Status::Flawed } else { Status::Done }
    }
}

const COULD_NOT_RUN: u8 = 2;

fn main() -> ExitCode {
    let Cli { command, context } = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) if error.use_stderr() => {
            messages::usage(&error);
            return COULD_NOT_RUN.into();
        }
        Err(help) => help.exit(),
    };
    match context.start().and_then(|()| command.run(&context)) {
        Ok(status) => (status as u8).into(),
        Err(error) if error.is::<ClosedPipe>() => ExitCode::SUCCESS,
        Err(error) => {
            if matches!(error.downcast_ref(), Some(quipdb::Error::Interrupted)) {
                messages::say("interrupted; what was done is kept, and the same command resumes");
                signals::pass_on();
            } else {
                messages::say(with_causes(&error));
            }
            COULD_NOT_RUN.into()
        }
    }
}

/// The library's messages have their causes in them already.
fn with_causes(error: &anyhow::Error) -> String {
    let count =
        error.chain().position(|cause| cause.is::<quipdb::Error>()).map_or(usize::MAX, |last| last + 1);
    error.chain().take(count).map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

//! `quipdb clean`.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail};
use indicatif::HumanBytes;
use quipdb::copies::{CleanOptions, CleanOutcome, CleanPlan, CleanReport};
use quipdb::{Database, Error};

use crate::context::Context;
use crate::signals::{self, Patience};
use crate::{Status, messages, scope};

#[derive(clap::Args)]
pub struct Args {
    /// What `quipdb dups --json` printed, perhaps edited; - is standard input
    #[arg(required_unless_present = "undo")]
    plan: Option<PathBuf>,
    /// Move the files under this folder instead of to the trash
    #[arg(long, value_name = "DIR")]
    to: Option<PathBuf>,
    /// Make the checks and list what would move, changing nothing
    #[arg(long)]
    dry_run: bool,
    /// Put back the last run's files and records
    #[arg(long, conflicts_with_all = ["plan", "to", "dry_run"])]
    undo: bool,
}

pub fn run(args: Args, context: &Context) -> Result<Status> {
    // Read first, since a `dups` that feeds a pipe may be the one to create the cache.
    let plan = args.plan.as_deref().map(read_plan).transpose()?;
    let (database, progress) = (open(context)?, context.progress());
    let patience = Patience::new()?;
    let report = match &plan {
        Some(plan) => {
            let options = args.to.iter().fold(CleanOptions::new().dry_run(args.dry_run), CleanOptions::to);
            database.clean(
                plan,
                &options.until(signals::stop_requested).observer(move |event| progress.show(&event)),
            )
        }
        None => progress.busy("putting back", || database.undo_clean_until(signals::stop_requested)),
    };
    progress.clear();
    drop(patience);
    let report = report?;
    let status = show(&report, &args, context);
    if !args.dry_run {
        progress.busy("clustering", || database.close())?;
    }
    signals::pass_on();
    status
}

fn read_plan(path: &Path) -> Result<CleanPlan> {
    let mut json = Vec::new();
    let read = if path == "-" {
        io::stdin().read_to_end(&mut json)
    } else {
        std::fs::File::open(path).and_then(|mut file| file.read_to_end(&mut json))
    };
    read.with_context(|| format!("cannot read the plan {path:?}"))?;
    Ok(CleanPlan::from_json(json)?)
}

fn open(context: &Context) -> Result<Database> {
    if context.named().is_some() {
        return context.writer();
    }
    match context.options().create(false).background(false).open(scope::cache()?) {
        Err(Error::NoDatabase(_)) => {
            bail!("no database is named and there is no cache: give the --db DIR that the plan was made from")
        }
        opened => Ok(opened?),
    }
}

fn show(report: &CleanReport, args: &Args, context: &Context) -> Result<Status> {
    // First, so that a reader that closes the pipe early does not hide them.
    for file in report.with(CleanOutcome::Stayed) {
        let stays = if args.undo { "is not put back" } else { "stays" };
        messages::say(format_args!("{} {stays}: {}", file.key, file.why.as_deref().unwrap_or_default()));
    }
    let (mut output, summary) = (context.output(), summary(report, args));
    for file in report.files.iter().filter(|file| context.json || file.outcome != CleanOutcome::Stayed) {
        let to = file.to.as_ref().map(|to| format!(" -> {to}")).unwrap_or_default();
        output.result(file, format_args!("{:<10} {}{to}", file.outcome, file.key))?;
    }
    output.text(&summary)?;
    output.flush()?;
    if context.json && !context.quiet {
        messages::say(summary);
    }
    Ok(Status::flawed_if(report.with(CleanOutcome::Stayed).next().is_some()))
}

fn summary(report: &CleanReport, args: &Args) -> String {
    if args.undo && *report == CleanReport::default() {
        return "there is nothing to undo".into();
    }
    let place = if args.to.is_some() { "" } else { " to the trash" };
    let (outcome, done, pairs) = match (args.undo, args.dry_run) {
        (true, _) => (CleanOutcome::Restored, "put back".to_owned(), "forgotten"),
        (_, true) => (CleanOutcome::WouldMove, format!("would move{place}"), "to remember"),
        _ => (CleanOutcome::Moved, format!("moved{place}"), "remembered"),
    };
    let count = |outcome| report.with(outcome).count();
    let bytes = HumanBytes(report.with(outcome).map(|file| file.bytes).sum());
    let others = [
        (count(CleanOutcome::Stayed), "stayed".to_owned()),
        (count(CleanOutcome::Gone), "already gone".to_owned()),
        (report.not_copies, format!("{pairs} as not copies")),
    ];
    let others =
        others.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!(", {count} {what}"));
    format!("{} {done} ({bytes}){}", count(outcome), others.collect::<String>())
}

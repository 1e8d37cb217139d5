//! `quipdb dups`.

use std::ops::ControlFlow;
use std::path::PathBuf;

use anyhow::{Result, bail};
use indicatif::HumanBytes;
use quipdb::{
    Duplicate, DuplicateEvent, DuplicateOptions, Group, Key, Prefix, Sameness, Snapshot, Transform,
};
use rayon::prelude::*;

use crate::context::Context;
use crate::progress::Progress;
use crate::scope::ScopeArgs;
use crate::sheet::{self, Card, Sheet};
use crate::{Status, messages};

/// The groups whose thumbnails are held at a time.
const BATCH_GROUPS: usize = 64;

#[derive(clap::Args)]
pub struct Args {
    /// Keep a copy that is under this folder rather than a larger one elsewhere (repeatable, best first)
    #[arg(long, value_name = "DIR")]
    prefer: Vec<PathBuf>,
    /// List only files with equal bytes
    #[arg(long, conflicts_with_all = ["crop", "no_transforms"])]
    identical: bool,
    /// Also group heavier crops with their sources, which is much slower
    #[arg(long)]
    crop: bool,
    /// Do not count mirror images and quarter turns as copies
    #[arg(long)]
    no_transforms: bool,
    /// Also write the groups as a web page with thumbnails
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    #[command(flatten)]
    scope: ScopeArgs,
}

pub fn run(args: Args, context: &Context) -> Result<Status> {
    args.html.as_deref().map(Sheet::check).transpose()?;
    let scope = args.scope.open(context)?;
    let progress = Progress::new(context);
    let mut options = DuplicateOptions::new().observer(move |event| {
        match event {
            DuplicateEvent::Progress { stage, done, total } => progress.steps(stage, done, total),
            DuplicateEvent::LeftOut { key, cause } => {
                messages::say(format_args!("{key} is left out: {cause}"))
            }
            _ => {}
        }
        ControlFlow::Continue(())
    });
    for folder in &args.prefer {
        options = options.prefer(preferred(&scope.snapshot, &scope.prefixes, folder)?);
    }
    options = scope.prefixes.into_iter().fold(options, DuplicateOptions::prefix);
    let options = if args.identical { options.identical() } else { options };
    let options = if args.crop { options.crop() } else { options };
    let options = if args.no_transforms { options.no_transforms() } else { options };
    let groups = scope.snapshot.duplicates(&options);
    progress.clear();
    let (groups, mut output) = (groups?, context.output());

    let summary = summary(&groups);
    // First, so that a reader that closes the pipe early does not cut the sheet short.
    if let Some(path) = &args.html {
        progress.busy("drawing the sheet", || {
            write_sheet(Sheet::create(path, &summary)?, &scope.snapshot, &groups)
        })?;
    }
    for group in &groups {
        output.result(group, if context.json { String::new() } else { table(group) })?;
    }
    output.text(&summary)?;
    output.flush()?;
    if context.json && !context.quiet {
        messages::say(summary);
    }
    Ok(scope.status)
}

/// A slip in this name would silently keep the wrong copies, so it has to name something.
fn preferred(snapshot: &Snapshot, scope: &[Prefix], folder: &std::path::Path) -> Result<Prefix> {
    let prefix = snapshot.resolve_prefix(folder.as_os_str().as_encoded_bytes())?;
    for record in snapshot.list(Some(&prefix)) {
        let key = record?.key;
        if scope.is_empty() || scope.iter().any(|within| within.covers(&key)) {
            return Ok(prefix);
        }
    }
    bail!(
        "--prefer {folder:?} holds no picture that is looked at: no key is under it, or it needs an --in too"
    )
}

fn summary(groups: &[Group]) -> String {
    let counted = |count: usize, one, many| format!("{count} {}", if count == 1 { one } else { many });
    let copies = counted(groups.iter().map(|group| group.copies.len()).sum(), "copy", "copies");
    let spare = HumanBytes(groups.iter().map(|group| group.spare_bytes).sum());
    format!("{copies} in {}, taking {spare}", counted(groups.len(), "group", "groups"))
}

fn size(width: u32, height: u32, bytes: u64) -> String {
    let pixels = if width == 0 { String::new() } else { format!("{width}x{height}") };
    format!("{pixels:>11} {:>11}", if bytes == 0 { String::new() } else { HumanBytes(bytes).to_string() })
}

fn keeper_size(group: &Group) -> String {
    size(group.keep.width, group.keep.height, group.keep.file.map_or(0, |file| file.bytes))
}

/// What was done to a copy, beyond what its size shows.
fn notes(copy: &Duplicate) -> String {
    let turn = (copy.transform != Transform::None).then(|| copy.transform.to_string());
    let extent = [copy.keep_rect.map(|_| "shows less".into()), copy.rect.map(|_| "shows more".into())];
    [turn].into_iter().chain(extent).flatten().map(|note| format!(" ({note})")).collect()
}

fn table(group: &Group) -> String {
    let line =
        |role: &str, size: String, key: &Key, notes: String| format!("{role:<9} {size}  {key}{notes}\n");
    let copy = |copy: &Duplicate| {
        line(&copy.sameness.to_string(), size(copy.width, copy.height, copy.bytes), &copy.key, notes(copy))
    };
    line("keep", keeper_size(group), &group.keep.key, String::new())
        + &group.copies.iter().map(copy).collect::<String>()
}

fn write_sheet(mut sheet: Sheet, snapshot: &Snapshot, groups: &[Group]) -> Result<()> {
    let section = |group: &Group| -> Result<String> {
        let kept = sheet::thumbnail_of(&group.keep);
        let copy = |copy: &Duplicate| -> Result<Card> {
            let thumbnail = match copy.sameness {
                Sameness::Similar => snapshot.record(&copy.key)?.as_ref().and_then(sheet::thumbnail_of),
                _ => kept.clone(),
            };
            let caption =
                format!("{} {}{}", copy.sameness, size(copy.width, copy.height, copy.bytes), notes(copy));
            Ok(Card { key: copy.key.clone(), caption, thumbnail, boxes: Vec::from_iter(copy.rect) })
        };
        let shown = || group.copies.par_iter().take(sheet::MOST_CARDS);
        let (caption, boxes) =
            (format!("keep {}", keeper_size(group)), shown().filter_map(|copy| copy.keep_rect).collect());
        let first = Card { key: group.keep.key.clone(), caption, thumbnail: kept.clone(), boxes };
        let unshown = group.copies.iter().skip(sheet::MOST_CARDS).map(|copy| &copy.key);
        Ok(sheet::section(&first, &shown().map(copy).collect::<Result<Vec<_>>>()?, unshown))
    };
    for batch in groups.chunks(BATCH_GROUPS) {
        batch
            .par_iter()
            .map(section)
            .collect::<Result<Vec<_>>>()?
            .iter()
            .try_for_each(|html| sheet.write(html))?;
    }
    sheet.finish()
}

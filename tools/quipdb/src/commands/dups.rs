//! `quipdb dups`.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use anyhow::Result;
use indicatif::HumanBytes;
use quipdb::copies::{Duplicate, Group, Sameness};
use quipdb::report::{Event, Problem};
use quipdb::{DuplicateOptions, Key, Snapshot, frontend};
use rayon::prelude::*;

use crate::context::Context;
use crate::scope::ScopeArgs;
use crate::sheet::{self, Card, Sheet};
use crate::{Status, messages};

/// The groups whose thumbnails are held at a time.
const BATCH_GROUPS: usize = 64;
/// How many files that are left out are named, since a drive that is unplugged takes all of its own.
const NAMED: usize = 50;

#[derive(clap::Args)]
pub struct Args {
    /// Folders to look in, as with --in
    #[arg(id = "dirs", value_name = "DIR")]
    folders: Vec<PathBuf>,
    /// Keep a file that is under this folder rather than its source elsewhere (repeatable, best first)
    #[arg(long, value_name = "DIR")]
    prefer: Vec<PathBuf>,
    /// List nothing under this folder as spare (repeatable)
    #[arg(long, value_name = "DIR")]
    protect: Vec<PathBuf>,
    /// List only files with equal bytes
    #[arg(long, conflicts_with_all = ["crop", "no_transforms"])]
    identical: bool,
    /// Also group crops from any position with their sources, which is much slower
    #[arg(long)]
    crop: bool,
    /// Do not count mirror images and quarter turns as related
    #[arg(long)]
    no_transforms: bool,
    /// Also write the groups as a web page with thumbnails
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    #[command(flatten)]
    scope: ScopeArgs,
}

/// The files that are in no group because they could not be checked.
#[derive(Default)]
struct LeftOut {
    count: AtomicUsize,
    /// Whether one of them is still there, and could not be read.
    unreadable: AtomicBool,
}

impl LeftOut {
    fn note(&self, event: &Event) {
        if let Event::Problem(problem @ Problem::Unchecked { stale, .. }) = event {
            self.unreadable.fetch_or(!stale, Relaxed);
            if self.count.fetch_add(1, Relaxed) < NAMED {
                messages::say(problem);
            }
        }
    }
}

pub fn run(args: Args, context: &Context) -> Result<Status> {
    args.html.as_deref().map(Sheet::check).transpose()?;
    let scope = args.scope.with_folders(args.folders).open(context)?;
    let (progress, left_out) = (context.progress(), Arc::new(LeftOut::default()));
    let noted = left_out.clone();
    let mut options = DuplicateOptions::new().observer(move |event| {
        progress.show(&event);
        noted.note(&event);
    });
    let prefix =
        |folder: &PathBuf| frontend::resolve_prefix(&scope.snapshot, folder.as_os_str().as_encoded_bytes());
    for folder in &args.prefer {
        options = options.prefer(prefix(folder)?);
    }
    for folder in &args.protect {
        options = options.protect(prefix(folder)?);
    }
    options = options.filter(scope.filter);
    let options = if args.identical { options.identical() } else { options };
    let options = if args.crop { options.crop() } else { options };
    let options = if args.no_transforms { options.no_transforms() } else { options };
    let groups = scope.snapshot.duplicates(&options);
    progress.clear();
    let (groups, mut output) = (groups?, context.output());

    let summary = summary(&groups, left_out.count.load(Relaxed));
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
    Ok(if left_out.unreadable.load(Relaxed) { Status::Flawed } else { scope.status })
}

fn summary(groups: &[Group], left_out: usize) -> String {
    let counted = |count: usize, one, many| format!("{count} {}", if count == 1 { one } else { many });
    let copies = counted(groups.iter().map(|group| group.copies.len()).sum(), "spare copy", "spare copies");
    let versions = counted(groups.iter().map(|group| group.versions.len()).sum(), "version", "versions");
    let spare = HumanBytes(groups.iter().map(|group| group.spare_bytes).sum());
    let found = format!(
        "{copies} taking {spare}, and {versions} to keep, in {}",
        counted(groups.len(), "group", "groups")
    );
    match left_out {
        0 => found,
        _ => format!("{found}; {} could not be checked", counted(left_out, "file", "files")),
    }
}

fn size(width: u32, height: u32, bytes: u64) -> String {
    let pixels = if width == 0 { String::new() } else { format!("{width}x{height}") };
    format!("{pixels:>11} {:>11}", if bytes == 0 { String::new() } else { HumanBytes(bytes).to_string() })
}

fn keeper_size(group: &Group) -> String {
    size(group.keep.width, group.keep.height, group.keep.file.map_or(0, |file| file.bytes))
}

/// The copies and then the versions, each with its role.
fn members(group: &Group) -> impl Iterator<Item = (&'static str, &Duplicate)> {
    group
        .copies
        .iter()
        .map(|copy| ("spare", copy))
        .chain(group.versions.iter().map(|version| ("version", version)))
}

fn table(group: &Group) -> String {
    let line = |role: &str, sameness: &str, size: String, key: &Key, why: Option<&String>| {
        let why = why.map(|why| format!("  ({why})")).unwrap_or_default();
        format!("{role:<7} {sameness:<10} {size}  {key}{why}\n")
    };
    let member = |(role, member): (&str, &Duplicate)| {
        let size = size(member.width, member.height, member.bytes);
        line(role, &member.sameness.to_string(), size, &member.key, member.why.as_ref())
    };
    line("keep", "", keeper_size(group), &group.keep.key, Some(&group.why))
        + &members(group).map(member).collect::<String>()
}

fn write_sheet(mut sheet: Sheet, snapshot: &Snapshot, groups: &[Group]) -> Result<()> {
    let section = |group: &Group| -> Result<String> {
        let kept = sheet::thumbnail_of(&group.keep);
        let card = |&(role, member): &(&str, &Duplicate)| -> Result<Card> {
            let thumbnail = match member.sameness {
                Sameness::SameFile | Sameness::Identical => kept.clone(),
                _ => snapshot.record(&member.key)?.as_ref().and_then(sheet::thumbnail_of),
            };
            let why = member.why.as_ref().map(|why| format!(": {why}")).unwrap_or_default();
            let caption = format!(
                "{role}, {} {}{why}",
                member.sameness,
                size(member.width, member.height, member.bytes)
            );
            Ok(Card { key: member.key.clone(), caption, thumbnail, boxes: Vec::from_iter(member.rect) })
        };
        let shown: Vec<_> = members(group).take(sheet::MOST_CARDS).collect();
        let boxes = shown.iter().filter_map(|(_, member)| member.keep_rect).collect();
        let caption = format!("keep {}: {}", keeper_size(group), group.why);
        let first = Card { key: group.keep.key.clone(), caption, thumbnail: kept.clone(), boxes };
        let unshown = members(group).skip(sheet::MOST_CARDS).map(|(_, member)| &member.key);
        Ok(sheet::section(&first, &shown.par_iter().map(card).collect::<Result<Vec<_>>>()?, unshown))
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

//! `quipdb search`.

mod cards;
mod examples;
mod gone;
mod settings;
mod table;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use quipdb::report::Explanation;
use quipdb::{Error, Match, Picture, Query, frontend};
use rayon::prelude::*;

use self::examples::{Example, ExampleArgs};
use self::gone::Gone;
use self::settings::Settings;
use crate::context::Context;
use crate::scope::{Scope, ScopeArgs};
use crate::sheet::{self, Sheet};
use crate::{Status, messages};

/// The most queries, and about the most matches, that are held at a time.
const BATCH_QUERIES: usize = 1024;
const BATCH_MATCHES: usize = 200_000;

const HELP: &str = "\
Nodes:
  A node is a part of a picture. 0 is all of it, and each further digit picks a quarter:

    00 01     000 001 010 011
    02 03     002 003 012 013
              020 021 030 031
              022 023 032 033

  Names do as well: top, bottom, left, right, top-left, top-right, bottom-left, bottom-right, centre.

Examples:
  quipdb search photo.jpg --in ~/Pictures                  Pictures like this one
  quipdb search photo.jpg --in ~/Pictures --region left    Like its left half
  quipdb search photo.jpg --in ~/Pictures --within 0.05    All that are very near
  quipdb search part.png --in ~/Pictures --crop            What it was cut from
  quipdb search --paint top=skyblue,bottom=green --in ~/Pictures";

#[derive(clap::Args)]
#[command(after_help = HELP)]
pub struct Args {
    #[command(flatten)]
    examples: ExampleArgs,
    /// Report on standard error how many images each stage left, and its time
    #[arg(long)]
    explain: bool,
    /// Also write the matches as a web page with thumbnails
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    #[command(flatten)]
    scope: ScopeArgs,
    #[command(flatten)]
    settings: Settings,
}

pub fn run(args: Args, context: &Context) -> Result<Status> {
    let Args { examples, explain, html, scope: scope_args, settings } = args;
    // Slips of the keyboard are caught before `--in` spends any time on a folder.
    let blank = settings.apply(Query::paint([]))?;
    html.as_deref().map(Sheet::check).transpose()?;
    let reads = examples.reads();
    let examples = examples.find(scope_args.reading.options())?;
    let scope = scope_args.open_beside(context, reads)?;
    let searcher = Searcher {
        scope: &scope,
        settings: &settings,
        explain,
        thumbnails: html.is_some(),
        max_megapixels: scope_args.reading.max_megapixels,
    };

    let mut queries = examples.each(&scope.snapshot, frontend::first_feature(&blank))?.peekable();
    let (mut output, mut batch_len, mut answered, mut unreadable) = (context.output(), 16, 0, 0);
    let mut sheet = html.as_deref().map(|path| Sheet::create(path, "Matches")).transpose()?;
    let (mut gone, mut is_any_unmatched) = (Gone::default(), false);
    while queries.peek().is_some() {
        let (names, batch): (Vec<_>, Vec<_>) = queries.by_ref().take(batch_len).unzip();
        let is_alone = batch.len() == 1 && answered + unreadable == 0;
        let mut most_matches = 1;
        for (name, outcome) in names.into_iter().zip(searcher.answer_all(batch)?) {
            match outcome {
                Ok((matches, explanation, thumbnail)) => {
                    if let Some(sheet) = &mut sheet {
                        sheet.write(&cards::section(&scope.snapshot, &name, thumbnail, &matches)?)?;
                    }
                    explanation
                        .inspect(|explanation| messages::lines(format_args!("query {name}: {explanation}")));
                    table::write(&mut output, &name, &matches, !is_alone)?;
                    gone.check(&matches);
                    is_any_unmatched |= matches.is_empty();
                    most_matches = most_matches.max(matches.len());
                    answered += 1;
                }
                Err(error)
                    if matches!(
                        error.downcast_ref(),
                        Some(Error::Unreadable(_) | Error::TooManyPixels { .. } | Error::Unsupported(_))
                    ) =>
                {
                    messages::say(format_args!("{name}: {error}"));
                    unreadable += 1;
                }
                Err(error) => return Err(error),
            }
        }
        output.flush()?;
        batch_len = (BATCH_MATCHES / most_matches).min(4 * batch_len).clamp(16, BATCH_QUERIES);
    }
    sheet.map(Sheet::finish).transpose()?;
    gone.say();
    if is_any_unmatched && settings.has("crop") && !context.quiet {
        messages::say(format_args!(
            "this database finds a crop that keeps at least 1/{} of each side of its source; each further level (alter --levels) halves that",
            scope.snapshot.least_crop()?.recip()
        ));
    }
    ensure!(answered > 0 || unreadable == 0, "no query was readable");
    Ok(scope.status.max(Status::flawed_if(unreadable > 0)))
}

/// The matches, and if they were asked for, the explanation and a thumbnail of the query's file.
type Answer = Result<(Vec<Match>, Option<Explanation>, Option<Vec<u8>>)>;

struct Searcher<'a> {
    scope: &'a Scope,
    settings: &'a Settings,
    explain: bool,
    thumbnails: bool,
    max_megapixels: Option<u32>,
}

impl Searcher<'_> {
    fn answer_all(&self, batch: Vec<Example>) -> Result<Vec<Answer>> {
        // A lone query starts no threads.
        if batch.len() == 1 {
            return Ok(batch.into_iter().map(|example| self.answer(example)).collect());
        }
        // Searching together would hold every file in memory at once.
        if self.explain || batch.iter().any(|example| matches!(example, Example::File(_))) {
            return Ok(batch.into_par_iter().map(|example| self.answer(example)).collect());
        }
        let queries =
            batch.into_iter().map(|example| Ok(self.query(example)?.0)).collect::<Result<Vec<_>>>()?;
        Ok(self
            .scope
            .snapshot
            .search_all(&queries)
            .into_iter()
            .map(|matches| Ok((matches?, None, None)))
            .collect())
    }

    fn answer(&self, example: Example) -> Answer {
        let (query, thumbnail) = self.query(example)?;
        if !self.explain {
            return Ok((self.scope.snapshot.search(&query)?, None, thumbnail));
        }
        let (matches, explanation) = self.scope.snapshot.explain(&query)?;
        Ok((matches, Some(explanation), thumbnail))
    }

    fn query(&self, example: Example) -> Result<(Query, Option<Vec<u8>>)> {
        let (query, thumbnail) = match example {
            Example::Ready(query) => (*query, None),
            Example::File(path) => {
                let picture = self
                    .max_megapixels
                    .into_iter()
                    .fold(examples::picture(&path)?, Picture::with_max_megapixels);
                let thumbnail = self.thumbnails.then(|| sheet::thumbnail(&picture)).flatten();
                (Query::picture(picture), thumbnail)
            }
        };
        Ok((self.settings.apply(query)?.filter(&self.scope.filter), thumbnail))
    }
}

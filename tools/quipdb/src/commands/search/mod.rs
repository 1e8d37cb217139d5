//! `quipdb search`.

mod examples;
mod settings;
mod table;

use anyhow::{Result, ensure};
use quipdb::{Error, Explanation, Match, Picture, Query};
use rayon::prelude::*;

use self::examples::{Example, ExampleArgs};
use self::settings::Settings;
use crate::context::Context;
use crate::scope::{Scope, ScopeArgs};
use crate::{Status, messages};

/// The most queries, and about the most matches, that are held at a time.
const BATCH_QUERIES: usize = 1024;
const BATCH_MATCHES: usize = 200_000;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    examples: ExampleArgs,
    /// Report on standard error how many images each stage left, and its time
    #[arg(long)]
    explain: bool,
    #[command(flatten)]
    scope: ScopeArgs,
    #[command(flatten)]
    settings: Settings,
}

pub fn run(args: Args, context: &Context) -> Result<Status> {
    let Args { examples, explain, scope: scope_args, settings } = args;
    // Slips of the keyboard are caught before `--in` spends any time on a folder.
    drop(settings.apply(Query::paint([]))?);
    let examples = examples.find(scope_args.reading.options())?;
    let scope = scope_args.open(context)?;
    let searcher = Searcher {
        scope: &scope,
        settings: &settings,
        explain,
        max_megapixels: scope_args.reading.max_megapixels,
    };

    let mut queries = examples.each(&scope.snapshot, settings.feature())?.peekable();
    let (mut output, mut batch_len, mut answered, mut unreadable) = (context.output(), 16, 0, 0);
    while queries.peek().is_some() {
        let (names, batch): (Vec<_>, Vec<_>) = queries.by_ref().take(batch_len).unzip();
        let is_alone = batch.len() == 1 && answered + unreadable == 0;
        let mut most_matches = 1;
        for (name, outcome) in names.into_iter().zip(searcher.answer_all(batch)?) {
            match outcome {
                Ok((matches, explanation)) => {
                    explanation
                        .inspect(|explanation| messages::lines(format_args!("query {name}: {explanation}")));
                    table::write(&mut output, &name, &matches, !is_alone)?;
                    most_matches = most_matches.max(matches.len());
                    answered += 1;
                }
                Err(error)
                    if matches!(error.downcast_ref(), Some(Error::Unreadable(_) | Error::Unsupported(_))) =>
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
    ensure!(answered > 0 || unreadable == 0, "no query was readable");
    Ok(scope.status.max(Status::flawed_if(unreadable > 0)))
}

type Answer = Result<(Vec<Match>, Option<Explanation>)>;

struct Searcher<'a> {
    scope: &'a Scope,
    settings: &'a Settings,
    explain: bool,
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
        let queries = batch.into_iter().map(|example| self.query(example)).collect::<Result<Vec<_>>>()?;
        Ok(self.scope.snapshot.search_all(&queries).into_iter().map(|matches| Ok((matches?, None))).collect())
    }

    fn answer(&self, example: Example) -> Answer {
        let query = self.query(example)?;
        if !self.explain {
            return Ok((self.scope.snapshot.search(&query)?, None));
        }
        let (matches, explanation) = self.scope.snapshot.explain(&query)?;
        Ok((matches, Some(explanation)))
    }

    fn query(&self, example: Example) -> Result<Query> {
        let query = match example {
            Example::Ready(query) => *query,
            Example::File(path) => {
                let picture = examples::picture(&path)?;
                Query::picture(self.max_megapixels.into_iter().fold(picture, Picture::with_max_megapixels))
            }
        };
        Ok(self.scope.prefixes.iter().cloned().fold(self.settings.apply(query)?, Query::prefix))
    }
}

//! `quipdb alter`.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use anyhow::{Context as _, Result};
use quipdb::report::{Altered, Event};
use quipdb::{Alteration, AttributeType, FeatureSpec};

use crate::context::Context;
use crate::signals::{self, Patience};
use crate::{Status, messages};

/// How many files that cannot be read are named, since a drive that is unplugged takes all of its own.
const NAMED: usize = 20;

const EXAMPLES: &str = "\
With no option, it finishes what was begun and computes what records lack.

Examples:
  quipdb alter --add-feature texture
  quipdb alter --add-feature clip:dims=512,levels=0,range=-1..1
  quipdb alter --levels 4";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Add a feature, as NAME[:dims=D,levels=A-B,range=LO..HI] (repeatable)
    #[arg(long, value_name = "SPEC")]
    add_feature: Vec<FeatureSpec>,
    /// Drop a feature and its vectors (repeatable)
    #[arg(long, value_name = "NAME")]
    drop_feature: Vec<String>,
    /// Change the levels of the quadtree, 2 to 5
    #[arg(long, value_name = "N")]
    levels: Option<u8>,
    /// Declare an attribute, so that --where can name it before any record has it (repeatable)
    #[arg(long, value_name = "NAME:TYPE", value_parser = attribute)]
    add_attribute: Vec<(String, AttributeType)>,
    /// Go ahead even if that discards vectors which cannot be computed again
    #[arg(long)]
    force: bool,
}

fn attribute(text: &str) -> Result<(String, AttributeType)> {
    let (name, kind) = text.rsplit_once(':').context("write NAME:TYPE, as in price:float")?;
    Ok((name.trim().to_owned(), kind.parse()?))
}

pub fn run(args: Args, context: &Context) -> Result<Status> {
    let mut alteration = args.add_feature.into_iter().fold(Alteration::new(), Alteration::add_feature);
    alteration = args.drop_feature.into_iter().fold(alteration, Alteration::drop_feature);
    alteration = args.levels.into_iter().fold(alteration, Alteration::levels).force(args.force);
    for (name, kind) in args.add_attribute {
        alteration = alteration.add_attribute(name, kind);
    }
    let (database, progress, problems) = (context.writer()?, context.progress(), AtomicUsize::new(0));
    let alteration = alteration.observer(move |event| match event {
        Event::Problem(problem) if problems.fetch_add(1, Relaxed) < NAMED => messages::say(problem),
        event => progress.show(&event),
    });
    let outcome =
        Patience::new().map(|_patience| database.alter(&alteration.until(signals::stop_requested)))?;
    progress.clear();
    let (altered, schema) = (outcome?, database.schema().clone());
    progress.busy("clustering", || database.close())?;
    let Altered { filled, unfilled, discarded, .. } = altered;
    let text =
        format!("{schema}\n{filled} filled, {unfilled} without a readable file, {discarded} lost vectors");
    context.output().only(&altered, text)?;
    Ok(Status::Done)
}

//! `quipdb init`.

use anyhow::Result;
use quipdb::{FeatureSpec, Schema};

use crate::Status;
use crate::context::Context;

#[derive(clap::Args)]
pub struct Args {
    /// The levels of the quadtree, 2 to 5
    #[arg(long, value_name = "N", default_value_t = 3)]
    levels: u8,
    /// Keep this many lines in each node, as the paper does, instead of many small ones
    #[arg(long, value_name = "N")]
    lines: Option<usize>,
    /// A feature, as NAME[:dims=D,levels=A-B,range=LO..HI] (repeatable). Built in: colour, mean,
    /// histogram, texture, shape [default: colour and shape]
    #[arg(long = "feature", value_name = "SPEC")]
    features: Vec<FeatureSpec>,
}

pub fn run(args: Args, context: &Context) -> Result<Status> {
    let schema =
        args.lines.into_iter().try_fold(Schema::new(args.levels, args.features)?, Schema::with_lines)?;
    let database = context.options().schema(schema.clone()).open(context.path()?)?;
    let stats = database.snapshot().stats()?;
    database.close()?;
    context.output().only(&stats, schema)?;
    Ok(Status::Done)
}

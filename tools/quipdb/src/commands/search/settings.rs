//! The options that say how to compare. The library parses them, as it does for the server and Python.

use anyhow::Result;
use quipdb::Query;

#[derive(clap::Args)]
#[command(next_help_heading = "How to compare")]
pub struct Settings {
    /// The N nearest [default: 10, or all that a threshold lets through]
    #[arg(short, value_name = "N", allow_hyphen_values = true)]
    k: Option<String>,
    /// Only those at most this far away, from 0 to 1. Unrelated pictures are about 0.17 apart
    #[arg(long, value_name = "A", allow_hyphen_values = true)]
    within: Option<String>,
    /// Compare only these nodes, as in 000,001,03 or left
    #[arg(long, value_name = "NODES")]
    region: Vec<String>,
    /// Also try the region at every position of its grid
    #[arg(long)]
    translate: bool,
    /// Also try quarter turns
    #[arg(long)]
    rotate: bool,
    /// Also try mirror images
    #[arg(long)]
    mirror: bool,
    /// Compare the whole query with every quadrant below the root
    #[arg(long)]
    sub_image: bool,
    /// With --sub-image, only the quadrants of this level
    #[arg(long, value_name = "N")]
    level: Option<String>,
    /// Use this part of the query as the whole query
    #[arg(long, value_name = "NODE")]
    quadrant: Option<String>,
    /// Find pictures that the query was cut from, at any position
    #[arg(long)]
    pub crop: bool,
    /// Only the copies and versions of the query
    #[arg(long)]
    copies: bool,
    /// The features to compare [default: colour]
    #[arg(long, value_name = "FEATURE[=WEIGHT],...")]
    by: Vec<String>,
    /// The distance between two nodes: l1, l2, linf or lR [default: l2]
    #[arg(long)]
    metric: Option<String>,
    /// The weight of each node of each level [default: 1,0.25,0.0625]
    #[arg(long, value_name = "W0,W1,W2", allow_hyphen_values = true)]
    weights: Option<String>,
    /// The weights of single nodes, in place of their level's
    #[arg(long, value_name = "NODE=W,...")]
    node_weights: Vec<String>,
    /// The weight of each component of the feature
    #[arg(long, value_name = "U0,U1,...", allow_hyphen_values = true)]
    dimension_weights: Option<String>,
    /// For each level, the most that it and those above may add to the distance
    #[arg(long, value_name = "A0,A1,...", allow_hyphen_values = true)]
    level_thresholds: Option<String>,
    /// The furthest that single nodes may be
    #[arg(long, value_name = "NODE=A,...")]
    node_thresholds: Vec<String>,
    /// auto, lines, scan or paper. It changes the time taken, never the matches [default: auto]
    #[arg(long)]
    plan: Option<String>,
}

impl Settings {
    pub fn apply(&self, query: Query) -> Result<Query> {
        let switch = |on: bool| on.then(|| "true".to_owned());
        let list = |parts: &[String]| (!parts.is_empty()).then(|| parts.join(","));
        let settings = [
            ("k", self.k.clone()),
            ("within", self.within.clone()),
            ("region", list(&self.region)),
            ("translate", switch(self.translate)),
            ("rotate", switch(self.rotate)),
            ("mirror", switch(self.mirror)),
            ("sub-image", switch(self.sub_image)),
            ("level", self.level.clone()),
            ("quadrant", self.quadrant.clone()),
            ("crop", switch(self.crop)),
            ("copies", switch(self.copies)),
            ("by", list(&self.by)),
            ("metric", self.metric.clone()),
            ("weights", self.weights.clone()),
            ("node-weights", list(&self.node_weights)),
            ("dimension-weights", self.dimension_weights.clone()),
            ("level-thresholds", self.level_thresholds.clone()),
            ("node-thresholds", list(&self.node_thresholds)),
            ("plan", self.plan.clone()),
        ];
        let mut given = settings.into_iter().filter_map(|(name, value)| Some((name, value?)));
        Ok(given.try_fold(query, |query, (name, value)| query.set(name, &value))?)
    }

    /// The first feature that `--by` names.
    pub fn feature(&self) -> Option<&str> {
        self.by.first()?.split([',', '=']).next().map(str::trim)
    }
}

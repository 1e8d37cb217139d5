//! `quipdb stats`.

use anyhow::Result;
use indicatif::HumanBytes;
use quipdb::{LineStats, Node, Stats};

use crate::Status;
use crate::context::Context;

#[derive(clap::Args)]
pub struct Args {
    /// Show the lines of this node, such as 0 or 031
    #[arg(long, value_name = "N")]
    node: Option<Node>,
}

pub fn run(args: Args, context: &Context) -> Result<Status> {
    let (snapshot, mut output) = (context.snapshot()?, context.output());
    if let Some(node) = args.node {
        let lines = snapshot.line_stats(node)?;
        let heading = "feature       line   images   radius  centroid";
        output.text(if lines.is_empty() { NO_LINES } else { heading })?;
        for stats in &lines {
            let LineStats { feature, line, centroid, radius, images, .. } = stats;
            output.result(
                stats,
                format_args!("{feature:<10} {line:>7} {images:>8} {radius:>8.4}  {centroid:?}"),
            )?;
        }
    } else {
        let stats = snapshot.stats()?;
        output.result(&stats, table(&stats))?;
    }
    output.flush()?;
    Ok(Status::Done)
}

const NO_LINES: &str = "no lines: a small database is scanned, until `quipdb compact` builds them";

fn table(stats: &Stats) -> String {
    let [all, store, checkpoint, sled] =
        [stats.bytes, stats.store_bytes, stats.checkpoint_bytes, stats.sled_bytes].map(HumanBytes);
    let mut rows = vec![
        format!("images     {}", stats.images),
        format!("size       {all} (store {store}, checkpoint {checkpoint}, sled {sled})"),
        format!("levels     {}", stats.levels),
        format!("features   {}", stats.features.join("  ")),
        format!("segments   {}", stats.segments),
        format!("removed    {}", stats.removed),
        format!("unindexed  {}", stats.unindexed),
        format!("failed     {}", stats.failed),
    ];
    for level in stats.nodes.chunk_by(|a, b| (&a.feature, a.node.level()) == (&b.feature, b.node.level())) {
        for nodes in level.chunks(8) {
            let counts: String = nodes.iter().map(|node| format!(" {}={}", node.node, node.lines)).collect();
            rows.push(format!("lines      {}{counts}", nodes[0].feature));
        }
    }
    rows.join("\n")
}

//! `quipdb stats`.

use anyhow::{Result, ensure};
use indicatif::HumanBytes;
use quipdb::report::{LineStats, Stats};
use quipdb::{Key, Node};
use serde::Serialize;

use crate::Status;
use crate::context::Context;

#[derive(clap::Args)]
pub struct Args {
    /// Show the lines of this node, such as 0, 031 or top-left, or of several, such as left
    #[arg(long, value_name = "N")]
    node: Option<String>,
}

#[derive(Serialize)]
struct Line<'a> {
    /// Only if several were asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    node: Option<Node>,
    #[serde(flatten)]
    stats: &'a LineStats,
}

pub fn run(args: Args, context: &Context) -> Result<Status> {
    let (snapshot, mut output) = (context.snapshot()?, context.output());
    if let Some(nodes) = args.node.as_deref().map(Node::parse_region).transpose()? {
        ensure!(!nodes.is_empty(), "--node names no node");
        let all = nodes.iter().map(|&node| snapshot.line_stats(node)).collect::<Result<Vec<_>, _>>()?;
        for (&node, lines) in nodes.iter().zip(&all) {
            let node = (nodes.len() > 1).then_some(node);
            node.map_or(Ok(()), |node| output.text(format_args!("node {node}")))?;
            let heading = "feature       line   images   radius  centroid";
            output.text(if lines.is_empty() { NO_LINES } else { heading })?;
            for stats in lines {
                let LineStats { feature, line, centroid, radius, images, .. } = stats;
                output.result(
                    &Line { node, stats },
                    format_args!("{feature:<10} {line:>7} {images:>8} {radius:>8.4}  {centroid:?}"),
                )?;
            }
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
        format!("runs       {}", stats.runs),
        format!("removed    {}", stats.removed),
        format!("unindexed  {}", stats.unindexed),
        format!("failed     {}", stats.failed),
    ];
    rows.extend(stats.lacking.iter().map(|(feature, records)| format!("lacking    {feature}: {records}")));
    rows.extend(
        stats.attributes.iter().map(|(name, kind)| format!("attribute  {}: {kind}", Key::from(&**name))),
    );
    for level in stats.nodes.chunk_by(|a, b| (&a.feature, a.node.level()) == (&b.feature, b.node.level())) {
        for nodes in level.chunks(8) {
            let counts: String = nodes.iter().map(|node| format!(" {}={}", node.node, node.lines)).collect();
            rows.push(format!("lines      {}{counts}", nodes[0].feature));
        }
    }
    rows.join("\n")
}

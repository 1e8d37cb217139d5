//! Columns, the units in which descriptors are stored and read, and the summaries among them.

use super::{FeatureSpec, Node, Schema};

/// What a column holds for each node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Content {
    /// The node's own vector.
    Vector,
    /// The rounded mean of the node and all nodes below it, at default weights. For any norm, the
    /// distance between two such means is at most the mean of the nodes' distances.
    Summary,
}

/// One level of one feature, for all rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Column {
    /// The feature's position in the schema.
    pub feature: usize,
    pub level: u8,
    pub content: Content,
}

impl Column {
    pub fn new(feature: usize, level: u8, content: Content) -> Column {
        Column { feature, level, content }
    }

    /// A schema's columns, sorted, as segments store them. A feature's last level has no summary.
    pub fn all(schema: &Schema) -> Vec<Column> {
        let mut columns = Vec::new();
        for (feature, spec) in schema.features().iter().enumerate() {
            for level in spec.levels() {
                columns.push(Column::new(feature, level, Content::Vector));
                if level < *spec.levels().end() {
                    columns.push(Column::new(feature, level, Content::Summary));
                }
            }
        }
        columns
    }

    /// Writes one picture's vectors for this column, given the feature's bytes.
    pub fn fill(self, spec: &FeatureSpec, bytes: &[u8], out: &mut [u8]) {
        if self.content == Content::Vector {
            return out.copy_from_slice(&bytes[spec.level_start(self.level)..][..out.len()]);
        }
        let dims = spec.dims();
        let depths = spec.levels().end() - self.level;
        // Integer weights: 1 for the deepest nodes, and four times as much for each level up.
        let total = (u32::from(depths) + 1) << (2 * depths);
        let mut sums = vec![total / 2; out.len()];
        for depth in 0..=depths {
            let level = &bytes[spec.level_start(self.level + depth)..];
            let subtrees = level.chunks_exact(Node::count_at(depth) * dims);
            for (sums, subtree) in sums.chunks_exact_mut(dims).zip(subtrees) {
                for vector in subtree.chunks_exact(dims) {
                    for (sum, &value) in sums.iter_mut().zip(vector) {
                        *sum += u32::from(value) << (2 * (depths - depth));
                    }
                }
            }
        }
        for (out, sum) in out.iter_mut().zip(sums) {
            *out = (sum / total) as u8;
        }
    }
}

/// The unrounded summary of these nodes' vectors.
pub(crate) fn summarise<'a>(dims: usize, nodes: impl Iterator<Item = (Node, &'a [u8])>) -> Vec<f64> {
    let (mut sums, mut total) = (vec![0.0; dims], 0.0);
    for (node, vector) in nodes {
        total += node.default_weight();
        for (sum, &value) in sums.iter_mut().zip(vector) {
            *sum += node.default_weight() * f64::from(value);
        }
    }
    sums.into_iter().map(|sum| sum / total).collect()
}

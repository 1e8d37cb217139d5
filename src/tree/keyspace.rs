//! Which keyspaces a schema has, and what each one clusters.

use crate::model::{Column, Content, Node, Schema};

/// One node of one feature.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Keyspace {
    pub feature: usize,
    pub node: Node,
    pub dims: usize,
    /// Its position among its feature's keyspaces.
    pub position: usize,
    /// Whether its lines box the summaries as well as the node's own vectors.
    pub has_summary: bool,
    /// What brings rows onto one line.
    pub clusters: Content,
    /// Whether re-clustering stores the rows in the order of its lines.
    pub orders_rows: bool,
}

impl Keyspace {
    /// `node` is one that the feature covers.
    pub fn new(schema: &Schema, feature: usize, node: Node) -> Keyspace {
        let spec = &schema.features()[feature];
        let within = spec.level_start(node.level()) / spec.dims() + node.index();
        let has_summary = node.level() < *spec.levels().end();
        // A fixed number of lines is the paper's tree, whose root clusters its own vector.
        let summarised = has_summary && node == Node::ROOT && schema.lines().is_none();
        Keyspace {
            feature,
            node,
            dims: spec.dims(),
            position: within,
            has_summary,
            clusters: if summarised { Content::Summary } else { Content::Vector },
            orders_rows: feature == schema.primary() && within == 0,
        }
    }

    /// Those of a run with these [`features`](crate::store::Run::features).
    pub fn all(schema: &Schema, places: &[Option<usize>]) -> impl Iterator<Item = Keyspace> {
        let features = schema.features().iter().enumerate().filter(|(feature, _)| places[*feature].is_some());
        features.flat_map(move |(feature, spec)| {
            spec.nodes().map(move |node| Keyspace::new(schema, feature, node))
        })
    }

    /// The one that orders the rows.
    pub fn ordering(schema: &Schema) -> Keyspace {
        let first_level = *schema.features()[schema.primary()].levels().start();
        Keyspace::new(schema, schema.primary(), Node::from_cell(first_level, 0, 0))
    }

    /// Its name in sled, such as `colour/031`.
    pub(super) fn name(self, schema: &Schema) -> String {
        format!("{}/{}", schema.features()[self.feature].name(), self.node)
    }

    pub(super) fn column(self, content: Content) -> Column {
        Column::new(self.feature, self.node.level(), content)
    }

    /// What its lines box.
    pub(super) fn contents(self) -> &'static [Content] {
        if self.has_summary { &[Content::Vector, Content::Summary] } else { &[Content::Vector] }
    }
}

//! Every setting of a query, declared once: its builder, its field, and the text form from which the
//! command, the server and Python get theirs.

use super::{Plan, Query};
use crate::error::Result;
use crate::filter::Filter;
use crate::model::text::{number, numbers, pairs, parse_switch};
use crate::model::{Metric, Node, Prefix, by_node};

/// The text form of a setting.
pub struct Setting {
    /// As the command spells it, without the dashes in front.
    pub name: &'static str,
    /// What it takes.
    pub arity: Arity,
    /// One line for `--help`.
    pub help: &'static str,
    pub(crate) apply: fn(Query, &str) -> Result<Query>,
}

/// What a setting takes, with the word that stands for it in `--help`.
#[derive(Clone, Copy)]
pub enum Arity {
    /// Nothing, `true` or `false`.
    Switch,
    /// One value.
    One(&'static str),
    /// A list, which goes on if the setting is repeated.
    List(&'static str),
}

macro_rules! settings {
    ($(
        $(#[$doc:meta])*
        fn $builder:ident($($argument:ident: $kind:ty),*) sets $field:ident: $held:ty { $change:expr }
        $(as $name:literal, $arity:expr, $help:literal, $apply:expr;)?
    )*) => {
        /// All of a query but its example.
        #[derive(Clone, Debug, Default, PartialEq)]
        pub(crate) struct Settings {
            $(pub $field: $held,)*
        }

        impl Query {$(
            $(#[$doc])*
            pub fn $builder(mut self, $($argument: $kind),*) -> Query {
                let $field = &mut self.settings.$field;
                $change;
                self
            }
        )*}

        /// The settings that have a text form. Prefixes and filters are more than text.
        pub const SETTINGS: &[Setting] = {
            use Arity::{List, One, Switch};
            &[$($(Setting { name: $name, arity: $arity, help: $help, apply: $apply },)?)*]
        };
    };
}

settings! {
    /// Returns at most this many matches. The default is 10, or all if there is a threshold.
    fn nearest(count: usize) sets nearest: Option<usize> { *nearest = Some(count) }
    as "k", One("N"), "The N nearest [default: 10, or all that a threshold lets through]",
        |query, text| Ok(query.nearest(number(text)?));

    /// Skips this many of the nearest, to page through the matches.
    fn offset(count: usize) sets offset: usize { *offset = count }
    as "offset", One("N"), "Skip the N nearest",
        |query, text| Ok(query.offset(number(text)?));

    /// Returns only matches at most this far away, from 0 to 1. Unrelated pictures are about 0.17 apart.
    fn within(distance: f64) sets within: Option<f64> { *within = Some(distance) }
    as "within", One("A"), "Only those at most this far away, from 0 to 1. Unrelated pictures are about 0.17 apart",
        |query, text| Ok(query.within(number(text)?));

    /// Compares only these quadrants, which may be of mixed levels but may not overlap.
    fn region(nodes: impl IntoIterator<Item = Node>) sets region: Option<Vec<Node>> {
        *region = Some(nodes.into_iter().collect())
    }
    as "region", List("NODES"), "Compare only these nodes, as in 000,001,03 or left",
        |query, text| Ok(query.region(Node::parse_region(text)?));

    /// Also tries the region at every position on the grid of its largest quadrant.
    fn translate() sets translate: bool { *translate = true }
    as "translate", Switch, "Also try the region at every position of its grid",
        |query, text| switch(query, text, Query::translate);

    /// Also tries the query's quarter turns.
    fn rotate() sets rotate: bool { *rotate = true }
    as "rotate", Switch, "Also try quarter turns",
        |query, text| switch(query, text, Query::rotate);

    /// Also tries the query's mirror image, and with [`Query::rotate`] its turns too.
    fn mirror() sets mirror: bool { *mirror = true }
    as "mirror", Switch, "Also try mirror images",
        |query, text| switch(query, text, Query::mirror);

    /// Compares the whole query with every quadrant below the root.
    fn sub_image() sets sub_image: bool { *sub_image = true }
    as "sub-image", Switch, "Compare the whole query with every quadrant below the root",
        |query, text| switch(query, text, Query::sub_image);

    /// Limits [`Query::sub_image`] to the quadrants of one level.
    fn level(depth: u8) sets level: Option<u8> { *level = Some(depth) }
    as "level", One("N"), "With --sub-image, only the quadrants of this level",
        |query, text| Ok(query.level(number(text)?));

    /// Uses this part of the example as the whole query.
    fn quadrant(node: Node) sets quadrant: Option<Node> { *quadrant = Some(node) }
    as "quadrant", One("NODE"), "Use this part of the query as the whole query",
        |query, text| Ok(query.quadrant(text.parse()?));

    /// Looks for pictures that the query was cut from, at any position. This is a heuristic. It returns
    /// those that it believes in, and the rest after them only [`within`](Query::within) more than 0.5.
    fn crop() sets crop: bool { *crop = true }
    as "crop", Switch, "Find pictures that the query was cut from, at any position",
        |query, text| switch(query, text, Query::crop);

    /// Returns only the copies and versions of the query, each with its
    /// [`sameness`](crate::Match::sameness). This is a heuristic.
    fn copies() sets copies: bool { *copies = true }
    as "copies", Switch, "Only the copies and versions of the query",
        |query, text| switch(query, text, Query::copies);

    /// Looks only at keys under this prefix, or under another that is given too.
    fn prefix(prefix: Prefix) sets prefixes: Vec<Prefix> { prefixes.push(prefix) }

    /// Looks only at the records that pass, and that pass any other filter that is given too.
    fn filter(passing: impl Into<Filter>) sets filter: Filter { filter.clauses.extend(passing.into().clauses) }

    /// Compares this feature instead of the default. With several, the distance is their weighted mean.
    fn by(feature: impl Into<String>, weight: f64) sets features: Vec<(String, f64)> {
        features.push((feature.into(), weight))
    }
    as "by", List("FEATURE[=WEIGHT],..."), "The features to compare [default: colour]",
        |query, text| {
            pairs(text).try_fold(query, |query, (name, weight)| Ok(query.by(name, weight.map_or(Ok(1.0), number)?)))
        };

    /// The distance between two nodes' vectors.
    fn metric(between: Metric) sets metric: Metric { *metric = between }
    as "metric", One("METRIC"), "The distance between two nodes: l1, l2, linf or lR [default: l2]",
        |query, text| Ok(query.metric(text.parse()?));

    /// The weight of each node of each level, from the root down. The default is 1, 1/4, 1/16 and so on.
    fn level_weights(weights: impl Into<Vec<f64>>) sets level_weights: Option<Vec<f64>> {
        *level_weights = Some(weights.into())
    }
    as "weights", One("W0,W1,W2"), "The weight of each node of each level [default: 1,0.25,0.0625]",
        |query, text| Ok(query.level_weights(numbers(text)?));

    /// The weight of one of the query's nodes, in place of its level's.
    fn node_weight(node: Node, weight: f64) sets node_weights: Vec<(Node, f64)> {
        node_weights.push((node, weight))
    }
    as "node-weights", List("NODE=W,..."), "The weights of single nodes, in place of their level's",
        |query, text| each_node(query, text, "WEIGHT", Query::node_weight);

    /// The weight of each component of the one feature compared.
    fn dimension_weights(weights: impl Into<Vec<f64>>) sets dimension_weights: Option<Vec<f64>> {
        *dimension_weights = Some(weights.into())
    }
    as "dimension-weights", One("U0,U1,..."), "The weight of each component of the feature",
        |query, text| Ok(query.dimension_weights(numbers(text)?));

    /// For each level from the root down, the most that it and those above may add to the distance.
    fn level_thresholds(thresholds: impl Into<Vec<f64>>) sets level_thresholds: Vec<f64> {
        *level_thresholds = thresholds.into()
    }
    as "level-thresholds", One("A0,A1,..."), "For each level, the most that it and those above may add to the distance",
        |query, text| Ok(query.level_thresholds(numbers(text)?));

    /// The furthest that one of the query's nodes may be, in each feature compared.
    fn node_threshold(node: Node, distance: f64) sets node_thresholds: Vec<(Node, f64)> {
        node_thresholds.push((node, distance))
    }
    as "node-thresholds", List("NODE=A,..."), "The furthest that single nodes may be",
        |query, text| each_node(query, text, "DISTANCE", Query::node_threshold);

    /// Forces a plan, which changes the time taken and never the matches.
    fn plan(forced: Plan) sets plan: Plan { *plan = forced }
    as "plan", One("PLAN"), "auto, lines, scan or paper. It changes the time taken, never the matches [default: auto]",
        |query, text| Ok(query.plan(text.parse()?));
}

fn switch(query: Query, text: &str, turn_on: fn(Query) -> Query) -> Result<Query> {
    Ok(if parse_switch(text)? { turn_on(query) } else { query })
}

fn each_node(query: Query, text: &str, what: &str, set: fn(Query, Node, f64) -> Query) -> Result<Query> {
    Ok(by_node(text, what, number)?.into_iter().fold(query, |query, (node, value)| set(query, node, value)))
}

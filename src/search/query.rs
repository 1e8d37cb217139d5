//! The query builder.

use std::fmt;
use std::sync::Arc;

use super::Plan;
use crate::describe::Picture;
use crate::error::{Error, Result};
use crate::model::{Colour, Descriptor, Key, Metric, Node, Prefix};

/// Where a query's vectors come from.
#[derive(Clone, Debug)]
pub(crate) enum Example {
    Picture(Picture),
    Descriptor(Descriptor),
    Key(Key),
    Paint(Vec<(Node, Colour)>),
    Vectors(Vec<(Node, Vec<u8>)>),
}

/// What to look for, and how to compare.
///
/// By default it finds the 10 nearest whole pictures by `colour`. It is checked when it is run, and
/// settings that cannot go together give [`Error::Invalid`] then.
#[derive(Clone, Debug)]
#[must_use]
pub struct Query {
    pub(crate) example: Example,
    pub(crate) settings: Settings,
    stop: Option<Stop>,
}

#[derive(Clone)]
struct Stop(Arc<dyn Fn() -> bool + Send + Sync>);

impl fmt::Debug for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Stop")
    }
}

/// All of a query but its example.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Settings {
    pub nearest: Option<usize>,
    pub within: Option<f64>,
    pub region: Option<Vec<Node>>,
    pub translate: bool,
    pub rotate: bool,
    pub mirror: bool,
    pub sub_image: bool,
    pub level: Option<u8>,
    pub quadrant: Option<Node>,
    pub crop: bool,
    pub copies: bool,
    pub prefixes: Vec<Prefix>,
    pub features: Vec<(String, f64)>,
    pub metric: Metric,
    pub level_weights: Option<Vec<f64>>,
    pub node_weights: Vec<(Node, f64)>,
    pub dimension_weights: Option<Vec<f64>>,
    pub level_thresholds: Vec<f64>,
    pub node_thresholds: Vec<(Node, f64)>,
    pub plan: Plan,
}

impl Query {
    fn of(example: Example) -> Query {
        Query { example, settings: Settings::default(), stop: None }
    }

    /// Whether the executor answers it, as against a heuristic.
    pub(crate) fn is_exact(&self) -> bool {
        !self.settings.crop && !self.settings.copies
    }

    /// Fails with [`Error::Interrupted`] once the caller no longer wants the answer.
    pub(crate) fn proceed(&self) -> Result<()> {
        if self.stop.as_ref().is_some_and(|stop| stop.0()) { Err(Error::Interrupted) } else { Ok(()) }
    }

    fn change(mut self, change: impl FnOnce(&mut Settings)) -> Query {
        change(&mut self.settings);
        self
    }

    /// Looks for pictures like this one.
    pub fn picture(picture: Picture) -> Query {
        Query::of(Example::Picture(picture))
    }

    /// Looks for pictures like this descriptor, which needs only the features that are compared.
    pub fn descriptor(descriptor: Descriptor) -> Query {
        Query::of(Example::Descriptor(descriptor))
    }

    /// Looks for pictures like a stored one, which is itself among the matches.
    pub fn key(key: impl Into<Key>) -> Query {
        Query::of(Example::Key(key.into()))
    }

    /// Looks for pictures with these mean colours in these quadrants.
    pub fn paint(cells: impl IntoIterator<Item = (Node, Colour)>) -> Query {
        Query::of(Example::Paint(cells.into_iter().collect()))
    }

    /// Looks for pictures with these vectors, of the one feature compared, in these quadrants.
    pub fn vectors(cells: impl IntoIterator<Item = (Node, Vec<u8>)>) -> Query {
        Query::of(Example::Vectors(cells.into_iter().collect()))
    }

    /// Returns at most this many matches. The default is 10, or all if there is a threshold.
    pub fn nearest(self, count: usize) -> Query {
        self.change(|settings| settings.nearest = Some(count))
    }

    /// Returns only matches at most this far away, from 0 to 1. Unrelated pictures are about 0.17 apart.
    pub fn within(self, distance: f64) -> Query {
        self.change(|settings| settings.within = Some(distance))
    }

    /// Compares only these quadrants, which may be of mixed levels but may not overlap.
    pub fn region(self, nodes: impl IntoIterator<Item = Node>) -> Query {
        self.change(|settings| settings.region = Some(nodes.into_iter().collect()))
    }

    /// Also tries the region at every position on the grid of its largest quadrant.
    pub fn translate(self) -> Query {
        self.change(|settings| settings.translate = true)
    }

    /// Also tries the query's quarter turns.
    pub fn rotate(self) -> Query {
        self.change(|settings| settings.rotate = true)
    }

    /// Also tries the query's mirror image, and with [`Query::rotate`] its turns too.
    pub fn mirror(self) -> Query {
        self.change(|settings| settings.mirror = true)
    }

    /// Compares the whole query with every quadrant below the root.
    pub fn sub_image(self) -> Query {
        self.change(|settings| settings.sub_image = true)
    }

    /// Limits [`Query::sub_image`] to the quadrants of one level.
    pub fn level(self, level: u8) -> Query {
        self.change(|settings| settings.level = Some(level))
    }

    /// Uses this part of the example as the whole query.
    pub fn quadrant(self, node: Node) -> Query {
        self.change(|settings| settings.quadrant = Some(node))
    }

    /// Looks for pictures that the query was cut from, at any position. This is a heuristic. It returns
    /// those that it believes in, and the rest after them only [`within`](Query::within) more than 0.5.
    pub fn crop(self) -> Query {
        self.change(|settings| settings.crop = true)
    }

    /// Returns only the copies and versions of the query, each with its [`Match::sameness`](crate::Match::sameness). This is a heuristic.
    pub fn copies(self) -> Query {
        self.change(|settings| settings.copies = true)
    }

    /// Looks only at keys under this prefix, or under another that is given too.
    pub fn prefix(self, prefix: Prefix) -> Query {
        self.change(|settings| settings.prefixes.push(prefix))
    }

    /// Compares this feature instead of the default. With several, the distance is their weighted mean.
    pub fn by(self, feature: impl Into<String>, weight: f64) -> Query {
        self.change(|settings| settings.features.push((feature.into(), weight)))
    }

    /// The distance between two nodes' vectors.
    pub fn metric(self, metric: Metric) -> Query {
        self.change(|settings| settings.metric = metric)
    }

    /// The weight of each node of each level, from the root down. The default is 1, 1/4, 1/16 and so on.
    pub fn level_weights(self, weights: impl Into<Vec<f64>>) -> Query {
        self.change(|settings| settings.level_weights = Some(weights.into()))
    }

    /// The weight of one of the query's nodes, in place of its level's.
    pub fn node_weight(self, node: Node, weight: f64) -> Query {
        self.change(|settings| settings.node_weights.push((node, weight)))
    }

    /// The weight of each component of the one feature compared.
    pub fn dimension_weights(self, weights: impl Into<Vec<f64>>) -> Query {
        self.change(|settings| settings.dimension_weights = Some(weights.into()))
    }

    /// For each level from the root down, the most that it and those above may add to the distance.
    pub fn level_thresholds(self, thresholds: impl Into<Vec<f64>>) -> Query {
        self.change(|settings| settings.level_thresholds = thresholds.into())
    }

    /// The furthest that one of the query's nodes may be, in each feature compared.
    pub fn node_threshold(self, node: Node, distance: f64) -> Query {
        self.change(|settings| settings.node_thresholds.push((node, distance)))
    }

    /// Forces a plan, which changes the time taken and never the matches.
    pub fn plan(self, plan: Plan) -> Query {
        self.change(|settings| settings.plan = plan)
    }

    /// Gives up with [`Error::Interrupted`] once `stop` returns true.
    ///
    /// A search for [crops](Query::crop) or [copies](Query::copies), which reads files and can take
    /// long, calls `stop` often and from any thread. Any other search calls it once, as it starts.
    pub fn until(self, stop: impl Fn() -> bool + Send + Sync + 'static) -> Query {
        Query { stop: Some(Stop(Arc::new(stop))), ..self }
    }
}

//! Checking a query and turning it into placements.

use itertools::Itertools;

use super::Query;
use super::Source;
use super::example::Vectors;
use super::placement::{Placement, Term};
use super::query::Example;
use super::settings::Settings;
use super::top_k::Limit;
use crate::error::{Result, invalid, require};
use crate::filter::Filter;
use crate::kernel::Minkowski;
use crate::model::{Builtin, FeatureSpec, Node, Schema, Transform};

/// A weight this far below the largest counts as zero, so that no product of weights underflows.
const NEGLIGIBLE: f64 = 1e-100;
const DEFAULT_NEAREST: usize = 10;

/// A query that has been checked, with its example turned into vectors.
pub(super) struct Compiled<'a> {
    pub settings: &'a Settings,
    pub limit: Limit,
    /// The positions of the features compared.
    pub positions: Vec<usize>,
    levels: u8,
    features: Vec<Compared<'a>>,
    nodes: Vec<(Node, f64, f64)>,
    vectors: Vectors<'a>,
}

impl<'a> Compiled<'a> {
    pub fn new(source: Source<'a>, query: &'a Query) -> Result<Compiled<'a>> {
        query.callbacks.proceed()?;
        let (schema, settings) = (source.view.schema(), &query.settings);
        let limit = settings.limit()?;
        let region = region(query, schema)?;
        let features = features(query, schema)?;
        let nodes = weighted_nodes(settings, schema, region.as_deref(), &features)?;
        let vectors = Vectors::new(
            source,
            &query.example,
            settings.quadrant,
            &features.iter().map(|feature| feature.spec).collect_vec(),
        )?;
        let positions = features.iter().map(|feature| feature.position).collect();
        Ok(Compiled { settings, limit, positions, levels: schema.levels(), features, nodes, vectors })
    }

    /// At least one. Among placements that match equally well, the first is reported.
    pub fn placements(&self) -> Result<Vec<Placement<'_>>> {
        let Compiled { settings, features, nodes, .. } = self;
        let (mut placements, plain_nodes) = (Vec::new(), nodes.iter().map(|node| node.0).collect_vec());
        for transform in settings.transforms() {
            let mut terms = Vec::with_capacity(nodes.len());
            for feature in features {
                let vectors = self.vectors.get(feature.spec, &plain_nodes, transform)?;
                terms.extend(nodes.iter().zip(vectors).filter_map(|(&(node, weight, threshold), vector)| {
                    let (node, minkowski) = (transform.node(node), &feature.minkowski);
                    Some(Term {
                        feature: feature.position,
                        minkowski,
                        node,
                        vector: vector?,
                        weight,
                        threshold,
                    })
                }));
            }
            let layout = Layout { settings, features, transform };
            if settings.sub_image {
                let levels = settings.level.map_or(1..=self.levels - 1, |level| level..=level);
                placements.extend(
                    levels.flat_map(Node::all_at).filter_map(|quadrant| layout.inside(&terms, quadrant)),
                );
            } else if settings.translate {
                let moved = |shift| layout.place(terms.iter().map(|term| shifted(term, shift)));
                placements.extend(shifts(&terms).filter_map(moved));
            } else {
                placements.extend(layout.place(terms));
            }
        }
        require!(
            !placements.is_empty(),
            "the query leaves nothing to compare: its nodes, weights or thresholds fall outside what is stored ({}; level 0 is the whole picture)",
            features
                .iter()
                .map(|feature| {
                    let (name, levels) = (feature.spec.name(), feature.spec.levels());
                    format!("{name} has levels {} to {}", levels.start(), levels.end())
                })
                .join(", ")
        );
        Ok(placements)
    }
}

impl Settings {
    fn thresholds(&self) -> impl Iterator<Item = &f64> {
        self.node_thresholds.iter().map(|(_, most)| most).chain(&self.level_thresholds).chain(&self.within)
    }

    /// A number over 1 would let everything through, and was probably meant as a percentage.
    pub(crate) fn check_thresholds(&self) -> Result<()> {
        for &threshold in self.thresholds() {
            require!(
                (0.0..=1.0).contains(&threshold) || threshold == f64::INFINITY,
                "a threshold is a distance from 0 to 1, not {threshold}; unrelated pictures are about 0.17 apart"
            );
        }
        Ok(())
    }

    /// Its filter and its prefixes as one.
    pub(crate) fn scope(&self) -> Filter {
        self.filter.clone().within(&self.prefixes)
    }

    /// The matches that the offset skips are among those wanted.
    pub(crate) fn limit(&self) -> Result<Limit> {
        self.check_thresholds()?;
        require!(self.nearest != Some(0), "the number of matches must be at least 1");
        let default = if self.thresholds().count() == 0 { DEFAULT_NEAREST } else { usize::MAX };
        let nearest = self.nearest.unwrap_or(default).saturating_add(self.offset);
        Ok(Limit { nearest, within: self.within.unwrap_or(f64::INFINITY) })
    }

    pub(crate) fn transforms(&self) -> impl Iterator<Item = Transform> {
        let wanted = |t: &Transform| (self.mirror || !t.mirrors()) && (self.rotate || t.quarter_turns() == 0);
        Transform::ALL.into_iter().filter(wanted)
    }
}

/// The nodes that the query is limited to, once its settings are known to go together.
fn region(query: &Query, schema: &Schema) -> Result<Option<Vec<Node>>> {
    let settings = &query.settings;
    let cells = match &query.example {
        Example::Paint(cells) => Some(cells.iter().map(|cell| cell.0).collect_vec()),
        Example::Vectors(cells) => Some(cells.iter().map(|cell| cell.0).collect_vec()),
        _ => None,
    };
    if cells.is_some() {
        require!(settings.region.is_none(), "paint or vectors name their own nodes, so they take no region");
        require!(settings.quadrant.is_none(), "quadrant needs an example picture, not paint or vectors");
    }
    let region = cells.or_else(|| settings.region.clone());
    require!(
        region.is_none() || !settings.sub_image,
        "sub-image compares the whole query, so it takes no region or paint"
    );
    require!(region.is_some() || !settings.translate, "translate moves a region, so it needs one, or paint");
    require!(settings.level.is_none() || settings.sub_image, "level goes with sub-image");
    let last = schema.levels() - 1;
    if let Some(level) = settings.level {
        require!(
            (1..=last).contains(&level),
            "the quadrants of this database are at levels 1 to {last}, not {level}; `alter` changes the levels"
        );
    }
    if let Some(nodes) = &region {
        require!(!nodes.is_empty(), "the region has no nodes");
        let stored_quadrant = settings.quadrant.filter(|_| query.example.is_descriptor());
        if let Some((top, node)) = stored_quadrant.zip(nodes.iter().max()) {
            require!(
                top.level() + node.level() <= last,
                "a descriptor's quadrant {top} has no node {node}; use the picture"
            );
        }
        for node in nodes {
            require!(
                node.level() <= last,
                "the database has {} levels, so it has no node {node}; `alter` adds levels",
                last + 1
            );
        }
        // Among nodes sorted as text, one that contains others comes right before the first of them.
        for (a, b) in nodes.iter().sorted_by_cached_key(ToString::to_string).tuple_windows() {
            require!(a != b, "the node {a} is given twice");
            require!(!a.contains(*b), "the nodes {a} and {b} overlap");
        }
    }
    Ok(region)
}

/// A feature that is compared.
struct Compared<'a> {
    position: usize,
    spec: &'a FeatureSpec,
    weight: f64,
    minkowski: Minkowski,
}

fn features<'a>(query: &Query, schema: &'a Schema) -> Result<Vec<Compared<'a>>> {
    let settings = &query.settings;
    let painted = matches!(query.example, Example::Paint(_));
    let has_means =
        |spec: &FeatureSpec| matches!(Builtin::named(spec.name()), Some(Builtin::Colour | Builtin::Mean));
    let mut chosen: Vec<_> = settings
        .features
        .iter()
        .map(|(name, weight)| Ok((schema.position(name)?, *weight)))
        .collect::<Result<_>>()?;
    require!(chosen.iter().map(|(position, _)| position).all_unique(), "a feature is given twice");
    if chosen.is_empty() {
        let paintable = schema.features().iter().position(has_means).filter(|_| painted);
        chosen.push((paintable.unwrap_or(schema.primary()), 1.0));
    }
    let heaviest = check_weights("feature", chosen.iter().map(|(_, weight)| *weight))?;
    chosen.retain(|(_, weight)| *weight / heaviest > NEGLIGIBLE);
    let single = settings.dimension_weights.is_some()
        || matches!(query.example, Example::Paint(_) | Example::Vectors(_));
    require!(
        chosen.len() == 1 || !single,
        "paint, vectors and weights per dimension go with one feature only"
    );
    let compare = |(position, weight): (usize, f64)| {
        let spec = &schema.features()[position];
        require!(!painted || has_means(spec), "paint needs the feature colour or mean, not {}", spec.name());
        let dims = if painted { 3 } else { spec.dims() };
        let mut weights = settings.dimension_weights.clone().unwrap_or_else(|| vec![1.0; dims]);
        require!(
            weights.len() == dims,
            "{} weights per dimension are given, but {dims} are needed",
            weights.len()
        );
        check_weights("dimension", weights.iter().copied())?;
        weights.resize(spec.dims(), 0.0);
        Ok(Compared {
            position,
            spec,
            weight: weight / heaviest,
            minkowski: Minkowski::new(settings.metric, &weights),
        })
    };
    chosen.into_iter().map(compare).collect()
}

/// The positions of the features that a query compares.
pub(crate) fn compared(query: &Query, schema: &Schema) -> Result<Vec<usize>> {
    Ok(features(query, schema)?.iter().map(|feature| feature.position).collect())
}

/// Returns the largest.
fn check_weights(what: &str, weights: impl Iterator<Item = f64>) -> Result<f64> {
    let mut largest = 0.0_f64;
    for weight in weights {
        require!(
            weight >= 0.0 && weight.is_finite(),
            "a {what}'s weight is a number of at least 0, not {weight}"
        );
        largest = largest.max(weight);
    }
    require!(largest > 0.0, "every {what}'s weight is zero");
    Ok(largest)
}

/// The query's nodes that count, each with its weight and threshold.
fn weighted_nodes(
    settings: &Settings,
    schema: &Schema,
    region: Option<&[Node]>,
    features: &[Compared],
) -> Result<Vec<(Node, f64, f64)>> {
    let levels = usize::from(schema.levels());
    if let Some(weights) = &settings.level_weights {
        require!(
            weights.len() == levels,
            "{} weights are given, but the database has {levels} levels",
            weights.len()
        );
        check_weights("level", weights.iter().copied())?;
    }
    let thresholds = settings.level_thresholds.len();
    require!(thresholds <= levels, "{thresholds} thresholds are given, but the database has {levels} levels");
    for &node in region.unwrap_or_default() {
        let covered = features.iter().any(|feature| feature.spec.covers(node));
        require!(
            covered,
            "there is no node {node} in {}",
            features.iter().map(|feature| feature.spec).join(" or ")
        );
    }
    let nodes = region.map_or_else(|| (0..schema.levels()).flat_map(Node::all_at).collect(), <[_]>::to_vec);
    let weight = |node: Node| {
        settings
            .level_weights
            .as_ref()
            .map_or(node.default_weight(), |weights| weights[usize::from(node.level())])
    };
    let mut nodes = nodes.into_iter().map(|node| (node, weight(node), f64::INFINITY)).collect_vec();
    let position = |nodes: &[(Node, f64, f64)], node: Node| {
        nodes
            .iter()
            .position(|own| own.0 == node)
            .ok_or_else(|| invalid!("the node {node} is not among those compared"))
    };
    for (later, &(node, weight)) in settings.node_weights.iter().enumerate() {
        let differs = |earlier: &(Node, f64)| earlier.0 == node && earlier.1 != weight;
        require!(!settings.node_weights[..later].iter().any(differs), "the node {node} is given two weights");
        let position = position(&nodes, node)?;
        nodes[position].1 = weight;
    }
    let heaviest = check_weights("node", nodes.iter().map(|node| node.1))?;
    // Scaling by a power of two keeps sums in range without changing any digit of the result.
    let scale = heaviest.log2().ceil().clamp(-1000.0, 1000.0).exp2();
    nodes.iter_mut().for_each(|node| node.1 /= scale);
    nodes.retain(|node| node.1 > NEGLIGIBLE);
    for &(node, threshold) in &settings.node_thresholds {
        let position = position(&nodes, node)?;
        nodes[position].2 = threshold.min(nodes[position].2);
    }
    Ok(nodes)
}

/// Makes placements of one transform's terms.
struct Layout<'a> {
    settings: &'a Settings,
    features: &'a [Compared<'a>],
    transform: Transform,
}

impl<'a> Layout<'a> {
    /// The terms that meet a stored node, if every feature has one.
    fn place(&self, terms: impl IntoIterator<Item = Term<'a>>) -> Option<Placement<'a>> {
        let spec = |term: &Term| {
            self.features.iter().find(|feature| feature.position == term.feature).map(|feature| feature.spec)
        };
        let mut terms = terms
            .into_iter()
            .filter(|term| spec(term).is_some_and(|spec| spec.covers(term.node)))
            .collect_vec();
        for feature in self.features {
            let own = |term: &Term| term.feature == feature.position;
            let total = terms.iter().filter(|term| own(term)).map(|term| term.weight).reduce(|a, b| a + b)?;
            if self.features.len() > 1 {
                terms
                    .iter_mut()
                    .filter(|term| own(term))
                    .for_each(|term| term.weight = term.weight / total * feature.weight);
            }
        }
        // A match must pass every node's threshold, so it cannot come from a placement that lacks the node.
        let limited =
            terms.iter().filter(|term| term.threshold.is_finite()).map(|term| term.node).unique().count();
        if limited
            < self
                .settings
                .node_thresholds
                .iter()
                .filter(|(_, most)| most.is_finite())
                .map(|(node, _)| node)
                .unique()
                .count()
        {
            return None;
        }
        let mut placement = Placement::new(terms, self.transform);
        placement.level_thresholds = &self.settings.level_thresholds;
        Some(placement)
    }

    fn inside(&self, terms: &[Term<'a>], quadrant: Node) -> Option<Placement<'a>> {
        let shallow = terms.iter().filter(|term| term.node.level() + quadrant.level() < Node::MAX_LEVELS);
        let mut placement =
            self.place(shallow.map(|term| Term { node: quadrant.join(term.node), ..term.clone() }))?;
        placement.quadrant = Some(quadrant);
        Some(placement)
    }
}

/// The moves, in cells of the coarsest term's grid, that keep all terms in the picture: none first,
/// then row by row. Each comes with that grid's level.
fn shifts(terms: &[Term]) -> impl Iterator<Item = (u8, i32, i32)> + use<> {
    let level = terms.iter().map(|term| term.node.level()).min().unwrap_or(0);
    let range = |axis: fn((u32, u32)) -> u32| {
        let cells = terms.iter().map(|term| (axis(term.node.cell()) >> (term.node.level() - level)) as i32);
        let (first, last) = cells.minmax().into_option().unwrap_or_default();
        -first..(1 << level) - last
    };
    let moves = range(|cell| cell.1).cartesian_product(range(|cell| cell.0)).filter(|&shift| shift != (0, 0));
    [(0, 0)].into_iter().chain(moves).map(move |(down, across)| (level, across, down))
}

fn shifted<'a>(term: &Term<'a>, (grid, across, down): (u8, i32, i32)) -> Term<'a> {
    let ((x, y), level) = (term.node.cell(), term.node.level());
    let moved = |cell: u32, by: i32| cell.wrapping_add_signed(by << (level - grid));
    Term { node: Node::from_cell(level, moved(x, across), moved(y, down)), ..term.clone() }
}

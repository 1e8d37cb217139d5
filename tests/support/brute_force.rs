//! The search, straight from its definition. Nodes are strings and squares on a 16 x 16 grid here,
//! and nothing is shared with the library's executor.

use std::collections::BTreeMap;

use quipdb::{Descriptor, Entry, FeatureSpec, Match, Metric, Prefix, Query, Schema};

/// A query in plain terms.
#[derive(Clone, Debug)]
pub struct Question {
    pub example: Descriptor,
    pub features: Vec<(String, f64)>,
    pub exponent: f64,
    pub dimension_weights: Option<Vec<f64>>,
    pub level_weights: Option<Vec<f64>>,
    pub node_weights: BTreeMap<String, f64>,
    pub node_thresholds: BTreeMap<String, f64>,
    pub level_thresholds: Vec<f64>,
    pub region: Option<Vec<String>>,
    pub quadrant: Option<String>,
    pub sub_image: bool,
    pub level: Option<usize>,
    pub translate: bool,
    pub rotate: bool,
    pub mirror: bool,
    pub prefix: Option<String>,
    pub nearest: usize,
    pub within: f64,
}

/// One way in which an image matches.
#[derive(Clone, Debug)]
pub struct Fit {
    pub distance: f64,
    pub transform: String,
    pub rect: [f64; 4],
}

type Switch = fn(Query) -> Query;

struct Layout {
    transform: String,
    rect: [f64; 4],
    /// For each feature: the query's node, the stored node's place in the array, and the vector.
    terms: Vec<Vec<(String, usize, Vec<u8>)>>,
}

pub fn names(levels: usize) -> Vec<String> {
    let mut names = vec!["0".to_owned()];
    for parent in 0.. {
        if names[parent].len() == levels {
            return names;
        }
        names.extend(["0", "1", "2", "3"].map(|digit| names[parent].clone() + digit));
    }
    unreachable!()
}

/// Left, top and side.
fn square(name: &str) -> (i32, i32, i32) {
    name[1..].bytes().fold((0, 0, 16), |(x, y, side), digit| {
        let (half, digit) = (side / 2, i32::from(digit - b'0'));
        (x + digit % 2 * half, y + digit / 2 * half, half)
    })
}

fn name_of((x, y, side): (i32, i32, i32)) -> String {
    let halves = [8, 4, 2, 1].into_iter().filter(|&half| half >= side);
    halves.fold("0".to_owned(), |name, half| format!("{name}{}", x / half % 2 + 2 * (y / half % 2)))
}

/// Where a node's vector is in a feature's array, if the feature covers it.
fn place(spec: &FeatureSpec, name: &str) -> Option<usize> {
    let level = name.len() as u32 - 1;
    let above: usize = (u32::from(*spec.levels().start())..level).map(|level| 4_usize.pow(level)).sum();
    spec.levels()
        .contains(&(level as u8))
        .then(|| (above + usize::from_str_radix(name, 4).unwrap()) * spec.dims())
}

/// The tests' one feature that turning changes: a mirror negates its first component, and a
/// quarter turn moves every component up one place.
pub const TURNING: &str = "turning";

fn transformed(spec: &FeatureSpec, vector: &[u8], mirror: bool, turns: usize) -> Vec<u8> {
    let mut vector = vector.to_vec();
    if spec.name() == TURNING {
        if mirror {
            vector[0] = (256 - i32::from(vector[0])).min(255) as u8;
        }
        (0..turns).for_each(|_| vector.rotate_right(1));
    }
    vector
}

impl Question {
    /// The 10 nearest by one feature.
    pub fn new(example: Descriptor, feature: &str) -> Question {
        Question {
            example,
            features: vec![(feature.to_owned(), 1.0)],
            exponent: 2.0,
            dimension_weights: None,
            level_weights: None,
            node_weights: BTreeMap::new(),
            node_thresholds: BTreeMap::new(),
            level_thresholds: Vec::new(),
            region: None,
            quadrant: None,
            sub_image: false,
            level: None,
            translate: false,
            rotate: false,
            mirror: false,
            prefix: None,
            nearest: 10,
            within: f64::INFINITY,
        }
    }

    pub fn query(&self) -> Query {
        let node = |name: &String| name.parse().unwrap();
        let mut query = Query::descriptor(self.example.clone())
            .nearest(self.nearest)
            .within(self.within)
            .metric(Metric::minkowski(self.exponent).unwrap())
            .level_thresholds(self.level_thresholds.clone());
        query = self.features.iter().fold(query, |query, (name, weight)| query.by(name, *weight));
        query = self.dimension_weights.clone().into_iter().fold(query, Query::dimension_weights);
        query = self.level_weights.clone().into_iter().fold(query, Query::level_weights);
        query = self
            .node_weights
            .iter()
            .fold(query, |query, (name, weight)| query.node_weight(node(name), *weight));
        query = self
            .node_thresholds
            .iter()
            .fold(query, |query, (name, most)| query.node_threshold(node(name), *most));
        query = self.region.iter().fold(query, |query, names| query.region(names.iter().map(node)));
        query = self.quadrant.iter().map(node).fold(query, Query::quadrant);
        query = self.level.iter().fold(query, |query, level| query.level(*level as u8));
        query =
            self.prefix.iter().fold(query, |query, prefix| query.prefix(Prefix::bytes(&**prefix).unwrap()));
        let switches: [(bool, Switch); 4] = [
            (self.sub_image, Query::sub_image),
            (self.translate, Query::translate),
            (self.rotate, Query::rotate),
            (self.mirror, Query::mirror),
        ];
        switches.into_iter().filter(|(on, _)| *on).fold(query, |query, (_, switch)| switch(query))
    }

    pub fn weight(&self, name: &str) -> f64 {
        let level = name.len() - 1;
        let by_level =
            self.level_weights.as_ref().map_or(0.25_f64.powi(level as i32), |weights| weights[level]);
        self.node_weights.get(name).copied().unwrap_or(by_level)
    }

    fn layouts(&self, schema: &Schema) -> Vec<Layout> {
        let all = names(schema.levels().into());
        let own: Vec<_> =
            self.region.as_ref().unwrap_or(&all).iter().filter(|name| self.weight(name) > 0.0).collect();
        // Each move scales the picture down to a square at some corner.
        let mut moves = vec![(0, 0, 16)];
        if self.sub_image {
            let wanted = |name: &&String| self.level.map_or(name.len() > 1, |level| name.len() == level + 1);
            moves = all.iter().filter(wanted).map(|name| square(name)).collect();
        } else if self.translate {
            moves = (-15..16).flat_map(|y| (-15..16).map(move |x| (x, y, 16))).collect();
        }
        let mut layouts = Vec::new();
        for mirror in [false, true].into_iter().filter(|&mirror| self.mirror || !mirror) {
            for turns in 0..if self.rotate { 4 } else { 1 } {
                layouts.extend(moves.iter().filter_map(|&to| self.layout(schema, &own, mirror, turns, to)));
            }
        }
        layouts
    }

    fn layout(
        &self,
        schema: &Schema,
        own: &[&String],
        mirror: bool,
        turns: usize,
        to: (i32, i32, i32),
    ) -> Option<Layout> {
        let (mut terms, mut edges) = (Vec::new(), (16, 16, 0, 0));
        for (feature, _) in &self.features {
            let (spec, mut list) = (schema.feature(feature).unwrap(), Vec::new());
            for name in own {
                let source = self.quadrant.as_deref().unwrap_or("0").to_owned() + &name[1..];
                let Some(from) = place(spec, &source) else { continue };
                let (mut x, mut y, side) = square(name);
                x = if mirror { 16 - side - x } else { x };
                (0..turns).for_each(|_| (x, y) = (16 - side - y, x));
                let (x, y, side) = (to.0 + x * to.2 / 16, to.1 + y * to.2 / 16, side * to.2 / 16);
                if side == 0 {
                    continue;
                }
                if x < 0 || y < 0 || x + side > 16 || y + side > 16 || x % side != 0 || y % side != 0 {
                    return None;
                }
                let Some(stored) = place(spec, &name_of((x, y, side))) else { continue };
                let vector = &self.example.get(feature).unwrap()[from..from + spec.dims()];
                list.push(((*name).clone(), stored, transformed(spec, vector, mirror, turns)));
                edges = (edges.0.min(x), edges.1.min(y), edges.2.max(x + side), edges.3.max(y + side));
            }
            terms.push(Some(list).filter(|list| !list.is_empty())?);
        }
        if !self.node_thresholds.keys().all(|name| terms.iter().flatten().any(|term| term.0 == *name)) {
            return None;
        }
        let rect = if self.sub_image {
            [to.0, to.1, to.2, to.2]
        } else {
            [edges.0, edges.1, edges.2 - edges.0, edges.3 - edges.1]
        };
        let transform = match (mirror, turns) {
            (false, 0) => "none".to_owned(),
            (true, 0) => "mirror".to_owned(),
            _ => format!("{}rotate{}", if mirror { "mirror-" } else { "" }, 90 * turns),
        };
        Some(Layout { transform, rect: rect.map(|edge| f64::from(edge) / 16.0), terms })
    }

    fn node_distance(&self, a: &[u8], b: &[u8]) -> f64 {
        let weight = |dim: usize| self.dimension_weights.as_ref().map_or(1.0, |weights| weights[dim]);
        let gaps = (0..a.len())
            .filter(|&dim| weight(dim) > 0.0)
            .map(|dim| (weight(dim), f64::from(a[dim].abs_diff(b[dim]))));
        if self.exponent.is_infinite() {
            return gaps.map(|(_, gap)| gap).fold(0.0, f64::max) / 255.0;
        }
        // Gaps are scaled to lie around 1, so that even the 120th power fits.
        let power = |gap: f64| if self.exponent == 2.0 { gap * gap } else { gap.powf(self.exponent) };
        let (sum, total) = gaps.fold((0.0, 0.0), |(sum, total), (weight, gap)| {
            (sum + weight * power(gap / 16.0), total + weight)
        });
        (sum / total).powf(1.0 / self.exponent) * 16.0 / 255.0
    }

    fn fit(&self, layout: &Layout, entry: &Entry) -> Option<Fit> {
        let (mut by_level, all_features) =
            ([0.0; 5], self.features.iter().map(|(_, weight)| weight).sum::<f64>());
        for ((feature, feature_weight), terms) in self.features.iter().zip(&layout.terms) {
            let all_nodes: f64 = terms.iter().map(|term| self.weight(&term.0)).sum();
            for (name, stored, vector) in terms {
                let distance = self.node_distance(vector, &entry.descriptor.get(feature).unwrap()[*stored..]);
                if self.node_thresholds.get(name).is_some_and(|most| distance > *most) {
                    return None;
                }
                by_level[name.len() - 1] +=
                    feature_weight / all_features * self.weight(name) / all_nodes * distance;
            }
        }
        let mut levels = self.level_thresholds.iter().enumerate();
        let passes = levels.all(|(level, most)| by_level[..=level].iter().sum::<f64>() <= *most);
        passes.then(|| Fit {
            distance: by_level.iter().sum(),
            transform: layout.transform.clone(),
            rect: layout.rect,
        })
    }

    /// Every matching image with its best fits, nearest first; `None` if there is nothing to compare.
    pub fn answer<'a>(
        &self,
        schema: &Schema,
        entries: impl Iterator<Item = &'a Entry>,
    ) -> Option<Vec<(&'a Entry, Vec<Fit>)>> {
        let depth = |name: &String| name.len() - 1;
        let deepest = self.region.iter().flatten().map(depth).max().unwrap_or(0);
        if self.quadrant.as_ref().map_or(0, depth) + deepest >= schema.levels().into() {
            return None;
        }
        let layouts = Some(self.layouts(schema)).filter(|layouts| !layouts.is_empty())?;
        let prefix = self.prefix.as_deref().unwrap_or_default().as_bytes();
        let mut answer = Vec::new();
        for entry in entries.filter(|entry| entry.record.key.as_bytes().starts_with(prefix)) {
            let mut fits: Vec<_> = layouts.iter().filter_map(|layout| self.fit(layout, entry)).collect();
            fits.sort_by(|a, b| a.distance.total_cmp(&b.distance));
            if let Some(best) = fits.first().map(|fit| fit.distance).filter(|&best| best <= self.within) {
                fits.retain(|fit| fit.distance <= best + ROUNDING);
                answer.push((entry, fits));
            }
        }
        answer.sort_by(|a, b| {
            a.1[0].distance.total_cmp(&b.1[0].distance).then(a.0.record.key.cmp(&b.0.record.key))
        });
        Some(answer)
    }

    /// Panics unless `matches` are the answer. Only distances equal to within rounding may swap
    /// places, and never those of equal descriptors.
    pub fn check(&self, answer: &[(&Entry, Vec<Fit>)], matches: &[Match]) {
        assert_eq!(matches.len(), answer.len().min(self.nearest), "{self:?}");
        let order = |found: &Match| (found.distance, found.record.key.clone());
        assert!(matches.windows(2).all(|pair| order(&pair[0]) < order(&pair[1])), "{matches:?}");
        for (found, (_, fits)) in matches.iter().zip(answer) {
            assert!(
                (found.distance - fits[0].distance).abs() <= ROUNDING,
                "{found:?} for {fits:?} in {self:?}"
            );
            let (entry, fits) =
                answer.iter().find(|(entry, _)| entry.record == found.record).expect("a stored record");
            let earlier =
                |other: &Entry| other.record.key < entry.record.key && other.descriptor == entry.descriptor;
            let is_found = |other: &Entry| matches.iter().any(|found| found.record == other.record);
            assert!(
                answer[..answer.len().min(matches.len() + 20)]
                    .iter()
                    .all(|(other, _)| !earlier(other) || is_found(other)),
                "a tie goes by key"
            );
            let rect = [found.rect.x, found.rect.y, found.rect.width, found.rect.height];
            let same = |fit: &Fit| {
                (fit.distance - found.distance).abs() <= ROUNDING
                    && fit.transform == found.transform.to_string()
                    && fit.rect == rect
            };
            assert!(fits.iter().any(same), "{found:?} for {fits:?} in {self:?}");
        }
    }
}

const ROUNDING: f64 = 1e-12;

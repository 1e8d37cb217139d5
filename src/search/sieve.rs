//! Sieves: the steps that rule rows out for a placement, level by level.

use itertools::Itertools;

use super::placement::{Placement, Term};
use crate::kernel::{Combine, Lane, Probe, Register, Step};
use crate::model::{Column, Content, Node, Schema, summarise};

/// A summary is read only if it stands for at least this share of the weight still to come.
const USEFUL_SHARE: f64 = 0.3;

/// The bound that one node's summary gives on the terms at and below that node.
pub(super) struct Summary<'a> {
    pub top: &'a Term<'a>,
    pub vector: Vec<u8>,
    pub weight: f64,
    pub slack: f64,
}

impl<'a> Summary<'a> {
    /// A summary weighs its nodes by default, so it bounds the largest multiple of those weights
    /// that the placement's own contain. That is none unless every node below `top` has a term.
    pub fn of(schema: &Schema, placement: &'a Placement<'a>, top: &'a Term<'a>) -> Option<Summary<'a>> {
        let spec = &schema.features()[top.feature];
        let depths = spec.levels().end() - top.node.level();
        let below =
            placement.terms.iter().filter(|term| term.feature == top.feature && top.node.contains(term.node));
        if depths == 0 || below.clone().count() < (0..=depths).map(Node::count_at).sum() {
            return None;
        }
        let multiple = below
            .clone()
            .map(|term| placement.share(term) / term.node.default_weight())
            .fold(f64::MAX, f64::min);
        let weight = multiple * top.node.default_weight() * f64::from(depths + 1);
        let (vector, slack) = top
            .minkowski
            .round_summary(&summarise(spec.dims(), below.map(|term| (term.node, &*term.vector))));
        Some(Summary { top, vector, weight, slack: slack * weight })
    }
}

/// A step, the column that it reads, and the stage that it belongs to.
pub(super) struct Pass<'a> {
    pub step: Step<'a>,
    pub column: Column,
    pub stage: usize,
}

pub(super) struct Sieve<'a> {
    /// The last one leaves each row's whole bound settled.
    pub passes: Vec<Pass<'a>>,
    /// The positions of the placements that a surviving row may match.
    pub placements: Vec<usize>,
    /// No match is further than this.
    pub ceiling: f64,
}

fn lane<'a>(placement: &Placement, term: &'a Term) -> Lane<'a> {
    Lane {
        node: term.node,
        vector: &term.vector,
        weight: placement.share(term),
        limit: placement.limit(term),
    }
}

/// The summaries of a level's nodes, if they stand for enough to be worth reading.
fn useful_summaries<'a>(schema: &Schema, placement: &'a Placement<'a>, level: u8) -> Vec<Summary<'a>> {
    let to_come = placement.terms.iter().filter(|term| term.node.level() >= level);
    let tops = to_come.clone().filter(|term| term.node.level() == level);
    let summaries = tops.filter_map(|term| Summary::of(schema, placement, term)).collect_vec();
    let bounded: f64 = summaries.iter().map(|summary| summary.weight).sum();
    let is_useful = bounded >= USEFUL_SHARE * to_come.map(|term| placement.share(term)).sum::<f64>();
    if is_useful { summaries } else { Vec::new() }
}

/// A sieve's passes so far.
#[derive(Default)]
struct Passes<'a> {
    list: Vec<Pass<'a>>,
    /// Where the sum of the terms measured so far is, once there are any.
    settled: Option<Register>,
}

impl<'a> Passes<'a> {
    /// Tests what is settled plus one level's summaries, a feature at a time, and keeps none of those.
    fn look_ahead(&mut self, summaries: &[Summary<'a>], stage: usize) {
        let (mut from, mut slack) = (self.settled, 0.0);
        let mut features = summaries.chunk_by(|a, b| a.top.feature == b.top.feature).peekable();
        while let Some(summaries) = features.next() {
            let (first, to) = (summaries[0].top, features.peek().map(|_| Register::Ahead));
            let lanes = summaries.iter().map(|Summary { top, vector, weight, .. }| Lane {
                node: top.node,
                vector,
                weight: *weight,
                limit: f64::INFINITY,
            });
            slack += summaries.iter().map(|summary| summary.slack).sum::<f64>();
            let step = Step {
                probe: Probe::new(first.minkowski.lower_bound(), Combine::Sum, lanes),
                from,
                to,
                slack,
            };
            let column = Column::new(first.feature, first.node.level(), Content::Summary);
            self.list.push(Pass { step, column, stage });
            from = to;
        }
    }

    /// Adds terms to what is settled, a column at a time.
    fn settle(&mut self, placement: &Placement, terms: &[&'a Term<'a>], stage: usize) {
        let column_of = |term: &Term| Column::new(term.feature, term.node.level(), Content::Vector);
        for terms in terms.chunk_by(|a, b| column_of(a) == column_of(b)) {
            let lanes = terms.iter().map(|term| lane(placement, term));
            let probe = Probe::new(terms[0].minkowski.lower_bound(), Combine::Sum, lanes);
            let step = Step { probe, from: self.settled, to: Some(Register::Settled), slack: 0.0 };
            self.list.push(Pass { step, column: column_of(terms[0]), stage });
            self.settled = Some(Register::Settled);
        }
    }
}

impl<'a> Sieve<'a> {
    /// Without `look_ahead` it has only the paper's cumulative bounds.
    pub fn new(
        schema: &Schema,
        placements: &'a [Placement<'a>],
        position: usize,
        look_ahead: bool,
    ) -> Sieve<'a> {
        let placement = &placements[position];
        let levels = placement.terms.iter().map(|term| term.node.level()).minmax().into_option();
        let (top, bottom) = levels.unwrap_or_default();
        let stage_of = |level: u8| 1 + usize::from(level > top) + usize::from(level > top && level >= bottom);
        let (mut passes, mut deferred) = (Passes::default(), Vec::new());
        for level in top..=bottom {
            let mut terms = placement.terms.iter().filter(|term| term.node.level() == level).collect_vec();
            let summaries = if look_ahead { useful_summaries(schema, placement, level) } else { Vec::new() };
            passes.look_ahead(&summaries, stage_of(level));
            // After the last summaries the leaves come first: they weigh as much, and are further apart.
            if !summaries.is_empty() && level + 1 == bottom {
                deferred = terms;
            } else {
                terms.append(&mut deferred);
                passes.settle(placement, &terms, stage_of(level + u8::from(!summaries.is_empty())));
            }
        }
        Sieve { passes: passes.list, placements: vec![position], ceiling: placement.ceiling() }
    }

    /// One sieve for a group from [`scan_groups`], which reads each tile once for all of them.
    pub fn shared(
        schema: &Schema,
        placements: &'a [Placement<'a>],
        group: &[usize],
        look_ahead: bool,
    ) -> Sieve<'a> {
        if let &[position] = group {
            return Sieve::new(schema, placements, position, look_ahead);
        }
        let members = || group.iter().map(|&position| &placements[position]);
        let lanes =
            members().map(|placement| lane(placement, &placement.terms[0])).sorted_by_key(|lane| lane.node);
        let term = &placements[group[0]].terms[0];
        let probe = Probe::new(term.minkowski.lower_bound(), Combine::Least, lanes);
        let step = Step { probe, from: None, to: Some(Register::Settled), slack: 0.0 };
        let passes = vec![Pass {
            step,
            column: Column::new(term.feature, term.node.level(), Content::Vector),
            stage: 1,
        }];
        Sieve {
            passes,
            placements: group.to_vec(),
            ceiling: members().map(Placement::ceiling).fold(0.0, f64::max),
        }
    }
}

/// The placements in groups that a scan can test at once: single terms on different nodes of one tile.
pub(super) fn scan_groups(placements: &[Placement]) -> Vec<Vec<usize>> {
    if placements.len() == 1 {
        return vec![vec![0]];
    }
    let mut groups: Vec<Vec<usize>> = Vec::new();
    let mut open = std::collections::HashMap::new();
    for (position, placement) in placements.iter().enumerate() {
        let [term] = &placement.terms[..] else {
            groups.push(vec![position]);
            continue;
        };
        let tile = (
            term.feature,
            std::ptr::from_ref(term.minkowski),
            term.node.level(),
            term.node.index() / crate::model::tile::LANES,
        );
        let has_room = |group: &usize| {
            groups[*group].iter().all(|&member| placements[member].terms[0].node != term.node)
        };
        match open.get(&tile).copied().filter(has_room) {
            Some(group) => groups[group].push(position),
            None => {
                open.insert(tile, groups.len());
                groups.push(vec![position]);
            }
        }
    }
    groups
}

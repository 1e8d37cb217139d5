//! Placements: what a query compiles to, and the exact distance of a row to one.

use std::borrow::Cow;

use crate::error::Result;
use crate::kernel::Minkowski;
use crate::model::{Column, Content, Node, Rect, Transform};
use crate::store::Segment;

/// One comparison of a query's vector with a stored node.
#[derive(Clone)]
pub(crate) struct Term<'a> {
    pub feature: usize,
    pub minkowski: &'a Minkowski,
    /// The stored node.
    pub node: Node,
    pub vector: Cow<'a, [u8]>,
    /// Above zero.
    pub weight: f64,
    /// The furthest that this node may be; infinite if any distance will do.
    pub threshold: f64,
}

/// One way to lay the query over a stored picture.
pub(crate) struct Placement<'a> {
    /// At least one, in stored order: by feature, then node.
    pub terms: Vec<Term<'a>>,
    total_weight: f64,
    pub transform: Transform,
    /// The stored quadrant that a sub-image is laid over.
    pub quadrant: Option<Node>,
    /// The most that the query's levels, down to each one, may add to the distance.
    pub level_thresholds: &'a [f64],
}

impl<'a> Placement<'a> {
    pub fn new(mut terms: Vec<Term<'a>>, transform: Transform) -> Placement<'a> {
        terms.sort_by_key(|term| (term.feature, term.node));
        let total_weight = terms.iter().map(|term| term.weight).sum();
        Placement { terms, total_weight, transform, quadrant: None, level_thresholds: &[] }
    }

    /// The part of the stored picture that it covers.
    pub fn rect(&self) -> Rect {
        let covered = || self.terms.iter().map(|term| term.node.rect()).reduce(Rect::union);
        self.quadrant.map(Node::rect).or_else(covered).unwrap_or(Rect::WHOLE)
    }

    /// A term's weight as a share of all.
    pub(super) fn share(&self, term: &Term) -> f64 {
        term.weight / self.total_weight
    }

    fn query_level(&self, term: &Term) -> usize {
        (term.node.level() - self.quadrant.map_or(0, Node::level)).into()
    }

    /// The furthest that a term can be in any match.
    pub(super) fn limit(&self, term: &Term) -> f64 {
        let by_level =
            self.level_thresholds.iter().skip(self.query_level(term)).map(|most| most / self.share(term));
        by_level.fold(term.threshold, f64::min)
    }

    /// The furthest that any match can be, going by the thresholds of levels and nodes.
    pub(super) fn ceiling(&self) -> f64 {
        let deepest = self.terms.iter().map(|term| self.query_level(term)).max().unwrap_or(0);
        let by_terms = self.terms.iter().map(|term| self.share(term) * self.limit(term)).sum();
        self.level_thresholds.iter().copied().skip(deepest).fold(by_terms, f64::min)
    }

    /// The distance that is reported, or `None` if the row is over a node's or a level's threshold.
    pub fn distance(&self, segment: &Segment, row: u32, buffer: &mut Vec<u8>) -> Result<Option<f64>> {
        let mut sum = 0.0;
        let mut down_to_level = [0.0; Node::MAX_LEVELS as usize];
        for terms in self.terms.chunk_by(|a, b| (a.feature, a.node.level()) == (b.feature, b.node.level())) {
            let reader =
                segment.column(Column::new(terms[0].feature, terms[0].node.level(), Content::Vector));
            // A whole level is copied out at once; the stores then have time to land before the loads.
            let (dims, whole) = (terms[0].vector.len(), terms.len() == Node::count_at(terms[0].node.level()));
            buffer.resize(buffer.len().max(terms.len() * dims), 0);
            let vectors = &mut buffer[..terms.len() * dims];
            if whole {
                reader.row(row, vectors)?;
            } else {
                terms
                    .iter()
                    .zip(vectors.chunks_exact_mut(dims))
                    .try_for_each(|(term, out)| reader.vector(row, term.node, out))?;
            }
            for (term, stored) in terms.iter().zip(vectors.chunks_exact(dims)) {
                let distance = term.minkowski.distance(&term.vector, stored);
                if distance > term.threshold {
                    return Ok(None);
                }
                sum += term.weight * distance;
                let levels =
                    down_to_level[..self.level_thresholds.len()].iter_mut().skip(self.query_level(term));
                levels.for_each(|partial| *partial += term.weight * distance);
            }
        }
        let over = down_to_level
            .iter()
            .zip(self.level_thresholds)
            .any(|(partial, most)| partial / self.total_weight > *most);
        Ok((!over).then_some(sum / self.total_weight))
    }
}

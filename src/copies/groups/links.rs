//! Settles candidate pairs, and keeps enough of the related ones to connect each family.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use itertools::Itertools;
use rayon::prelude::*;

use super::members::{Id, Members};
use crate::copies::candidates::{Guess, Resemblance};
use crate::copies::pose::Pose;
use crate::copies::relation::{Relation, Summary};
use crate::error::Result;
use crate::model::Phase;

/// The pictures whose candidates are settled at once. It does not depend on the number of threads, so
/// neither does the outcome.
const BATCH: usize = 128;
/// After this many of a picture's candidates have proved unrelated, only the likeliest of each further
/// list is opened. It keeps the work linear among thousands of pages in one layout.
const FAILURES: usize = 3;

/// A picture, and others with how it may lie on each.
pub(super) type Candidates = (Id, Vec<(Id, Vec<Guess>)>);

/// A pair, the distance of its best guess, and its link if it is related.
type Outcome = ([Id; 2], f32, Option<Link>);

/// How one picture is related to another.
#[derive(Clone, Copy)]
pub(super) enum Link {
    Pixels(Relation),
    /// One has no pixels.
    Descriptors(Pose),
}

impl Link {
    /// `None` if the two are unrelated, or are known not to be copies, or one has been left out.
    pub fn find(members: &Members, [own, other]: [Id; 2], guesses: &[Guess]) -> Result<Option<Link>> {
        let reaches = |id: Id| members.record(id).map(|record| members.loader.reaches(&record));
        let decoded = if reaches(own)? && reaches(other)? {
            members.decoded(own)?.zip(members.decoded(other)?)
        } else {
            None
        };
        if !members.stands(own) || !members.stands(other) {
            return Ok(None);
        }
        let Some((a, b)) = decoded else {
            let [a, b] = [own, other].map(|id| members.collection.sketch(members.row(id)));
            let (a, b) = (a?, b?);
            let found = Resemblance::new(&a, &b, members.options.transforms());
            let descriptor = |id: Id| members.collection.source.view.stored(members.row(id))?.descriptor();
            let are_photos = || !a.may_be_a_document() && !b.may_be_a_document();
            return match found {
                Some(found) if are_photos() || descriptor(own)? == descriptor(other)? => {
                    Ok(Some(Link::Descriptors(found.pose)))
                }
                _ => Ok(None),
            };
        };
        if a.summary.digest.zip(b.summary.digest).is_some_and(|(a, b)| members.distinct.contains(a, b)) {
            return Ok(None);
        }
        let descent = || members.descent([(own, &a.summary), (other, &b.summary)]);
        Ok(Relation::find([&a, &b], guesses, descent)?.map(Link::Pixels))
    }

    pub fn pose(&self) -> Pose {
        match self {
            Link::Pixels(relation) => relation.pose,
            Link::Descriptors(pose) => *pose,
        }
    }

    pub fn reversed(self) -> Link {
        match self {
            Link::Pixels(relation) => Link::Pixels(relation.reversed()),
            Link::Descriptors(pose) => Link::Descriptors(pose.reversed()),
        }
    }
}

/// Pictures that links connect.
#[derive(Default)]
pub(super) struct Family {
    /// Ascending.
    pub ids: Vec<Id>,
    pub links: Vec<([Id; 2], Link)>,
    /// Of those that were compared by their pixels.
    pub summaries: HashMap<Id, Arc<Summary>>,
}

pub(super) struct Links<'a> {
    members: &'a Members<'a>,
    /// A union-find forest, in which a picture that has no link is absent.
    parents: HashMap<Id, Id>,
    sizes: HashMap<Id, usize>,
    links: Vec<([Id; 2], Link)>,
    summaries: HashMap<Id, Arc<Summary>>,
    /// The pairs that have been tried, the lower first, with the distance of their best guess.
    tried: HashMap<[Id; 2], f32>,
    failures: HashMap<Id, usize>,
}

impl<'a> Links<'a> {
    pub fn new(members: &'a Members<'a>) -> Links<'a> {
        let (parents, sizes, summaries, tried, failures) = Default::default();
        Links { members, parents, sizes, links: Vec::new(), summaries, tried, failures }
    }

    pub fn len(&self) -> usize {
        self.links.len()
    }

    /// The picture that stands for all that are connected to this one.
    pub fn family(&self, id: Id) -> Id {
        std::iter::successors(Some(id), |id| self.parents.get(id).copied()).last().unwrap_or(id)
    }

    fn unite(&mut self, ends: [Id; 2]) {
        let mut roots =
            ends.map(|id| self.family(id)).map(|root| (self.sizes.get(&root).copied().unwrap_or(1), root));
        roots.sort_unstable();
        let [(small_size, small), (large_size, large)] = roots;
        if small != large {
            self.parents.insert(small, large);
            self.sizes.insert(large, small_size + large_size);
        }
    }

    /// Links each picture to those of its candidates that are related and are not in its family yet.
    pub fn settle(&mut self, candidates: Vec<Candidates>) -> Result<()> {
        let _span = tracing::debug_span!("settle", pictures = candidates.len()).entered();
        let progress = self.members.options.begin(Phase::Confirming, candidates.len());
        for batch in candidates.chunks(BATCH) {
            let mut met = HashSet::new();
            let tasks = batch.iter().map(|(own, others)| {
                let nearest_first = others
                    .iter()
                    .sorted_by(|a, b| Guess::least_distance(&a.1).total_cmp(&Guess::least_distance(&b.1)));
                let is_new = |(other, guesses): &&(Id, Vec<Guess>)| {
                    let pair = [*own.min(other), *own.max(other)];
                    // A much better guess, as from inside a frame, earns a pair another try.
                    let distance = Guess::least_distance(guesses);
                    self.tried.get(&pair).is_none_or(|tried| distance < tried - 0.05)
                        && met.insert((pair, (distance * 10.0) as u8))
                };
                (*own, nearest_first.filter(is_new).collect_vec())
            });
            let tasks = tasks.collect_vec();
            let outcomes = tasks.par_chunk_by(|a, b| a.0 == b.0).map(|lists| {
                progress.advance(lists.len())?;
                self.try_each(lists[0].0, lists.iter().map(|list| &list.1[..]))
            });
            for (ends, distance, link) in outcomes.collect::<Result<Vec<_>>>()?.into_iter().flatten() {
                self.tried.insert([ends[0].min(ends[1]), ends[0].max(ends[1])], distance);
                let Some(link) = link else {
                    *self.failures.entry(ends[0]).or_default() += 1;
                    continue;
                };
                for id in ends.into_iter().filter(|_| matches!(link, Link::Pixels(_))) {
                    if !self.summaries.contains_key(&id) {
                        self.summaries
                            .extend(self.members.decoded(id)?.map(|decoded| (id, decoded.summary.clone())));
                    }
                }
                self.links.push((ends, link));
                self.unite(ends);
            }
        }
        tracing::debug!("{} pairs have been tried, and {} linked", self.tried.len(), self.links.len());
        Ok(())
    }

    /// A picture has a list of candidates for each of its views.
    fn try_each<'c>(
        &self,
        own: Id,
        lists: impl Iterator<Item = &'c [&'c (Id, Vec<Guess>)]>,
    ) -> Result<Vec<Outcome>> {
        let (mut joined, mut outcomes) = (vec![self.family(own)], Vec::new());
        let mut failures = self.failures.get(&own).copied().unwrap_or(0);
        for list in lists {
            for (other, guesses) in list {
                if joined.contains(&self.family(*other)) {
                    continue;
                }
                let link = Link::find(self.members, [own, *other], guesses)?;
                joined.extend(link.map(|_| self.family(*other)));
                outcomes.push(([own, *other], Guess::least_distance(guesses), link));
                let has_failed = link.is_none() && self.members.stands(*other);
                failures += usize::from(has_failed);
                if has_failed && failures >= FAILURES {
                    break;
                }
            }
        }
        Ok(outcomes)
    }

    /// Each set of connected pictures, and each picture that has only twins.
    pub fn into_families(self) -> Vec<Family> {
        let mut families: BTreeMap<Id, Family> = BTreeMap::new();
        let linked = self.links.iter().flat_map(|link| link.0);
        for id in linked.chain(self.members.twins.keys().copied()).sorted_unstable().dedup() {
            let family = families.entry(self.family(id)).or_default();
            family.ids.push(id);
            family.summaries.extend(self.summaries.get(&id).map(|summary| (id, summary.clone())));
        }
        for &link in &self.links {
            families.entry(self.family(link.0[0])).or_default().links.push(link);
        }
        families.into_values().collect()
    }
}

//! Lets each picture, best first, gather its copies from among the pictures that are linked to it.
//!
//! The links of a confirmed copy lead to further suspects, but each is judged against the keeper
//! itself, so a group is never a chain.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, HashMap, HashSet};
use std::sync::Arc;

use itertools::Itertools;
use quick_cache::Weighter;
use quick_cache::sync::Cache;
use rayon::prelude::*;

use super::members::{Members, Rank};
use super::options::{DuplicateStage, Progress, Reporter};
use crate::copies::confirm::Pixels;
use crate::copies::files;
use crate::copies::pose::Pose;
use crate::copies::rule::{Case, PATIENCE};
use crate::error::Result;
use crate::model::Transform;

/// The memory for decoded pictures, since one may be a suspect of several keepers.
const CACHE_BYTES: u64 = 256 << 20;
/// The fewest and the most suspects that are judged at once. The number grows while they prove to be
/// copies. It does not depend on the number of threads, so neither does the outcome.
const WAVE: (usize, usize) = (4, 256);

/// For each picture, those that may be its copies. A crop's link says how the picture lies on the other.
pub(super) type Links = BTreeMap<Rank, Vec<(Rank, Option<(Pose, f64)>)>>;

/// A copy: how its keeper lies on it, and how far apart they are.
#[derive(Clone, Copy)]
pub(super) struct Gathered {
    pub rank: Rank,
    pub pose: Pose,
    pub distance: f64,
}

#[derive(Clone)]
struct Bytes;

impl Weighter<Rank, Option<Arc<Pixels>>> for Bytes {
    fn weight(&self, _: &Rank, pixels: &Option<Arc<Pixels>>) -> u64 {
        pixels.as_ref().map_or(64, |pixels| pixels.bytes() as u64)
    }
}

struct Gatherer<'a> {
    members: &'a Members<'a>,
    links: &'a Links,
    transforms: &'a [Transform],
    decoded: Cache<Rank, Option<Arc<Pixels>>, Bytes>,
    progress: Progress<'a>,
}

/// Each keeper that has copies, with them.
pub(super) fn gather(
    members: &Members,
    links: &Links,
    transforms: &[Transform],
    reporter: &Reporter,
) -> Result<HashMap<Rank, Vec<Gathered>>> {
    let progress = reporter.stage(DuplicateStage::Confirming, links.len());
    let gatherer = Gatherer {
        members,
        links,
        transforms,
        decoded: Cache::with_weighter(1024, CACHE_BYTES, Bytes),
        progress,
    };
    let groups = components(links).into_par_iter().map(|component| gatherer.split(&component));
    Ok(groups.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
}

/// The sets of pictures that links connect, each best first. They can be grouped independently.
fn components(links: &Links) -> Vec<Vec<Rank>> {
    let (mut components, mut seen) = (Vec::new(), HashSet::new());
    for &first in links.keys() {
        let (mut component, mut next) = (Vec::from_iter(seen.insert(first).then_some(first)), 0);
        while let Some(rank) = component.get(next) {
            component.extend(links[rank].iter().map(|link| link.0).filter(|&other| seen.insert(other)));
            next += 1;
        }
        component.sort_unstable();
        components.extend(Some(component).filter(|component| !component.is_empty()));
    }
    components
}

impl Gatherer<'_> {
    fn split(&self, component: &[Rank]) -> Result<Vec<(Rank, Vec<Gathered>)>> {
        let (mut groups, mut taken) = (Vec::new(), HashSet::new());
        for &keeper in component {
            if taken.insert(keeper) {
                self.progress.advance(1)?;
                let copies = self.copies_of(keeper, &taken)?;
                taken.extend(copies.iter().map(|copy| copy.rank));
                groups.extend((!copies.is_empty()).then_some((keeper, copies)));
            }
        }
        component.iter().for_each(|rank| _ = self.decoded.remove(rank));
        Ok(groups)
    }

    fn copies_of(&self, keeper: Rank, taken: &HashSet<Rank>) -> Result<Vec<Gathered>> {
        let sketch = |rank: Rank| self.members.collection.sketch(self.members.row(rank));
        let own = sketch(keeper)?;
        let mut copies = vec![Gathered { rank: keeper, pose: Pose::whole(Transform::None), distance: 0.0 }];
        let (mut met, mut cases, mut waiting) = (HashSet::new(), HashMap::new(), BinaryHeap::new());
        let (mut followed, mut wave, mut failures) = (0, WAVE.0, 0);
        while failures < PATIENCE {
            for copy in &copies[followed..] {
                for &(rank, crop) in self.links[&copy.rank]
                    .iter()
                    .filter(|link| !taken.contains(&link.0) && met.insert(link.0))
                {
                    let crop = crop.map(|(pose, distance)| (copy.pose.then(pose), distance));
                    if let Some(case) = Case::new(own.suspect(&sketch(rank)?, self.transforms), crop) {
                        // Distances are not negative, so their bits sort as they do.
                        waiting.push(Reverse((case.distance().to_bits(), rank)));
                        cases.insert(rank, case);
                    }
                }
            }
            followed = copies.len();
            let suspects =
                std::iter::from_fn(|| waiting.pop()).take(wave).map(|Reverse((_, rank))| rank).collect_vec();
            if suspects.is_empty() {
                break;
            }
            let verdicts = suspects.par_iter().map(|&rank| self.judge(keeper, rank, &cases[&rank]));
            copies.extend(verdicts.collect::<Result<Vec<_>>>()?.into_iter().flatten());
            let opened = suspects.iter().filter(|&&rank| self.members.place(rank).is_some()).count();
            let fruitful = copies.len() > followed;
            (wave, failures) = if fruitful { (WAVE.1.min(2 * wave), 0) } else { (WAVE.0, failures + opened) };
        }
        Ok(copies.split_off(1))
    }

    fn judge(&self, keeper: Rank, rank: Rank, case: &Case) -> Result<Option<Gathered>> {
        let records = [self.members.record(keeper)?, self.members.record(rank)?];
        let pixels = |rank: Rank, record| {
            self.decoded
                .get_or_insert_with(&rank, || Ok::<_, ()>(files::pixels(record).map(Arc::new)))
                .ok()?
        };
        let pose = case.judge(|| {
            Some([records[1].file.and_then(|_| pixels(keeper, &records[0]))?, pixels(rank, &records[1])?])
        });
        if pose.is_some() {
            self.decoded.remove(&rank);
        }
        self.progress.advance(pose.iter().len())?;
        Ok(pose.map(|pose| Gathered { rank, pose, distance: case.distance() }))
    }
}

//! Groups a whole collection's copies.
//!
//! Pictures are ranked and equal files set aside (`members`), likely pairs are linked (`join`), the
//! linked files are checked, and each picture gathers its copies (`gather`).

mod gather;
mod group;
mod join;
mod members;
mod options;
mod signature;

use std::collections::{HashMap, HashSet};

use itertools::Itertools;
use rayon::prelude::*;

use gather::{Gathered, Links, gather};
pub use group::{Duplicate, Group, Sameness};
use members::{Members, Rank};
pub use options::{DuplicateEvent, DuplicateOptions, DuplicateStage};

use super::collection::Collection;
use super::pose::Pose;
use super::{crop, files};
use crate::error::Result;
use crate::model::Transform;
use crate::search::Source;

type Pair = (Rank, Rank);

/// The groups, in the order of their keepers' keys.
pub(crate) fn duplicates(source: Source, options: &DuplicateOptions) -> Result<Vec<Group>> {
    let _span = tracing::debug_span!("duplicates").entered();
    let collection = Collection::new(source, &options.prefixes)?;
    let mut members = Members::new(&collection, options)?;
    let mut gathered = HashMap::new();
    if !options.identical {
        let links = checked_links(&mut members, options)?;
        gathered = gather(&members, &links, options.transforms(), &options.reporter)?;
    }
    let copies: HashSet<_> = gathered.values().flatten().map(|copy| copy.rank).collect();
    for (&best, _) in members.twins.iter().filter(|(best, twins)| !twins.is_empty() && !copies.contains(best))
    {
        gathered.entry(best).or_default();
    }
    let groups = gathered.into_par_iter().map(|(keeper, copies)| group(&members, keeper, copies));
    let mut groups = groups.collect::<Result<Vec<_>>>()?;
    groups.sort_unstable_by(|a, b| a.keep.key.cmp(&b.keep.key));
    Ok(groups)
}

/// The links between pictures whose files, if they have any, are as they were indexed.
fn checked_links(members: &mut Members, options: &DuplicateOptions) -> Result<Links> {
    let standing = (0..members.len() as Rank).filter(|&rank| members.stands(rank)).collect_vec();
    let crops = if options.crop { crops(members, &standing, options)? } else { Vec::new() };
    let mut pairs = pairs(members, &standing, options)?;
    let ends = pairs.iter().copied().chain(crops.iter().map(|crop| crop.0)).flat_map(<[Rank; 2]>::from);
    let mut linked = ends.sorted_unstable().dedup().collect_vec();
    members.check(&linked, &options.reporter)?;
    if !linked.iter().all(|&rank| members.stands(rank)) {
        // Two copies may have been linked only through one that is gone.
        linked.retain(|&rank| members.stands(rank));
        pairs = self::pairs(members, &linked, options)?;
    }
    let mut links = Links::new();
    // A picture is met once, by its first link, so those that say more come first.
    let crops = crops.into_iter().map(|(pair, pose, distance)| (pair, Some((pose, distance))));
    for ((a, b), crop) in crops.chain(pairs.into_iter().map(|pair| (pair, None))) {
        if members.stands(a) && members.stands(b) {
            links.entry(a).or_default().push((b, crop));
            links.entry(b).or_default().push((a, crop.map(|(pose, distance)| (pose.reversed(), distance))));
        }
    }
    Ok(links)
}

/// The pairs that may be copies as wholes.
fn pairs(members: &Members, ranks: &[Rank], options: &DuplicateOptions) -> Result<Vec<Pair>> {
    let rows = ranks.iter().map(|&rank| members.row(rank)).collect_vec();
    let links = join::links(members.collection, &rows, options.transforms(), &options.reporter)?;
    Ok(links.into_iter().map(|(a, b)| (ranks[a as usize], ranks[b as usize])).collect())
}

/// The pairs whose first may have been cut from the second, how it lies there, and how far they are.
fn crops(members: &Members, ranks: &[Rank], options: &DuplicateOptions) -> Result<Vec<(Pair, Pose, f64)>> {
    let rank_of: HashMap<_, _> = ranks.iter().map(|&rank| (members.row(rank), rank)).collect();
    let scope =
        crop::Scope { transforms: options.transforms(), reverse: false, scan: false, wanted: crop::SUSPECTS };
    let progress = options.reporter.stage(DuplicateStage::Cropping, ranks.len());
    let found = ranks.par_iter().map(|&rank| {
        progress.advance(1)?;
        let Some(pixels) = files::pixels(&members.record(rank)?) else { return Ok(Vec::new()) };
        let counts = |row| rank_of.get(&row).is_some_and(|&other| other != rank);
        let sources =
            crop::suspects(members.collection, &pixels, scope, counts)?.into_iter().take(crop::SUSPECTS);
        Ok(sources.map(|found| ((rank, rank_of[&found.row]), found.pose, found.distance)).collect())
    });
    Ok(found.collect::<Result<Vec<_>>>()?.concat())
}

/// A keeper's group: its copies, and its own and their twins.
fn group(members: &Members, keeper: Rank, gathered: Vec<Gathered>) -> Result<Group> {
    let itself = Gathered { rank: keeper, pose: Pose::whole(Transform::None), distance: 0.0 };
    let with_twins = gathered.into_iter().chain([itself]).flat_map(|copy| {
        let twins = members.twins.get(&copy.rank).into_iter().flatten().copied();
        twins.chain([copy.rank]).map(move |rank| (rank, copy))
    });
    let mut group = Group { keep: members.record(keeper)?, copies: Vec::new(), spare_bytes: 0 };
    let mut places: HashSet<_> = members.place(keeper).into_iter().collect();
    for (rank, copy) in with_twins.filter(|twin| twin.0 != keeper).sorted_by_key(|twin| twin.0) {
        let record = members.record(rank)?;
        let sameness = match copy.rank == keeper {
            true if members.place(rank) == members.place(keeper) => Sameness::SameFile,
            true => Sameness::Identical,
            false => Sameness::Similar,
        };
        let bytes = record.file.map_or(0, |file| file.bytes);
        if members.place(rank).is_some_and(|place| places.insert(place)) {
            group.spare_bytes += bytes;
        }
        let Gathered { pose, distance, .. } = copy;
        let (key, width, height, transform) = (record.key, record.width, record.height, pose.transform);
        let (rect, keep_rect) = (pose.part(), pose.reversed().part());
        group.copies.push(Duplicate {
            key,
            sameness,
            distance,
            transform,
            width,
            height,
            bytes,
            rect,
            keep_rect,
        });
    }
    Ok(group)
}

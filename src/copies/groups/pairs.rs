//! The three ways to find pairs that may be related, from the cheapest to the dearest.

use std::collections::HashMap;

use itertools::Itertools;
use rayon::prelude::*;

use super::join;
use super::links::{Candidates, Links};
use super::members::{Id, Members};
use crate::copies::candidates::{MOST_SCANNED, Shape, Shapes};
use crate::copies::crop::{self, Cropped};
use crate::copies::pose::Pose;
use crate::error::Result;
use crate::model::Phase;
use crate::model::Transform;

/// A picture whose size is not known counts as having this many pixels.
const UNKNOWN_PIXELS: usize = 128 * 128;
/// Screenshots and shared pictures are small and quick to decode, so all up to this many pixels are
/// searched for frames. Larger ones are if their descriptors hint at one.
const SMALL_PIXELS: usize = 4_200_000;
/// How often families look past their own members for more, which fill the first shortlists.
const LATER_ROUNDS: usize = 2;

pub(super) fn link_all(members: &Members, links: &mut Links) -> Result<()> {
    let standing = (0..members.len() as Id).filter(|&id| members.stands(id)).collect_vec();
    // A scan of all pictures for each then costs about as much as decoding it did.
    let is_worth_a_scan = |&id: &Id| match members.pixels(id) {
        0 => UNKNOWN_PIXELS >= standing.len(),
        pixels => pixels >= standing.len(),
    };
    let scanned = standing.iter().copied().filter(is_worth_a_scan).collect_vec();
    if members.collection.has_shape && scanned.len() <= MOST_SCANNED {
        link_neighbours(members, &scanned, links)?;
    }
    let rows = standing.iter().map(|&id| members.row(id)).collect_vec();
    let joined = join::candidates(members.collection, &rows, members.options)?;
    let id = |position: u32| standing[position as usize];
    links.settle(
        joined
            .into_iter()
            .map(|(own, others)| {
                (id(own), others.into_iter().map(|(other, guesses)| (id(other), guesses)).collect())
            })
            .collect(),
    )?;
    if members.options.crop {
        links.settle(crops(members, &standing)?)?;
    }
    Ok(())
}

/// Compares every view of each picture with all others, which finds centred crops, frames and heavy edits.
fn link_neighbours(members: &Members, ids: &[Id], links: &mut Links) -> Result<()> {
    let _span = tracing::debug_span!("neighbours").entered();
    let (options, transforms) = (members.options, members.options.transforms());
    let progress = options.begin(Phase::Framing, ids.len());
    let views = ids.par_iter().map(|&id| progress.advance(1).and_then(|()| views(members, id)));
    let (views, shapes): (Vec<_>, Vec<_>) = views.collect::<Result<Vec<_>>>()?.into_iter().flatten().unzip();
    let shapes = Shapes::new(shapes);
    let mut seekers = (0..views.len()).collect_vec();
    for round in 0..=LATER_ROUNDS {
        let progress = options.begin(Phase::Pairing, seekers.len());
        let families = views.iter().map(|&(id, _)| links.family(id)).collect_vec();
        let candidates = seekers.par_iter().map(|&own| {
            progress.advance(1)?;
            let (id, pose) = views[own];
            let neighbours = shapes.neighbours(members.collection.source.cpu, own, transforms, |other| {
                families.get(other).is_some_and(|&family| family != families[own])
                    && members.stands(views[other].0)
            });
            let neighbours = neighbours.into_iter().map(|(other, guesses)| {
                let (other, other_pose) = views[other];
                (
                    other,
                    guesses
                        .into_iter()
                        .map(|guess| guess.after(pose.reversed()).before(other_pose))
                        .collect(),
                )
            });
            Ok((id, neighbours.collect()))
        });
        let before = links.len();
        links.settle(candidates.collect::<Result<_>>()?)?;
        let sizes = views.iter().counts_by(|&(id, _)| links.family(id));
        // A few of each family are enough, and other ones in each round.
        let mut turns: HashMap<Id, usize> = HashMap::new();
        seekers = (0..views.len())
            .filter(|_| links.len() > before)
            .filter(|&view| {
                let family = links.family(views[view].0);
                let turn = turns.entry(family).or_default();
                *turn += 1;
                sizes[&family] > 4 && (*turn + round).is_multiple_of(sizes[&family].div_ceil(4))
            })
            .collect();
    }
    Ok(())
}

/// The shapes of a picture's views, each with how that view lies on the picture.
fn views(members: &Members, id: Id) -> Result<Vec<((Id, Pose), Shape)>> {
    let record = members.record(id)?;
    let whole = Shape::of_sketch(&members.collection.sketch(members.row(id))?, (record.width, record.height));
    let is_searched = members.loader.reaches(&record)
        && (record.file.is_some() && members.pixels(id) <= SMALL_PIXELS || whole.may_be_framed());
    let decoded = if is_searched { members.decoded(id)? } else { None };
    let Some(decoded) = decoded else { return Ok(vec![((id, Pose::whole(Transform::None)), whole)]) };
    Ok(decoded
        .thumbnail
        .views()
        .map(|view| ((id, Pose::onto(view.part)), Shape::of_canvas(&view.canvas, view.size())))
        .collect())
}

/// For each picture, those that it may have been cut from, anywhere.
fn crops(members: &Members, ids: &[Id]) -> Result<Vec<Candidates>> {
    let id_of: HashMap<_, _> = ids.iter().map(|&id| (members.row(id), id)).collect();
    let progress = members.options.begin(Phase::Cropping, ids.len());
    let proceed = || progress.advance(0);
    let scope = crop::Scope {
        transforms: members.options.transforms(),
        reverse: false,
        scan: false,
        wanted: crop::CANDIDATES,
        proceed: &proceed,
    };
    let found = ids.par_iter().map(|&id| {
        progress.advance(1)?;
        let cropped = members
            .loader
            .open(&members.record(id)?)
            .and_then(|picture| picture.as_ref().map(Cropped::new).transpose());
        let Some(cropped) = members.or_leave_out(id, cropped)?.flatten() else { return Ok((id, Vec::new())) };
        let counts = |row| id_of.get(&row).is_some_and(|&other| other != id);
        let sources =
            crop::candidates(members.collection, &cropped, scope, counts)?.into_iter().take(crop::CANDIDATES);
        Ok((id, sources.map(|(row, guess)| (id_of[&row], vec![guess])).collect()))
    });
    found.collect()
}

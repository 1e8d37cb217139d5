//! A self-join by locality-sensitive hashing and a sorted neighbourhood, for collections of any size.
//!
//! Each round sorts the pictures by another key sampled from their signs, and takes the Hamming distance
//! from each to those that follow it closely. The work is the same however many pictures share a key.

use itertools::Itertools;
use rayon::prelude::*;

use super::options::DuplicateOptions;
use super::signature::{BitSampler, KEY_BITS, Signature};
use crate::copies::candidates::{Collection, Guess, Moves};
use crate::copies::kernel::{Signs, near_signs};
use crate::error::Result;
use crate::kernel::Cpu;
use crate::model::Phase;
use crate::store::Row;

/// Without transforms, keys are eight times as varied, so each round finds more.
const ROUNDS: (u64, u64) = (12, 7);
/// The least and the most followers that a picture is compared with. Small collections can afford more.
const WINDOW: (usize, usize) = (64, 1024);
/// About how many comparisons a round makes, until the window is at its least.
const COMPARISONS: usize = 20_000_000;
/// The furthest that two signatures are apart and still worth sketching.
const FURTHEST: u64 = 22;
/// How many of its followers a picture is linked to in one round. Links only have to connect a
/// group, so ten thousand copies of one picture do not make fifty million pairs.
const LINKS: usize = 2;
/// The pictures that one task takes.
const BATCH: usize = 4096;

/// Two positions among the rows that were joined, the lower first.
type Link = (u32, u32);

/// A position among the rows, and later ones with how it may lie on each.
type Candidates = (u32, Vec<(u32, Vec<Guess>)>);

/// The rows whose descriptors make them candidates of each other, in order.
pub(super) fn candidates(
    collection: &Collection,
    rows: &[Row],
    options: &DuplicateOptions,
) -> Result<Vec<Candidates>> {
    let _span = tracing::debug_span!("join").entered();
    let (signatures, transforms) = (signatures(collection, rows, options)?, options.transforms());
    let signatures = signatures.as_flattened();
    let window = (COMPARISONS / signatures.len().max(1)).clamp(WINDOW.0, WINDOW.1).next_multiple_of(8);
    let moves: Vec<_> = transforms.iter().map(|&transform| Moves::of(transform)).collect();
    let (mut order, mut links) = (Vec::new(), Vec::new());
    let rounds = if transforms.len() > 1 { ROUNDS.0 } else { ROUNDS.1 };
    let progress = options.begin(Phase::Pairing, rounds as usize + 1);
    for round in 0..rounds {
        let sampler = BitSampler::new(round, collection.highest_frequency(), transforms);
        let slot = |(position, signature)| Slot::new(sampler.key(signature), position);
        signatures.par_iter().enumerate().with_min_len(BATCH).map(slot).collect_into_vec(&mut order);
        order.par_sort_unstable();
        let round =
            Round { number: round as u32, cpu: collection.source.cpu, signatures, moves: &moves, window };
        let starts = (0..order.len()).into_par_iter().step_by(BATCH);
        links.par_extend(starts.flat_map_iter(|start| round.links(&order[start..])));
        if links.len() > 4 * signatures.len() {
            tidy(&mut links);
        }
        progress.advance(1)?;
    }
    tidy(&mut links);
    let candidates = links.par_chunk_by(|a, b| a.0 == b.0).map(|links| {
        progress.advance(0)?;
        let own = collection.sketch(rows[links[0].0 as usize])?;
        let guessed = links.iter().map(|&(_, other)| {
            Ok((other, own.guesses(&collection.sketch(rows[other as usize])?, transforms)))
        });
        Ok((links[0].0, guessed.filter_ok(|(_, guesses)| !guesses.is_empty()).collect::<Result<Vec<_>>>()?))
    });
    let candidates =
        candidates.filter(|found| !matches!(found, Ok((_, others)) if others.is_empty())).collect();
    progress.advance(1)?;
    candidates
}

fn tidy(links: &mut Vec<Link>) {
    links.par_sort_unstable();
    links.dedup();
}

/// Each row's two signatures. They are computed in stored order, which reads each tile once.
fn signatures(
    collection: &Collection,
    rows: &[Row],
    options: &DuplicateOptions,
) -> Result<Vec<[Signature; 2]>> {
    let mut signatures = vec![[Signature::default(); 2]; rows.len()];
    let mut slots: Vec<_> = rows.iter().copied().zip(&mut signatures).collect();
    slots.par_sort_unstable_by_key(|slot| slot.0);
    let progress = options.begin(Phase::Loading, rows.len());
    slots.par_chunks_mut(BATCH).try_for_each(|slots| {
        for (row, slot) in slots.iter_mut() {
            **slot = Signature::both(&collection.sketch(*row)?);
        }
        progress.advance(slots.len())
    })?;
    Ok(signatures)
}

/// A signature's key, its position, and the transform that gave the key, in one word that sorts by key.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Slot(u64);

impl Slot {
    fn new((key, transform): (u32, usize), position: usize) -> Slot {
        Slot(u64::from(key) << (64 - KEY_BITS) | (position << 3 | transform) as u64)
    }

    fn position(self) -> usize {
        (self.0 << KEY_BITS >> KEY_BITS >> 3) as usize
    }

    fn transform(self) -> usize {
        self.0 as usize % 8
    }

    /// The position of its picture, which has two signatures.
    fn picture(self) -> u32 {
        (self.position() / 2) as u32
    }
}

struct Round<'a> {
    number: u32,
    cpu: Cpu,
    signatures: &'a [Signature],
    moves: &'a [Moves],
    window: usize,
}

impl Round<'_> {
    /// The links of the first batch of `order`.
    fn links(&self, order: &[Slot]) -> Vec<Link> {
        let count = order.len().min(BATCH);
        let order = &order[..order.len().min(count + self.window)];
        // Fetched in a loop of their own, so that the cache misses overlap.
        let fetched: Vec<_> = order.iter().map(|slot| self.signatures[slot.position()]).collect();
        let words = || [(); 2].map(|()| vec![0; count + self.window]);
        let mut signs = Signs { positive: words(), strong: words() };
        for (at, (signature, slot)) in fetched.iter().zip(order).enumerate() {
            let Signature { positive, strong } = signature.moved(self.moves[slot.transform()]);
            for word in 0..2 {
                (signs.positive[word][at], signs.strong[word][at]) = (positive[word], strong[word]);
            }
        }
        let mut nearest = vec![[(u32::MAX, 0); LINKS]; count];
        near_signs(self.cpu, &signs, (count, self.window), FURTHEST, |first, second, distance| {
            // Ties fall another way in each round, so pictures with equal signs meet many of each other.
            let lot = ((second as u32) << 8 | self.number)
                .wrapping_mul(0x9E37_79B1)
                .wrapping_mul(2 * first as u32 + 1);
            let (best, distance) = (&mut nearest[first], distance << 8 | lot >> 24);
            if distance < best[LINKS - 1].0
                && order.get(second).is_some_and(|other| other.picture() != order[first].picture())
            {
                best[LINKS - 1] = (distance, order[second].picture());
                best.sort_by_key(|link| link.0);
            }
        });
        let found = order
            .iter()
            .zip(nearest)
            .flat_map(|(slot, best)| best.map(|(distance, other)| (distance, slot.picture(), other)));
        found
            .filter(|link| link.0 != u32::MAX)
            .map(|(_, own, other)| (own.min(other), own.max(other)))
            .collect()
    }
}

//! Repeats the paper's experiment, then the same on a million images with the default lines.
//! It prints a line of JSON for each collection, plan and share of images returned.

mod support;

use fastrand::Rng;
use image::{RgbImage, imageops};
use quipdb::{Describer, Descriptor, Picture, Plan, Query, Snapshot};
use rayon::prelude::*;
use serde_json::json;
use support::{colour, descriptors, row, schema, seconds};

const PAPER_PICTURES: usize = 2311;
/// The paper returned 0.82% of its images at α = 0.5 and 45.4% at α = 0.8.
const PAPER_SHARES: [f64; 6] = [0.0005, 0.002, 0.0082, 0.03, 0.1, 0.454];
const MILLION_SHARES: [f64; 7] = [0.000_001, 0.000_01, 0.000_1, 0.001, 0.0082, 0.1, 0.454];
const PASSES: usize = 5;

/// A distorted, turned, noisy or blurred copy, as the paper made of some of its pictures.
fn distort(picture: &RgbImage, seed: usize) -> RgbImage {
    let (mut rng, (width, height)) = (Rng::with_seed(seed as u64), picture.dimensions());
    let wave =
        |x: u32, y: u32| (x as f32 + 8.0 * (y as f32 / 12.0).sin()).clamp(0.0, (width - 1) as f32) as u32;
    match seed % 4 {
        0 => RgbImage::from_fn(width, height, |x, y| picture[(wave(x, y), y)]),
        1 => imageops::rotate90(picture),
        2 => RgbImage::from_fn(width, height, |x, y| {
            picture[(x, y)].0.map(|value| value.saturating_add_signed(rng.i8(-30..=30))).into()
        }),
        _ => imageops::fast_blur(picture, 3.0),
    }
}

fn paper_collection(describer: &Describer) -> Vec<Descriptor> {
    let files = walkdir::WalkDir::new(support::data().join("photos")).sort_by_file_name().into_iter();
    let photos: Vec<_> = files.map(Result::unwrap).filter(|entry| entry.file_type().is_file()).collect();
    let describe = |position: usize| {
        let mut pixels = image::open(photos[position % photos.len()].path()).unwrap().into_rgb8();
        if position >= photos.len() {
            pixels = distort(&pixels, position);
        }
        describer
            .describe(&Picture::from_pixels(pixels.width(), pixels.height(), pixels.into_raw()).unwrap())
            .unwrap()
    };
    (0..PAPER_PICTURES).into_par_iter().map(describe).collect()
}

/// Queries are stored images, as in the paper, each with the threshold that returns `share` of all.
fn measure(collection: &str, snapshot: &Snapshot, share: f64, queries: usize) {
    let returned = ((share * snapshot.len() as f64).round() as usize).max(1);
    let narrowed = |position: usize| {
        let query = Query::key((position * 7919 % snapshot.len()).to_string());
        let last = snapshot.search(&query.clone().nearest(returned)).unwrap().pop().unwrap();
        query.within(last.distance)
    };
    let queries: Vec<_> = (0..queries).map(narrowed).collect();
    let plans = [Plan::Scan, Plan::Paper, Plan::Auto];
    let planned = plans.map(|plan| queries.iter().map(|query| query.clone().plan(plan)).collect::<Vec<_>>());
    // The plans take turns, so that a slow spell of the machine falls on all alike.
    let pass = |queries: &Vec<Query>| {
        seconds(|| queries.iter().for_each(|query| drop(snapshot.search(query).unwrap())))
    };
    let passes = [(); PASSES].map(|()| planned.each_ref().map(pass));
    for (position, (plan, queries)) in plans.into_iter().zip(&planned).enumerate() {
        let mut times = passes.map(|times| times[position] / queries.len() as f64);
        times.sort_by(f64::total_cmp);
        let stages: Vec<_> = queries.iter().map(|query| snapshot.explain(query).unwrap().1.stages).collect();
        let all = (snapshot.len() * queries.len()) as f64;
        let left = [0, 1, 2, 3]
            .map(|stage| stages.iter().map(|stages| stages[stage].images).sum::<usize>() as f64 / all);
        println!(
            "{}",
            json!({"collection": collection, "share": share, "plan": plan, "seconds": times[PASSES / 2], "left": left})
        );
    }
}

fn main() {
    let folder = tempfile::tempdir().unwrap();
    let five_lines = schema(3, "colour").with_lines(5).unwrap();
    let pictures = paper_collection(&Describer::new(&five_lines));
    let snapshot = support::build(&folder.path().join("paper"), five_lines, PAPER_PICTURES, |position| {
        pictures[position].clone()
    });
    PAPER_SHARES.into_iter().for_each(|share| measure("paper", &snapshot, share, 300));
    let base = descriptors("base");
    let snapshot =
        support::build(&folder.path().join("million"), schema(3, "colour"), 1_000_000, |position| {
            colour(&row(&base, position))
        });
    for share in MILLION_SHARES {
        measure("million", &snapshot, share, ((0.2 / share) as usize).clamp(2, 50));
    }
}

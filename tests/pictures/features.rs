//! The canvas and each built-in feature against a plain reading of `docs/features.md`.

use std::f64::consts::PI;
use std::sync::Arc;

use image::{DynamicImage, RgbImage, imageops};
use itertools::iproduct;
use quipdb::{Canvas, Describer, Error, Feature, FeatureSpec, Picture, Schema};

use crate::support::{pixels, scene};

/// Gives the root's pixels as they are shown to it.
struct Pixels(u32);

impl Feature for Pixels {
    fn spec(&self) -> FeatureSpec {
        FeatureSpec::new("pixels", (3 * self.0 * self.0) as usize).with_levels(0..=0)
    }

    fn describe(&self, quadrant: &Canvas, vector: &mut [u8]) {
        vector.copy_from_slice(quadrant.pixels().as_flattened());
    }

    fn side(&self) -> u32 {
        self.0
    }
}

fn noise(rng: &mut fastrand::Rng, width: u32, height: u32) -> RgbImage {
    RgbImage::from_fn(width, height, |_, _| [rng.u8(..), rng.u8(..64), rng.u8(..) | rng.u8(..)].into())
}

fn describe(feature: &str, picture: &Picture) -> Vec<u8> {
    let schema = Schema::new(2, [format!("{feature}:levels=0").parse().unwrap()]).unwrap();
    Describer::new(&schema).describe(picture).unwrap().get(feature).unwrap().to_vec()
}

#[track_caller]
fn assert_rounds_to(found: &[u8], exact: impl IntoIterator<Item = f64>, slack: f64) {
    let exact: Vec<_> = exact.into_iter().map(|value| value.clamp(0.0, 255.0)).collect();
    assert_eq!(found.len(), exact.len());
    let close =
        found.iter().zip(&exact).all(|(&found, exact)| (f64::from(found) - exact).abs() <= 0.5 + slack);
    assert!(close, "{found:?} is not {exact:.2?}");
}

#[test]
fn the_canvas_is_the_exact_mean_of_each_area() {
    let mut rng = fastrand::Rng::with_seed(1);
    for (width, height, side) in
        [(1, 1, 4), (1, 5000, 8), (5000, 1, 8), (7, 13, 16), (100, 61, 9), (333, 50, 32)]
    {
        let image = noise(&mut rng, width, height);
        let schema = Schema::new(2, [Pixels(side).spec()]).unwrap();
        let describer = Describer::new(&schema).with_feature(Arc::new(Pixels(side))).unwrap();
        let found = describer.describe(&pixels(image.clone())).unwrap();
        // In units of 1 / (length * side), both kinds of pixel have whole edges.
        let overlap = |old: u32, new: u32, length: u32| {
            f64::from(
                ((old + 1) * side).min((new + 1) * length).saturating_sub((old * side).max(new * length)),
            )
        };
        let exact = iproduct!(0..side, 0..side, 0..3).map(|(row, column, channel)| {
            let part = |(x, y, pixel): (u32, u32, &image::Rgb<u8>)| {
                overlap(x, column, width) * overlap(y, row, height) * f64::from(pixel[channel])
            };
            image.enumerate_pixels().map(part).sum::<f64>() / f64::from(width * height)
        });
        assert_rounds_to(found.get("pixels").unwrap(), exact, 0.01);
    }
}

fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let values: Vec<_> = values.into_iter().collect();
    values.iter().sum::<f64>() / values.len() as f64
}

fn quadrants() -> impl Iterator<Item = RgbImage> {
    let mut rng = fastrand::Rng::with_seed(2);
    (0..20).map(move |_| noise(&mut rng, 16, 16)).chain([scene(16, 16)])
}

fn grey(image: &RgbImage, x: i32, y: i32) -> f64 {
    let [red, green, blue] = image[(x as u32, y as u32)].0.map(f64::from);
    0.299 * red + 0.587 * green + 0.114 * blue
}

#[test]
fn colour_and_mean_are_the_moments() {
    for image in quadrants() {
        let moment = |channel: usize, about: f64, power| {
            mean(image.pixels().map(|pixel| (f64::from(pixel[channel]) - about).powi(power)))
        };
        let means = [0, 1, 2].map(|channel| moment(channel, 0.0, 1));
        let deviations = [0, 1, 2].map(|channel| moment(channel, means[channel], 2).sqrt());
        let skews = [0, 1, 2].map(|channel| 128.0 + moment(channel, means[channel], 3).cbrt());
        assert_rounds_to(
            &describe("colour", &pixels(image.clone())),
            [means, deviations, skews].concat(),
            1e-6,
        );
        assert_rounds_to(&describe("mean", &pixels(image.clone())), means, 1e-6);
    }
}

#[test]
fn histogram_is_the_root_of_each_share() {
    for image in quadrants() {
        let share =
            |sample: u8, bin: i32| (1.0 - (f64::from(sample) / 127.5 - f64::from(bin)).abs()).max(0.0);
        let exact = iproduct!(0..3, 0..3, 0..3).map(|(red, green, blue)| {
            255.0
                * mean(image.pixels().map(|p| share(p[0], red) * share(p[1], green) * share(p[2], blue)))
                    .sqrt()
        });
        assert_rounds_to(&describe("histogram", &pixels(image.clone())), exact, 1e-6);
    }
}

#[test]
fn texture_is_the_gradient_in_each_direction() {
    for image in quadrants() {
        let exact = iproduct!([1, 2], [(1, 0), (1, 1), (0, 1), (-1, 1)]).map(|(scale, (dx, dy))| {
            let cell = |x, y| {
                mean(iproduct!(0..scale, 0..scale).map(|(i, j)| grey(&image, x * scale + i, y * scale + j)))
            };
            let cells = 0..16 / scale;
            let pairs = iproduct!(cells.clone(), cells.clone())
                .filter(|(x, y)| cells.contains(&(x + dx)) && cells.contains(&(y + dy)));
            2.0 * mean(pairs.map(|(x, y)| (cell(x, y) - cell(x + dx, y + dy)).powi(2))).sqrt()
        });
        assert_rounds_to(&describe("texture", &pixels(image.clone())), exact, 1e-6);
    }
}

#[test]
fn shape_is_the_normalised_cosine_coefficients() {
    let basis = |frequency: i32, x: i32| match frequency {
        0 => 1.0,
        _ => {
            (4096.0 * 2_f64.sqrt() * (PI * f64::from(frequency * (2 * x + 1)) / 32.0).cos()).round() / 4096.0
        }
    };
    let faint = RgbImage::from_fn(16, 16, |x, y| [100 + u8::from(x + y == 0); 3].into());
    for image in quadrants().chain([faint, RgbImage::new(16, 16)]) {
        let coefficient = |(v, u)| {
            f64::from(u + v)
                * mean(iproduct!(0..16, 0..16).map(|(x, y)| grey(&image, x, y) * basis(u, x) * basis(v, y)))
        };
        let coefficients: Vec<_> = iproduct!(0..8, 0..8).skip(1).map(coefficient).collect();
        let total = coefficients.iter().map(|c| c.abs()).sum::<f64>().max(8.0);
        let exact =
            coefficients.iter().map(|c| 128.0 + (256.0 * (c.abs() / total).sqrt()).min(127.0).copysign(*c));
        assert_rounds_to(&describe("shape", &pixels(image.clone())), exact, 1e-3);
    }
}

#[test]
fn shape_ignores_brightness_contrast_and_colour() {
    let image = scene(200, 150);
    let apart = |other: Picture| {
        let (a, b) = (describe("shape", &pixels(image.clone())), describe("shape", &other));
        mean(a.iter().zip(&b).map(|(a, b)| f64::from(a.abs_diff(*b)).powi(2))).sqrt() / 255.0
    };
    let washed_out = image.iter().map(|sample| 90 + sample / 2).collect();
    let grey = RgbImage::from_fn(200, 150, |x, y| [grey(&image, x as i32, y as i32) as u8; 3].into());
    assert!(apart(Picture::from_pixels(200, 150, washed_out).unwrap()) < 0.03);
    assert!(apart(pixels(grey)) < 0.03);
    assert!(apart(pixels(imageops::rotate90(&image))) > 0.12);
}

#[test]
fn at_every_depth_a_node_is_the_root_of_its_cut_out() {
    let image = DynamicImage::from(scene(512, 256));
    for levels in 2..=5 {
        let schema = Schema::new(levels, []).unwrap();
        let descriptor = Describer::new(&schema).describe(&pixels(image.clone())).unwrap();
        let (spec, bytes) = (schema.feature("colour").unwrap(), descriptor.get("colour").unwrap());
        assert_eq!(bytes.len(), [45, 189, 765, 3069][usize::from(levels) - 2]);
        for (node, vector) in spec.nodes().zip(bytes.chunks(9)) {
            let part = node.rect();
            let [x, y, width, height] =
                [part.x * 512.0, part.y * 256.0, part.width * 512.0, part.height * 256.0];
            let root =
                describe("colour", &pixels(image.crop_imm(x as u32, y as u32, width as u32, height as u32)));
            // A skew near zero is the cube root of rounding noise.
            let close = (0..9).all(|i| root[i].abs_diff(vector[i]) <= if i < 6 { 1 } else { 8 });
            assert!(close, "node {node} of {levels} levels is {vector:?}, but its cut-out is {root:?}");
        }
    }
}

#[test]
fn an_external_feature_is_left_for_the_caller() {
    let schema = Schema::new(2, ["mean".parse().unwrap(), FeatureSpec::new("embedding", 8)]).unwrap();
    let descriptor = Describer::new(&schema).describe(&pixels(scene(9, 9))).unwrap();
    assert_eq!(descriptor.features().map(|(name, _)| name).collect::<Vec<_>>(), ["mean"]);
}

#[test]
fn a_feature_must_fit_the_schema() {
    let cases = [
        (FeatureSpec::new("other", 12), "no feature \"pixels\""),
        (Pixels(3).spec(), "does not fit"),
        (Pixels(2).spec().with_levels(0..=1), "does not fit"),
        (Pixels(2).spec().with_range(0.0..=1.0), "does not fit"),
        (Pixels(2).spec().with_symmetry(quipdb::Symmetry::invariant(12)), "symmetry"),
    ];
    for (stored, cause) in cases {
        let outcome = Describer::new(&Schema::new(2, [stored]).unwrap()).with_feature(Arc::new(Pixels(2)));
        assert!(matches!(&outcome, Err(Error::Invalid(problem)) if problem.contains(cause)), "{outcome:?}");
    }
}

#[test]
fn pixels_of_the_wrong_length_are_refused() {
    for (width, height, length) in [(0, 4, 0), (2, 2, 0), (2, 2, 7), (2, 2, 20), (u32::MAX, u32::MAX, 3)] {
        assert!(matches!(Picture::from_pixels(width, height, vec![0; length]), Err(Error::Invalid(_))));
    }
}

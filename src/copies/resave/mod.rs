//! Whether one file's picture is another's, only resized or encoded again, and which came first.
//!
//! This is the test that lets a file be deleted, so whatever it cannot show counts against the pair. The
//! constants were tuned on the `tune` half of `benches/copies`, to pass its `SPARE` kinds and no other.

mod fit;
mod generations;
mod prediction;
mod preview;
mod residual;
mod samples;
mod tint;

use fit::Fit;
use itertools::Itertools;
pub(super) use preview::Preview;
pub(super) use samples::Samples;
use tint::Tint;

use crate::describe::Coding;

/// A picture with no more grey levels than this may be a mask of labels, in which each level counts.
const FAINT_SPAN: u8 = 8;
/// A picture has finer colour if its neighbouring pixels differ this many times as much, and this much more.
const FINER_COLOUR: (f32, f32) = (1.3, 0.15);
/// The first step of the worst JPEG that is met with.
const COARSEST_STEP: f32 = 60.0;
const FINER: &str = "finer colour";
/// The mean and the largest difference in opacity that resizing leaves.
const OPACITY: (f32, u8) = (1.5, 48);

/// How two pictures came from each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Descent {
    /// They have the same pixels.
    Equal,
    /// The other was made from this one, and has nothing that this lacks.
    From(usize),
    /// Either may have been made from the other.
    Unclear,
    /// They show the same, but this one has more of something.
    Richer(usize, &'static str),
    /// They differ by more than resizing and encoding explain.
    Neither,
}

impl Descent {
    /// With the two pictures exchanged.
    pub fn reversed(self) -> Descent {
        match self {
            Descent::From(source) => Descent::From(1 - source),
            Descent::Richer(richer, what) => Descent::Richer(1 - richer, what),
            mutual => mutual,
        }
    }
}

/// A program that changes the profile either converts the colours or keeps their numbers, so both are tried.
pub(super) fn descent(both: [&Samples; 2]) -> Descent {
    let stored = compare(both);
    if stored != Descent::Neither || both[0].profile == both[1].profile {
        return stored;
    }
    let [first, second] = both.map(Samples::in_srgb);
    compare([first.as_ref().unwrap_or(both[0]), second.as_ref().unwrap_or(both[1])])
}

fn compare(both: [&Samples; 2]) -> Descent {
    let [first, second] = both;
    let descent = if first.size() == second.size() && first.hash == second.hash {
        of_equal_pixels(both)
    } else {
        of_other_pixels(both)
    };
    let more = |spare: usize| more(both[spare], both[1 - spare]).map(|what| Descent::Richer(spare, what));
    match descent {
        Descent::From(source) => more(1 - source).unwrap_or(descent),
        Descent::Equal | Descent::Unclear => match [more(0), more(1)] {
            [Some(_), Some(_)] => Descent::Neither,
            // Colour that is lost cannot be made again, whereas depth can be made up, as can grain on an enlargement.
            [Some(Descent::Richer(richer, what)), None] | [None, Some(Descent::Richer(richer, what))]
                if descent == Descent::Equal || what == FINER && first.size() == second.size() =>
            {
                Descent::From(richer)
            }
            [own, other] => own.or(other).unwrap_or(descent),
        },
        Descent::Richer(..) | Descent::Neither => descent,
    }
}

/// A lossy encoder does not hit every pixel, so its file came before a lossless one with the same.
fn of_equal_pixels(both: [&Samples; 2]) -> Descent {
    match both.map(|samples| matches!(samples.coding, Coding::Jpeg { .. } | Coding::Lossy)) {
        [true, false] => Descent::From(0),
        [false, true] => Descent::From(1),
        _ => Descent::Equal,
    }
}

fn of_other_pixels(both: [&Samples; 2]) -> Descent {
    let is_exact = |samples: &&Samples| matches!(samples.coding, Coding::Lossless | Coding::Palette);
    let is_faint = |samples: &&Samples| {
        samples
            .luma
            .values
            .iter()
            .minmax()
            .into_option()
            .is_some_and(|(low, high)| (1..=FAINT_SPAN).contains(&(high - low)))
    };
    let have_one_coding = both[0].coding == both[1].coding && both[0].size() == both[1].size();
    if both.iter().all(is_exact) && (have_one_coding || both.iter().any(is_faint)) {
        return Descent::Neither;
    }
    let may_be_encoded = |tint: &Tint| (0..2).any(|target| tint.strain(target, COARSEST_STEP) <= 1.0);
    let Some(tint) = Tint::new(both).filter(may_be_encoded) else { return Descent::Neither };
    let [Some(first), Some(second)] = [0, 1].map(|target| Fit::new(both, target, &tint)) else {
        return Descent::Neither;
    };
    let fits = [first, second];
    match fit::direction(&fits) {
        Descent::Neither => {
            generations::direction(both, &tint, fits.map(|fit| fit.may_be_a_later_generation()))
        }
        descent => descent,
    }
}

/// What `spare` has more of than `source`, which the comparison of 8-bit opaque pixels has not seen.
fn more(spare: &Samples, source: &Samples) -> Option<&'static str> {
    let is_resized = spare.size() != source.size();
    let has_its_opacity = |own: &Vec<u8>| {
        source.precision.opacity.as_ref().is_some_and(|other| {
            let differences = || own.iter().zip(other).map(|(a, b)| a.abs_diff(*b));
            let mean = differences().map(f32::from).sum::<f32>() / own.len() as f32;
            if is_resized {
                mean <= OPACITY.0 && differences().all(|difference| difference <= OPACITY.1)
            } else {
                own == other
            }
        })
    };
    // Dithering is no colour of the picture's, and a much smaller picture packs the same colours closer.
    let is_comparable = spare.coding != Coding::Palette && 5 * spare.pixels() >= 4 * source.pixels();
    if spare.precision.deep.is_some() && spare.precision.deep != source.precision.deep {
        Some("more than 8 bits of its own")
    } else if !spare.precision.opacity.as_ref().is_none_or(has_its_opacity) {
        Some("transparency of its own")
    } else if is_comparable && spare.chroma_detail > FINER_COLOUR.0 * source.chroma_detail + FINER_COLOUR.1 {
        Some(FINER)
    } else if spare.profile.is_some() && spare.profile != source.profile {
        Some("a colour profile of its own")
    } else {
        None
    }
}

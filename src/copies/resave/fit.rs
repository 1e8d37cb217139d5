//! Whether a residual is small enough for a picture to have been made from another, and which way round.

use super::Descent;
use super::prediction::Prediction;
use super::residual::Residual;
use super::samples::Samples;
use super::tint::Tint;
use crate::copies::kernel::BLOCK;
use crate::describe::Coding;

/// The most excess in one block: this much, and this much for each unit of the first step. One changed
/// digit of small print leaves several times more.
const WORST: (f32, f32) = (10.0, 0.8);
/// The most excess over the whole picture, and the same where kernels have been allowed for already.
const EXCESS: (f32, f32) = (0.25, 0.15);
/// The most misfit of a JPEG without resizing, and of others. Sensor noise of a grey level or two leaves more.
const MISFIT: (f32, f32) = (0.18, 0.3);
/// A video codec drops fine detail. If it loses this much for what it adds, each unit of its step allows this misfit.
const SMOOTHING: (f32, f32) = (1.15, 0.03);
/// The most change of tone, in grey levels, and for each unit of a stated first step.
const TONE: (f32, f32) = (0.9, 0.065);
/// An estimated step is about this many times the first step of a JPEG with as much noise.
const ESTIMATED_PER_FIRST: f32 = 2.5;
/// The share by which resizing and encoding change strong edges.
const SHARPNESS: f32 = 0.12;
/// The most scatter without resizing.
const SCATTER: f32 = 2.8;
/// An estimated step below this may be only the difference between two decoders, and one above is an edit.
const ESTIMATED_STEPS: std::ops::Range<f32> = 6.0..60.0;
/// An encoder loses at least this much for what it adds. A picture that adds more has detail of its own.
const LOST_PER_GAINED: f32 = 0.65;
/// A palette's errors gather where it has no near colour, so its step is this many times the estimate.
const PALETTE: f32 = 2.5;

/// What later resizing and encoding add to an earlier JPEG's steps.
const LATER_STEPS: f32 = 2.0;
/// The most change of tone over two generations.
const LATER_TONE: f32 = 1.5;

/// A scatter below this shows that the other picture lies on this one's quantised values.
const ON_LATTICE: f32 = 0.78;
/// That tells the direction only if this one's steps are this many times as coarse, or this many if it holds of both.
const COARSER: (f32, f32) = (1.15, 1.4);
/// If the other picture is less dense than this between this one's steps, it may be a slight edit of it.
/// The first is for one size, where a source's own steps leave gaps too.
const BETWEEN_STEPS: (f32, f32) = (0.5, 1.5);
/// A misfit is plainly the smaller if the other is this many times as large, and this much more.
const PLAINLY: (f32, f32) = (1.8, 0.04);
/// What quantising once leaves: next to no misfit, and a scatter of about 1.
const QUANTISED: (f32, std::ops::Range<f32>) = (0.05, 0.85..1.4);
/// A misfit that is none at all.
const EXACT: f32 = 0.01;
/// A resized picture gains at most this much for what it loses, and its source at least this much.
const GAINED_PER_LOST: (f32, f32) = (1.15, 1.45);
/// A fit with less strain than this may yet be the right way round, so the other does not win by default.
const NEARLY: f32 = 2.0;
/// A larger picture with less strain than this may be an enlargement with grain or sharpening. The smaller
/// then follows it only with less than this misfit for each unit of its step, which counts as this at least.
const RETOUCHED: (f32, f32, f32) = (4.0, 0.03, 3.0);
/// A fit with less strain than this leaves no room for detail of its own.
const AMPLY: f32 = 0.4;

/// How well one picture of a pair is explained as made from the other.
pub(super) struct Fit<'a> {
    target: &'a Samples,
    residual: Residual,
    is_resized: bool,
    /// Whether the other shows no trace of its steps.
    is_quantised_from_it: bool,
    /// The largest share of a limit that it takes. Up to 1, the picture is explained.
    strain: f32,
}

impl<'a> Fit<'a> {
    pub fn new(both: [&'a Samples; 2], target: usize, tint: &Tint) -> Option<Fit<'a>> {
        let (tint, source, target) = (|step| tint.strain(target, step), both[1 - target], both[target]);
        let (prediction, is_resized) =
            (Prediction::new(target, &source.luma)?, target.size() != source.size());
        let fit = |steps| {
            let residual = Residual::new(&prediction, &steps);
            let strain = strain(target, &residual, is_resized, tint);
            let density = (strain <= 1.0 && target.steps.is_some())
                .then(|| prediction.density_between_steps(&steps))
                .flatten();
            Fit {
                target,
                residual,
                is_resized,
                is_quantised_from_it: density.is_none_or(|density| {
                    density >= if is_resized { BETWEEN_STEPS.1 } else { BETWEEN_STEPS.0 }
                }),
                strain,
            }
        };
        let Some(steps) = target.steps else {
            let scale = if target.coding == Coding::Palette { PALETTE } else { 1.0 };
            return Some(fit(prediction.estimated_steps().map(|row| row.map(|step| scale * step))));
        };
        let direct = fit(steps);
        // An encoder loses more than it adds, so nothing else is worth a search for an earlier one.
        let may_be_second = !direct.holds() && direct.residual.lost > direct.residual.gained;
        let second = may_be_second.then(|| prediction.earlier_steps(&steps)).flatten().map(fit);
        Some(second.filter(Fit::holds).unwrap_or(direct))
    }

    /// Whether a picture that has been brought to the size of a supposed JPEG is a JPEG of `source`.
    pub fn of_reduced(target: &Samples, source: &Samples, tint: impl Fn(f32) -> f32) -> Option<bool> {
        let steps =
            Prediction::sharpest(target, &source.luma)?.earlier_steps(&[[LATER_STEPS; BLOCK]; BLOCK])?;
        let residual = Residual::new(&Prediction::new(target, &source.luma)?, &steps);
        Some(strain(target, &residual, true, tint) <= 1.0)
    }

    /// Whether a search for a JPEG between is worth its cost: each generation loses detail and keeps the tones.
    pub fn may_be_a_later_generation(&self) -> bool {
        let Residual { gained, lost, tone, .. } = self.residual;
        self.is_resized && lost > gained && tone <= LATER_TONE
    }

    fn holds(&self) -> bool {
        self.strain <= 1.0
    }

    fn coarseness(&self) -> f32 {
        self.target.steps.map_or(0.0, |steps| steps[..4].iter().flat_map(|row| &row[..4]).sum())
    }

    fn is_on_lattice(&self) -> bool {
        matches!(self.target.coding, Coding::Jpeg { .. })
            && self.residual.scatter.is_some_and(|scatter| scatter < ON_LATTICE)
    }

    fn is_plainly_better(&self, other: &Fit) -> bool {
        PLAINLY.0 * self.residual.misfit + PLAINLY.1 < other.residual.misfit
    }

    /// Whether this one adds nothing to a smaller one, and still shows the traces of that one's steps.
    fn is_a_bare_enlargement_of(&self, other: &Fit) -> bool {
        self.target.pixels() > other.target.pixels()
            && self.is_quantised_from_it
            && !other.is_quantised_from_it
            && self.strain < AMPLY
            && self.residual.gained < self.residual.lost
            && self.residual.misfit < other.residual.misfit
    }

    /// Whether this one was made from the other, given that the other cannot have been made from it.
    fn follows_alone(&self, other: &Fit) -> bool {
        let Residual { misfit, gained, lost, step, .. } = self.residual;
        match self.target.steps {
            // A slight edit, or an enlargement by an unknown kernel, fails its own test and must not outlast its source.
            Some(_) => {
                self.is_quantised_from_it
                    && !self.is_on_lattice()
                    && (misfit < other.residual.misfit || other.target.steps.is_none() && !self.is_resized)
            }
            None => {
                lost >= LOST_PER_GAINED * gained
                    && (self.is_resized || other.target.steps.is_some() && step >= ESTIMATED_STEPS.start)
            }
        }
    }

    /// Whether this one was made from the other, given that either may have been.
    fn follows(&self, other: &Fit) -> bool {
        let is_jpeg = |fit: &Fit| matches!(fit.target.coding, Coding::Jpeg { .. });
        let gains = |fit: &Fit| fit.residual.gained / fit.residual.lost;
        let shows_its_source = |fit: &Fit, source: &Fit| {
            let coarser = if fit.is_on_lattice() { COARSER.1 } else { COARSER.0 };
            source.is_on_lattice() && (fit.is_resized || source.coarseness() >= coarser * fit.coarseness())
        };
        if shows_its_source(self, other) != shows_its_source(other, self) {
            return shows_its_source(self, other);
        }
        match (self.target.steps, other.target.steps) {
            (Some(_), _) if self.is_a_bare_enlargement_of(other) => true,
            (Some(_), _)
                if self.is_resized && gains(self) < GAINED_PER_LOST.0 && gains(other) > GAINED_PER_LOST.1 =>
            {
                !other.is_plainly_better(self) || other.target.steps.is_none()
            }
            (Some(_), Some(_)) if self.is_resized || is_jpeg(self) && is_jpeg(other) => {
                self.is_plainly_better(other)
            }
            // A lossless file and a JPEG that is too fine to show its steps, or of a plain picture.
            (Some(_), Some(_)) if is_jpeg(self) => {
                self.residual.scatter.is_some() && self.is_plainly_better(other)
            }
            // An estimated step fits anything, so only the stated one can tell.
            (Some(_), _) if is_jpeg(self) => {
                self.residual.misfit < QUANTISED.0
                    && self.residual.scatter.is_some_and(|scatter| QUANTISED.1.contains(&scatter))
            }
            (Some(_), _) => self.residual.misfit < EXACT,
            (None, Some(_)) => other.residual.misfit > MISFIT.0 && self.follows_alone(other),
            (None, None) => {
                self.is_resized
                    && gains(self) < 1.0 / LOST_PER_GAINED
                    && gains(other) > GAINED_PER_LOST.1 * gains(self).max(1.0)
            }
        }
    }
}

fn strain(target: &Samples, residual: &Residual, is_resized: bool, tint: impl Fn(f32) -> f32) -> f32 {
    let Residual { misfit, excess, worst, scatter, sharpness, tone, step, .. } = *residual;
    let is_stated = target.steps.is_some();
    let largest_step = ESTIMATED_STEPS.end * if target.coding == Coding::Palette { PALETTE } else { 1.0 };
    let most_misfit = match target.coding {
        Coding::Jpeg { .. } => MISFIT.0,
        Coding::Lossy if residual.lost > SMOOTHING.0 * residual.gained => MISFIT.1 + SMOOTHING.1 * step,
        _ => MISFIT.1,
    };
    let shares = [
        worst / (WORST.0 + WORST.1 * step),
        excess / if is_resized && is_stated { EXCESS.1 } else { EXCESS.0 },
        tint(if target.coding == Coding::Lossy { step / ESTIMATED_PER_FIRST } else { step }),
        (sharpness - 1.0).abs() / SHARPNESS,
        tone / (TONE.0 + if is_stated { TONE.1 * step } else { 0.0 }),
        if is_resized && is_stated { 0.0 } else { misfit / most_misfit },
        if is_resized { 0.0 } else { scatter.unwrap_or(0.0) / SCATTER },
        if is_stated { 0.0 } else { step / largest_step },
    ];
    shares.into_iter().fold(0.0, f32::max)
}

/// Each fit has the picture at its own position for its target.
pub(super) fn direction(fits: &[Fit; 2]) -> Descent {
    for Fit { target, residual, strain, is_quantised_from_it, .. } in fits {
        tracing::trace!(size = ?target.size(), strain, is_quantised_from_it, ?residual, "fit");
    }
    let is_made_from_the_other = |target: usize| {
        let (own, other) = (&fits[target], &fits[1 - target]);
        let is_reduced = own.target.pixels() < other.target.pixels() && own.target.steps.is_some();
        let is_close = own.residual.misfit < RETOUCHED.1 * own.residual.step.max(RETOUCHED.2);
        let may_be_the_source = is_reduced && other.strain < RETOUCHED.0 && !is_close
            || !own.is_quantised_from_it
                && (is_reduced || !own.is_resized && own.coarseness() > other.coarseness());
        own.holds()
            && !may_be_the_source
            && if other.strain < NEARLY { own.follows(other) } else { own.follows_alone(other) }
    };
    match [0, 1].map(is_made_from_the_other) {
        [false, true] => Descent::From(0),
        [true, false] => Descent::From(1),
        _ if fits.iter().all(Fit::holds) => Descent::Unclear,
        _ => Descent::Neither,
    }
}

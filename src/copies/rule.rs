//! The one rule for what is a copy, which searches, inserts and duplicate groups all apply.

use std::sync::Arc;

use super::confirm::{self, Finding, Pixels};
use super::pose::Pose;
use super::sketch::Suspicion;

/// After this many suspects in a row have proved not to be copies, the less likely ones are not opened.
/// It keeps the work linear among thousands of pictures that look alike, such as pages of one book.
pub(super) const PATIENCE: usize = 12;

/// Why a picture may be a copy of the query.
#[derive(Clone, Debug, Default)]
pub(super) struct Case {
    /// Of the whole pictures.
    suspicions: Vec<Suspicion>,
    /// A crop, and how far it is.
    pub crop: Option<(Pose, f64)>,
}

impl Case {
    /// `None` if nothing speaks for it.
    pub fn new(suspicions: Vec<Suspicion>, crop: Option<(Pose, f64)>) -> Option<Case> {
        (!suspicions.is_empty() || crop.is_some()).then_some(Case { suspicions, crop })
    }

    /// From 0 to 1. The lower, the likelier.
    pub fn distance(&self) -> f64 {
        let doubts = self.suspicions.iter().map(|suspicion| f64::from(suspicion.doubt));
        doubts.reduce(f64::min).or(self.crop.map(|crop| crop.1)).map_or(1.0, |distance| distance.min(1.0))
    }

    /// How the query lies on the suspect, if they are copies. `pixels` gives both, where both exist.
    /// They always have the last word, since no descriptor shows a changed caption.
    pub fn judge(&self, pixels: impl FnOnce() -> Option<[Arc<Pixels>; 2]>) -> Option<Pose> {
        let whole = |suspicion: &Suspicion| Pose::whole(suspicion.transform);
        let Some([query, suspect]) = pixels() else {
            return self.suspicions.iter().find(|suspicion| suspicion.proven).map(whole);
        };
        let holds = |guess| confirm::copy(&query, &suspect, guess);
        self.suspicions.iter().map(whole).find_map(holds).or_else(|| {
            match confirm::crop(&query, &suspect, self.crop?.0) {
                Finding::Confirmed(aligned) => holds(aligned),
                Finding::Refuted | Finding::Unsure => None,
            }
        })
    }
}

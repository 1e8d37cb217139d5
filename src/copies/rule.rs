//! The one rule for what is a copy, which searches, inserts and duplicate groups all apply.

use std::sync::Arc;

use super::confirm::{self, Finding, Pixels};
use super::pose::Pose;
use super::sketch::{Detail, Suspicion};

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
        doubts.chain(self.crop.map(|crop| crop.1)).fold(1.0, f64::min)
    }

    fn proven(&self, needed: Detail) -> Option<Pose> {
        let proof = self.suspicions.iter().find(|suspicion| suspicion.proof >= needed)?;
        Some(Pose::whole(proof.transform))
    }

    /// How the query lies on the suspect, if they are copies. `pixels` gives both, where both exist.
    pub fn judge(&self, pixels: impl FnOnce() -> Option<[Arc<Pixels>; 2]>) -> Option<Pose> {
        self.proven(Detail::Rich).or_else(|| match pixels() {
            Some([query, suspect]) => {
                let holds = |guess| confirm::copy(&query, &suspect, guess);
                let mut whole = self.suspicions.iter().map(|suspicion| Pose::whole(suspicion.transform));
                whole.find_map(holds).or_else(|| match confirm::crop(&query, &suspect, self.crop?.0) {
                    Finding::Confirmed(aligned) => holds(aligned),
                    Finding::Refuted | Finding::Unsure => None,
                })
            }
            None => self.proven(Detail::Fair),
        })
    }
}

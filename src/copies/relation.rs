//! The one rule for whether and how two decoded pictures are related, which searches, uploads and groups all apply.

use std::sync::Arc;

use super::candidates::Guess;
use super::pixels::{Changes, Finding, Thumbnail, overlap, surrounds};
use super::pose::{Pose, area};
use super::resave::{Descent, Preview};
use crate::describe::{Contents, Picture};
use crate::error::Result;
use crate::model::{Sameness, Transform};

/// Pictures that agree this well and no better may still be one, badly compressed or nearly plain.
const DOUBTFUL: f32 = 0.3;
/// Two views that each reach past the other are two crops of one shot if they agree this well.
const ONE_SHOT: f32 = 0.9;

/// What is kept of a picture when its pixels are not.
pub(super) struct Summary {
    /// Of its bytes, unless it was given as pixels.
    pub digest: Option<[u8; 16]>,
    pub size: (u32, u32),
    pub contents: Contents,
    pub is_transparent: bool,
    pub preview: Preview,
}

pub(super) struct Decoded {
    pub thumbnail: Thumbnail,
    pub summary: Arc<Summary>,
}

impl Decoded {
    pub fn new(picture: &Picture, side: u32) -> Result<Decoded> {
        let contents = picture.contents();
        let (preview, is_transparent, thumbnail) =
            picture.with_raster(Thumbnail::least_size(side), |raster| {
                let thumbnail = Thumbnail::of(raster, side);
                (Preview::new(raster, &thumbnail.whole.canvas, &contents), raster.is_transparent(), thumbnail)
            })?;
        let digest = picture.encoded().map(|_| picture.digest());
        Ok(Decoded {
            summary: Arc::new(Summary { digest, size: thumbnail.size(), contents, is_transparent, preview }),
            thumbnail,
        })
    }
}

/// How a query and another picture are related. In each pair, the query comes first.
#[derive(Clone, Copy, Debug)]
pub(super) struct Relation {
    /// How the query lies on the other.
    pub pose: Pose,
    pub changes: Changes,
    /// Whether this one alone has a border, bars or a screen around the picture.
    pub framed: [bool; 2],
    /// Whether each reaches past the other, as when a camera has moved.
    pub shifted: bool,
    agreement: f32,
}

impl Relation {
    /// Of two files with one picture.
    pub fn same() -> Relation {
        let pose = Pose::whole(Transform::None);
        Relation { pose, changes: Changes::default(), framed: [false; 2], shifted: false, agreement: 1.0 }
    }

    /// `descent` compares the two at full size. It is called only for pictures too plain to be told otherwise.
    pub fn find(
        both: [&Decoded; 2],
        guesses: &[Guess],
        descent: impl FnOnce() -> Result<Descent>,
    ) -> Result<Option<Relation>> {
        let [own, other] = both.map(|decoded| &decoded.summary);
        if own.digest.is_some() && own.digest == other.digest {
            return Ok(Some(Relation::same()));
        }
        let mut is_doubtful = false;
        for guess in guesses {
            match overlap(&both[0].thumbnail, &both[1].thumbnail, guess.pose) {
                Finding::Related(overlap) => {
                    let inner = overlap.views.map(|view| area(view.part));
                    let shown = [overlap.pose.reversed().window, overlap.pose.window];
                    let is_framed = |at: usize| {
                        inner[at] < 0.95 * inner[1 - at]
                            && surrounds(&both[at].thumbnail.whole.canvas, shown[at])
                    };
                    return Ok(Some(Relation {
                        pose: overlap.pose,
                        changes: Changes::new(&overlap),
                        framed: [0, 1].map(is_framed),
                        shifted: !overlap.is_nested(),
                        agreement: overlap.agreement,
                    }));
                }
                Finding::Unrelated(agreement) => is_doubtful |= agreement >= DOUBTFUL,
                Finding::Plain => is_doubtful = true,
            }
        }
        let is_resaved =
            is_doubtful && own.preview.distance(&other.preview).is_some() && descent()? != Descent::Neither;
        Ok(is_resaved.then(Relation::same))
    }

    /// Whether much of the detail is in only one of them, or differs, which no change of tone does.
    pub fn is_loose(&self) -> bool {
        self.agreement < ONE_SHOT
    }

    pub fn reversed(self) -> Relation {
        let framed = [self.framed[1], self.framed[0]];
        Relation { pose: self.pose.reversed(), changes: self.changes.reversed(), framed, ..self }
    }

    /// What the other picture is to the query, and why, given that neither is the other resized or encoded again.
    pub fn explain(&self, [own, other]: [&Contents; 2]) -> (Sameness, String) {
        if let Some(difference) = own.other_shot(other) {
            return (Sameness::OtherShot, format!("it has {difference}"));
        }
        if self.shifted && self.is_loose() || self.changes.mutual {
            return (Sameness::OtherShot, "each shows something that the other lacks".into());
        }
        let (shows_more, shows_less) = (self.pose.part().is_some(), self.pose.reversed().part().is_some());
        let is_framed = self.framed[1] && shows_more;
        let Changes { marked, grey, object, .. } = self.changes;
        let edits = [
            (self.pose.transform.mirrors(), "is mirrored"),
            (self.pose.transform != Transform::None && !self.pose.transform.mirrors(), "is turned"),
            (is_framed, "has a border or other surroundings"),
            (shows_more && !is_framed, "shows more"),
            (shows_less, "shows less"),
            (grey[1], "is grey"),
            (grey[0], "is in colour"),
            (object, "has something added or taken away"),
            (!object && marked != [false; 2], "differs in places, as by a mark or a caption"),
        ];
        let edits: Vec<_> = edits.into_iter().filter_map(|(holds, edit)| holds.then_some(edit)).collect();
        match edits.is_empty() {
            true => (
                Sameness::Edited,
                "its tones, colours or details differ by more than encoding explains".into(),
            ),
            false => (Sameness::Edited, format!("it {}", edits.join(" and "))),
        }
    }

    /// Whether the two fill the same rectangle, upright.
    pub fn is_in_place(&self) -> bool {
        self.pose.transform == Transform::None
            && self.pose.part().is_none()
            && self.pose.reversed().part().is_none()
    }

    /// How many of the other picture's pixels lie along one of the query's.
    pub fn scale(&self, sizes: [(u32, u32); 2]) -> f64 {
        let [own, other] = sizes.map(|(width, height)| f64::from(width) * f64::from(height));
        (other * area(self.pose.window) / own).sqrt()
    }
}

//! What kind of picture it is, which settles how much of an edit a copy may carry.

use itertools::izip;

use super::plane::Plane;

/// A slope, in grey levels per pixel, above which a pixel shows detail.
pub(super) const DETAIL: f32 = 1.5;
/// One below which it is part of a plain ground.
const FLAT: f32 = 0.5;

/// From the most tolerant to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    /// It may be retoned, trimmed and watermarked.
    Photo,
    /// Marks on a plain ground, such as a page. An added mark makes it another picture.
    Graphic,
    /// Next to no detail, such as a small icon or one colour. Only its size and encoding may change.
    Sparse,
}

impl Kind {
    pub fn of(luma: &Plane) -> Kind {
        // Grey levels are counted four to a bin, and a ground may spread over three bins.
        const PAPER: usize = 224 / 4;
        let [across, down] = luma.smoothed().slopes();
        let (mut detailed, mut pale, mut flat) = (0, 0, [0_u32; 64]);
        for (&value, across, down) in izip!(&luma.values, across.values, down.values).step_by(3) {
            let slope = across.abs() + down.abs();
            detailed += u32::from(slope > DETAIL);
            pale += u32::from(slope > DETAIL && value > 170.0);
            flat[usize::from(value as u8 / 4)] += u32::from(slope < FLAT);
        }
        let share = |count: u32| 3.0 * count as f32 / luma.values.len() as f32;
        let ground = |bins: &[u32]| share(bins.windows(3).map(|near| near.iter().sum()).max().unwrap_or(0));
        // Dense text leaves only its margins plain, and is itself a pale grey at this size.
        let page = ground(&flat[PAPER..]) > 0.25 && share(pale) > 0.1;
        if luma.side < 32 || share(detailed) < 0.08 {
            Kind::Sparse
        } else if page || ground(&flat) > 0.5 {
            Kind::Graphic
        } else {
            Kind::Photo
        }
    }
}

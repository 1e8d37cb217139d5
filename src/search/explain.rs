//! The account of how a search went.

use std::fmt;

use serde::Serialize;

use super::Plan;

pub(super) const STAGE_NAMES: [&str; 4] = ["1(a)", "1(b)", "2(a)", "2(b)"];

/// How many images each stage of a search left, and what it cost.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Explanation {
    /// The plan that was followed. If the planner left the lines for a scan midway, it is a scan.
    pub plan: Plan,
    /// The instruction set of the kernels.
    pub kernel: String,
    /// The images in the database.
    pub images: usize,
    /// The ways in which the query was laid over each image.
    pub placements: usize,
    /// 1(a) the lines, 1(b) the top level, 2(a) the levels between, and 2(b) the leaves.
    pub stages: [Stage; 4],
}

/// One stage of a search.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Stage {
    /// Its name in the paper, such as `1(a)`.
    pub name: &'static str,
    /// The images that it left, counted once for each placement that they came through.
    pub images: usize,
    /// The time that it took.
    pub seconds: f64,
}

impl Default for Explanation {
    fn default() -> Explanation {
        let stages = STAGE_NAMES.map(|name| Stage { name, images: 0, seconds: 0.0 });
        Explanation { plan: Plan::Scan, kernel: String::new(), images: 0, placements: 0, stages }
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Explanation { plan, kernel, images, placements, stages } = self;
        write!(f, "plan {plan}, kernel {kernel}, images {images}, placements {placements}")?;
        for Stage { name, images: left, seconds } in stages {
            let share = 100.0 * *left as f64 / (images * placements).max(1) as f64;
            write!(f, "\n  stage {name}  {left:>10} left  {share:>7.3}%  {:>9.3} ms", seconds * 1e3)?;
        }
        Ok(())
    }
}

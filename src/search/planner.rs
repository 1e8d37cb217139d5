//! Choosing between lines and a scan.
//!
//! The choice needs a threshold, which a search for the nearest has only once it is under way. So a
//! route runs until it has cost a small part of a scan, and only then is the rest estimated. Costs
//! are in tiles read by a scan.

use std::fmt;
use std::str::FromStr;

use serde::Serialize;

use super::filter::Filter;
use super::route::Route;
use crate::error::{Error, Result, invalid};
use crate::model::tile::LANES;

/// The part of a scan's cost that a route may spend before it is judged.
const TRIAL_SHARE: f64 = 0.03;
/// Setting up a route and descending its index.
const ROUTE_COST: f64 = 1000.0;
/// Finding a row on a line and fetching it from anywhere in memory.
const SCATTERED_ROW_COST: f64 = 3.0;
/// A row that is read with its neighbours, over what it costs a scan.
const CONTIGUOUS_FACTOR: f64 = 2.0;

/// How a search finds its candidates. Every plan gives the same matches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Plan {
    /// Lines or a scan, whichever is cheaper.
    #[default]
    Auto,
    /// Always go through the lines.
    Lines,
    /// Skip the lines and filter every row.
    Scan,
    /// Go through the lines with only the paper's spheres and cumulative bounds.
    Paper,
}

impl FromStr for Plan {
    type Err = Error;

    fn from_str(text: &str) -> Result<Plan> {
        let named = |plan: &Plan| plan.to_string().eq_ignore_ascii_case(text.trim());
        let plan = [Plan::Auto, Plan::Lines, Plan::Scan, Plan::Paper].into_iter().find(named);
        plan.ok_or_else(|| invalid!("{text:?} is not a plan: use auto, lines, scan or paper"))
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// What one placement costs by either plan.
#[derive(Clone, Copy)]
pub(super) struct Costs {
    scan: f64,
    tiles_per_row: f64,
    covered: f64,
}

impl Costs {
    /// A scan would test `sharing` placements at once, on `eligible` of the `covered` rows.
    pub fn new(filter: &Filter, sharing: usize, covered: usize, eligible: usize) -> Costs {
        let tiles_per_row = filter.passes[0].step.probe.tiles_per_row();
        let sparse = eligible as f64 * SCATTERED_ROW_COST + covered as f64 / (4 * LANES) as f64;
        let scan = (covered as f64 * tiles_per_row).min(sparse) / (sharing as f64).sqrt();
        Costs { scan, tiles_per_row, covered: covered as f64 }
    }

    /// Whether a scan is over before a route would have started.
    pub fn scan_is_trivial(&self) -> bool {
        self.scan < ROUTE_COST
    }

    fn per_row(&self, route: &Route) -> f64 {
        if route.contiguous {
            self.tiles_per_row * CONTIGUOUS_FACTOR
        } else {
            SCATTERED_ROW_COST + self.tiles_per_row
        }
    }

    /// The rows that a route may hand over before it is judged.
    pub fn trial_rows(&self, route: &Route) -> usize {
        (self.scan * TRIAL_SHARE / self.per_row(route)) as usize
    }

    pub fn prefers_scan(&self, route: &Route, threshold: f64) -> Result<bool> {
        let rows_left = route.estimate(threshold)? * self.covered - route.rows as f64;
        Ok(rows_left * self.per_row(route) > self.scan)
    }
}

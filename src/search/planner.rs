//! Choosing between lines and a scan.
//!
//! The choice needs a threshold, which a search for the nearest has only once it is under way. So a
//! sorted access runs until it has cost a small part of a scan, and only then is the rest estimated.
//! Costs are in tiles read by a scan.

use std::fmt;
use std::str::FromStr;

use serde::Serialize;

use super::sieve::Sieve;
use super::sorted_access::SortedAccess;
use crate::error::{Error, Result, invalid};
use crate::model::tile::LANES;

/// The part of a scan's cost that a sorted access may spend before it is judged.
const TRIAL_SHARE: f64 = 0.03;
/// Setting up a sorted access and descending its index.
const SETUP_COST: f64 = 1000.0;
/// With fewer rows than this, a keyspace has too few lines to rule much out.
const LEAST_COVERED: f64 = 4096.0;
/// Finding a row on a line and fetching it from anywhere in memory.
const SCATTERED_ROW_COST: f64 = 3.0;
/// A row that is read with its neighbours, over what it costs a scan.
const CONTIGUOUS_FACTOR: f64 = 3.0;
/// From this many queries on, a scan that they share costs each a fraction of its own.
const SHARING_QUERIES: usize = 8;
const SHARING_GAIN: f64 = 2.0;

/// How a search finds its candidates. Every plan gives the same matches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Plan {
    /// Lines or a scan, whichever is cheaper.
    #[default]
    Auto,
    /// Always go through the lines.
    Lines,
    /// Skip the lines and test every row.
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
    /// Whether enough queries would share the scan that it reads from the cache.
    shared: bool,
    /// Whether the scan would skip most rows.
    sparse: bool,
}

impl Costs {
    /// A scan would test the `eligible` of the `covered` rows, for this many `queries` at once.
    pub fn new(sieve: &Sieve, queries: usize, covered: usize, eligible: usize) -> Costs {
        let tiles_per_row = sieve.passes[0].step.probe.tiles_per_row();
        let sparse = eligible as f64 * SCATTERED_ROW_COST + covered as f64 / (4 * LANES) as f64;
        let dense = covered as f64 * tiles_per_row;
        let shared = queries >= SHARING_QUERIES;
        let scan = dense.min(sparse) / (sieve.placements.len() as f64).sqrt();
        Costs { scan, tiles_per_row, covered: covered as f64, shared, sparse: sparse < dense }
    }

    /// Whether a scan is over before a sorted access would have started.
    pub fn scan_is_trivial(&self) -> bool {
        self.scan < SETUP_COST || self.covered < LEAST_COVERED
    }

    fn per_row(&self, access: &SortedAccess) -> f64 {
        let alone = if access.contiguous {
            self.tiles_per_row * CONTIGUOUS_FACTOR
        } else {
            SCATTERED_ROW_COST + self.tiles_per_row
        };
        if self.shared { alone * SHARING_GAIN } else { alone }
    }

    /// The rows that a sorted access may hand over before it is judged.
    pub fn trial_rows(&self, access: &SortedAccess) -> usize {
        // Such lines pass little more than the first sieve would, and nearest first.
        if access.contiguous && access.tight && !self.sparse {
            return usize::MAX;
        }
        (self.scan * TRIAL_SHARE / self.per_row(access)) as usize
    }

    pub fn prefers_scan(&self, access: &SortedAccess, threshold: f64) -> Result<bool> {
        let rows_left = access.estimate(threshold)? * self.covered - access.rows as f64;
        Ok(rows_left * self.per_row(access) > self.scan)
    }
}

//! The rows that a search looks at.

use std::sync::Arc;

use super::{Row, RowSet, View};
use crate::error::Result;
use crate::model::Prefix;

/// The live rows, or those of them that pass a filter.
pub(crate) struct Eligible<'a> {
    view: &'a View,
    only: Option<Arc<RowSet>>,
}

impl View {
    /// The live rows under any of these prefixes, or with none all of them.
    pub fn eligible(&self, prefixes: &[Prefix]) -> Result<Eligible<'_>> {
        Ok(Eligible { view: self, only: self.rows_under(prefixes)? })
    }
}

impl Eligible<'_> {
    pub fn len(&self) -> usize {
        self.only.as_ref().map_or(self.view.len(), |only| only.len())
    }

    pub fn is_every_row(&self) -> bool {
        self.len() == self.view.rows() as usize
    }

    /// A bit for each of the sixteen rows from `first` on.
    #[inline]
    pub fn sixteen(&self, first: Row) -> u16 {
        self.only.as_ref().map_or_else(|| !self.view.removed.sixteen(first), |only| only.sixteen(first))
    }

    pub fn contains(&self, row: Row) -> bool {
        self.sixteen(row) & 1 != 0
    }

    pub fn rows(&self) -> impl Iterator<Item = Row> {
        let all = self.only.is_none().then(|| self.view.live_rows(0..self.view.rows()));
        self.only.iter().flat_map(|only| only.iter()).chain(all.into_iter().flatten())
    }
}

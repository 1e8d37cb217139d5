//! The rows that a call looks at: those that are live, pass its filter and have the features that it needs.

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};

use itertools::{Either, Itertools};
use parking_lot::Mutex;

use super::select::{Selector, without};
use super::{Part, Row, RowSet, Stored, View, row_set};
use crate::error::Result;
use crate::filter::{Bound, Clause, Filter, PassedOver};
use crate::kernel::Cpu;
use crate::model::{Catalogue, Key};

/// How many clauses a view remembers, since one query after another asks the same.
const REMEMBERED: usize = 8;
/// Below one in so many, sorting the rows by key is quicker than going through all keys.
const SPARSE: usize = 16;

#[derive(Clone)]
pub(crate) struct Eligible<'a> {
    view: &'a View,
    /// `None` stands for all live rows.
    only: Option<Arc<RowSet>>,
    pub passed_over: PassedOver,
}

/// The live rows that pass a clause, and those that it cannot judge.
#[derive(Clone, Debug)]
struct Selection {
    rows: Arc<RowSet>,
    unjudged: Option<Arc<RowSet>>,
}

/// What a view has worked out for filters.
#[derive(Debug, Default)]
pub(super) struct Selections {
    recent: Mutex<VecDeque<(Clause, Selection)>>,
    /// For each part, the slots whose records are live.
    live_slots: OnceLock<Vec<Vec<u64>>>,
    live_rows: OnceLock<Arc<RowSet>>,
    last_told: Mutex<PassedOver>,
}

impl View {
    /// The rows that pass, among those that have the features at these positions.
    pub fn eligible(&self, filter: &Filter, features: &[usize], cpu: Cpu) -> Result<Eligible<'_>> {
        self.eligible_under(filter, features, cpu, self.catalogue())
    }

    /// As [`View::eligible`], with the names and types that uncommitted changes have left.
    pub fn eligible_under(
        &self,
        filter: &Filter,
        features: &[usize],
        cpu: Cpu,
        catalogue: Option<&Catalogue>,
    ) -> Result<Eligible<'_>> {
        let selections: Vec<_> =
            filter.clauses.iter().map(|clause| self.selection(clause, cpu, catalogue)).try_collect()?;
        let common =
            |sets: &mut dyn Iterator<Item = Arc<RowSet>>| sets.reduce(|a, b| Arc::new(a.that(true, &b)));
        let mut only = common(&mut selections.iter().map(|selection| selection.rows.clone()));
        let mut passed_over = PassedOver::default();
        if selections.iter().any(|selection| selection.unjudged.is_some()) {
            let not_failing = |Selection { rows, unjudged }: &Selection| match unjudged {
                Some(unjudged) => {
                    Arc::new(self.live().that(false, &self.live().that(false, rows).that(false, unjudged)))
                }
                None => rows.clone(),
            };
            let count = |rows: &Option<Arc<RowSet>>| rows.as_ref().map_or(0, |rows| rows.len());
            passed_over.unread = count(&common(&mut selections.iter().map(not_failing))) - count(&only);
        }
        for &feature in features.iter().filter(|&&feature| self.may_lack(feature)) {
            let name = self.schema().features()[feature].name();
            let lacking = self.selection(&Clause::Lacking(name.to_owned()), cpu, self.catalogue())?.rows;
            let before = only.unwrap_or_else(|| self.live().clone());
            let after = before.that(false, &lacking);
            passed_over
                .lacking
                .extend((after.len() < before.len()).then(|| (name.to_owned(), before.len() - after.len())));
            only = Some(Arc::new(after));
        }
        Ok(Eligible { view: self, only: only.filter(|only| only.len() < self.len()), passed_over })
    }

    /// None while there are no records, when a name cannot be told from a slip.
    pub fn catalogue(&self) -> Option<&Catalogue> {
        (self.len() > 0 || !self.manifest.catalogue.0.is_empty()).then_some(&self.manifest.catalogue)
    }

    pub fn may_lack(&self, feature: usize) -> bool {
        self.parts.iter().any(|part| part.segment.may_lack(feature))
    }

    /// Whether a call could pass over any record.
    pub fn may_pass_over(&self) -> bool {
        (0..self.schema().features().len()).any(|feature| self.may_lack(feature))
            || self.parts.iter().any(|part| part.segment.may_be_unread())
    }

    fn selection(&self, clause: &Clause, cpu: Cpu, catalogue: Option<&Catalogue>) -> Result<Selection> {
        let (recent, is_own) = (&self.selections.recent, catalogue == self.catalogue());
        if is_own {
            let mut recent = recent.lock();
            let position = recent.iter().position(|(known, _)| known == clause);
            if let Some(known) = position.and_then(|position| recent.remove(position)) {
                return Ok(recent.push_front_mut(known).1.clone());
            }
        }
        let plain = |rows: RowSet| Selection { rows: Arc::new(rows), unjudged: None };
        let selection = match (clause.bind(catalogue)?, clause) {
            (Some(bound), _) => self.passing(&bound, cpu)?,
            (_, Clause::Under(prefixes)) => plain(self.rows_under(prefixes)?),
            (_, Clause::Among(keys)) => plain(self.rows_of(keys)?),
            (_, Clause::Except(keys)) => plain(self.live().that(false, &self.rows_of(keys)?)),
            (_, Clause::Lacking(name)) => plain(self.lacking(self.schema().position(name)?)?),
            (_, Clause::Having(name)) => {
                plain(self.live().that(false, &self.lacking(self.schema().position(name)?)?))
            }
            _ => unreachable!("any other clause has a test"),
        };
        if is_own {
            let mut recent = recent.lock();
            recent.push_front((clause.clone(), selection.clone()));
            recent.truncate(REMEMBERED);
        }
        Ok(selection)
    }

    fn live(&self) -> &Arc<RowSet> {
        let all = || RowSet::of_words(row_set::full(self.rows()));
        self.selections.live_rows.get_or_init(|| Arc::new(all().that(false, &self.removed)))
    }

    fn rows_of(&self, keys: &[Key]) -> Result<RowSet> {
        let mut words = self.no_rows();
        let rows = self.find_all(&keys.iter().map(Key::as_bytes).collect_vec())?;
        rows.into_iter().flatten().for_each(|row| row_set::set(&mut words, row));
        Ok(RowSet::of_words(words))
    }

    fn lacking(&self, feature: usize) -> Result<RowSet> {
        let mut words = self.no_rows();
        for Part { first, segment, .. } in self.parts.iter().filter(|part| part.segment.may_lack(feature)) {
            row_set::paste(&mut words, *first, &segment.lacking(feature)?, segment.rows());
        }
        Ok(RowSet::of_words(words).that(false, &self.removed))
    }

    fn no_rows(&self) -> Vec<u64> {
        vec![0; self.rows().div_ceil(64) as usize]
    }

    fn passing(&self, bound: &Bound, cpu: Cpu) -> Result<Selection> {
        let (mut rows, mut unjudged) = (self.no_rows(), None);
        for (part, live) in self.parts.iter().zip(self.live_slots()?) {
            let selector = Selector::new(&part.segment, bound, cpu);
            let mut slots = selector.select(&bound.test, live)?;
            if let Some(test) = bound.unjudged.as_ref().filter(|_| part.segment.may_be_unread()) {
                let unread = selector.select(test, live)?;
                note_slots(unjudged.get_or_insert_with(|| self.no_rows()), part, &unread)?;
                slots = without(&slots, unread);
            }
            note_slots(&mut rows, part, &slots)?;
        }
        let set = |words| Arc::new(RowSet::of_words(words));
        Ok(Selection { rows: set(rows), unjudged: unjudged.map(set) })
    }

    fn live_slots(&self) -> Result<&[Vec<u64>]> {
        if let Some(known) = self.selections.live_slots.get() {
            return Ok(known);
        }
        // From the last segment back, a row's first record is its live one.
        let (mut settled, mut all) = (RowSet::clone(&self.removed), Vec::new());
        for Part { first, segment, is_in_force } in self.parts.iter().rev() {
            let mut slots = row_set::full(segment.rows());
            slots
                .iter_mut()
                .zip((*first..).step_by(64))
                .for_each(|(word, first)| *word &= !settled.sixty_four(first));
            slots.resize(segment.amendments().end.div_ceil(64) as usize, 0);
            for (slot, row) in segment.amendments().zip(segment.amended_rows()?).filter(|_| *is_in_force) {
                if settled.insert(Row::from_le_bytes(*row)) {
                    row_set::set(&mut slots, slot);
                }
            }
            all.push(slots);
        }
        all.reverse();
        Ok(self.selections.live_slots.get_or_init(|| all))
    }
}

/// Sets the rows that these live slots stand for.
fn note_slots(rows: &mut [u64], Part { first, segment, .. }: &Part, slots: &[u64]) -> Result<()> {
    row_set::paste(rows, *first, slots, segment.rows());
    let (skipped, amended) = (segment.rows() / 64, segment.amended_rows()?);
    row_set::ones(&slots[skipped as usize..]).for_each(|position| {
        if let Some(amendment) = (64 * skipped + position).checked_sub(segment.rows()) {
            row_set::set(rows, Row::from_le_bytes(amended[amendment as usize]));
        }
    });
    Ok(())
}

impl<'a> Eligible<'a> {
    /// Logs what was passed over, unless the last call on this view said just that.
    pub fn told(self) -> Eligible<'a> {
        if !self.passed_over.is_empty() {
            let mut last = self.view.selections.last_told.lock();
            if *last != self.passed_over {
                last.clone_from(&self.passed_over);
                tracing::warn!("{last}");
            }
        }
        self
    }

    pub fn len(&self) -> usize {
        self.only.as_ref().map_or(self.view.len(), |only| only.len())
    }

    /// How many rows there are in all.
    pub fn among(&self) -> usize {
        self.view.rows() as usize
    }

    pub fn is_every_row(&self) -> bool {
        self.len() == self.view.rows() as usize
    }

    /// A bit for each of the 64 rows from `first` on.
    #[inline]
    pub fn sixty_four(&self, first: Row) -> u64 {
        self.only.as_ref().map_or_else(|| !self.view.removed.sixty_four(first), |only| only.sixty_four(first))
    }

    pub fn contains(&self, row: Row) -> bool {
        self.only.as_ref().map_or_else(|| !self.view.removed.contains(row), |only| only.contains(row))
    }

    pub fn rows(&self) -> impl Iterator<Item = Row> {
        let all = self.only.is_none().then(|| self.view.live_rows(0..self.view.rows()));
        self.only.iter().flat_map(|only| only.iter()).chain(all.into_iter().flatten())
    }

    /// Their records with keys past `after`, in key order.
    pub fn records(&self, after: &[u8]) -> Result<impl Iterator<Item = Result<(Row, Stored<'a>)>> + use<'a>> {
        let (view, eligible) = (self.view, self.clone());
        if self.len() >= view.len() / SPARSE {
            return Ok(Either::Left(
                view.records(None, after).filter_ok(move |(row, _)| eligible.contains(*row)),
            ));
        }
        let records = self.rows().map(|row| Ok((row, view.stored(row)?)));
        let mut records: Vec<_> =
            records.filter_ok(|(_, stored)| stored.key > after).collect::<Result<_>>()?;
        records.sort_unstable_by_key(|(_, stored)| stored.key);
        Ok(Either::Right(records.into_iter().map(Ok)))
    }
}

//! Applying a test to one segment's records, a column at a time. Sets of slots are bitmaps.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::ops::Range;

use itertools::Itertools;

use super::attribute_column::AttributeColumn;
use super::segment::partition;
use super::{Segment, row_set};
use crate::error::Result;
use crate::filter::{Bound, Predicate, Term, Test, to_number};
use crate::kernel::Cpu;
use crate::model::Cell;

/// Past this many ranges of codes, a pass for each costs more than looking each code up.
const MOST_RANGES: usize = 24;
/// With this many slots a word, working out all of a word's is quicker than picking them.
const DENSE: usize = 4;
/// The most combinations of codes whose outcomes are remembered.
const MOST_REMEMBERED: usize = 1 << 25;

/// Where one of a test's names gets its values.
#[derive(Clone, Copy)]
enum Source<'a> {
    /// No record here has it.
    Absent,
    /// A key's code is its rank.
    Keys,
    Column(AttributeColumn<'a>),
}

pub(super) struct Selector<'a> {
    segment: &'a Segment,
    bound: &'a Bound,
    sources: Vec<Source<'a>>,
    cpu: Cpu,
}

impl<'a> Selector<'a> {
    pub fn new(segment: &'a Segment, bound: &'a Bound, cpu: Cpu) -> Selector<'a> {
        let source = |name: &String| match name.as_str() {
            "key" => Source::Keys,
            name => segment.attribute(name).map_or(Source::Absent, Source::Column),
        };
        Selector { segment, bound, sources: bound.names.iter().map(source).collect(), cpu }
    }

    /// Those of `among` that pass, all of which have records.
    pub fn select(&self, test: &Test, among: &[u64]) -> Result<Vec<u64>> {
        if among.iter().all(|&word| word == 0) {
            return Ok(among.to_vec());
        }
        if !self.segment.has_attribute_columns() {
            return self.by_key_order(among, |rank| {
                Ok(test.passes(&self.bound.cells(&self.segment.ranked(rank)?.record()?)))
            });
        }
        match test {
            Test::All(tests) => self.passing_all(tests, among),
            Test::Any(tests) => {
                let mut failing = among.to_vec();
                for test in tests {
                    failing = without(&failing, self.select(test, &failing)?);
                }
                Ok(without(among, failing))
            }
            Test::Not(test) => Ok(without(among, self.select(test, among)?)),
            Test::Holds(predicate) => self.holding(predicate, among),
        }
    }

    fn passing_all(&self, tests: &[Test], among: &[u64]) -> Result<Vec<u64>> {
        // The limits on one name meet in one range of codes, which takes one pass.
        let (mut limits, mut others) = (BTreeMap::new(), Vec::new());
        for test in tests {
            if let Test::Holds(limit @ Predicate::Compare(Term::Named(name), _, Term::Constant(Some(_)))) =
                test
                && let Source::Column(column) = self.sources[*name]
                && let Some([codes]) = self.ranges(limit, *name, among)?.as_deref()
            {
                let (_, common) = limits.entry(*name).or_insert((column, codes.clone()));
                *common = common.start.max(codes.start)..common.end.min(codes.end);
            } else {
                others.push(test);
            }
        }
        let mut left = Cow::from(among);
        for (column, codes) in limits.into_values() {
            let mut found = vec![0; among.len()];
            column.find(self.cpu, codes, &left, &mut found)?;
            left = found.into();
        }
        for test in others {
            left = self.select(test, &left)?.into();
        }
        Ok(left.into_owned())
    }

    fn holding(&self, predicate: &Predicate, among: &[u64]) -> Result<Vec<u64>> {
        let mut names = predicate.names();
        names.retain(|&name| !matches!(self.sources[name], Source::Absent));
        let mut found = vec![0; among.len()];
        let name = match names[..] {
            [] if predicate.holds(&vec![None; self.sources.len()]) => return Ok(among.to_vec()),
            [] => return Ok(found),
            [name] => name,
            _ => return self.in_floats(predicate, &names, among),
        };
        match (self.sources[name], predicate) {
            (Source::Column(column), Predicate::Tagged(_, tag)) => return column.tagged(tag, among),
            (Source::Column(column), _) => match self.ranges(predicate, name, among)? {
                Some(ranges) if ranges.len() <= MOST_RANGES => {
                    ranges
                        .into_iter()
                        .try_for_each(|codes| column.find(self.cpu, codes, among, &mut found))?;
                }
                _ => return self.in_floats(predicate, &names, among),
            },
            _ => {
                let Some(ranges) = self.ranges(predicate, name, among)? else {
                    return self.one_by_one(predicate, &names, among);
                };
                let mut note = |slot| {
                    row_set::set(&mut found, slot);
                    Ok(())
                };
                self.segment.slots_ranked(&ranges, &mut note)?;
                found.iter_mut().zip(among).for_each(|(found, among)| *found &= among);
            }
        }
        Ok(found)
    }

    /// How many values a name has here, which is also the code of `NULL`.
    fn values(&self, name: usize) -> u32 {
        match self.sources[name] {
            Source::Column(column) => column.meta.null(),
            _ => self.segment.meta.records,
        }
    }

    #[inline]
    fn value(&self, name: usize, code: u32) -> Result<Option<Cell<'a>>> {
        match self.sources[name] {
            Source::Column(column) => column.value(code),
            _ => Ok(Some(Cell::Text(self.segment.ranked(code)?.key))),
        }
    }

    /// The ascending codes for which a predicate on one name holds, if they are quick to find.
    fn ranges(&self, predicate: &Predicate, name: usize, among: &[u64]) -> Result<Option<Vec<Range<u32>>>> {
        let (values, is_nullable) = (self.values(name), matches!(self.sources[name], Source::Column(_)));
        let equal = |constant: Cell| {
            let first_not = |most: Ordering| {
                partition(0..values, |code| {
                    Ok(self
                        .value(name, code)?
                        .and_then(|value| value.compare(constant))
                        .is_some_and(|order| order <= most))
                })
            };
            Ok(first_not(Ordering::Less)?..first_not(Ordering::Equal)?)
        };
        let ranges: Vec<Range<u32>> = match predicate {
            Predicate::IsNull(Term::Named(_)) => {
                std::iter::once(values..values + u32::from(is_nullable)).collect()
            }
            Predicate::Compare(Term::Named(_), passing, Term::Constant(Some(constant))) => {
                let Range { start, end } = equal(constant.cell())?;
                let parts = [0..start, start..end, end..values].into_iter().zip(passing);
                parts.filter_map(|(codes, passes)| passes.then_some(codes)).collect()
            }
            Predicate::In(Term::Named(_), list) => {
                list.iter().map(|item| equal(item.cell())).collect::<Result<_>>()?
            }
            _ if values as usize <= 2 * row_set::count(among) => {
                let (mut cells, mut ranges) = (vec![None; self.sources.len()], Vec::new());
                for code in 0..values + u32::from(is_nullable) {
                    cells[name] = self.value(name, code)?;
                    ranges.extend(predicate.holds(&cells).then_some(code..code + 1));
                }
                ranges
            }
            _ => return Ok(None),
        };
        let joined =
            |a: Range<u32>, b: Range<u32>| if b.start <= a.end { Ok(a.start..b.end) } else { Err((a, b)) };
        Ok(Some(ranges.into_iter().filter(|codes| !codes.is_empty()).coalesce(joined).collect()))
    }

    /// Compares numbers a word of slots at a time. What that leaves in doubt goes one by one.
    fn in_floats(&self, predicate: &Predicate, names: &[usize], among: &[u64]) -> Result<Vec<u64>> {
        let numeric = |&name: &usize| match self.sources[name] {
            Source::Column(column) if column.meta.is_ordered_as_numbers() => Some((name, column)),
            _ => None,
        };
        let suits =
            matches!(predicate, Predicate::Compare(..)) && row_set::count(among) >= DENSE * among.len();
        let Some(columns) = names.iter().map(numeric).collect::<Option<Vec<_>>>().filter(|_| suits) else {
            return self.one_by_one(predicate, names, among);
        };
        let (mut doubted, mut readers) = (among.to_vec(), Vec::new());
        for (name, column) in columns {
            // No comparison holds of NULL.
            let present = std::mem::replace(&mut doubted, vec![0; among.len()]);
            column.find(self.cpu, 0..column.meta.null(), &present, &mut doubted)?;
            let values = (0..=column.meta.null()).map(|code| column.value(code).map(to_number));
            readers.push((name, column, column.planes()?, values.collect::<Result<Vec<_>>>()?));
        }
        let (mut found, mut numbers) = (vec![0; among.len()], vec![[f64::NAN; 64]; self.sources.len()]);
        for (word, (found, doubted)) in
            found.iter_mut().zip(&mut doubted).enumerate().filter(|(_, pair)| *pair.1 != 0)
        {
            for (name, column, planes, values) in &readers {
                let codes = column.codes::<64>(planes, 64 * word);
                numbers[*name]
                    .iter_mut()
                    .zip(codes)
                    .for_each(|(number, code)| *number = values[code as usize]);
            }
            [*found, *doubted] = predicate.judge(&numbers).map(|bits| bits & *doubted);
        }
        found
            .iter_mut()
            .zip(self.one_by_one(predicate, names, &doubted)?)
            .for_each(|(found, more)| *found |= more);
        Ok(found)
    }

    /// Works the predicate out for each slot, or if they are few for each combination of codes.
    fn one_by_one(&self, predicate: &Predicate, names: &[usize], among: &[u64]) -> Result<Vec<u64>> {
        let planes = |&name: &usize| match self.sources[name] {
            Source::Column(column) => Ok(Some((column, column.planes()?))),
            _ => Ok(None),
        };
        let columns: Vec<_> = names.iter().map(planes).collect::<Result<_>>()?;
        let sizes = names.iter().map(|&name| self.values(name) as usize + 1).collect_vec();
        let combinations = sizes.iter().try_fold(1_usize, |all, &size| all.checked_mul(size));
        let most = MOST_REMEMBERED.min(64 * row_set::count(among));
        let mut known = vec![0_u8; combinations.filter(|&all| all <= most).unwrap_or(0)];
        let (mut found, mut cells) = (vec![0; among.len()], vec![None; self.sources.len()]);
        let (mut codes, mut unremembered) = (vec![0; names.len()], 0);
        for slot in row_set::ones(among) {
            let mut combination = 0_usize;
            for ((code, column), size) in codes.iter_mut().zip(&columns).zip(&sizes) {
                *code = match column {
                    Some((column, planes)) => column.codes::<1>(planes, slot as usize)[0],
                    None => self.segment.rank(slot)?,
                };
                combination = combination.wrapping_mul(*size).wrapping_add(*code as usize);
            }
            let outcome = known.get_mut(combination).unwrap_or_else(|| {
                unremembered = 0;
                &mut unremembered
            });
            if *outcome == 0 {
                for (&name, &code) in names.iter().zip(&codes) {
                    cells[name] = self.value(name, code)?;
                }
                *outcome = 2 + u8::from(predicate.holds(&cells));
            }
            found[slot as usize / 64] |= u64::from(*outcome & 1) << (slot % 64);
        }
        Ok(found)
    }

    /// Asks of each record in turn, by its rank.
    fn by_key_order(&self, among: &[u64], passes: impl Fn(u32) -> Result<bool>) -> Result<Vec<u64>> {
        let mut found = vec![0; among.len()];
        for rank in 0..self.segment.meta.records {
            let slot = self.segment.ranked(rank)?.slot;
            if among[slot as usize / 64] >> (slot % 64) & 1 != 0 && passes(rank)? {
                row_set::set(&mut found, slot);
            }
        }
        Ok(found)
    }
}

pub(super) fn without(all: &[u64], mut some: Vec<u64>) -> Vec<u64> {
    some.iter_mut().zip(all).for_each(|(some, all)| *some = all & !*some);
    some
}

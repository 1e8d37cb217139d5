//! A condition that is ready to be applied.
//!
//! SQL's third truth value is gone from it. A predicate holds only if SQL calls it true, and each `NOT`
//! has become the test of what SQL calls false.

use std::cmp::Ordering;

use crate::model::{Attribute, Cell, INSIDE_FILES, Record, UNREAD};

/// A test, and the attributes that its terms stand for.
pub(crate) struct Bound {
    pub test: Test,
    pub names: Vec<String>,
    /// The records that it cannot judge, if there can be any.
    pub unjudged: Option<Test>,
}

pub(crate) enum Test {
    All(Vec<Test>),
    Any(Vec<Test>),
    /// Just the records that fail the test inside.
    Not(Box<Test>),
    Holds(Predicate),
}

type Pattern = Box<dyn Fn(&[u8]) -> bool>;

pub(crate) enum Predicate {
    IsNull(Term),
    /// With the outcomes that pass: less, equal and greater.
    Compare(Term, [bool; 3], Term),
    /// The list ascends.
    In(Term, Vec<Attribute>),
    Matches(Term, Pattern),
    /// A list of tags has this one.
    Tagged(usize, String),
}

#[derive(Clone)]
pub(crate) enum Term {
    Constant(Option<Attribute>),
    /// A position among the names.
    Named(usize),
    Arithmetic {
        operator: Operator,
        operands: Box<[Term; 2]>,
        in_floats: bool,
    },
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

impl Bound {
    pub(super) fn new(test: Test, mut names: Vec<String>) -> Bound {
        let inside = (0..names.len()).filter(|&position| INSIDE_FILES.contains(&names[position].as_str()));
        let missing: Vec<_> = inside.map(|position| Test::has(position).not()).collect();
        let unjudged = (!missing.is_empty()).then(|| {
            names.push(UNREAD.to_owned());
            Test::All(vec![Test::has(names.len() - 1), Test::Any(missing)])
        });
        Bound { test, names, unjudged }
    }

    pub fn passes(&self, record: &Record) -> bool {
        let cells = self.cells(record);
        self.test.passes(&cells) && !self.unjudged.as_ref().is_some_and(|test| test.passes(&cells))
    }

    pub fn cells<'a>(&self, record: &'a Record) -> Vec<Option<Cell<'a>>> {
        self.names.iter().map(|name| record.cell(name)).collect()
    }
}

impl Test {
    pub(super) fn has(name: usize) -> Test {
        Test::Holds(Predicate::IsNull(Term::Named(name))).not()
    }

    pub(super) fn not(self) -> Test {
        Test::Not(Box::new(self))
    }

    pub fn passes(&self, cells: &[Option<Cell>]) -> bool {
        match self {
            Test::All(tests) => tests.iter().all(|test| test.passes(cells)),
            Test::Any(tests) => tests.iter().any(|test| test.passes(cells)),
            Test::Not(test) => !test.passes(cells),
            Test::Holds(predicate) => predicate.holds(cells),
        }
    }

    /// Whether any part of it has to be worked out value by value.
    pub fn is_slow(&self) -> bool {
        match self {
            Test::All(tests) | Test::Any(tests) => tests.iter().any(Test::is_slow),
            Test::Not(test) => test.is_slow(),
            Test::Holds(predicate) => !matches!(
                predicate,
                Predicate::IsNull(Term::Named(_))
                    | Predicate::Compare(Term::Named(_), _, Term::Constant(_))
                    | Predicate::In(Term::Named(_), _)
                    | Predicate::Tagged(..)
            ),
        }
    }
}

impl Predicate {
    pub fn holds(&self, cells: &[Option<Cell>]) -> bool {
        match self {
            Predicate::IsNull(term) => term.value(cells).is_none(),
            Predicate::Compare(left, passing, right) => {
                let order = left.value(cells).zip(right.value(cells)).and_then(|(a, b)| a.compare(b));
                order.is_some_and(|order| passing[(order as isize + 1) as usize])
            }
            Predicate::In(term, list) => term.value(cells).is_some_and(|value| {
                list.binary_search_by(|item| item.cell().compare(value).unwrap_or(Ordering::Less)).is_ok()
            }),
            Predicate::Matches(term, matches) => {
                matches!(term.value(cells), Some(Cell::Text(text)) if matches(text))
            }
            Predicate::Tagged(name, tag) => {
                matches!(cells[*name], Some(Cell::Tags(tags)) if tags.contains(tag))
            }
        }
    }

    /// The names that it reads, each once.
    pub fn names(&self) -> Vec<usize> {
        let mut names = Vec::new();
        match self {
            Predicate::IsNull(term) | Predicate::In(term, _) | Predicate::Matches(term, _) => {
                term.note(&mut names)
            }
            Predicate::Compare(left, _, right) => [left, right].iter().for_each(|term| term.note(&mut names)),
            Predicate::Tagged(name, _) => names.push(*name),
        }
        names
    }
}

impl Term {
    pub fn value<'a>(&'a self, cells: &[Option<Cell<'a>>]) -> Option<Cell<'a>> {
        match self {
            Term::Constant(value) => value.as_ref().map(Attribute::cell),
            Term::Named(position) => cells[*position],
            Term::Arithmetic { operator, operands, in_floats } => {
                operator.apply(operands[0].value(cells)?, operands[1].value(cells)?, *in_floats)
            }
        }
    }

    fn note(&self, names: &mut Vec<usize>) {
        match self {
            Term::Named(name) if !names.contains(name) => names.push(*name),
            Term::Arithmetic { operands, .. } => operands.iter().for_each(|term| term.note(names)),
            _ => {}
        }
    }
}

impl Operator {
    /// As in SQLite: integers that overflow become floats, and a division by zero is `NULL`.
    fn apply(self, a: Cell, b: Cell, in_floats: bool) -> Option<Cell<'static>> {
        if let (Cell::Integer(a), Cell::Integer(b), false) = (a, b, in_floats) {
            let exact = match self {
                Operator::Add => a.checked_add(b),
                Operator::Subtract => a.checked_sub(b),
                Operator::Multiply => a.checked_mul(b),
                Operator::Divide => a.checked_div(b),
                Operator::Remainder => (b != 0).then(|| a.wrapping_rem(b)),
            };
            if let Some(exact) = exact {
                return Some(Cell::Integer(exact));
            }
        }
        let (a, b) = (a.float()?, b.float()?);
        let number = match self {
            Operator::Add => a + b,
            Operator::Subtract => a - b,
            Operator::Multiply => a * b,
            Operator::Divide => (b != 0.0).then(|| a / b)?,
            Operator::Remainder => (b as i64 != 0).then(|| (a as i64).wrapping_rem(b as i64) as f64)?,
        };
        (!number.is_nan()).then_some(Cell::Float(number))
    }
}

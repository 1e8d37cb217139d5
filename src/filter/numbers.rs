//! Comparing arithmetic for many records at once, in floats.
//!
//! A float holds small integers exactly. Whatever it might get wrong becomes NaN, and so is left in doubt.

use std::array::from_fn;

use super::test::{Operator, Predicate, Term};
use crate::model::Cell;

/// One name's values in as many records as a word has bits.
type Numbers = [f64; 64];

/// Below this, sums, products and the whole parts of quotients of integers are exact.
const MOST_EXACT: f64 = (1_u64 << 52) as f64;

#[inline(always)]
fn exact(number: f64) -> f64 {
    if number.abs() < MOST_EXACT { number } else { f64::NAN }
}

pub(crate) fn to_number(cell: Option<Cell>) -> f64 {
    match cell {
        Some(Cell::Integer(number) | Cell::Time(number)) => exact(number as f64),
        Some(Cell::Float(number)) => exact(number),
        _ => f64::NAN,
    }
}

impl Predicate {
    /// A bit for each record of which it surely holds, and one for each that is in doubt.
    pub fn judge(&self, names: &[Numbers]) -> [u64; 2] {
        let Predicate::Compare(left, [less, equal, greater], right) = self else { return [0, u64::MAX] };
        let (mut holding, mut doubted) = ([0; 64], [0; 64]);
        for (lane, (a, b)) in left.numbers(names).into_iter().zip(right.numbers(names)).enumerate() {
            holding[lane] = u8::from(less & (a < b) | equal & (a == b) | greater & (a > b));
            doubted[lane] = u8::from(a.is_nan() | b.is_nan());
        }
        [holding, doubted].map(|truths| {
            // The product moves the low bit of each of eight bytes into the top byte.
            let bits =
                |eight: [u8; 8]| (u64::from_le_bytes(eight).wrapping_mul(0x0102_0408_1020_4080) >> 56) as u8;
            u64::from_le_bytes(from_fn(|byte| bits(truths.as_chunks().0[byte])))
        })
    }
}

impl Term {
    fn numbers(&self, names: &[Numbers]) -> Numbers {
        let (operator, [a, b], in_floats) = match self {
            Term::Constant(_) => return [to_number(self.value(&[])); 64],
            Term::Named(name) => return names[*name],
            Term::Arithmetic { operator, operands, in_floats } => (operator, &**operands, *in_floats),
        };
        let (a, b) = (a.numbers(names), b.numbers(names));
        match operator {
            Operator::Add => each(a, &b, |a, b| a + b),
            Operator::Subtract => each(a, &b, |a, b| a - b),
            Operator::Multiply => each(a, &b, |a, b| a * b),
            Operator::Divide if in_floats => each(a, &b, |a, b| a / b),
            Operator::Divide => each(a, &b, |a, b| (a / b).trunc()),
            Operator::Remainder => each(a, &b, |a, b| a.trunc() % b.trunc()),
        }
    }
}

#[inline(always)]
fn each(mut all: Numbers, others: &Numbers, work: impl Fn(f64, f64) -> f64) -> Numbers {
    all.iter_mut().zip(others).for_each(|(own, other)| *own = exact(work(*own, *other)));
    all
}

//! Checking a condition's names and types, and turning it into a test.

use std::cmp::Ordering;
use std::slice;

use itertools::Itertools;
use sqlparser::ast::{BinaryOperator, Expr, InTarget, UnaryOperator, Value};

use super::sql::{MAX_DEPTH, too_deep};
use super::test::Operator;
use super::{Bound, Condition, Predicate, Term, Test};
use crate::error::{Result, invalid, require};
use crate::model::{Attribute, AttributeType, Catalogue, Cell, time};

const EQUAL: [bool; 3] = [false, true, false];

pub(super) fn bind(condition: &Condition, catalogue: Option<&Catalogue>) -> Result<Bound> {
    let (wanted, given) = (condition.parsed.placeholders, condition.positional.len());
    require!(wanted == given, "the condition has {wanted} of ?, but {given} values are bound to them");
    let mut binder = Binder { condition, catalogue, names: Vec::new() };
    let test = binder.test(&condition.parsed.expression, true, 0)?;
    Ok(Bound::new(test, binder.names))
}

struct Binder<'a> {
    condition: &'a Condition,
    catalogue: Option<&'a Catalogue>,
    names: Vec<String>,
}

#[derive(Clone)]
struct Typed {
    term: Term,
    /// `None` for `NULL`.
    kind: Option<AttributeType>,
}

impl Typed {
    fn constant(value: Option<Attribute>) -> Typed {
        Typed { kind: value.as_ref().map(Attribute::kind), term: Term::Constant(value) }
    }

    fn is_null(&self) -> Test {
        Test::Holds(Predicate::IsNull(self.term.clone()))
    }

    /// For a predicate that is `NULL` just when this is.
    fn where_it_is(&self, truth: bool, predicate: Predicate) -> Test {
        let holds = Test::Holds(predicate);
        if truth { holds } else { Test::All(vec![self.is_null().not(), holds.not()]) }
    }
}

/// What makes a conjunction true, or a disjunction false, is all of its parts.
fn combined(needs_all: bool, mut tests: Vec<Test>) -> Test {
    tests.sort_by_key(Test::is_slow);
    if needs_all { Test::All(tests) } else { Test::Any(tests) }
}

/// A caller may have set such a format, so it cannot be refused.
fn misspelt_format(text: &str) -> Option<&'static str> {
    let others = [("jpg", "jpeg"), ("tif", "tiff"), ("heif", "heic")];
    let own =
        ["jpeg", "png", "gif", "webp", "bmp", "tiff", "raw", "heic", "avif", "jxl"].map(|own| (own, own));
    let found = others.into_iter().chain(own).find(|(spelling, _)| spelling.eq_ignore_ascii_case(text));
    found.map(|(_, meant)| meant).filter(|meant| *meant != text)
}

fn always(truth: bool) -> Test {
    combined(truth, Vec::new())
}

impl Binder<'_> {
    /// The records for which the expression has this truth, and so is not `NULL`.
    fn test(&mut self, expression: &Expr, truth: bool, depth: usize) -> Result<Test> {
        let depth = deeper(depth)?;
        let as_wanted = |test: Test, holds: bool| if holds == truth { test } else { test.not() };
        Ok(match expression {
            Expr::Nested(inner) => self.test(inner, truth, depth)?,
            Expr::UnaryOp { op: UnaryOperator::Not, expr } => self.test(expr, !truth, depth)?,
            Expr::BinaryOp { op: joint @ (BinaryOperator::And | BinaryOperator::Or), .. } => {
                let (mut parts, mut rest) = (Vec::new(), expression);
                while let Expr::BinaryOp { left, op, right } = rest
                    && op == joint
                {
                    parts.push(&**right);
                    rest = left;
                }
                let tests = [rest]
                    .into_iter()
                    .chain(parts.into_iter().rev())
                    .map(|part| self.test(part, truth, depth));
                combined((*joint == BinaryOperator::And) == truth, tests.try_collect()?)
            }
            Expr::BinaryOp { left, op, right } if let Some(passing) = outcomes(op) => {
                let sides = [self.term(left, depth)?, self.term(right, depth)?];
                self.compare(sides, passing.map(|passes| passes == truth))?
            }
            Expr::Between { expr, negated, low, high } => {
                let (truth, value) = (truth != *negated, self.term(expr, depth)?);
                let mut limit = |limit, passing: [bool; 3]| {
                    let limit = self.term(limit, depth)?;
                    self.compare([value.clone(), limit], passing.map(|passes| passes == truth))
                };
                combined(truth, vec![limit(low, [false, true, true])?, limit(high, [true, true, false])?])
            }
            Expr::In { expr, target: InTarget::List(list), negated, .. } => {
                self.among(expr, list, truth != *negated, depth)?
            }
            Expr::AnyOp { left, compare_op: BinaryOperator::Eq, right, .. } => {
                self.any(left, right, truth, depth)?
            }
            Expr::Like { negated, any: false, expr, pattern, escape_char }
            | Expr::ILike { negated, any: false, expr, pattern, escape_char } => {
                self.like(expr, pattern, escape_char.as_deref(), truth != *negated, depth)?
            }
            Expr::IsNull(inner) | Expr::IsNotNull(inner) => {
                let is_null = if is_value(inner) {
                    self.term(inner, depth)?.is_null()
                } else {
                    // Each such level doubles the work.
                    let depth = depth + MAX_DEPTH / 4;
                    Test::Any(vec![self.test(inner, true, depth)?, self.test(inner, false, depth)?]).not()
                };
                as_wanted(is_null, matches!(expression, Expr::IsNull(_)))
            }
            Expr::IsTrue(inner) => as_wanted(self.test(inner, true, depth)?, true),
            Expr::IsNotTrue(inner) => as_wanted(self.test(inner, true, depth)?, false),
            Expr::IsFalse(inner) => as_wanted(self.test(inner, false, depth)?, true),
            Expr::IsNotFalse(inner) => as_wanted(self.test(inner, false, depth)?, false),
            Expr::IsDistinctFrom(left, right) | Expr::IsNotDistinctFrom(left, right) => {
                let sides = [self.term(left, depth)?, self.term(right, depth)?];
                let both_null = Test::All(sides.iter().map(Typed::is_null).collect());
                let is_same = Test::Any(vec![self.compare(sides, EQUAL)?, both_null]);
                as_wanted(is_same, matches!(expression, Expr::IsNotDistinctFrom(..)))
            }
            _ => {
                require!(
                    is_value(expression),
                    "a condition has LIKE and = ANY(tags), and no other use of ANY"
                );
                let value = self.term(expression, depth)?;
                self.expect(&value, AttributeType::Boolean, "a condition is true or false")?;
                self.compare([value, Typed::constant(Some(truth.into()))], EQUAL)?
            }
        })
    }

    fn compare(&self, [mut left, mut right]: [Typed; 2], mut passing: [bool; 3]) -> Result<Test> {
        if matches!(left.term, Term::Constant(_)) {
            std::mem::swap(&mut left, &mut right);
            passing.reverse();
        }
        let right = self.comparable(&left, right)?;
        Ok(Test::Holds(Predicate::Compare(left.term, passing, right.term)))
    }

    /// `other` as something that `value` can be compared with.
    fn comparable(&self, value: &Typed, other: Typed) -> Result<Typed> {
        use AttributeType::{Boolean, Integer, Tags, Time};
        let Some((own, kind)) = value.kind.zip(other.kind) else { return Ok(other) };
        let constant = if let Term::Constant(constant) = &other.term { constant.as_ref() } else { None };
        if let (Term::Named(name), Some(Attribute::Text(text))) = (&value.term, constant)
            && self.names[*name] == "format"
            && let Some(meant) = misspelt_format(text)
        {
            tracing::warn!("quipdb writes the format '{text}' as '{meant}'");
        }
        let remedy = match (own, constant) {
            (Time, Some(Attribute::Text(text))) => match time::parse(text) {
                Some(time) => return Ok(Typed::constant(Some(time.into()))),
                None => "; write a time as '2008-01-31' or '2008-01-31 14:30:00'",
            },
            (Boolean, Some(&Attribute::Integer(number @ (0 | 1)))) => {
                return Ok(Typed::constant(Some((number == 1).into())));
            }
            (Integer, Some(Attribute::Float(number)))
                if number.fract() != 0.0
                    && matches!(value.term, Term::Arithmetic { operator: Operator::Divide, .. }) =>
            {
                "; dividing integers drops the fraction, so write a * 1.0 / b"
            }
            _ if own == Tags || kind == Tags => "; write 'x' = ANY(tags)",
            _ if own.join(kind).is_some() => return Ok(other),
            (AttributeType::Text, Some(Attribute::Integer(_))) => "; give the number as text",
            (Time, _) => "; write a time in quotes, as '2008-01-31'",
            _ => "",
        };
        Err(invalid!("cannot compare {} with {}{remedy}", self.describe(value), self.describe(&other)))
    }

    fn among(&mut self, value: &Expr, list: &[Expr], truth: bool, depth: usize) -> Result<Test> {
        let (value, mut constants, mut tests) = (self.term(value, depth)?, Vec::new(), Vec::new());
        for item in list {
            let items = match self.term(item, depth)? {
                Typed { term: Term::Constant(Some(Attribute::Tags(texts))), .. } => {
                    texts.into_iter().map(|text| Typed::constant(Some(text.into()))).collect()
                }
                item => vec![item],
            };
            for item in items {
                match self.comparable(&value, item)? {
                    Typed { term: Term::Constant(Some(constant)), .. } => constants.push(constant),
                    item => {
                        tests.push(self.compare([value.clone(), item], EQUAL.map(|passes| passes == truth))?)
                    }
                }
            }
        }
        if value.kind.is_some() {
            constants.sort_by(|a, b| a.cell().compare(b.cell()).unwrap_or(Ordering::Equal));
        }
        if !constants.is_empty() {
            tests.push(value.where_it_is(truth, Predicate::In(value.term.clone(), constants)));
        }
        Ok(combined(!truth, tests))
    }

    fn any(&mut self, tag: &Expr, list: &Expr, truth: bool, depth: usize) -> Result<Test> {
        let tags = self.term(list, depth)?;
        if tags.kind.is_none() {
            return Ok(always(false));
        }
        let Term::Named(name) = tags.term else {
            return self.among(tag, slice::from_ref(list), truth, depth);
        };
        self.expect(&tags, AttributeType::Tags, "ANY takes a list of tags")?;
        let tag = self.text(tag, "a tag", depth)?;
        Ok(tag.map_or(always(false), |tag| tags.where_it_is(truth, Predicate::Tagged(name, tag))))
    }

    /// As in SQLite, ASCII letters match in either case.
    fn like(
        &mut self,
        value: &Expr,
        pattern: &Expr,
        escape: Option<&Expr>,
        truth: bool,
        depth: usize,
    ) -> Result<Test> {
        let value = self.term(value, depth)?;
        self.expect(&value, AttributeType::Text, "LIKE takes text")?;
        let Some(pattern) = self.text(pattern, "a pattern", depth)? else { return Ok(always(false)) };
        let escape = match escape.map(|escape| self.text(escape, "an escape", depth)).transpose()? {
            Some(None) => return Ok(always(false)),
            escape => escape.flatten().map(|text| text.parse::<char>()).transpose(),
        };
        let escape = escape.map_err(|_| invalid!("ESCAPE takes one character"))?;
        let literal = |letter: char| match letter.is_ascii_alphabetic() {
            true => format!("[{}{}]", letter.to_ascii_lowercase(), letter.to_ascii_uppercase()),
            false => regex::escape(&letter.to_string()),
        };
        let (mut letters, mut regex) = (pattern.chars(), String::from(r"(?s)\A"));
        while let Some(letter) = letters.next() {
            regex += &match letter {
                _ if Some(letter) == escape => literal(
                    letters.next().ok_or_else(|| invalid!("the pattern {pattern:?} ends in its escape"))?,
                ),
                '%' => "(?-u:.)*".to_owned(),
                '_' => ".".to_owned(),
                _ => literal(letter),
            };
        }
        let regex = regex::bytes::Regex::new(&(regex + r"\z"))
            .map_err(|_| invalid!("a pattern of LIKE is too long"))?;
        Ok(value.where_it_is(
            truth,
            Predicate::Matches(value.term.clone(), Box::new(move |text| regex.is_match(text))),
        ))
    }

    /// Text that is the same for every record.
    fn text(&mut self, expression: &Expr, what: &str, depth: usize) -> Result<Option<String>> {
        match self.term(expression, depth)? {
            Typed { term: Term::Constant(Some(Attribute::Text(text))), .. } => Ok(Some(text)),
            Typed { term: Term::Constant(None), .. } => Ok(None),
            other => Err(invalid!("{what} is text in quotes or a parameter, not {}", self.describe(&other))),
        }
    }

    fn term(&mut self, expression: &Expr, depth: usize) -> Result<Typed> {
        let depth = deeper(depth)?;
        match expression {
            Expr::Nested(inner) | Expr::UnaryOp { op: UnaryOperator::Plus, expr: inner } => {
                self.term(inner, depth)
            }
            Expr::Identifier(name) => self.named(&name.value, name.quote_style.is_some()),
            Expr::Value(literal) => self.literal(&literal.value, "").map(Typed::constant),
            Expr::UnaryOp { op: UnaryOperator::Minus, expr } => match &**expr {
                // The least integer has no positive.
                Expr::Value(literal) if matches!(literal.value, Value::Number(..)) => {
                    self.literal(&literal.value, "-").map(Typed::constant)
                }
                _ => {
                    let operands = [Typed::constant(Some(0.into())), self.term(expr, depth)?];
                    self.arithmetic(Operator::Subtract, operands)
                }
            },
            Expr::BinaryOp { left, op, right } if let Some(operator) = operator(op) => {
                let operands = [self.term(left, depth)?, self.term(right, depth)?];
                self.arithmetic(operator, operands)
            }
            _ => Err(invalid!(
                "the condition has a test or a list where a value belongs; join tests with AND or OR"
            )),
        }
    }

    fn arithmetic(&self, operator: Operator, operands: [Typed; 2]) -> Result<Typed> {
        for operand in &operands {
            self.expect(operand, AttributeType::Float, "arithmetic takes numbers")?;
        }
        let kind = operands[0].kind.zip(operands[1].kind).and_then(|(a, b)| a.join(b));
        let is_constant = operands.iter().all(|operand| matches!(operand.term, Term::Constant(_)));
        let (operands, in_floats) =
            (Box::new(operands.map(|typed| typed.term)), kind == Some(AttributeType::Float));
        let term = Term::Arithmetic { operator, operands, in_floats };
        Ok(Typed {
            term: if is_constant { Term::Constant(term.value(&[]).map(Cell::to_attribute)) } else { term },
            kind,
        })
    }

    fn named(&mut self, name: &str, is_quoted: bool) -> Result<Typed> {
        let built_in = Catalogue::default();
        let catalogue = self.catalogue.unwrap_or(&built_in);
        let Some((name, kind)) = catalogue.get(name) else {
            let remedy = if is_quoted { ", and text goes in single quotes" } else { "" };
            require!(
                self.catalogue.is_none(),
                "there is no attribute {name:?}; there are {}{remedy}",
                catalogue.names()
            );
            return Ok(Typed::constant(None));
        };
        let known = self.names.iter().position(|own| own == name);
        self.names.extend(known.is_none().then(|| name.to_owned()));
        Ok(Typed { term: Term::Named(known.unwrap_or(self.names.len() - 1)), kind: Some(kind) })
    }

    fn literal(&self, literal: &Value, sign: &str) -> Result<Option<Attribute>> {
        let value = match literal {
            Value::Null => None,
            Value::Boolean(truth) => Some((*truth).into()),
            Value::SingleQuotedString(text) => Some(text.as_str().into()),
            Value::Number(digits, _) => {
                let text = format!("{sign}{digits}");
                let number =
                    text.parse().map(Attribute::Integer).or_else(|_| text.parse().map(Attribute::Float));
                Some(number.map_err(|_| invalid!("{text} is not a number"))?)
            }
            Value::Placeholder(mark) => {
                let Condition { positional, named, .. } = self.condition;
                let bound = match mark.split_at(1) {
                    ("?", position) => {
                        position.parse().ok().and_then(|position: usize| positional.get(position))
                    }
                    (_, name) => named.iter().rfind(|(own, _)| own == name).map(|(_, value)| value),
                };
                bound.ok_or_else(|| invalid!("no value is bound to {mark}"))?.clone()
            }
            other => return Err(invalid!("a condition cannot hold {other}")),
        };
        Ok(value.filter(|value| !matches!(value, Attribute::Float(number) if number.is_nan())))
    }

    fn expect(&self, value: &Typed, wanted: AttributeType, rule: &str) -> Result<()> {
        require!(
            value.kind.is_none_or(|kind| kind.join(wanted).is_some()),
            "{rule}, not {}",
            self.describe(value)
        );
        Ok(())
    }

    fn describe(&self, value: &Typed) -> String {
        let what = match &value.term {
            Term::Named(position) => self.names[*position].clone(),
            Term::Constant(Some(Attribute::Text(text))) => format!("'{}'", text.escape_debug()),
            Term::Constant(constant) => constant.as_ref().map_or("NULL".to_owned(), Attribute::to_string),
            Term::Arithmetic { .. } => "the result of arithmetic".to_owned(),
        };
        value.kind.map_or(what.clone(), |kind| format!("{what} ({})", kind.phrase()))
    }
}

fn deeper(depth: usize) -> Result<usize> {
    // A level of the parser's is up to two here: a bracket, and what it holds.
    if depth < 2 * MAX_DEPTH { Ok(depth + 1) } else { Err(too_deep()) }
}

fn is_value(expression: &Expr) -> bool {
    match expression {
        Expr::Nested(inner) => is_value(inner),
        Expr::Identifier(_) | Expr::Value(_) | Expr::Tuple(_) => true,
        Expr::UnaryOp { op, .. } => *op != UnaryOperator::Not,
        Expr::BinaryOp { op, .. } => operator(op).is_some(),
        _ => false,
    }
}

/// Whether it passes less, equal and greater.
fn outcomes(comparison: &BinaryOperator) -> Option<[bool; 3]> {
    Some(match comparison {
        BinaryOperator::Eq => EQUAL,
        BinaryOperator::NotEq => [true, false, true],
        BinaryOperator::Lt => [true, false, false],
        BinaryOperator::LtEq => [true, true, false],
        BinaryOperator::Gt => [false, false, true],
        BinaryOperator::GtEq => [false, true, true],
        _ => return None,
    })
}

fn operator(operator: &BinaryOperator) -> Option<Operator> {
    Some(match operator {
        BinaryOperator::Plus => Operator::Add,
        BinaryOperator::Minus => Operator::Subtract,
        BinaryOperator::Multiply => Operator::Multiply,
        BinaryOperator::Divide => Operator::Divide,
        BinaryOperator::Modulo => Operator::Remainder,
        _ => return None,
    })
}

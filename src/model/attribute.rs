//! Named, typed facts about a record, which conditions test.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use jiff::Timestamp;
use serde::{Serialize, Serializer};

use super::time;
use crate::error::{Error, Result, invalid, require};

const MAX_NAME_BYTES: usize = 128;
const MAX_BYTES: usize = 64 * 1024;

/// The value of an attribute. One that a record does not have is `NULL` in a condition.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Attribute {
    /// A whole number.
    Integer(i64),
    /// A finite number.
    Float(f64),
    /// Any text.
    Text(String),
    /// True or false.
    Boolean(bool),
    /// An instant, which is kept to the microsecond.
    Time(Timestamp),
    /// A list of texts.
    Tags(Vec<String>),
}

/// No record holds NaN.
impl Eq for Attribute {}

macro_rules! attribute_from {
    ($($source:ty => $variant:ident),+) => {$(
        impl From<$source> for Attribute {
            fn from(source: $source) -> Attribute {
                Attribute::$variant(source.into())
            }
        }
    )+};
}

attribute_from! {
    i64 => Integer, i32 => Integer, u32 => Integer, f64 => Float, f32 => Float, String => Text, &str => Text,
    bool => Boolean, Timestamp => Time, Vec<String> => Tags
}

impl<const N: usize> From<[&str; N]> for Attribute {
    fn from(tags: [&str; N]) -> Attribute {
        Attribute::Tags(tags.map(String::from).into())
    }
}

impl Attribute {
    /// Its type.
    pub fn kind(&self) -> AttributeType {
        self.cell().kind()
    }

    pub(crate) fn cell(&self) -> Cell<'_> {
        match self {
            Attribute::Integer(number) => Cell::Integer(*number),
            Attribute::Float(number) => Cell::Float(*number),
            Attribute::Text(text) => Cell::Text(text.as_bytes()),
            Attribute::Boolean(truth) => Cell::Boolean(*truth),
            Attribute::Time(time) => Cell::Time(time.as_microsecond()),
            Attribute::Tags(tags) => Cell::Tags(tags),
        }
    }
}

/// As a condition or `quipdb set` would spell it, but for the quotes around text.
impl fmt::Display for Attribute {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Attribute::Integer(number) => number.fmt(f),
            Attribute::Float(number) => write!(f, "{number:?}"),
            Attribute::Text(text) => text.fmt(f),
            Attribute::Boolean(truth) => truth.fmt(f),
            Attribute::Time(time) => time.fmt(f),
            Attribute::Tags(tags) => write!(f, "{tags:?}"),
        }
    }
}

/// The type that all of a database's attributes of one name have. It displays and parses in lower case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum AttributeType {
    /// It becomes `Float` when the first float arrives.
    Integer,
    /// It takes integers too.
    Float,
    /// Any text.
    Text,
    /// True or false.
    Boolean,
    /// An instant.
    Time,
    /// A list of texts.
    Tags,
}

impl AttributeType {
    /// In the order of their numbers in files.
    pub(crate) const ALL: [AttributeType; 6] = {
        use AttributeType::{Boolean, Float, Integer, Tags, Text, Time};
        [Integer, Float, Text, Boolean, Time, Tags]
    };

    pub(crate) fn is_number(self) -> bool {
        matches!(self, AttributeType::Integer | AttributeType::Float)
    }

    /// The type that holds values of both, if one does.
    pub(crate) fn join(self, other: AttributeType) -> Option<AttributeType> {
        if self == other {
            Some(self)
        } else {
            (self.is_number() && other.is_number()).then_some(AttributeType::Float)
        }
    }

    /// For the middle of a sentence.
    pub(crate) fn phrase(self) -> &'static str {
        ["an integer", "a float", "text", "a boolean", "a time", "a list of tags"][self as usize]
    }
}

impl fmt::Display for AttributeType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

impl FromStr for AttributeType {
    type Err = Error;

    fn from_str(text: &str) -> Result<AttributeType> {
        let named = |kind: &AttributeType| kind.to_string().eq_ignore_ascii_case(text.trim());
        let kind = AttributeType::ALL.into_iter().find(named);
        kind.ok_or_else(|| {
            invalid!("{text:?} is not a type: use integer, float, text, boolean, time or tags")
        })
    }
}

/// A borrowed attribute. Text is bytes, since a key counts as text.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Cell<'a> {
    Integer(i64),
    Float(f64),
    Text(&'a [u8]),
    Boolean(bool),
    /// Microseconds since 1970.
    Time(i64),
    Tags(&'a [String]),
}

impl Cell<'_> {
    pub fn kind(self) -> AttributeType {
        match self {
            Cell::Integer(_) => AttributeType::Integer,
            Cell::Float(_) => AttributeType::Float,
            Cell::Text(_) => AttributeType::Text,
            Cell::Boolean(_) => AttributeType::Boolean,
            Cell::Time(_) => AttributeType::Time,
            Cell::Tags(_) => AttributeType::Tags,
        }
    }

    pub fn float(self) -> Option<f64> {
        match self {
            Cell::Integer(number) => Some(number as f64),
            Cell::Float(number) => Some(number),
            _ => None,
        }
    }

    /// `None` for two that have no order.
    pub fn compare(self, other: Cell) -> Option<Ordering> {
        match (self, other) {
            (Cell::Integer(a), Cell::Integer(b)) | (Cell::Time(a), Cell::Time(b)) => Some(a.cmp(&b)),
            (Cell::Float(a), Cell::Float(b)) => a.partial_cmp(&b),
            // Past 2^53, several integers round to one float.
            (Cell::Integer(a), Cell::Float(b)) => {
                Some((a as f64).partial_cmp(&b)?.then(i128::from(a).cmp(&(b as i128))))
            }
            (Cell::Float(_), Cell::Integer(_)) => other.compare(self).map(Ordering::reverse),
            (Cell::Text(a), Cell::Text(b)) => Some(a.cmp(b)),
            (Cell::Boolean(a), Cell::Boolean(b)) => Some(a.cmp(&b)),
            _ => None,
        }
    }

    pub fn to_attribute(self) -> Attribute {
        match self {
            Cell::Integer(number) => number.into(),
            Cell::Float(number) => number.into(),
            Cell::Text(text) => String::from_utf8_lossy(text).into_owned().into(),
            Cell::Boolean(truth) => truth.into(),
            Cell::Time(microseconds) => time::of_microseconds(microseconds).into(),
            Cell::Tags(tags) => tags.to_vec().into(),
        }
    }
}

/// Attributes by name. Names that differ only in the case of ASCII letters are the same.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Attributes(Vec<(String, Attribute)>);

impl Attributes {
    /// None yet.
    pub fn new() -> Attributes {
        Attributes::default()
    }

    /// Sets one.
    #[must_use]
    pub fn with(mut self, name: impl Into<String>, value: impl Into<Attribute>) -> Attributes {
        self.set(name, Some(value.into()));
        self
    }

    /// Sets one, or with `None` takes it away.
    pub fn set(&mut self, name: impl Into<String>, value: Option<Attribute>) {
        let name = name.into();
        let value = value.map(|value| match value {
            Attribute::Time(_) => value.cell().to_attribute(),
            value => value,
        });
        match (self.0.binary_search_by(|(own, _)| compare_names(own, &name)), value) {
            (Ok(position), Some(value)) => self.0[position] = (name, value),
            (Ok(position), None) => _ = self.0.remove(position),
            (Err(position), Some(value)) => self.0.insert(position, (name, value)),
            (Err(_), None) => {}
        }
    }

    /// The one of this name.
    pub fn get(&self, name: &str) -> Option<&Attribute> {
        self.iter().find(|(own, _)| own.eq_ignore_ascii_case(name)).map(|(_, value)| value)
    }

    /// Each name and value, in the order of the names.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Attribute)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value))
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Refuses what a record could not hold.
    pub(crate) fn check<'a>(all: impl Iterator<Item = (&'a str, &'a Attribute)>) -> Result<()> {
        let mut bytes = 0;
        for (name, value) in all {
            bytes += match value {
                Attribute::Float(number) => {
                    require!(
                        number.is_finite(),
                        "the attribute {name} is {number}, which is no number; leave it out"
                    );
                    8
                }
                Attribute::Text(text) => text.len(),
                Attribute::Tags(tags) => tags.iter().map(|tag| tag.len() + 1).sum(),
                _ => 8,
            };
        }
        require!(bytes <= MAX_BYTES, "a record's attributes take at most {MAX_BYTES} bytes, not {bytes}");
        Ok(())
    }
}

impl<N: Into<String>, V: Into<Attribute>> FromIterator<(N, V)> for Attributes {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(pairs: I) -> Attributes {
        pairs.into_iter().fold(Attributes::new(), |all, (name, value)| all.with(name, value))
    }
}

impl Serialize for Attributes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}

fn compare_names(a: &str, b: &str) -> Ordering {
    let [a, b] = [a, b].map(|name| name.bytes().map(|byte| byte.to_ascii_lowercase()));
    a.cmp(b)
}

pub(crate) fn check_name(name: &str) -> Result<()> {
    require!(
        (1..=MAX_NAME_BYTES).contains(&name.len()) && name.trim() == name && !name.contains(char::is_control),
        "{name:?} is not an attribute's name: use 1 to {MAX_NAME_BYTES} bytes, with no control character and no space at either end"
    );
    Ok(())
}

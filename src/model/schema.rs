//! What a database stores for each picture.

use std::fmt;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{Builtin, FeatureSpec, Node};
use crate::error::{Result, invalid, require};

const MAX_LEVELS: u8 = Node::MAX_LEVELS;
const MAX_FEATURES: usize = 32;
const MAX_FIXED_LINES: usize = 1024;

/// The depth of the quadtree and the features of its nodes. [`Database::alter`](crate::Database::alter) changes them.
///
/// The default is three levels with `colour` and `shape`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Unchecked")]
pub struct Schema {
    levels: u8,
    features: Vec<FeatureSpec>,
    lines: Option<usize>,
}

/// A schema as read from a file.
#[derive(Deserialize)]
struct Unchecked {
    levels: u8,
    features: Vec<FeatureSpec>,
    lines: Option<usize>,
}

impl TryFrom<Unchecked> for Schema {
    type Error = crate::error::Error;

    fn try_from(read: Unchecked) -> Result<Schema> {
        let schema = Schema::new(read.levels, read.features)?;
        match read.lines {
            Some(lines) => schema.with_lines(lines),
            None => Ok(schema),
        }
    }
}

impl Schema {
    /// A schema of 2 to 5 levels. With no features, it has `colour` and `shape`.
    /// Searches compare `colour` by default, or else the first feature.
    ///
    /// # Errors
    /// [`Error::Invalid`](crate::Error::Invalid) if a feature is malformed, repeated or too deep.
    pub fn new(levels: u8, features: impl IntoIterator<Item = FeatureSpec>) -> Result<Schema> {
        require!((2..=MAX_LEVELS).contains(&levels), "a schema has 2 to {MAX_LEVELS} levels, not {levels}");
        let mut features: Vec<_> = features.into_iter().collect();
        if features.is_empty() {
            features = vec![Builtin::Colour.spec(), Builtin::Shape.spec()];
        }
        require!(features.len() <= MAX_FEATURES, "a schema has at most {MAX_FEATURES} features");
        let features: Vec<_> = features.into_iter().map(|f| f.settle(levels)).collect::<Result<_>>()?;
        for (position, feature) in features.iter().enumerate() {
            let repeated = features[..position].iter().any(|other| other.name() == feature.name());
            require!(!repeated, "the feature {} is listed twice", feature.name());
        }
        Ok(Schema { levels, features, lines: None })
    }

    /// Keeps this many lines in each node, as the paper does, instead of many small ones.
    ///
    /// # Errors
    /// [`Error::Invalid`](crate::Error::Invalid) outside 1 to 1,024.
    pub fn with_lines(self, lines: usize) -> Result<Schema> {
        require!(
            (1..=MAX_FIXED_LINES).contains(&lines),
            "a node has 1 to {MAX_FIXED_LINES} lines, not {lines}"
        );
        Ok(Schema { lines: Some(lines), ..self })
    }

    /// The number of levels, the root included.
    pub fn levels(&self) -> u8 {
        self.levels
    }

    /// The features, in stored order.
    pub fn features(&self) -> &[FeatureSpec] {
        &self.features
    }

    /// The fixed number of lines per node, if there is one.
    pub fn lines(&self) -> Option<usize> {
        self.lines
    }

    /// The feature of this name. `color` stands for `colour`, unless a feature has that name.
    ///
    /// # Errors
    /// [`Error::Invalid`](crate::Error::Invalid), listing the features that there are.
    pub fn feature(&self, name: &str) -> Result<&FeatureSpec> {
        Ok(&self.features[self.position(name)?])
    }

    /// The feature that searches compare by default: `colour`, or else the first.
    pub fn default_feature(&self) -> &FeatureSpec {
        &self.features[self.primary()]
    }

    pub(crate) fn position(&self, name: &str) -> Result<usize> {
        let find = |name: &str| self.features.iter().position(|feature| feature.name() == name);
        let respelt = || (name == Builtin::COLOR).then(|| find(Builtin::Colour.name()))?;
        find(name).or_else(respelt).ok_or_else(|| {
            let names: Vec<_> = self.features.iter().map(FeatureSpec::name).collect();
            invalid!(
                "the database has no feature {name:?}; it has {}, and `alter` adds others",
                names.join(", ")
            )
        })
    }

    /// Whether it is equal, and none of its features has been dropped and added again.
    pub(crate) fn is_same(&self, other: &Schema) -> bool {
        self == other && self.features.iter().zip(&other.features).all(|(own, other)| own.is_same(other))
    }

    /// Where it has the very feature of another schema's.
    pub(crate) fn position_of(&self, spec: &FeatureSpec) -> Option<usize> {
        self.features.iter().position(|own| own.is_same(spec))
    }

    /// The position of the feature that searches use by default, and that orders the rows.
    pub(crate) fn primary(&self) -> usize {
        self.features.iter().position(|f| f.name() == Builtin::Colour.name()).unwrap_or(0)
    }
}

impl Default for Schema {
    fn default() -> Schema {
        Schema::new(3, []).expect("the built-in features are valid")
    }
}

impl fmt::Display for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} levels of {}", self.levels, self.features.iter().format(" and "))?;
        self.lines.map_or(Ok(()), |lines| write!(f, ", in {lines} lines"))
    }
}

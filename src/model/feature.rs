//! What a schema says of one feature.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{Builtin, Node, Transform, text};
use crate::error::{Error, Result, invalid, require};

const MAX_DIMS: usize = 4096;
const LEAST_BYTE_SCALE: f64 = 32.0;
/// What ends the name of a successor.
const SUCCESSOR: char = '+';

/// A feature's name and shape: one vector of `dims` bytes for each node of the levels it covers.
///
/// The text form is `NAME[:dims=D,levels=A-B,range=LO..HI]`. The built-in features `colour`,
/// `mean`, `histogram`, `texture` and `shape` need only their name.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FeatureSpec {
    name: String,
    dims: usize,
    /// `None` until a schema settles it: every level.
    levels: Option<(u8, u8)>,
    range: Option<(f64, f64)>,
    symmetry: Option<Symmetry>,
    #[serde(skip)]
    shared_canvas: Option<u8>,
    /// The commit that added it, or 0. It tells a feature from an earlier one of the same name.
    #[serde(skip)]
    since: u64,
}

/// A feature from format 1 equals the one that a program asks for when it opens the database.
impl PartialEq for FeatureSpec {
    fn eq(&self, other: &FeatureSpec) -> bool {
        let FeatureSpec { name, dims, levels, range, symmetry, shared_canvas: _, since: _ } = other;
        (&self.name, &self.dims, &self.levels, &self.range, &self.symmetry)
            == (name, dims, levels, range, symmetry)
    }
}

/// How mirroring or turning a quadrant rearranges its vector.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Symmetry {
    /// The components after a left-to-right mirror.
    pub mirror: Vec<Component>,
    /// The components after a clockwise quarter turn.
    pub rotate90: Vec<Component>,
}

/// Where one component of a transformed vector comes from.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Component {
    /// This component of the original.
    Same(usize),
    /// This component of the original, reflected about 128.
    Negated(usize),
}

impl Symmetry {
    /// The symmetry of a feature that turning and mirroring leave alone, as they do a mean colour.
    pub fn invariant(dims: usize) -> Symmetry {
        let same: Vec<_> = (0..dims).map(Component::Same).collect();
        Symmetry { mirror: same.clone(), rotate90: same }
    }

    /// The vector of the transformed quadrant.
    pub(crate) fn apply(&self, transform: Transform, vector: &[u8]) -> Vec<u8> {
        let mirror = transform.mirrors().then_some(&self.mirror);
        let turns = (0..transform.quarter_turns()).map(|_| &self.rotate90);
        // Wide and centred, so that negating 0 twice gives 0 back.
        let centred: Vec<_> = vector.iter().map(|&value| i16::from(value) - 128).collect();
        let moved = mirror.into_iter().chain(turns).fold(centred, |values, step| {
            let pick = |component: &Component| match *component {
                Component::Same(from) => values[from],
                Component::Negated(from) => -values[from],
            };
            step.iter().map(pick).collect()
        });
        moved.into_iter().map(|value| (value + 128).min(255) as u8).collect()
    }
}

impl FeatureSpec {
    /// A feature of the caller's, covering every level of the schema that it joins.
    pub fn new(name: impl Into<String>, dims: usize) -> FeatureSpec {
        FeatureSpec {
            name: name.into(),
            dims,
            levels: None,
            range: None,
            symmetry: None,
            shared_canvas: None,
            since: 0,
        }
    }

    /// Covers only these levels; the root is level 0.
    pub fn with_levels(self, levels: RangeInclusive<u8>) -> FeatureSpec {
        FeatureSpec { levels: Some(levels.into_inner()), ..self }
    }

    /// Takes floats, and spreads this range over the bytes 0 to 255.
    pub fn with_range(self, range: RangeInclusive<f64>) -> FeatureSpec {
        FeatureSpec { range: Some(range.into_inner()), ..self }
    }

    /// Lets turned and mirrored queries work without the picture.
    pub fn with_symmetry(self, symmetry: Symmetry) -> FeatureSpec {
        FeatureSpec { symmetry: Some(symmetry), ..self }
    }

    /// The name that descriptors and queries use.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The length of one node's vector.
    pub fn dims(&self) -> usize {
        self.dims
    }

    /// The levels covered.
    pub fn levels(&self) -> RangeInclusive<u8> {
        let (first, last) = self.levels.unwrap_or((0, Node::MAX_LEVELS - 1));
        first..=last
    }

    /// The range of its floats, or `None` for a feature of bytes.
    pub fn range(&self) -> Option<RangeInclusive<f64>> {
        self.range.map(|(low, high)| low..=high)
    }

    /// The nodes covered, in the order of a descriptor's vectors.
    pub fn nodes(&self) -> impl Iterator<Item = Node> + Clone + use<> {
        self.levels().flat_map(Node::all_at)
    }

    /// The bytes that one picture takes: nodes times `dims`.
    pub fn byte_len(&self) -> usize {
        self.levels().map(Node::count_at).sum::<usize>() * self.dims
    }

    /// The byte that stands for a number.
    ///
    /// # Errors
    /// [`Error::Invalid`] if it lies outside the feature's range, which is 0..255 for bytes.
    pub fn quantise(&self, value: f64) -> Result<u8> {
        let (low, high) = self.range.unwrap_or((0.0, 255.0));
        let byte = ((value - low) / (high - low) * 255.0).round();
        // Judged after rounding, since an end of the range seldom survives a trip through `f32`.
        require!(
            (0.0..=255.0).contains(&byte),
            "{value} is outside the range {low}..{high} of the feature {}",
            self.name
        );
        Ok(byte as u8)
    }

    /// The number that a byte stands for.
    pub fn dequantise(&self, byte: u8) -> f64 {
        let (low, high) = self.range.unwrap_or((0.0, 255.0));
        low + (high - low) * f64::from(byte) / 255.0
    }

    pub(crate) fn symmetry(&self) -> Option<&Symmetry> {
        self.symmetry.as_ref()
    }

    /// Present if it is computed from the largest canvas that any such feature of its schema needs, as all
    /// were in format 1, so that new vectors agree with stored ones. It is the last level of the deepest
    /// built-in feature that has shared that canvas and may have gone.
    pub(crate) fn shared_canvas(&self) -> Option<u8> {
        self.shared_canvas
    }

    pub(crate) fn with_shared_canvas(self, level: u8) -> FeatureSpec {
        FeatureSpec { shared_canvas: Some(level), ..self }
    }

    pub(crate) fn since(&self) -> u64 {
        self.since
    }

    pub(crate) fn begun_at(self, since: u64) -> FeatureSpec {
        FeatureSpec { since, ..self }
    }

    /// Whether vectors that were stored for one are those of the other.
    pub(crate) fn is_same(&self, other: &FeatureSpec) -> bool {
        (self.stem(), self.since, self.dims, self.levels)
            == (other.stem(), other.since, other.dims, other.levels)
    }

    /// The name that it has, or as a successor will have.
    pub(crate) fn stem(&self) -> &str {
        self.name.strip_suffix(SUCCESSOR).filter(|_| self.since > 0).unwrap_or(&self.name)
    }

    pub(crate) fn is_successor(&self) -> bool {
        self.stem().len() < self.name.len()
    }

    pub(super) fn successor(&self, last: u8, since: u64) -> FeatureSpec {
        let (name, levels) = (format!("{}{SUCCESSOR}", self.name), Some((*self.levels().start(), last)));
        FeatureSpec { name, levels, shared_canvas: None, since, ..self.clone() }
    }

    pub(super) fn succeeded(&self) -> FeatureSpec {
        FeatureSpec { name: self.stem().to_owned(), ..self.clone() }
    }

    pub(crate) fn covers(&self, node: Node) -> bool {
        self.levels().contains(&node.level())
    }

    /// Where a level starts among the feature's bytes.
    pub(crate) fn level_start(&self, level: u8) -> usize {
        (*self.levels().start()..level).map(Node::count_at).sum::<usize>() * self.dims
    }

    /// A covered node's vector among the feature's bytes.
    pub(crate) fn vector<'a>(&self, bytes: &'a [u8], node: Node) -> &'a [u8] {
        &bytes[self.level_start(node.level()) + node.index() * self.dims..][..self.dims]
    }

    /// This feature as part of a schema of `levels` levels, if it can be.
    pub(super) fn settle(mut self, levels: u8) -> Result<FeatureSpec> {
        let (name, dims) = (self.stem().to_owned(), self.dims);
        let plain = |c: char| c.is_ascii_alphanumeric() || "_-.".contains(c);
        require!(
            (1..=64).contains(&name.len()) && name.chars().all(plain),
            "{name:?} is not a feature name: use up to 64 letters, digits, '_', '-' and '.'"
        );
        require!((1..=MAX_DIMS).contains(&dims), "{name} has {dims} dimensions; 1 to {MAX_DIMS} are allowed");
        let (first, last) = *self.levels.get_or_insert((0, levels - 1));
        require!(
            first <= last && last < levels,
            "{name} covers levels {first}-{last}, but the schema has levels 0-{}",
            levels - 1
        );
        if let Some((low, high)) = self.range {
            require!(
                low < high && (high - low).is_finite(),
                "{name} has the empty or endless range {low}..{high}"
            );
        }
        if let Some(builtin) = Builtin::named(&name) {
            let spec = builtin.spec();
            require!(
                dims == spec.dims && self.range.is_none(),
                "the built-in feature {name} is {} bytes a node and takes no range; give yours another name",
                spec.dims
            );
            self.symmetry = spec.symmetry;
        }
        for step in self.symmetry.iter().flat_map(|s| [&s.mirror, &s.rotate90]) {
            let mut sources: Vec<_> =
                step.iter().map(|&(Component::Same(from) | Component::Negated(from))| from).collect();
            sources.sort_unstable();
            require!(
                sources.into_iter().eq(0..dims),
                "the symmetry of {name} must use each of its {dims} components once"
            );
        }
        Ok(self)
    }
}

impl FromStr for FeatureSpec {
    type Err = Error;

    fn from_str(spec: &str) -> Result<FeatureSpec> {
        let (name, settings) = spec.split_once(':').unwrap_or((spec, ""));
        let is_own = text::pairs(settings).any(|(setting, _)| setting == "dims");
        let name =
            if name.trim() == Builtin::COLOR && !is_own { Builtin::Colour.name() } else { name.trim() };
        let mut spec = Builtin::named(name).map_or_else(|| FeatureSpec::new(name, 0), Builtin::spec);
        for (setting, value) in text::pairs(settings) {
            let value = value.unwrap_or_default();
            match setting {
                "dims" => spec.dims = text::number(value)?,
                "levels" => {
                    let (first, last) = value.split_once('-').unwrap_or((value, value));
                    spec.levels = Some((text::number(first)?, text::number(last)?));
                }
                "range" => spec.range = Some(parse_range(value)?.into_inner()),
                _ => return Err(invalid!("{setting:?} is not a feature setting: use dims, levels or range")),
            }
        }
        require!(
            spec.dims > 0,
            "{name:?} is not built in ({}), so it needs dims=D",
            Builtin::ALL.map(Builtin::name).join(", ")
        );
        Ok(spec)
    }
}

impl fmt::Display for FeatureSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:dims={}", self.name, self.dims)?;
        if let Some((first, last)) = self.levels {
            write!(f, ",levels={first}-{last}")?;
        }
        self.range.map_or(Ok(()), |(low, high)| write!(f, ",range={low}..{high}"))
    }
}

pub(super) fn is_successor_of(name: &str, other: &str) -> bool {
    name.strip_suffix(SUCCESSOR) == Some(other)
}

/// A range from its text form, `LO..HI`.
///
/// # Errors
/// [`Error::Invalid`] for any other text.
pub fn parse_range(range: &str) -> Result<RangeInclusive<f64>> {
    let (low, high) = range
        .split_once("..")
        .ok_or_else(|| invalid!("{range:?} is not a range: write LO..HI, as in -1..1"))?;
    Ok(text::number(low)?..=text::number(high)?)
}

/// Refuses numbers that were plainly not meant as bytes, if this is a feature of bytes: fractions
/// that are all so small that rounding would keep little of them.
///
/// # Errors
/// [`Error::Invalid`], with the range that they lie in.
pub fn check_scale(spec: &FeatureSpec, values: impl IntoIterator<Item = f64>) -> Result<()> {
    let (mut low, mut high, mut fractional) = (f64::INFINITY, f64::NEG_INFINITY, false);
    for value in values.into_iter().filter(|value| value.is_finite()) {
        if spec.range.is_some() || value >= LEAST_BYTE_SCALE {
            return Ok(());
        }
        (low, high, fractional) = (low.min(value), high.max(value), fractional || value.fract() != 0.0);
    }
    require!(
        !fractional,
        "the values lie in {low:.3}..{high:.3}, but the feature {} has the range 0..255 and would round \
             them away; scale them, or give a new feature a range that holds them (--range)",
        spec.name
    );
    Ok(())
}

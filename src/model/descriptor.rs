//! The bytes that stand for a picture.

use serde::{Deserialize, Serialize};

use super::feature::is_successor_of;
use super::{FeatureSpec, Schema};
use crate::error::{Result, invalid, require};

/// For each feature by name, its nodes' vectors one after another, level by level.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Descriptor {
    /// Sorted by name, so that equal descriptors compare equal.
    features: Vec<(String, Vec<u8>)>,
}

impl Descriptor {
    /// A descriptor with no features yet.
    pub fn new() -> Descriptor {
        Descriptor::default()
    }

    /// Sets one feature's bytes. For floats, see [`FeatureSpec::quantise`].
    pub fn with(mut self, feature: &str, bytes: impl Into<Vec<u8>>) -> Descriptor {
        match self.features.binary_search_by(|(name, _)| name.as_str().cmp(feature)) {
            Ok(position) => self.features[position].1 = bytes.into(),
            Err(position) => {
                self.features.reserve_exact(1);
                self.features.insert(position, (feature.to_owned(), bytes.into()));
            }
        }
        self
    }

    /// One feature's bytes.
    pub fn get(&self, feature: &str) -> Option<&[u8]> {
        self.features().find(|(name, _)| *name == feature).map(|(_, bytes)| bytes)
    }

    /// Every feature's name and bytes.
    pub fn features(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.features.iter().map(|(name, bytes)| (name.as_str(), bytes.as_slice()))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.features.is_empty()
    }

    /// Whether it was computed while a feature was changing its levels.
    pub(crate) fn has_successor(&self) -> bool {
        self.features.windows(2).any(|pair| is_successor_of(&pair[1].0, &pair[0].0))
    }

    /// This, with those of another's features that it lacks.
    pub(crate) fn or(self, other: &Descriptor) -> Descriptor {
        let fill = |own: Descriptor, (name, bytes)| {
            if own.get(name).is_some() { own } else { own.with(name, bytes) }
        };
        other.features().fold(self, fill)
    }

    /// Only the features that fit a schema, which may have been altered since they were computed.
    pub(crate) fn fitted(&self, schema: &Schema) -> Descriptor {
        let bytes = |spec: &FeatureSpec| {
            let mut alike = self
                .features()
                .filter(|(name, _)| *name == spec.name() || is_successor_of(name, spec.name()));
            alike.find(|(_, bytes)| bytes.len() == spec.byte_len()).map(|(_, bytes)| bytes)
        };
        let fitting = schema.features().iter().filter_map(|spec| Some((spec.name(), bytes(spec)?)));
        fitting.fold(Descriptor::new(), |descriptor, (name, bytes)| descriptor.with(name, bytes))
    }

    /// One feature's bytes, which must be there and of the right length.
    pub(crate) fn bytes(&self, spec: &FeatureSpec) -> Result<&[u8]> {
        let name = spec.name();
        let bytes = self.get(name).ok_or_else(|| invalid!("the descriptor lacks the feature {name}"))?;
        require!(
            bytes.len() == spec.byte_len(),
            "the feature {name} takes {} nodes of {} values, {} in all, but the descriptor has {}",
            spec.nodes().count(),
            spec.dims(),
            spec.byte_len(),
            bytes.len()
        );
        Ok(bytes)
    }
}

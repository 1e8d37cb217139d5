//! A change of schema.
//!
//! A feature that changes its levels first gets a *successor* beside it, so that searches go on while
//! that is filled. The successor then takes its place and its name.

use super::{AttributeType, Builtin, Callbacks, FeatureSpec, Schema, callback_setters};
use crate::error::{Result, require};

/// What [`Database::alter`](crate::Database::alter) changes. With nothing, it completes what is missing.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Alteration {
    added: Vec<FeatureSpec>,
    dropped: Vec<String>,
    levels: Option<u8>,
    pub(crate) attributes: Vec<(String, AttributeType)>,
    pub(crate) force: bool,
    pub(crate) callbacks: Callbacks,
}

impl Alteration {
    /// No change yet.
    pub fn new() -> Alteration {
        Alteration::default()
    }

    /// Adds a feature, unless the schema has it already.
    pub fn add_feature(mut self, spec: FeatureSpec) -> Alteration {
        self.added.push(spec);
        self
    }

    /// Drops a feature and its vectors, before any is added.
    pub fn drop_feature(mut self, name: impl Into<String>) -> Alteration {
        self.dropped.push(name.into());
        self
    }

    /// Changes the number of levels. Built-in features that reach the last level go on doing so, and any
    /// feature loses the levels that go.
    pub fn levels(self, levels: u8) -> Alteration {
        Alteration { levels: Some(levels), ..self }
    }

    /// Declares an attribute, so that conditions can name it before any record has it.
    pub fn add_attribute(mut self, name: impl Into<String>, kind: AttributeType) -> Alteration {
        self.attributes.push((name.into(), kind));
        self
    }

    /// Whether to discard vectors that cannot be computed again.
    pub fn force(self, force: bool) -> Alteration {
        Alteration { force, ..self }
    }

    callback_setters!();

    /// The schema while it is under way. `since` marks the features that are new.
    pub(crate) fn begin(&self, old: &Schema, since: u64) -> Result<Schema> {
        let mut features = old.features().to_vec();
        for name in &self.dropped {
            match old.feature(name) {
                Ok(dropped) => features.retain(|spec| spec.stem() != dropped.stem()),
                // It may be the rest of an alteration that was stopped.
                Err(cause) if !self.added.is_empty() || self.levels.is_some() => tracing::warn!("{cause}"),
                Err(cause) => return Err(cause),
            }
        }
        let levels = self.levels.unwrap_or(old.final_levels());
        Schema::new(levels, [])?;
        if self.levels.is_some() {
            features = with_successors(features, old.levels(), levels, since)?;
        }
        for spec in &self.added {
            let spec = spec.clone().begun_at(since).settle(levels)?;
            match features.iter().rfind(|own| own.stem() == spec.name()).map(FeatureSpec::succeeded) {
                Some(own) => {
                    require!(own == spec, Schema: "the database has the feature {own}, not {spec}; have alter drop it first");
                }
                None => features.push(spec),
            }
        }
        require!(!features.is_empty(), Schema: "alter cannot drop a database's last feature; add another with it");
        let deepest = features.iter().map(|spec| spec.levels().end() + 1).fold(levels, u8::max);
        old.replaced(deepest, features)
    }
}

fn with_successors(all: Vec<FeatureSpec>, old: u8, levels: u8, since: u64) -> Result<Vec<FeatureSpec>> {
    let (successors, mut features): (Vec<_>, Vec<_>) = all.into_iter().partition(FeatureSpec::is_successor);
    for spec in features.clone() {
        let (first, last) = spec.levels().into_inner();
        let begun = successors.iter().find(|successor| successor.stem() == spec.name());
        let follows = Builtin::named(spec.name()).is_some() && (begun.is_some() || last + 1 == old);
        let wanted = if follows { levels - 1 } else { last.min(levels - 1) };
        require!(first <= wanted, Schema: "{spec} has no place in {levels} levels; have alter drop it");
        if wanted != last {
            let begun = begun.filter(|successor| *successor.levels().end() == wanted).cloned();
            features.push(begun.unwrap_or_else(|| spec.successor(wanted, since)));
        }
    }
    Ok(features)
}

impl Schema {
    /// The levels once its successors have taken over, each of which reaches the last.
    fn final_levels(&self) -> u8 {
        let successor = self.features().iter().find(|spec| spec.is_successor());
        successor.map_or(self.levels(), |spec| spec.levels().end() + 1)
    }

    /// The schema once its successors have taken over.
    pub(crate) fn succeeded(&self) -> Result<Schema> {
        let heir = |spec: &FeatureSpec| self.successor_of(spec).unwrap_or(spec).succeeded();
        let features = self.features().iter().filter(|spec| !spec.is_successor()).map(heir);
        self.replaced(self.final_levels(), features.collect())
    }

    pub(crate) fn successor_of(&self, spec: &FeatureSpec) -> Option<&FeatureSpec> {
        self.features().iter().find(|other| other.is_successor() && other.stem() == spec.name())
    }

    fn replaced(&self, levels: u8, features: Vec<FeatureSpec>) -> Result<Schema> {
        // What has shared a canvas must go on being computed from it, whichever feature needed its size.
        let sharing = self.features().iter().filter(|spec| spec.shared_canvas().is_some());
        let depth = sharing
            .filter(|spec| Builtin::named(spec.name()).is_some())
            .map(|spec| *spec.levels().end())
            .max();
        let pinned = |spec: FeatureSpec| match spec.shared_canvas() {
            Some(own) => spec.with_shared_canvas(own.max(depth.unwrap_or(0))),
            None => spec,
        };
        self.lines()
            .into_iter()
            .try_fold(Schema::new(levels, features.into_iter().map(pinned))?, Schema::with_lines)
    }
}

//! Shows each quadrant of a picture to each feature of a schema.

use std::fmt;
use std::sync::Arc;

use itertools::Itertools;
use xxhash_rust::xxh3::xxh3_64;

use super::feature::QUADRANT_SIDE;
use super::{Canvas, Feature, Picture};
use crate::error::{Result, require};
use crate::model::{Builtin, Descriptor, Entry, FeatureSpec, Key, Node, Rect, Schema};

const MAX_QUADRANT_SIDE: u32 = 256;
/// What three levels need. Shallower built-in features start from it too, so that one decoding serves them all.
const LEAST_SIDE: u32 = 4 * QUADRANT_SIDE;

/// Computes descriptors for a schema. It needs no database, and any number of threads may share it.
///
/// ```
/// use quipdb::{Describer, Picture, Schema};
///
/// let orange = Picture::from_pixels(1, 1, vec![255, 128, 0])?;
/// let descriptor = Describer::new(&Schema::default()).describe(&orange)?;
/// assert_eq!(descriptor.get("colour").unwrap()[..9], [255, 128, 0, 0, 0, 0, 128, 128, 128]);
/// # Ok::<(), quipdb::Error>(())
/// ```
#[derive(Clone)]
pub struct Describer {
    schema: Arc<Schema>,
    /// For each feature of the schema, what computes it; `None` for an external one.
    features: Arc<[Option<Arc<dyn Feature>>]>,
}

impl Describer {
    /// A describer of the schema's built-in features.
    pub fn new(schema: &Schema) -> Describer {
        let builtin = |spec: &FeatureSpec| Some(Arc::new(Builtin::named(spec.stem())?) as Arc<dyn Feature>);
        Describer {
            schema: Arc::new(schema.clone()),
            features: schema.features().iter().map(builtin).collect(),
        }
    }

    /// Also computes this feature of the caller's, at the levels that the schema gives it.
    ///
    /// # Errors
    /// [`Error::Invalid`](crate::Error::Invalid) if the schema has no feature of its name, length
    /// and range, if the name is a built-in one, or if its side is out of bounds.
    pub fn with_feature(self, feature: Arc<dyn Feature>) -> Result<Describer> {
        let (spec, side) = (feature.spec(), feature.side());
        let name = spec.name();
        require!(Builtin::named(name).is_none(), "the feature {name} is built in; give yours another name");
        let position = self.schema.position(name)?;
        let stored = &self.schema.features()[position];
        require!(
            spec.dims() == stored.dims()
                && spec.range() == stored.range()
                && stored.levels().all(|level| spec.levels().contains(&level)),
            "the feature {spec} does not fit the schema's {stored}"
        );
        require!(
            stored.symmetry().is_none_or(|symmetry| spec.symmetry() == Some(symmetry)),
            "the feature {name} does not have the symmetry that the schema states for it"
        );
        require!(
            (1..=MAX_QUADRANT_SIDE).contains(&side),
            "the feature {name} asks for a side of {side} pixels; 1 to {MAX_QUADRANT_SIDE} are allowed"
        );
        let mut features = self.features.to_vec();
        features[position] = Some(feature);
        Ok(Describer { features: features.into(), ..self })
    }

    /// The describer after an alteration, with those of the caller's features that still fit.
    pub(crate) fn for_schema(&self, schema: &Schema) -> Describer {
        let own = self.features.iter().flatten();
        own.fold(Describer::new(schema), |kept, feature| {
            kept.clone().with_feature(feature.clone()).unwrap_or(kept)
        })
    }

    /// Decodes the picture on this thread, and computes every feature that is built in or
    /// was given. Add external features with [`Descriptor::with`].
    ///
    /// # Errors
    /// [`Error::Unreadable`](crate::Error::Unreadable), [`Error::TooManyPixels`](crate::Error::TooManyPixels) or
    /// [`Error::Unsupported`](crate::Error::Unsupported) if the picture cannot be decoded.
    pub fn describe(&self, picture: &Picture) -> Result<Descriptor> {
        Ok(self.describe_canvases(&self.canvases(|side| picture.canvas(side))?))
    }

    /// The picture's descriptor, upright size and built-in attributes under a key, ready to insert.
    ///
    /// # Errors
    /// As [`describe`](Describer::describe).
    pub fn entry(&self, key: impl Into<Key>, picture: &Picture) -> Result<Entry> {
        let canvases = self.canvases(|side| picture.canvas(side))?;
        let mut entry = Entry::new(key, self.describe_canvases(&canvases));
        (entry.record.width, entry.record.height) = canvases[0].source_size();
        entry.record.metadata = picture.metadata();
        if let Some(metadata) = &mut entry.record.metadata {
            metadata.pixels = Some((canvases[0].side(), xxh3_64(canvases[0].pixels().as_flattened())));
        }
        Ok(entry)
    }

    /// The side of the canvas that a feature is computed from. Other features have no say in it, since
    /// another side would shift its bytes.
    fn side(&self, spec: &FeatureSpec, feature: &dyn Feature) -> u32 {
        let needed = |spec: &FeatureSpec, feature: &dyn Feature| feature.side() << spec.levels().end();
        let Some(level) = spec.shared_canvas() else {
            let least = if Builtin::named(spec.stem()).is_some() { LEAST_SIDE } else { 0 };
            return needed(spec, feature).max(least);
        };
        let sharing = self.computed().filter(|(other, _)| other.shared_canvas().is_some());
        let least = if level > 0 { QUADRANT_SIDE << level } else { 0 };
        sharing.map(|(spec, feature)| needed(spec, feature)).fold(least, u32::max)
    }

    /// That side for one of the schema's features, unless it is external.
    pub(crate) fn side_of(&self, name: &str) -> Option<u32> {
        self.computed().find(|(spec, _)| spec.name() == name).map(|(spec, feature)| self.side(spec, feature))
    }

    /// A canvas of each side that is needed, and at least one.
    pub(crate) fn canvases(&self, make: impl FnMut(u32) -> Result<Canvas>) -> Result<Vec<Canvas>> {
        let sides = self.computed().map(|(spec, feature)| self.side(spec, feature)).sorted().dedup();
        sides.pad_using(1, |_| LEAST_SIDE).map(make).collect()
    }

    /// Whether descriptors from this describer have the feature.
    pub(crate) fn computes(&self, name: &str) -> bool {
        self.computed().any(|(spec, _)| spec.name() == name)
    }

    /// The descriptor of what [`Describer::canvases`] gave.
    pub(crate) fn describe_canvases(&self, canvases: &[Canvas]) -> Descriptor {
        // Features mostly want the same sizes, so each size is averaged once from each canvas.
        let mut sizes = vec![Vec::<Canvas>::new(); canvases.len()];
        let mut descriptor = Descriptor::new();
        for (spec, feature) in self.computed() {
            let own = canvases.partition_point(|canvas| canvas.side() < self.side(spec, feature));
            let (canvas, sizes, mut bytes) = (&canvases[own], &mut sizes[own], vec![0; spec.byte_len()]);
            for level in spec.levels() {
                let side = feature.side() << level;
                let position = sizes.iter().position(|size| size.side() == side).unwrap_or_else(|| {
                    sizes.push(canvas.resized(Rect::WHOLE, side));
                    sizes.len() - 1
                });
                let vectors = bytes[spec.level_start(level)..].chunks_exact_mut(spec.dims());
                for (node, vector) in Node::all_at(level).zip(vectors) {
                    feature.describe(&sizes[position].quadrant(node), vector);
                }
            }
            descriptor = descriptor.with(spec.name(), bytes);
        }
        descriptor
    }

    fn computed(&self) -> impl Iterator<Item = (&FeatureSpec, &dyn Feature)> {
        let features = self.schema.features().iter().zip(&*self.features);
        features.filter_map(|(spec, feature)| Some((spec, feature.as_deref()?)))
    }
}

impl fmt::Debug for Describer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let computes: Vec<_> = self.computed().map(|(spec, _)| spec.name()).collect();
        f.debug_struct("Describer").field("computes", &computes).finish_non_exhaustive()
    }
}

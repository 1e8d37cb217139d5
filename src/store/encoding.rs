//! Schemas, records and failures as files hold them. These types are the format, so the public ones
//! are free to change. Whatever may gain kinds is an enum, to which they can be appended.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::codec;
use crate::error::Error;
use crate::model::{
    Attribute, AttributeType, Catalogue, Component, Failure, FeatureSpec, FileStamp, Metadata, Node, Record,
    Schema, Symmetry, time,
};

#[derive(Serialize, Deserialize)]
pub(super) struct StoredSchema {
    pub levels: u8,
    pub features: Vec<StoredFeature>,
    pub lines: Option<usize>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct StoredFeature {
    pub name: String,
    pub dims: usize,
    pub levels: (u8, u8),
    pub traits: Vec<Trait>,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Trait {
    Range(f64, f64),
    Symmetry(StoredSymmetry),
    SharedCanvas(u8),
    Since(u64),
}

/// For a mirror and for a quarter turn, whether each component is negated, and its source.
pub(super) type StoredSymmetry = [Vec<(bool, usize)>; 2];

impl From<&Schema> for StoredSchema {
    fn from(schema: &Schema) -> StoredSchema {
        let component = |component: &Component| match *component {
            Component::Same(from) => (false, from),
            Component::Negated(from) => (true, from),
        };
        let symmetry = |Symmetry { mirror, rotate90 }: &Symmetry| {
            Trait::Symmetry([mirror, rotate90].map(|step| step.iter().map(component).collect()))
        };
        let feature = |spec: &FeatureSpec| {
            let traits = [
                spec.range().map(|range| Trait::Range(*range.start(), *range.end())),
                spec.symmetry().map(symmetry),
                spec.shared_canvas().map(Trait::SharedCanvas),
                (spec.since() > 0).then_some(Trait::Since(spec.since())),
            ];
            StoredFeature {
                name: spec.name().to_owned(),
                dims: spec.dims(),
                levels: spec.levels().into_inner(),
                traits: traits.into_iter().flatten().collect(),
            }
        };
        let features = schema.features().iter().map(feature).collect();
        StoredSchema { levels: schema.levels(), features, lines: schema.lines() }
    }
}

impl TryFrom<StoredSchema> for Schema {
    type Error = Error;

    fn try_from(stored: StoredSchema) -> Result<Schema, Error> {
        let component =
            |(negated, from)| if negated { Component::Negated(from) } else { Component::Same(from) };
        let with = |spec: FeatureSpec, stored: Trait| match stored {
            Trait::Range(low, high) => spec.with_range(low..=high),
            Trait::SharedCanvas(level) => spec.with_shared_canvas(level.min(Node::MAX_LEVELS - 1)),
            Trait::Since(commit) => spec.begun_at(commit),
            Trait::Symmetry(steps) => {
                let [mirror, rotate90] = steps.map(|step| step.into_iter().map(component).collect());
                spec.with_symmetry(Symmetry { mirror, rotate90 })
            }
        };
        let features = stored.features.into_iter().map(|StoredFeature { name, dims, levels, traits }| {
            traits.into_iter().fold(FeatureSpec::new(name, dims).with_levels(levels.0..=levels.1), with)
        });
        stored.lines.into_iter().try_fold(Schema::new(stored.levels, features)?, Schema::with_lines)
    }
}

/// For `#[serde(with)]`.
pub(super) mod schema {
    use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

    use super::{Schema, StoredSchema};

    pub fn serialize<S: Serializer>(schema: &Schema, serializer: S) -> Result<S::Ok, S::Error> {
        StoredSchema::from(schema).serialize(serializer)
    }

    pub fn deserialize<'a, D: Deserializer<'a>>(deserializer: D) -> Result<Schema, D::Error> {
        StoredSchema::deserialize(deserializer)?.try_into().map_err(de::Error::custom)
    }
}

/// For `#[serde(with)]`.
pub(super) mod catalogue {
    use serde::{Deserialize, Deserializer, Serializer, de};

    use super::{AttributeType, Catalogue};

    pub fn serialize<S: Serializer>(catalogue: &Catalogue, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(catalogue.0.iter().map(|(name, kind)| (name, *kind as u8)))
    }

    pub fn deserialize<'a, D: Deserializer<'a>>(deserializer: D) -> Result<Catalogue, D::Error> {
        let typed = |(name, kind): (String, u8)| Some((name, *AttributeType::ALL.get(usize::from(kind))?));
        let names = Vec::deserialize(deserializer)?.into_iter().map(typed).collect::<Option<_>>();
        names.map(Catalogue).ok_or_else(|| de::Error::custom("an attribute's type is unknown"))
    }
}

/// A schema in a form to send to another process, with what its text leaves out.
pub fn schema_to_bytes(schema: &Schema) -> Vec<u8> {
    codec::encode(&StoredSchema::from(schema))
}

/// The reverse of [`schema_to_bytes`].
///
/// # Errors
/// [`Error::Invalid`] for any other bytes.
pub fn schema_from_bytes(bytes: &[u8]) -> Result<Schema, Error> {
    codec::decode::<StoredSchema>(bytes).map_err(Error::Invalid)?.try_into()
}

/// Length, times of modification and change, device, inode and digest.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Stamp(u64, i64, i64, u64, u64, [u8; 16]);

impl From<FileStamp> for Stamp {
    fn from(FileStamp { bytes, modified_ns, changed_ns, device, inode, digest }: FileStamp) -> Stamp {
        Stamp(bytes, modified_ns, changed_ns, device, inode, digest)
    }
}

impl From<Stamp> for FileStamp {
    fn from(Stamp(bytes, modified_ns, changed_ns, device, inode, digest): Stamp) -> FileStamp {
        FileStamp { bytes, modified_ns, changed_ns, device, inode, digest }
    }
}

/// What a record may have after its key.
#[derive(Serialize, Deserialize)]
enum Field<'a> {
    Size(u32, u32),
    Value(#[serde(borrow, with = "serde_bytes")] &'a [u8]),
    File(Stamp),
    Digest([u8; 16]),
    /// Length, format, times of modification and capture, camera, and the canvas's side and hash.
    Metadata(u64, &'a str, Option<i64>, Option<i64>, Option<&'a str>, Option<(u32, u64)>),
    Attribute(&'a str, #[serde(borrow)] StoredAttribute<'a>),
}

#[derive(Serialize, Deserialize)]
enum StoredAttribute<'a> {
    Integer(i64),
    Float(f64),
    Text(&'a str),
    Boolean(bool),
    Time(i64),
    Tags(Cow<'a, [String]>),
}

pub(crate) fn encode_fields(out: &mut Vec<u8>, record: &Record) {
    let Record { key: _, width, height, ref value, ref attributes, file, digest, ref metadata } = *record;
    let fields = [
        ((width, height) != (0, 0)).then_some(Field::Size(width, height)),
        value.as_deref().map(Field::Value),
        file.map(|file| Field::File(file.into())),
        digest.map(Field::Digest),
        metadata.as_deref().map(|Metadata { bytes, format, modified, taken, camera, pixels }| {
            Field::Metadata(*bytes, format, *modified, *taken, camera.as_deref(), *pixels)
        }),
    ];
    let attributes = attributes.iter().map(|(name, value)| {
        let stored = match value {
            Attribute::Integer(number) => StoredAttribute::Integer(*number),
            Attribute::Float(number) => StoredAttribute::Float(*number),
            Attribute::Text(text) => StoredAttribute::Text(text),
            Attribute::Boolean(truth) => StoredAttribute::Boolean(*truth),
            Attribute::Time(time) => StoredAttribute::Time(time.as_microsecond()),
            Attribute::Tags(tags) => StoredAttribute::Tags(tags.into()),
        };
        Field::Attribute(name, stored)
    });
    codec::encode_into(out, &fields.into_iter().flatten().chain(attributes).collect::<Vec<_>>());
}

pub(crate) fn decode_record(key: &[u8], fields: &[u8]) -> Result<Record, String> {
    let mut record = Record { key: key.into(), ..Record::default() };
    for field in codec::decode::<Vec<Field>>(fields)? {
        match field {
            Field::Size(width, height) => (record.width, record.height) = (width, height),
            Field::Value(value) => record.value = Some(value.to_vec()),
            Field::File(stamp) => record.file = Some(stamp.into()),
            Field::Digest(digest) => record.digest = Some(digest),
            Field::Metadata(bytes, format, modified, taken, camera, pixels) => {
                let (format, camera) = (format.to_owned(), camera.map(str::to_owned));
                record.metadata = Some(Box::new(Metadata { bytes, format, modified, taken, camera, pixels }));
            }
            Field::Attribute(name, stored) => {
                let value = match stored {
                    StoredAttribute::Integer(number) => number.into(),
                    StoredAttribute::Float(number) => number.into(),
                    StoredAttribute::Text(text) => text.into(),
                    StoredAttribute::Boolean(truth) => truth.into(),
                    StoredAttribute::Time(microseconds) => time::of_microseconds(microseconds).into(),
                    StoredAttribute::Tags(tags) => tags.into_owned().into(),
                };
                record.attributes.set(name, Some(value));
            }
        }
    }
    Ok(record)
}

/// A change to the list of failed files: `None` takes the key off it.
#[derive(Serialize, Deserialize)]
pub(super) struct FailureChange(#[serde(with = "serde_bytes")] pub Vec<u8>, Option<(Stamp, String)>);

impl FailureChange {
    pub fn new(key: &[u8], failure: Option<&Failure>) -> FailureChange {
        FailureChange(key.to_vec(), failure.map(|failure| (failure.file.into(), failure.problem.clone())))
    }

    pub fn failure(&self) -> Option<Failure> {
        self.1.clone().map(|(stamp, problem)| Failure { file: stamp.into(), problem })
    }
}

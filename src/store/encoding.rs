//! Schemas, records and failures as files hold them. These types are the format, so the public ones
//! are free to change. Whatever may gain kinds is an enum, to which they can be appended.

use serde::{Deserialize, Serialize};

use super::codec;
use crate::error::Error;
use crate::model::{Component, Failure, FeatureSpec, FileStamp, Record, Schema, Symmetry};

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
    SharedCanvas,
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
                spec.shares_canvas().then_some(Trait::SharedCanvas),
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
            Trait::SharedCanvas => spec.with_shared_canvas(),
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
}

pub(super) fn encode_fields(out: &mut Vec<u8>, record: &Record) {
    let Record { key: _, width, height, ref value, file, digest } = *record;
    let fields = [
        ((width, height) != (0, 0)).then_some(Field::Size(width, height)),
        value.as_deref().map(Field::Value),
        file.map(|file| Field::File(file.into())),
        digest.map(Field::Digest),
    ];
    codec::encode_into(out, &fields.iter().flatten().collect::<Vec<_>>());
}

pub(super) fn decode_record(key: &[u8], fields: &[u8]) -> Result<Record, String> {
    let mut record = Record { key: key.into(), ..Record::default() };
    for field in codec::decode::<Vec<Field>>(fields)? {
        match field {
            Field::Size(width, height) => (record.width, record.height) = (width, height),
            Field::Value(value) => record.value = Some(value.to_vec()),
            Field::File(stamp) => record.file = Some(stamp.into()),
            Field::Digest(digest) => record.digest = Some(digest),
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

//! Reading a plan, as people and tools leave it.

use std::fmt;

use encoding_rs::{Encoding, UTF_8};
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, MapAccess, SeqAccess, Unexpected, Visitor};
use serde::{Deserialize, Deserializer};

use super::disk::Digest;
use crate::copies::Group;
use crate::error::{Result, invalid};
use crate::model::Key;

/// Which files are spare because of which keepers, and what each of them must hold.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct CleanPlan {
    pub(crate) groups: Vec<PlannedGroup>,
}

impl CleanPlan {
    /// Reads groups as `quipdb dups --json` prints them: one after another, in an array, or as
    /// `{"groups": [...]}`. The text is UTF-8 or, with a byte-order mark, UTF-16. Unknown fields are ignored.
    ///
    /// # Errors
    /// [`Error::Malformed`](crate::Error::Malformed), with the line, if any of it is malformed.
    pub fn from_json(json: impl AsRef<[u8]>) -> Result<CleanPlan> {
        let json = json.as_ref();
        let (encoding, mark) = Encoding::for_bom(json).unwrap_or((UTF_8, 0));
        let (text, replaced) = encoding.decode_without_bom_handling(&json[mark..]);
        if let Some(fault) = text.find(|c| c == '\0' || replaced && c == char::REPLACEMENT_CHARACTER) {
            let line = text[..fault].matches('\n').count() + 1;
            return Err(invalid!(
                Malformed: "the plan is not {} text at line {line}; save it as UTF-8",
                encoding.name()
            ));
        }
        let mut groups = Vec::new();
        for value in serde_json::Deserializer::from_str(&text).into_iter() {
            let Groups(more) = value.map_err(|cause| {
                invalid!(
                    Malformed: "the plan is malformed: {cause}; mend it, or make a new one with `quipdb dups --json`"
                )
            })?;
            groups.extend(more);
        }
        Ok(CleanPlan { groups })
    }

    /// The plan that moves every copy in these groups.
    ///
    /// # Errors
    /// [`Error::Invalid`](crate::Error::Invalid) if a key has been emptied.
    pub fn from_groups(groups: &[Group]) -> Result<CleanPlan> {
        CleanPlan::from_json(serde_json::to_vec(groups).map_err(|cause| invalid!("{cause}"))?)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "Fields")]
pub(crate) struct PlannedGroup {
    pub keeper: PlannedFile,
    pub copies: Vec<PlannedFile>,
    pub not_copies: Vec<PlannedFile>,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(expecting = "an object with a `key` and a `digest`")]
pub(crate) struct PlannedFile {
    #[serde(deserialize_with = "key")]
    pub key: Key,
    /// A record without a file has none.
    #[serde(default, deserialize_with = "digest")]
    pub digest: Option<Digest>,
}

/// A group, or the server's answer around some.
#[derive(Deserialize)]
#[serde(expecting = "a group")]
struct Fields {
    #[serde(default, deserialize_with = "some_key")]
    keep: Option<Key>,
    #[serde(default, deserialize_with = "digest")]
    digest: Option<Digest>,
    copies: Option<Vec<PlannedFile>>,
    not_copies: Option<Vec<PlannedFile>>,
    groups: Option<Vec<PlannedGroup>>,
}

impl TryFrom<Fields> for PlannedGroup {
    type Error = &'static str;

    fn try_from(fields: Fields) -> Result<PlannedGroup, Self::Error> {
        Ok(PlannedGroup {
            keeper: PlannedFile { key: fields.keep.ok_or("a group lacks `keep`")?, digest: fields.digest },
            copies: fields.copies.unwrap_or_default(),
            not_copies: fields.not_copies.unwrap_or_default(),
        })
    }
}

fn key<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Key, D::Error> {
    let key = Key::from_text(String::deserialize(deserializer)?);
    key.check().map_err(de::Error::custom)?;
    Ok(key)
}

fn some_key<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Key>, D::Error> {
    key(deserializer).map(Some)
}

fn digest<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Digest>, D::Error> {
    let Some(hex) = Option::<String>::deserialize(deserializer)? else { return Ok(None) };
    match u128::from_str_radix(&hex, 16) {
        Ok(number) if hex.len() == 32 && !hex.starts_with('+') => Ok(Some(number.to_le_bytes())),
        _ => Err(de::Error::invalid_value(Unexpected::Str(&hex), &"a digest of 32 hexadecimal digits")),
    }
}

/// One of a plan's top-level values. An untagged enum would lose the line of an error.
struct Groups(Vec<PlannedGroup>);

impl<'de> Deserialize<'de> for Groups {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Groups, D::Error> {
        deserializer.deserialize_any(GroupsVisitor).map(Groups)
    }
}

struct GroupsVisitor;

impl<'de> Visitor<'de> for GroupsVisitor {
    type Value = Vec<PlannedGroup>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a group or an array of groups")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, array: A) -> Result<Self::Value, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(array))
    }

    fn visit_map<A: MapAccess<'de>>(self, object: A) -> Result<Self::Value, A::Error> {
        match Fields::deserialize(MapAccessDeserializer::new(object))? {
            Fields { keep: None, groups: Some(groups), .. } => Ok(groups),
            fields => Ok(vec![fields.try_into().map_err(de::Error::custom)?]),
        }
    }
}

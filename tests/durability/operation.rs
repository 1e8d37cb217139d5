//! Each kind of change, as a database or a transaction makes it and as a map does.

use fastrand::Rng;
use quipdb::{Attribute, Database, Entry, Error, Key, Prefix, Result, Schema, Transaction};

use crate::fixture::Model;
use crate::support::{entry, stamp};

/// Neighbours in key order that a careless prefix would confuse.
const FOLDERS: [&str; 6] = ["a", "a-raw", "a/a", "a0", "b", "b/c"];

/// A prefix's text, and whether it matches whole names.
#[derive(Clone, Debug)]
pub struct Stem(String, bool);

impl Stem {
    fn prefix(&self) -> Prefix {
        if self.1 { Prefix::path(self.0.as_str()) } else { Prefix::bytes(self.0.as_str()) }.unwrap()
    }

    /// Worked out without the prefix.
    fn keys(&self, model: &Model) -> Vec<Key> {
        let covered = |key: &&Key| {
            let rest = key.as_bytes().strip_prefix(self.0.as_bytes());
            rest.is_some_and(|rest| !self.1 || rest.is_empty() || rest[0] == b'/')
        };
        model.keys().filter(covered).cloned().collect()
    }
}

#[derive(Clone, Debug)]
pub enum Operation {
    Insert(Entry),
    Remove(Key),
    SetValue(Key, Option<Vec<u8>>),
    SetAttribute(Key, Option<Attribute>),
    Rename(Key, Key),
    RemovePrefix(Stem),
    RenamePrefix(Stem, Stem),
}

/// How many records an operation touched, or `None` if it was refused because a key is taken.
pub type Outcome = Option<usize>;

macro_rules! perform {
    ($operation:expr, $target:expr) => {
        outcome(match $operation {
            Operation::Insert(entry) => $target.insert(entry.clone()).map(|()| 1),
            Operation::Remove(key) => $target.remove(key).map(usize::from),
            Operation::SetValue(key, value) => $target.set_value(key, value.clone()).map(usize::from),
            Operation::SetAttribute(key, value) => {
                $target.set_attributes(key, [("n", value.clone())]).map(usize::from)
            }
            Operation::Rename(old, new) => $target.rename(old, new).map(usize::from),
            Operation::RemovePrefix(stem) => $target.remove_prefix(&stem.prefix()),
            Operation::RenamePrefix(old, new) => $target.rename_prefix(&old.prefix(), &new.prefix()),
        })
    };
}

pub fn outcome<T>(result: Result<T>) -> Option<T> {
    (!matches!(result, Err(Error::KeyTaken(_)))).then(|| result.unwrap())
}

impl Operation {
    pub fn on_database(&self, db: &Database) -> Outcome {
        perform!(self, db)
    }

    pub fn on_transaction(&self, transaction: &mut Transaction) -> Outcome {
        perform!(self, transaction)
    }

    pub fn on_model(&self, model: &mut Model) -> Outcome {
        match self {
            Operation::Insert(entry) => {
                model.insert(entry.record.key.clone(), entry.clone());
                Some(1)
            }
            Operation::Remove(key) => Some(model.remove(key).iter().count()),
            Operation::SetValue(key, value) => {
                Some(model.get_mut(key).map(|entry| entry.record.value = value.clone()).iter().count())
            }
            Operation::SetAttribute(key, value) => Some(
                model
                    .get_mut(key)
                    .map(|entry| entry.record.attributes.set("n", value.clone()))
                    .iter()
                    .count(),
            ),
            Operation::Rename(old, new) => rename(model, vec![(old.clone(), new.clone())]),
            Operation::RemovePrefix(stem) => {
                Some(stem.keys(model).iter().filter_map(|key| model.remove(key)).count())
            }
            Operation::RenamePrefix(old, new) => {
                let renamed = |key: &Key| [new.0.as_bytes(), &key.as_bytes()[old.0.len()..]].concat().into();
                rename(model, old.keys(model).iter().map(|key| (key.clone(), renamed(key))).collect())
            }
        }
    }
}

/// It is refused whole if any new key stays taken.
fn rename(model: &mut Model, moves: Vec<(Key, Key)>) -> Outcome {
    let mut after = model.clone();
    let entries: Vec<_> = moves.iter().filter_map(|(old, new)| Some((after.remove(old)?, new))).collect();
    let count = entries.iter().all(|(_, new)| !after.contains_key(*new)).then_some(entries.len())?;
    for (mut entry, new) in entries {
        entry.record.key = new.clone();
        after.insert(new.clone(), entry);
    }
    *model = after;
    Some(count)
}

/// Makes up operations on this many names in each folder.
pub struct Dice {
    pub rng: Rng,
    pub names: u32,
}

impl Dice {
    pub fn folder(&mut self) -> &'static str {
        FOLDERS[self.rng.usize(..FOLDERS.len())]
    }

    fn any_key(&mut self) -> Key {
        let folder = self.folder();
        if self.rng.u8(..100) == 0 {
            folder.into()
        } else {
            format!("{folder}/{}", self.rng.u32(..self.names)).into()
        }
    }

    /// One that exists, half of the time.
    pub fn key(&mut self, model: &Model) -> Key {
        let known = model.keys().nth(self.rng.usize(..=2 * model.len())).cloned();
        known.unwrap_or_else(|| self.any_key())
    }

    fn value(&mut self) -> Option<Vec<u8>> {
        let len = if self.rng.u8(..200) == 0 { 20_000 } else { self.rng.usize(..6) };
        self.rng.bool().then(|| vec![self.rng.u8(..); len])
    }

    pub fn entry(&mut self, schema: &Schema) -> Entry {
        let key = self.any_key();
        let mut entry = entry(&mut self.rng, schema, key);
        let record = &mut entry.record;
        (record.width, record.height, record.value) = (self.rng.u32(..), self.rng.u32(..9), self.value());
        record.file = self.rng.bool().then(|| stamp(0, [self.rng.i64(..), 0], [0; 2], [0; 16]));
        entry
    }

    fn stem(&mut self) -> Stem {
        let folder = self.folder();
        let text = if self.rng.u8(..12) == 0 {
            folder.to_owned()
        } else {
            format!("{folder}/{}", self.rng.u8(..40))
        };
        Stem(text, self.rng.bool())
    }

    pub fn operation(&mut self, schema: &Schema, model: &Model) -> Operation {
        let key = self.key(model);
        match self.rng.u8(..100) {
            0..60 => Operation::Insert(self.entry(schema)),
            60..78 => Operation::Remove(key),
            78..83 => Operation::SetValue(key, self.value()),
            83..88 => Operation::SetAttribute(key, self.rng.bool().then(|| self.rng.i64(..).into())),
            88..94 => Operation::Rename(key, self.any_key()),
            94..97 => Operation::RemovePrefix(self.stem()),
            _ => Operation::RenamePrefix(self.stem(), self.stem()),
        }
    }
}

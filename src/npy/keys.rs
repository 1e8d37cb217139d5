//! The keys of an array's rows.

use std::borrow::Cow;
use std::fmt;
use std::path::Path;

use bstr::ByteSlice;
use itertools::Itertools;
use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64;

use super::contents::Contents;
use crate::error::{Result, invalid, require};
use crate::model::Key;
use crate::paths::list::{LINE_ENDS, decode};

/// A key as a line that [`KeyList::open`] reads back.
pub(super) fn line(key: &Key) -> String {
    let bytes = key.as_bytes();
    if bytes.trim_ascii().len() == bytes.len() {
        key.to_string()
    } else {
        format!("$'{}'", bytes.escape_bytes())
    }
}

/// The keys of an array's rows. Collect it from keys, or open a file of them.
pub struct KeyList {
    len: usize,
    key: Box<dyn Fn(usize) -> Key + Send + Sync>,
}

impl KeyList {
    /// Opens a file with one key on each line, in UTF-8 or, with a byte-order mark, UTF-16.
    ///
    /// Blank lines, and white space around a key, are left out. A key may be in the quotes of
    /// [`Key::from_text`]. The text is held in memory, with 8 more bytes for each key.
    ///
    /// # Errors
    /// [`Error::Io`](crate::Error::Io), or [`Error::Malformed`](crate::Error::Malformed) if it is not text.
    pub fn open(path: impl AsRef<Path>) -> Result<KeyList> {
        let path = path.as_ref();
        let mut file = Contents::open(path)?.into_bytes()?;
        let mut start = 0;
        match decode(&file) {
            Cow::Borrowed(text) => start = file.len() - text.len(),
            Cow::Owned(text) => file = text,
        }
        let text = &file[start..];
        require!(
            !text.contains(&0),
            Malformed: "{path:?} is not a list of keys: it has NUL bytes; save it as UTF-8 text"
        );
        let mut starts = Vec::new();
        for line in text.split(|byte| LINE_ENDS.contains(byte)) {
            if !line.trim_ascii().is_empty() {
                starts.push(start);
            }
            start += line.len() + 1;
        }
        let len = starts.len();
        let key = move |position: usize| {
            let rest = &file[starts[position]..];
            Key::from_text(rest[..rest.find_byteset(LINE_ENDS).unwrap_or(rest.len())].trim_ascii())
        };
        Ok(KeyList { len, key: Box::new(key) })
    }

    /// The keys, in their order.
    pub fn iter(&self) -> impl Iterator<Item = Key> {
        (0..self.len).map(&self.key)
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn get(&self, position: usize) -> Key {
        (self.key)(position)
    }

    /// Refuses all but one valid key of its own for each of `rows`.
    pub(super) fn check(&self, rows: usize) -> Result<()> {
        require!(self.len == rows, "there are {} keys for {rows} rows", self.len);
        let named = |row: usize| self.get(row).check().map_err(|cause| invalid!("row {row}: {cause}")).err();
        (0..rows).into_par_iter().find_map_first(named).map_or(Ok(()), Err)?;
        let mut hashes: Vec<_> =
            (0..rows).into_par_iter().map(|row| (xxh3_64(self.get(row).as_bytes()), row)).collect();
        hashes.par_sort_unstable();
        for alike in hashes.chunk_by(|a, b| a.0 == b.0).filter(|alike| alike.len() > 1) {
            for [&(_, first), &(_, second)] in alike.iter().array_combinations() {
                let key = self.get(first);
                require!(
                    key != self.get(second),
                    "the key {key} is given twice, for rows {first} and {second}"
                );
            }
        }
        Ok(())
    }
}

impl<K: Into<Key>> FromIterator<K> for KeyList {
    fn from_iter<I: IntoIterator<Item = K>>(keys: I) -> KeyList {
        let keys: Vec<Key> = keys.into_iter().map(Into::into).collect();
        KeyList { len: keys.len(), key: Box::new(move |position| keys[position].clone()) }
    }
}

impl fmt::Debug for KeyList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "KeyList({} keys)", self.len)
    }
}

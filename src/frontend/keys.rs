//! From keys and prefixes as people type them to those of records.

use crate::database::{Database, Snapshot, Transaction};
use crate::error::{Result, require};
use crate::model::{Key, Prefix};
use crate::paths::as_path;

/// What decides the meaning of a typed prefix. For a writer, its uncommitted changes count.
pub trait Keys {
    /// Whether any key is under a prefix.
    ///
    /// # Errors
    /// [`Error::Damaged`](crate::Error::Damaged).
    fn has_any(&self, prefix: &Prefix) -> Result<bool>;
}

impl Keys for Snapshot {
    fn has_any(&self, prefix: &Prefix) -> Result<bool> {
        Ok(self.list(Some(prefix)).next().transpose()?.is_some())
    }
}

impl Keys for Database {
    fn has_any(&self, prefix: &Prefix) -> Result<bool> {
        self.peek(|draft| Ok(!draft.keys(prefix)?.is_empty()))
    }
}

impl Keys for Transaction {
    fn has_any(&self, prefix: &Prefix) -> Result<bool> {
        Ok(!self.draft.keys(prefix)?.is_empty())
    }
}

/// The ways to read a typed prefix.
#[derive(Clone, Copy)]
enum Sense {
    Components,
    File,
    Bytes,
}

impl Sense {
    fn prefix(self, typed: &Key) -> Result<Prefix> {
        match self {
            Sense::Components => Prefix::path(typed),
            Sense::File => Prefix::path(Key::of_file(typed.to_path())?),
            Sense::Bytes => Prefix::bytes(typed),
        }
    }
}

/// The key that someone means by this text, which may be in the quotes of [`Key::from_text`]:
/// the text itself if a record has that key, or else the path resolved as [`Key::of_file`] does.
/// If neither has a record, it is the text.
///
/// # Errors
/// [`Error::Invalid`](crate::Error::Invalid) if the text is empty, and [`Error::Damaged`](crate::Error::Damaged).
pub fn resolve_key(snapshot: &Snapshot, text: impl AsRef<[u8]>) -> Result<Key> {
    let typed = Key::from_text(text);
    typed.check()?;
    if snapshot.record(&typed)?.is_some() {
        return Ok(typed);
    }
    let file = Key::of_file(typed.to_path())?;
    Ok(if snapshot.record(&file)?.is_some() { file } else { typed })
}

/// The prefix that someone means by this text: the text itself if there are keys under it, or
/// else the resolved path. Either matches whole components. Text that is not an absolute path and
/// ends in a colon, such as `user7:`, matches all keys that start with it.
///
/// # Errors
/// [`Error::Invalid`](crate::Error::Invalid) if the text is empty, and [`Error::Damaged`](crate::Error::Damaged).
pub fn resolve_prefix(keys: &impl Keys, text: impl AsRef<[u8]>) -> Result<Prefix> {
    let typed = Key::from_text(text);
    sense(keys, &typed)?.prefix(&typed)
}

/// The two prefixes for [`Database::rename_prefix`](crate::Database::rename_prefix). The old one
/// is read as [`resolve_prefix`] does, and the new one is a resolved path if that is.
///
/// # Errors
/// As [`resolve_prefix`].
pub fn resolve_rename(
    keys: &impl Keys,
    old: impl AsRef<[u8]>,
    new: impl AsRef<[u8]>,
) -> Result<(Prefix, Prefix)> {
    let (old, new) = (Key::from_text(old), Key::from_text(new));
    require!(!new.as_bytes().is_empty(), "the new prefix is empty");
    let sense = sense(keys, &old)?;
    let new_sense = if as_path(&old).has_root() { Sense::File } else { sense };
    Ok((sense.prefix(&old)?, new_sense.prefix(&new)?))
}

fn sense(keys: &impl Keys, typed: &Key) -> Result<Sense> {
    // Only a colon, which no folder's name ends in by habit: once `set1` or `trip (2)` is empty, it
    // must not come to mean `set10` or `trip (2) raw`.
    if typed.as_bytes().ends_with(b":") && !as_path(typed).is_absolute() {
        return Ok(Sense::Bytes);
    }
    for sense in [Sense::Components, Sense::File] {
        if keys.has_any(&sense.prefix(typed)?)? {
            return Ok(sense);
        }
    }
    Ok(Sense::File)
}

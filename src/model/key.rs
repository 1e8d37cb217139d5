//! Keys, and prefixes of them.

use std::fmt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use serde::{Serialize, Serializer};

use super::system;
use super::text::{self, Medium};
use crate::error::{Result, require};

const MAX_KEY_BYTES: usize = 4096;

/// The name of a record: 1 to 4,096 bytes. For a file, it is the resolved absolute path, with `/`
/// between its names on every system.
///
/// A key that is not UTF-8 displays and serialises in a shell's `$'...'` quotes. One with control
/// characters displays that way too. [`Key::from_text`] reads both back.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key(Vec<u8>);

impl Key {
    /// The key that this text displays or serialises.
    pub fn from_text(text: impl AsRef<[u8]>) -> Key {
        Key(text::unquote(text.as_ref()))
    }

    /// The key itself.
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    /// The key as a path. Only a record with a [`FileStamp`](crate::FileStamp) stands for a file.
    pub fn to_path(&self) -> PathBuf {
        system::path_of(&self.0)
    }

    pub(crate) fn check(&self) -> Result<()> {
        let len = self.0.len();
        require!((1..=MAX_KEY_BYTES).contains(&len), "a key is 1 to {MAX_KEY_BYTES} bytes, not {len}");
        Ok(())
    }
}

macro_rules! key_from {
    ($($source:ty => $convert:expr),+ $(,)?) => {$(
        impl From<$source> for Key {
            fn from(source: $source) -> Key {
                Key($convert(source))
            }
        }
    )+};
}

key_from! {
    Vec<u8> => std::convert::identity,
    &[u8] => <[u8]>::to_vec,
    String => String::into_bytes,
    &str => Vec::from,
    &Key => |key: &Key| key.0.clone(),
    &Path => |path: &Path| system::key_of(path.to_owned()),
    PathBuf => system::key_of,
}

impl AsRef<[u8]> for Key {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl std::borrow::Borrow<[u8]> for Key {
    fn borrow(&self) -> &[u8] {
        &self.0
    }
}

impl PartialEq<&str> for Key {
    fn eq(&self, text: &&str) -> bool {
        self.0 == text.as_bytes()
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&text::quote(&self.0, Medium::Line))
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.as_bstr().fmt(f)
    }
}

impl Serialize for Key {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&text::quote(&self.0, Medium::Data))
    }
}

/// A set of keys that start alike.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Prefix {
    /// A path's own key, which its separator-ended `start` does not cover.
    exact: Option<Vec<u8>>,
    start: Vec<u8>,
}

impl Prefix {
    /// Every key that starts with these bytes.
    ///
    /// # Errors
    /// [`Error::Invalid`](crate::Error::Invalid) if there are none, since that would cover every key.
    pub fn bytes(start: impl Into<Key>) -> Result<Prefix> {
        let Key(start) = start.into();
        require!(!start.is_empty(), "the prefix is empty");
        Ok(Prefix { exact: None, start })
    }

    /// This path and all below it: `/p/2020` covers `/p/2020/a.jpg` but not `/p/2020-raw`.
    ///
    /// # Errors
    /// [`Error::Invalid`](crate::Error::Invalid) if the path is empty.
    pub fn path(path: impl Into<Key>) -> Result<Prefix> {
        let path = Prefix::bytes(path)?.start;
        let stem = path.trim_end_with(|c| c == '/');
        Ok(Prefix { exact: Some(stem.to_vec()), start: [stem, b"/"].concat() })
    }

    /// Whether the key is in the set.
    pub fn covers(&self, key: impl AsRef<[u8]>) -> bool {
        key.as_ref().starts_with(&self.start) || self.exact.as_deref() == Some(key.as_ref())
    }

    /// The bytes that every covered key starts with.
    pub(crate) fn stem(&self) -> &[u8] {
        self.exact.as_deref().unwrap_or(&self.start)
    }

    /// The covered keys are the first of these, and those that start with the second.
    pub(crate) fn parts(&self) -> (Option<&[u8]>, &[u8]) {
        (self.exact.as_deref(), &self.start)
    }
}

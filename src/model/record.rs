//! What is stored beside a descriptor.

use serde::{Deserialize, Serialize, Serializer};

use super::text::{self, Medium};
use super::{Attribute, Attributes, Cell, Descriptor, FIXED, Key, READ, Schema, UNREAD};
use crate::error::{Result, invalid, require};

const MAX_VALUE_BYTES: usize = 64 * 1024;

/// What a database knows of one image, apart from its descriptor.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Record {
    /// Its name.
    pub key: Key,
    /// The upright picture's width in pixels, or 0 if only a descriptor was given.
    pub width: u32,
    /// The upright picture's height in pixels, or 0.
    pub height: u32,
    /// The caller's own data, up to 64 KiB. It serialises as a [`Key`] does.
    pub value: Option<Vec<u8>>,
    /// The caller's own attributes. [`Record::attribute`] has those that quipdb read too.
    pub attributes: Attributes,
    /// Present if the key is the path of a file that quipdb read.
    pub file: Option<FileStamp>,
    /// The hash of the bytes that `insert_unless_copy` was given, by which it knows them again.
    pub(crate) digest: Option<[u8; 16]>,
    /// A file's record without it is *unread*.
    pub(crate) metadata: Option<Box<Metadata>>,
}

/// What the bytes that a record was made from said of themselves. Times are in microseconds since 1970.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Metadata {
    pub bytes: u64,
    pub format: String,
    /// Only if the record has no stamp to tell.
    pub modified: Option<i64>,
    pub taken: Option<i64>,
    pub camera: Option<String>,
    /// The side and hash of a file's canvas, which an edit of its tags leaves alone.
    pub pixels: Option<(u32, u64)>,
}

impl Record {
    /// An attribute as a condition sees it: the caller's own, or else a built-in one.
    pub fn attribute(&self, name: &str) -> Option<Attribute> {
        self.cell(name).filter(|_| name != UNREAD).map(Cell::to_attribute)
    }

    /// The caller's attributes, and those that quipdb read, such as `taken`.
    pub fn all_attributes(&self) -> Attributes {
        let all =
            self.cells().filter(|(name, _)| *name != UNREAD && FIXED.iter().all(|(fixed, _)| fixed != name));
        all.map(|(name, cell)| (name, cell.to_attribute())).collect()
    }

    pub(crate) fn cell(&self, name: &str) -> Option<Cell<'_>> {
        if name.eq_ignore_ascii_case("key") {
            return Some(Cell::Text(self.key.as_bytes()));
        }
        self.cells().find(|(own, _)| own.eq_ignore_ascii_case(name)).map(|(_, cell)| cell)
    }

    /// The length of its file, or of the bytes that were inserted.
    pub(crate) fn bytes(&self) -> Option<u64> {
        self.file.map(|file| file.bytes).or(self.metadata.as_ref().map(|own| own.bytes))
    }

    /// All that a condition can name but the key.
    pub(crate) fn cells(&self) -> impl Iterator<Item = (&str, Cell<'_>)> {
        let (file, metadata) = (self.file.as_ref(), self.metadata.as_deref());
        let read = [
            self.bytes().map(|bytes| Cell::Integer(bytes as i64)),
            metadata.and_then(|own| Some(Cell::Text(own.camera.as_ref()?.as_bytes()))),
            metadata.map(|own| Cell::Text(own.format.as_bytes())),
            file.map(|file| file.modified_ns.div_euclid(1000))
                .or(metadata.and_then(|own| own.modified))
                .map(Cell::Time),
            metadata.and_then(|own| own.taken).map(Cell::Time),
        ];
        let read = READ.into_iter().zip(read).filter_map(|((name, _), cell)| Some((name, cell?)));
        [("width", Cell::Integer(self.width.into())), ("height", Cell::Integer(self.height.into()))]
            .into_iter()
            .chain(read.filter(|(name, _)| self.attributes.get(name).is_none()))
            .chain((file.is_some() && metadata.is_none()).then_some((UNREAD, Cell::Boolean(true))))
            .chain(self.attributes.iter().map(|(name, value)| (name, value.cell())))
    }

    /// The hash of the bytes that it was made from, if that is known.
    pub(crate) fn content_digest(&self) -> Option<[u8; 16]> {
        self.file.map(|file| file.digest).or(self.digest)
    }

    /// Makes it a file's record. The stamp then tells when the file was modified.
    pub(crate) fn stamp(&mut self, file: FileStamp) {
        self.file = Some(file);
        self.metadata.iter_mut().for_each(|metadata| metadata.modified = None);
    }

    /// Whether it has a value or attributes of the caller's, which cannot be made again.
    pub(crate) fn is_annotated(&self) -> bool {
        self.value.is_some() || !self.attributes.is_empty()
    }

    /// Names an annotation that both have, and that differs.
    pub(crate) fn clash(&self, other: &Record) -> Option<String> {
        if self.value.as_ref().zip(other.value.as_ref()).is_some_and(|(own, other)| own != other) {
            return Some("value".to_owned());
        }
        let differs =
            |(name, own): &(&str, &Attribute)| other.attributes.get(name).is_some_and(|other| other != *own);
        self.attributes.iter().find(differs).map(|(name, _)| format!("attribute {name}"))
    }

    /// Takes those of another's annotations that it lacks, and returns a record of just those.
    pub(crate) fn inherit(&mut self, other: &Record) -> Record {
        let mut taken = Record::default();
        if self.value.is_none() {
            (self.value, taken.value) = (other.value.clone(), other.value.clone());
        }
        for (name, value) in other.attributes.iter() {
            if self.attributes.get(name).is_none() {
                [&mut *self, &mut taken]
                    .into_iter()
                    .for_each(|own| own.attributes.set(name, Some(value.clone())));
            }
        }
        taken
    }

    /// The reverse of [`Record::inherit`], for what has not changed since.
    pub(crate) fn disinherit(&mut self, taken: &Record) {
        self.value.take_if(|value| Some(&*value) == taken.value.as_ref());
        for (name, value) in taken.attributes.iter() {
            if self.attributes.get(name) == Some(value) {
                self.attributes.set(name, None);
            }
        }
    }
}

impl Serialize for Record {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Shown<'a> {
            key: &'a Key,
            width: u32,
            height: u32,
            #[serde(skip_serializing_if = "Option::is_none")]
            value: Option<std::borrow::Cow<'a, str>>,
            #[serde(skip_serializing_if = "Attributes::is_empty")]
            attributes: Attributes,
        }
        let Record { ref key, width, height, ref value, .. } = *self;
        let value = value.as_deref().map(|bytes| text::quote(bytes, Medium::Data));
        Shown { key, width, height, value, attributes: self.all_attributes() }.serialize(serializer)
    }
}

/// What tells whether a file has changed, has moved, or is a hard link to another.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FileStamp {
    /// Its length.
    pub bytes: u64,
    /// When its content was last written, in nanoseconds since 1970.
    pub modified_ns: i64,
    /// When the file system last saw it change, which tools that preserve `modified_ns` cannot set.
    pub changed_ns: i64,
    /// The device that holds it.
    pub device: u64,
    /// Its number on that device.
    pub inode: u64,
    /// The 128-bit XXH3 hash of its content.
    pub digest: [u8; 16],
}

impl FileStamp {
    /// Whether the content is surely the same. A drive's number can change whenever it is mounted.
    pub(crate) fn is_unchanged(&self, now: &FileStamp) -> bool {
        *self == FileStamp { device: self.device, digest: self.digest, ..*now }
    }
}

/// A file that could not be decoded, remembered so that it is not tried again until it changes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Failure {
    /// The file as it was then.
    pub file: FileStamp,
    /// Why it failed.
    pub problem: String,
}

/// A record with its descriptor: what is inserted, and what `get` returns.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Entry {
    /// The key and what goes with it.
    pub record: Record,
    /// Those of the schema's features that it has.
    pub descriptor: Descriptor,
}

impl Entry {
    /// An entry with no size, value or file.
    pub fn new(key: impl Into<Key>, descriptor: Descriptor) -> Entry {
        Entry { record: Record { key: key.into(), ..Record::default() }, descriptor }
    }

    /// Attaches the caller's own data.
    pub fn with_value(mut self, value: impl Into<Vec<u8>>) -> Entry {
        self.record.value = Some(value.into());
        self
    }

    /// Sets one of the caller's own attributes.
    pub fn with_attribute(mut self, name: impl Into<String>, value: impl Into<Attribute>) -> Entry {
        self.record.attributes.set(name, Some(value.into()));
        self
    }

    /// Takes from the entry that it replaces the annotations that it lacks, and the features too unless
    /// it is seen to be of another picture.
    pub(crate) fn succeeding(mut self, old: &Entry) -> Entry {
        self.record.inherit(&old.record);
        if !self.is_another_picture(old) {
            self.descriptor = self.descriptor.or(&old.descriptor);
        }
        self
    }

    fn is_another_picture(&self, other: &Entry) -> bool {
        let [own, theirs] = [&self.record, &other.record];
        let same_content = own.content_digest().is_some() && own.content_digest() == theirs.content_digest();
        // Of a bare descriptor, nothing says what it was made from.
        if same_content
            || [own, theirs].iter().any(|record| record.file.is_none() && record.metadata.is_none())
        {
            return false;
        }
        let pixels = |record: &Record| record.metadata.as_ref()?.pixels;
        let mut shared = self
            .descriptor
            .features()
            .filter_map(|(name, own)| Some(own == other.descriptor.get(name)?))
            .peekable();
        let looks_alike = match pixels(own).zip(pixels(theirs)) {
            Some((own, theirs)) if own.0 == theirs.0 => own == theirs,
            _ => shared.peek().is_some() && shared.all(|is_equal| is_equal),
        };
        !looks_alike || (own.width, own.height) != (theirs.width, theirs.height)
    }

    /// Refuses what a database with this schema could not store whole.
    pub(crate) fn check(&self, schema: &Schema) -> Result<()> {
        let key = &self.record.key;
        key.check()?;
        let len = self.record.value.as_ref().map_or(0, Vec::len);
        require!(len <= MAX_VALUE_BYTES, "{key}: a value is at most {MAX_VALUE_BYTES} bytes, not {len}");
        let named = |cause| invalid!("{key}: {cause}");
        Attributes::check(self.record.attributes.iter()).map_err(named)?;
        self.descriptor.features().try_for_each(|(name, _)| {
            self.descriptor.bytes(schema.feature(name).map_err(named)?).map(drop).map_err(named)
        })
    }
}

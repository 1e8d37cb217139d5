//! Entries that were described elsewhere.

use crate::database::{Database, Draft};
use crate::error::{Error, Result};
use crate::model::{Descriptor, Entry, Tally};
use crate::store::{codec, decode_record, encode_fields};

/// An entry without its key, in a form to send to another process of the same release.
pub fn entry_to_bytes(entry: &Entry) -> Vec<u8> {
    let mut fields = Vec::new();
    encode_fields(&mut fields, &entry.record);
    codec::encode(&(fields, &entry.descriptor))
}

/// The reverse of [`entry_to_bytes`].
///
/// # Errors
/// [`Error::Invalid`] for any other bytes.
pub fn entry_from_bytes(bytes: &[u8]) -> Result<Entry> {
    let (fields, descriptor): (&[u8], Descriptor) = codec::decode(bytes).map_err(Error::Invalid)?;
    Ok(Entry { record: decode_record(&[], fields).map_err(Error::Invalid)?, descriptor })
}

/// Inserts a picture's entry as `add` does a file's: what the record under its key has besides stays.
///
/// # Errors
/// As [`Database::insert`].
pub fn update(database: &Database, entry: Entry) -> Result<Tally> {
    database.edit(move |draft: &mut Draft| {
        let entry =
            Entry { record: entry.record.clone(), descriptor: entry.descriptor.fitted(draft.base.schema()) };
        draft.upsert(&[entry.into()], false, |new, old| Ok(new.clone().succeeding(old)))
    })
}

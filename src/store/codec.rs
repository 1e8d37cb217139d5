//! bincode as every file uses it: variable-length integers, and no more bytes than there are.

use bincode::Options;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub(crate) fn encode_into(out: &mut Vec<u8>, value: &impl Serialize) {
    bincode::options().serialize_into(out, value).expect("plain data serialises into memory");
}

pub(crate) fn encode(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = Vec::new();
    encode_into(&mut bytes, value);
    bytes
}

pub(crate) fn decode<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T, String> {
    bincode::options().with_limit(bytes.len() as u64).deserialize(bytes).map_err(|cause| cause.to_string())
}

/// The first value, and the bytes after it.
pub(crate) fn decode_start<T: DeserializeOwned>(mut bytes: &[u8]) -> Result<(T, &[u8]), String> {
    let options = bincode::options().with_limit(bytes.len() as u64);
    Ok((options.deserialize_from(&mut bytes).map_err(|cause| cause.to_string())?, bytes))
}

/// Appends the CRC of all that is there.
pub(crate) fn seal(mut bytes: Vec<u8>) -> Vec<u8> {
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    bytes
}

/// What [`seal`] was given.
pub(crate) fn unseal(bytes: &[u8]) -> Result<&[u8], String> {
    match bytes.split_last_chunk() {
        Some((body, crc)) if crc32fast::hash(body) == u32::from_le_bytes(*crc) => Ok(body),
        _ => Err("its checksum is wrong".to_owned()),
    }
}

//! Lists of keys and of paths, as editors, shells and spreadsheets save them.

use std::borrow::Cow;

use encoding_rs::Encoding;

pub(crate) const LINE_ENDS: &[u8] = b"\r\n";

/// Text with a byte-order mark as UTF-8, and any other as the bytes that it is.
pub(crate) fn decode(bytes: &[u8]) -> Cow<'_, [u8]> {
    match Encoding::for_bom(bytes) {
        Some((encoding, mark)) if encoding == encoding_rs::UTF_8 => bytes[mark..].into(),
        Some((encoding, _)) => encoding.decode(bytes).0.into_owned().into_bytes().into(),
        None => bytes.into(),
    }
}

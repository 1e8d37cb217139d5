//! Text forms: lists as people type them, and bytes as text that can be read back.

use std::borrow::Cow;
use std::str::FromStr;

use bstr::{ByteSlice, ByteVec};

use crate::error::{Result, invalid};

/// The items of a list, parted by commas or white space.
pub(crate) fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split(|c: char| c == ',' || c.is_whitespace()).filter(|item| !item.is_empty())
}

/// The items of a list like `a=1, b`, parted by commas.
pub(crate) fn pairs(list: &str) -> impl Iterator<Item = (&str, Option<&str>)> {
    list.split(',').map(str::trim).filter(|item| !item.is_empty()).map(|item| match item.split_once('=') {
        Some((name, value)) => (name.trim(), Some(value.trim())),
        None => (item, None),
    })
}

pub(crate) fn number<T: FromStr<Err: std::fmt::Display>>(text: &str) -> Result<T> {
    text.trim().parse().map_err(|cause| invalid!("{text:?} is not a valid number: {cause}"))
}

pub(crate) fn numbers(list: &str) -> Result<Vec<f64>> {
    items(list).map(number).collect()
}

/// Whether a switch is on. It is if it has no value.
pub fn parse_switch(value: &str) -> Result<bool> {
    match value.trim().to_ascii_lowercase().as_str() {
        "" | "true" | "1" => Ok(true),
        "false" | "0" => Ok(false),
        _ => Err(invalid!("{value:?} is neither true nor false")),
    }
}

/// Where text is going, which decides what must be quoted.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Medium {
    /// JSON and the like, which carry any Unicode.
    Data,
    /// A terminal or a line of a file, where control characters would act.
    Line,
}

/// The bytes themselves if they are harmless text, or else `$'...'` as shells quote them.
pub(crate) fn quote(bytes: &[u8], medium: Medium) -> Cow<'_, str> {
    let acts = |c: char| {
        c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}')
    };
    match str::from_utf8(bytes) {
        Ok(text) if !text.starts_with("$'") && (medium == Medium::Data || !text.contains(acts)) => {
            text.into()
        }
        _ => {
            let escape = |&byte: &u8| match byte {
                b'\'' | b'"' => format!("\\x{byte:02x}"),
                _ => byte.escape_ascii().to_string(),
            };
            format!("$'{}'", bytes.iter().map(escape).collect::<String>()).into()
        }
    }
}

/// The reverse of [`quote`].
pub(crate) fn unquote(text: &[u8]) -> Vec<u8> {
    let quoted = text.strip_prefix(b"$'").and_then(|rest| rest.strip_suffix(b"'"));
    quoted.and_then(|inner| inner.to_str().ok()).map_or_else(|| text.to_vec(), Vec::unescape_bytes)
}

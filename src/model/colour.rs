//! The colours of painted queries.

use std::str::FromStr;

use crate::error::{Error, Result, invalid};

/// An sRGB colour. The text forms are `#3366ff` and `#36f`, with or without `#`, and the names of
/// CSS, such as `teal`, all in either case.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Colour(pub [u8; 3]);

impl FromStr for Colour {
    type Err = Error;

    fn from_str(text: &str) -> Result<Colour> {
        let text = text.trim();
        if let Some(&rgb) = csscolorparser::NAMED_COLORS.get(text.into()) {
            return Ok(Colour(rgb));
        }
        let digits: Option<Vec<u8>> =
            text.strip_prefix('#').unwrap_or(text).chars().map(|c| c.to_digit(16).map(|d| d as u8)).collect();
        match digits.as_deref() {
            Some(&[r, g, b]) => Ok(Colour([r * 17, g * 17, b * 17])),
            Some(&[r, r0, g, g0, b, b0]) => Ok(Colour([r * 16 + r0, g * 16 + g0, b * 16 + b0])),
            _ => Err(invalid!(
                "{text:?} is not a colour: write a CSS name or 3 or 6 hexadecimal digits, as in teal or #3366ff"
            )),
        }
    }
}

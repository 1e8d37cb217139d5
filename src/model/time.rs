//! Instants, from text and from the numbers that files hold.

use jiff::Timestamp;
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;

/// The nearest instant that there is.
pub(crate) fn of_microseconds(microseconds: i64) -> Timestamp {
    Timestamp::from_microsecond(microseconds).unwrap_or(if microseconds < 0 {
        Timestamp::MIN
    } else {
        Timestamp::MAX
    })
}

/// An ISO date, perhaps with a time and a zone. Without a zone it is in UTC.
pub(crate) fn parse(text: &str) -> Option<Timestamp> {
    let text = text.trim();
    // Eight digits are ISO too, but far more often a number.
    let pieces = Pieces::parse(text).ok().filter(|_| text.get(4..5) == Some("-"))?;
    let clock = pieces.date().to_datetime(pieces.time().unwrap_or_default());
    pieces.to_numeric_offset().unwrap_or(Offset::UTC).to_timestamp(clock).ok()
}

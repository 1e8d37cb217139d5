//! Posting lists: ascending rows, delta-coded, with stretches of neighbours kept as one item.
//!
//! An item is a varint of twice the gap since the last row's successor, plus one if a second
//! varint follows with the number of further rows in the stretch.

use std::ops::Range;

use crate::store::Row;

pub(super) fn encode(rows: &[Row]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(rows.len() * 3);
    let mut push = |mut value: u64| {
        while value >= 0x80 {
            bytes.push(value as u8 | 0x80);
            value >>= 7;
        }
        bytes.push(value as u8);
    };
    let mut next = 0;
    for stretch in rows.chunk_by(|a, b| a + 1 == *b) {
        push(u64::from(stretch[0] - next) << 1 | u64::from(stretch.len() > 1));
        if stretch.len() > 1 {
            push(stretch.len() as u64 - 1);
        }
        next = stretch[0] + stretch.len() as Row;
    }
    bytes
}

/// Hands over each stretch of the list that is the first `len` of `bytes`; what follows only lets it be
/// read a word at a time. Returns `None` if the list is malformed or reaches `limit`.
#[inline(always)]
pub(super) fn decode(
    mut bytes: &[u8],
    len: usize,
    limit: Row,
    mut each: impl FnMut(Range<Row>),
) -> Option<()> {
    let (mut next, beyond) = (0, bytes.len() - len);
    while bytes.len() > beyond {
        let item = take(&mut bytes)?;
        let further = if item & 1 == 1 { take(&mut bytes)? } else { 0 };
        let start = next + (item >> 1);
        next = further.checked_add(start + 1).filter(|&end| end <= limit.into() && bytes.len() >= beyond)?;
        each(start as Row..next as Row);
    }
    Some(())
}

/// One varint of up to five bytes. Their lengths vary at random, so this has no branch on them.
#[inline(always)]
fn take(bytes: &mut &[u8]) -> Option<u64> {
    let word = match bytes.first_chunk() {
        Some(eight) => u64::from_le_bytes(*eight),
        None => bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)),
    };
    let bits = (!word & 0x80_8080_8080).trailing_zeros() + 1;
    *bytes = bytes.get(bits as usize / 8..).filter(|_| bits <= 40)?;
    let word = word & ((1 << bits) - 1);
    Some((0..5).map(|group| (word >> group) & (0x7f << (7 * group))).sum())
}

/// `None` if the list is malformed or has a row that is not `among` these.
pub(super) fn rows(bytes: &[u8], among: Range<Row>) -> Option<Vec<Row>> {
    let mut rows = Vec::new();
    decode(bytes, bytes.len(), among.end, |stretch| rows.extend(stretch))?;
    rows.first().is_none_or(|first| among.contains(first)).then_some(rows)
}

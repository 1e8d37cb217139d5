//! A table of text from a CSV file.

use std::path::Path;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use csv::{ReaderBuilder, StringRecord, Trim};
use csv_nose::{Quote, Sniffer};

use super::contents::Contents;
use crate::error::{Result, invalid, require};

/// The sniffer also tries spaces and slashes, which in practice are inside the cells of a single column.
const SEPARATORS: &[u8] = b",;\t|";
const SNIFFED_BYTES: usize = 1 << 16;

/// The separator, then the header and the rows, each with its line's number. A row is no longer than the header.
pub(super) fn read(path: &Path) -> Result<(u8, Vec<(u64, StringRecord)>)> {
    let bytes = Contents::open(path)?.into_bytes()?;
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&bytes, true);
    let (text, encoding, _) = detector.guess(None, Utf8Detection::Allow).decode(&bytes);
    require!(!text.contains('\0'), Malformed: "{path:?} is not CSV: it has NUL bytes; save it as CSV in UTF-8");
    if !encoding.name().starts_with("UTF") {
        tracing::warn!("{path:?} is not UTF-8, so it is read as {}", encoding.name());
    }
    let sample = &text.as_bytes()[..text.floor_char_boundary(SNIFFED_BYTES)];
    let sniffed =
        Sniffer::new().quote(Quote::Some(b'"')).sniff_bytes(sample).map(|found| found.dialect.delimiter);
    let separator = sniffed.ok().filter(|separator| SEPARATORS.contains(separator)).unwrap_or(b',');
    let mut reader = ReaderBuilder::new();
    reader.delimiter(separator).has_headers(false).flexible(true).trim(Trim::All);
    let numbered = |record: csv::Result<StringRecord>| {
        let record = record.map_err(|cause| invalid!(Malformed: "{path:?}: {cause}"))?;
        // The position is where the last record ended, which is before any blank lines and the LF of a CRLF.
        let line = record.position().map_or(0, |position| {
            let ends = text.bytes().skip(position.byte() as usize).take_while(|byte| b"\r\n".contains(byte));
            position.line() + ends.filter(|&byte| byte == b'\n').count() as u64
        });
        Ok((line, record))
    };
    let mut rows =
        reader.from_reader(text.as_bytes()).into_records().map(numbered).collect::<Result<Vec<_>>>()?;

    let filled = |record: &StringRecord| record.iter().filter(|cell| !cell.is_empty()).count();
    let is_wide = rows.iter().any(|(_, record)| filled(record) > 2);
    let is_title =
        |record: &StringRecord| filled(record) <= usize::from(is_wide) || record[0].starts_with("sep=");
    rows.drain(..rows.iter().take_while(|(_, record)| is_title(record)).count());
    let (first, header) = rows.first().ok_or_else(|| invalid!(Malformed: "{path:?} is empty"))?;
    require!(
        header.len() > 1 || !header[0].bytes().any(|byte| SEPARATORS.contains(&byte)),
        Malformed: "{path:?}, line {first}: the columns cannot be told apart; save it with commas between them"
    );
    for (line, record) in &rows {
        require!(
            record.iter().skip(header.len()).all(str::is_empty),
            Malformed: "{path:?}, line {line}: it has {} cells, but the header in line {first} has {}; delete what is above \
             the header, and put a cell that holds {:?} in double quotes, with no space before them",
            record.len(),
            header.len(),
            char::from(separator)
        );
    }
    Ok((separator, rows))
}

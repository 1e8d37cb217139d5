//! The attributes of an array's rows.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use csv::StringRecord;
use itertools::Itertools;

use super::{KeyList, cells, csv_file};
use crate::error::{Result, invalid, require};
use crate::model::{Attribute, AttributeType, Attributes, Catalogue, Key, Record};

/// The attributes of an array's rows, column by column.
///
/// The column `key` gives the keys, and `width` and `height` the sizes of records that have none.
#[derive(Debug, Default)]
#[must_use]
pub struct AttributeTable {
    typed: Vec<(String, Vec<Option<Attribute>>)>,
    file: Option<File>,
    keys: Option<KeyList>,
}

/// Its cells get their types when the database is known.
#[derive(Debug)]
struct File {
    path: PathBuf,
    /// Each with its line's number.
    header: (u64, StringRecord),
    rows: Vec<(u64, StringRecord)>,
    commas_may_be_decimal: bool,
}

type Values<'a> = Cow<'a, [Option<Attribute>]>;

pub(super) struct Columns<'a>(Vec<(&'a str, Option<AttributeType>, Values<'a>)>);

impl AttributeTable {
    /// No columns yet.
    pub fn new() -> AttributeTable {
        AttributeTable::default()
    }

    /// Adds a column.
    pub fn with(
        mut self,
        name: impl Into<String>,
        values: impl IntoIterator<Item = Option<Attribute>>,
    ) -> AttributeTable {
        self.typed.push((name.into(), values.into_iter().collect()));
        self
    }

    /// Reads a CSV file with a header. A column has the type that follows its name, as in `zip:text`, or
    /// that the name has in the database, or else that its cells have.
    ///
    /// # Errors
    /// [`Error::Io`](crate::Error::Io), or [`Error::Malformed`](crate::Error::Malformed) with the line.
    pub fn open(path: impl AsRef<Path>) -> Result<AttributeTable> {
        let (path, (separator, mut rows)) = (path.as_ref().to_owned(), csv_file::read(path.as_ref())?);
        // Spreadsheets write semicolons where the comma is the decimal mark.
        let commas_may_be_decimal =
            separator == b';' || rows.iter().flat_map(|(_, row)| row).any(cells::has_decimal_comma);
        Ok(AttributeTable {
            file: Some(File { path, header: rows.remove(0), rows, commas_may_be_decimal }),
            ..AttributeTable::default()
        })
    }

    /// An empty row is a row of the array's only if the count needs it.
    pub(super) fn fitted(mut self, len: usize) -> AttributeTable {
        let is_key = |name: &str| name.eq_ignore_ascii_case("key");
        if let Some(File { header, rows, .. }) = &mut self.file {
            let is_blank = |(_, row): &(u64, StringRecord)| row.iter().all(str::is_empty);
            if rows.iter().filter(|row| !is_blank(row)).count() >= len {
                rows.retain(|row| !is_blank(row));
            }
            while rows.len() > len && rows.pop_if(|row| is_blank(row)).is_some() {}
            let column = header.1.iter().position(|name| is_key(cells::typed_name(name).0));
            let key = |at: usize| {
                rows.iter().map(|(_, row)| Key::from_text(row.get(at).unwrap_or_default())).collect()
            };
            self.keys = column.map(key);
        }
        for (_, values) in self.typed.extract_if(.., |(name, _)| is_key(name)) {
            self.keys = Some(values.iter().map(|key| key.iter().join("")).collect());
        }
        self
    }

    pub(super) fn keys(&self) -> Option<&KeyList> {
        self.keys.as_ref()
    }

    /// Refuses all but a row for each of the array's, in the order of its keys.
    pub(super) fn check(&self, len: usize, keys: Option<&KeyList>) -> Result<()> {
        for (name, values) in &self.typed {
            require!(values.len() == len, "the attribute {name} has {} values for {len} rows", values.len());
        }
        if let Some(File { path, header, rows, .. }) = &self.file {
            require!(
                rows.len() == len,
                Malformed: "{path:?} has {} rows below its header in line {}, but the array has {len}; it needs one header, \
                 and no titles, units or totals",
                rows.len(),
                header.0
            );
        }
        if let Some((own, given)) =
            self.keys.as_ref().zip(keys).filter(|(own, given)| own.len() == given.len())
            && let Some(row) = (0..own.len()).find(|&row| own.get(row) != given.get(row))
        {
            return Err(invalid!(
                "row {row} has the key {}, but its attributes have {}; put them in one order",
                given.get(row),
                own.get(row)
            ));
        }
        Ok(())
    }

    /// The columns, once they are known to fit a database with these attributes.
    pub(super) fn typed(&self, catalogue: &Catalogue) -> Result<Columns<'_>> {
        let mut columns =
            self.typed.iter().map(|(name, values)| (name.as_str(), None, values.into())).collect_vec();
        if let Some(File { path, header, rows, commas_may_be_decimal }) = &self.file {
            for (position, (name, stated)) in header.1.iter().map(cells::typed_name).enumerate() {
                let cells = rows.iter().map(|(_, row)| row.get(position).unwrap_or_default()).collect_vec();
                if name.is_empty() && cells.iter().any(|cell| !cell.is_empty()) {
                    tracing::warn!("{path:?}: column {} has no name, so it is left out", position + 1);
                }
                if !name.is_empty() && !name.eq_ignore_ascii_case("key") {
                    let values = cells::parse(
                        name,
                        [stated, catalogue.get(name).map(|known| known.1)],
                        &cells,
                        *commas_may_be_decimal,
                    );
                    let located = |(row, cause): (usize, _)| invalid!(Malformed: "{path:?}, line {}, {name}: {cause}", rows[row].0);
                    columns.push((name, stated, values.map_err(located)?.into()));
                }
            }
        }
        let mut columns = Columns(columns);
        columns.check()?;
        Ok(columns)
    }
}

fn is_size(name: &str) -> bool {
    ["width", "height"].iter().any(|side| side.eq_ignore_ascii_case(name))
}

fn pixels(value: &Attribute) -> Option<u32> {
    value.cell().float().filter(|&number| f64::from(number as u32) == number).map(|number| number as u32)
}

impl Columns<'_> {
    /// Finds each column's type, and refuses what would fail only after some rows were in.
    fn check(&mut self) -> Result<()> {
        let repeated = self.0.iter().map(|column| column.0.to_ascii_lowercase()).duplicates().next();
        repeated.map_or(Ok(()), |name| Err(invalid!("there are two columns named {name}")))?;
        for (name, kind, values) in &mut self.0 {
            for (row, value) in
                values.iter().enumerate().filter_map(|(row, value)| Some((row, value.as_ref()?)))
            {
                let before = kind.unwrap_or(value.kind());
                *kind = before.join(value.kind());
                require!(
                    kind.is_some(),
                    "row {row}: {name} is {}, but was {}",
                    value.kind().phrase(),
                    before.phrase()
                );
                require!(
                    !is_size(name) || pixels(value).is_some(),
                    "row {row}: {name} is a picture's, in whole pixels, not {value}"
                );
            }
        }
        let rows = self.0.first().map_or(0, |column| column.2.len());
        (0..rows).try_for_each(|row| {
            let values = self.0.iter().filter_map(|(name, _, values)| Some((*name, values[row].as_ref()?)));
            Attributes::check(values).map_err(|cause| invalid!("row {row}: {cause}"))
        })
    }

    pub fn kinds(&self) -> impl Iterator<Item = (&str, AttributeType)> {
        self.0
            .iter()
            .filter(|(name, ..)| !is_size(name))
            .filter_map(|(name, kind, _)| Some((*name, (*kind)?)))
    }

    pub fn fill(&self, row: usize, record: &mut Record) {
        for (name, value) in
            self.0.iter().filter_map(|(name, _, values)| Some((*name, values[row].as_ref()?)))
        {
            match name {
                _ if !is_size(name) => record.attributes.set(name, Some(value.clone())),
                _ if name.eq_ignore_ascii_case("width") => record.width = pixels(value).unwrap_or(0),
                _ => record.height = pixels(value).unwrap_or(0),
            }
        }
    }
}

//! Which records a call looks at.

use pyo3::prelude::*;
use quipdb::frontend::{self, Keys};
use quipdb::{Condition, Key, Result, Snapshot};

use crate::attributes::Given;
use crate::convert::{self, Name};
use crate::errors::raise;

/// Its prefixes and keys are resolved when it is used.
#[pyclass(frozen, module = "quipdb._native")]
pub struct Filter {
    prefixes: Vec<Name>,
    among: Option<Vec<Key>>,
    rest: quipdb::Filter,
}

#[pymethods]
impl Filter {
    #[new]
    fn new(
        prefixes: Vec<Name>,
        condition: Option<&str>,
        values: Vec<(Option<String>, Given)>,
        among: Option<Vec<Name>>,
        lacking: Option<String>,
    ) -> PyResult<Filter> {
        let mut rest = lacking.map(quipdb::Filter::lacking).unwrap_or_default();
        if let Some(condition) = condition.map(Condition::parse).transpose().map_err(raise)? {
            rest = rest
                .and(frontend::bind_all(condition, values.into_iter().map(|(name, value)| (name, value.0))));
        }
        Ok(Filter { prefixes, among: among.map(|keys| keys.into_iter().map(|key| key.0).collect()), rest })
    }
}

/// `keys` are those of the snapshot, with any changes that are not committed.
pub fn resolve(filter: Option<&Filter>, snapshot: &Snapshot, keys: &impl Keys) -> Result<quipdb::Filter> {
    let Some(Filter { prefixes, among, rest }) = filter else { return Ok(quipdb::Filter::all()) };
    let mut filter = rest.clone();
    if !prefixes.is_empty() {
        filter = filter.and(quipdb::Filter::under(convert::prefixes(keys, prefixes)?));
    }
    if let Some(among) = among {
        let mut allowed = quipdb::Filter::among(among);
        // Mostly they are keys as they stand, and the snapshot then remembers their rows.
        if snapshot.count(&allowed)? < among.len() {
            let resolved = among.iter().map(|key| convert::resolve(snapshot, key.clone()));
            allowed = quipdb::Filter::among(resolved.collect::<Result<Vec<_>>>()?);
        }
        filter = filter.and(allowed);
    }
    Ok(filter)
}

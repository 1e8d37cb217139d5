//! Queries from text.

use std::str::FromStr;

use crate::error::{Result, invalid};
use crate::model::{Colour, by_node};
use crate::search::{Query, SETTINGS};

/// A painted query from text such as `000=#3366ff, 03=2a4` or `top=skyblue, bottom=green`.
pub fn parse_paint(cells: &str) -> Result<Query> {
    Ok(Query::paint(by_node(cells, "COLOUR", Colour::from_str)?))
}

/// Applies one of [`SETTINGS`], whose name may have `_` for `-`. An error names the setting.
pub fn set(query: Query, name: &str, value: &str) -> Result<Query> {
    let is_named =
        |own: &str| own.bytes().eq(name.bytes().map(|byte| if byte == b'_' { b'-' } else { byte }));
    let setting = SETTINGS.iter().find(|setting| is_named(setting.name));
    let setting =
        setting.ok_or_else(|| invalid!("{}: there is no such search setting", name.escape_debug()))?;
    let checked =
        (setting.apply)(query, value).and_then(|query| query.settings.check_thresholds().map(|()| query));
    checked.map_err(|cause| invalid!("{}: {cause}", setting.name))
}

/// Whether a query asks for all that its thresholds let through, however many.
pub fn is_unbounded(query: &Query) -> bool {
    query.settings.limit().is_ok_and(|limit| limit.nearest == usize::MAX)
}

/// The first feature that a query names.
pub fn first_feature(query: &Query) -> Option<&str> {
    query.settings.features.first().map(|(name, _)| &**name)
}

//! Groups a whole collection's related pictures.
//!
//! Equal files are set aside (`members`), likely pairs are found (`pairs`, `join`) and settled (`links`).
//! In each family that the links connect, resaved files are traced to their sources (`spares`), and the
//! rest gather around a `keeper` (`versions`).

mod group;
mod join;
mod keeper;
mod links;
mod members;
mod options;
mod pairs;
mod signature;
mod spares;
mod versions;

use std::path::Path;

use rayon::prelude::*;

pub use group::{Duplicate, Group};
use links::Links;
use members::Members;
pub use options::DuplicateOptions;

use super::candidates::Collection;
use super::distinct::Distinct;
use super::files::Loader;
use crate::error::Result;
use crate::model::Phase;
use crate::search::Source;

/// The groups, in the order of their keepers' keys.
pub(crate) fn duplicates(
    source: Source,
    loader: &Loader,
    folder: &Path,
    options: &DuplicateOptions,
) -> Result<Vec<Group>> {
    let _span = tracing::debug_span!("duplicates").entered();
    let collection = Collection::new(source, options.filter.clone().within(&options.prefixes))?;
    options.check(&collection)?;
    let members = Members::new(&collection, loader, Distinct::read(folder)?, options)?;
    let mut links = Links::new(&members);
    if !options.identical {
        pairs::link_all(&members, &mut links)?;
    }
    let families = links.into_families();
    let progress = options.begin(Phase::Comparing, families.iter().map(|family| family.ids.len()).sum());
    let _span = tracing::debug_span!("families", count = families.len()).entered();
    let groups =
        families.into_par_iter().with_max_len(1).map(|family| versions::groups(&members, &family, &progress));
    let mut groups: Vec<_> = groups.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
    groups.sort_unstable_by(|a, b| a.keep.key.cmp(&b.keep.key));
    Ok(groups)
}

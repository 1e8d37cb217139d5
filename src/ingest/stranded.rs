//! Records whose files are gone while copies of them have just been added, as after copying a library
//! and deleting the old one.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::model::Problem;

/// One problem for each folder that seems to have moved, from the old and new paths of single files.
pub(super) fn stranded<'a>(pairs: impl Iterator<Item = (&'a Path, &'a Path)>) -> Vec<Problem> {
    // By where the two paths part: the deepest folder below that which holds all the files, and their count.
    let mut moves: BTreeMap<_, (PathBuf, usize)> = BTreeMap::new();
    for (old, new) in pairs {
        let parted =
            |(old, new): &(&Path, &Path)| old.file_name().is_none() || old.file_name() != new.file_name();
        let Some(tops) = old.ancestors().zip(new.ancestors()).find(parted) else { continue };
        let below = old.strip_prefix(tops.0).ok().and_then(Path::parent).unwrap_or(Path::new(""));
        let (shared, count) = moves.entry(tops).or_insert_with(|| (below.to_owned(), 0));
        while !below.starts_with(&shared) && shared.pop() {}
        *count += 1;
    }
    let problem = |((old, new), (shared, records)): ((&Path, &Path), (PathBuf, usize))| {
        let [old, new] =
            [old, new].map(|top| top.components().chain(shared.components()).collect::<PathBuf>().into());
        Problem::Stranded { old, new, records }
    };
    moves.into_iter().map(problem).collect()
}

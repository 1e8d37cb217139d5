//! Checking a checkpoint against the store, and sled against the checkpoint.

use std::ops::Range;
use std::path::Path;

use rayon::prelude::*;

use super::checkpoint::Lines;
use super::line::Line;
use super::points::Space;
use super::sled_thread::{self, SledThread};
use super::{Checkpoint, postings, sled_folder};
use crate::error::{Error, Result};
use crate::kernel::Minkowski;
use crate::model::Schema;
use crate::model::tile::LANES;
use crate::store::{FolderDigest, Row, RowSet, View};

/// What is wrong, unless each live row of a run is on exactly one of these lines, which encloses it.
pub(super) fn flaw(
    view: &View,
    run: Range<Row>,
    space: &Space,
    lines: &[Line],
) -> Result<Option<&'static str>> {
    let (minkowski, mut seen) = (Minkowski::euclidean(space.keyspace.dims), RowSet::default());
    for line in lines {
        let Some(mut rows) = postings::rows(&line.postings, run.clone()) else {
            return Ok(Some("a posting list is malformed"));
        };
        rows.retain(|&row| !view.removed.contains(row));
        if !rows.iter().all(|&row| seen.insert(row - run.start)) {
            return Ok(Some("a row is on two lines"));
        }
        let mut widened = line.clone();
        widened.widen(space, &minkowski, &rows)?;
        if widened != *line {
            return Ok(Some("a row lies outside its line"));
        }
    }
    let is_whole = !lines.is_empty() && seen.len() + view.removed.count_in(run.clone()) == run.len();
    Ok((!is_whole).then_some("a row is on no line"))
}

/// Checks a checkpoint's lines against the store, and its index against its lines.
pub(crate) fn verify_lines(view: &View, checkpoint: &Checkpoint) -> Result<()> {
    let keyspaces: Vec<_> = checkpoint.keyspaces(view.schema()).collect();
    keyspaces.into_par_iter().try_for_each(|keyspace| {
        let (lines, space) = (checkpoint.lines(keyspace), Space::loaded(view, keyspace, checkpoint.rows())?);
        match flaw(view, checkpoint.rows(), &space, &lines.all()?)? {
            Some(problem) => Err(lines.damaged(problem)),
            None => verify_index(lines),
        }
    })
}

fn verify_index(lines: Lines) -> Result<()> {
    for &content in lines.keyspace.contents() {
        for tier in 0..lines.top_tier() {
            for position in 0..lines.tier_len(tier) {
                let (inner, outer) = (
                    lines.box_at(content, tier, position)?,
                    lines.box_at(content, tier + 1, position / LANES)?,
                );
                let mut widened = outer.clone();
                widened.widen(&inner.low);
                widened.widen(&inner.high);
                if widened != outer {
                    return Err(lines.damaged("a box lies outside the index's"));
                }
            }
        }
    }
    Ok(())
}

/// Checks that a sled folder holds just the checkpoint's lines. Opening sled writes, so this opens a copy.
pub(crate) fn verify_keyspaces(
    folder: &Path,
    digest: FolderDigest,
    schema: &Schema,
    checkpoint: &Checkpoint,
) -> Result<()> {
    sled_folder::check(folder, digest)?;
    if !sled_thread::can_run() {
        tracing::warn!("sled cannot run in a forked process, so only the checksums of its files are checked");
        return Ok(());
    }
    let copy = tempfile::tempdir().map_err(Error::at(&std::env::temp_dir()))?;
    sled_folder::copy(folder, copy.path())?;
    sled_folder::check(copy.path(), digest)
        .map_err(|_| Error::damaged(folder, "it changed as it was copied"))?;
    let mut sled = SledThread::open(copy.path(), &|| Ok(()))?;
    for keyspace in checkpoint.keyspaces(schema) {
        let name = keyspace.name(schema);
        let lines = sled.read(name.clone())?.into_iter().map(|value| Line::decode(keyspace, &value));
        if lines.collect::<Result<Vec<_>, _>>() != Ok(checkpoint.lines(keyspace).all()?) {
            return Err(Error::damaged(
                folder,
                format_args!("its keyspace {name} differs from the checkpoint"),
            ));
        }
    }
    sled.close()
}

//! Checking a checkpoint against the store, and sled against the checkpoint.

use rayon::prelude::*;

use super::checkpoint::Lines;
use super::points::Space;
use super::sled_thread::{self, SledThread};
use super::{Checkpoint, Keyspace, insert, sled_folder};
use crate::error::{Error, Result};
use crate::kernel::Minkowski;
use crate::model::tile::LANES;
use crate::store::{Folder, RowSet, View};

/// Checks the CRCs of the sled folder's files.
pub(crate) fn check_files(folder: &Folder, checkpoint: &Checkpoint) -> Result<()> {
    sled_folder::check(&folder.tree(checkpoint.entry.number), &checkpoint.meta.sled_files)
}

/// Checks every byte of the checkpoint, and that its lines hold each covered row once and bound it.
pub(crate) fn verify_lines(view: &View, checkpoint: &Checkpoint) -> Result<()> {
    checkpoint.file().check_all()?;
    let covered = view.live_rows().take_while(|&row| row < checkpoint.now().rows).count();
    let keyspaces: Vec<_> = Keyspace::all(view.schema()).collect();
    keyspaces.into_par_iter().try_for_each(|keyspace| {
        let lines = checkpoint.lines(keyspace);
        let (space, minkowski) = (Space::loaded(view, keyspace)?, Minkowski::euclidean(keyspace.dims));
        let (mut seen, mut rows) = (RowSet::default(), Vec::new());
        for position in 0..lines.count {
            rows.clear();
            lines.runs(&[position], |run| rows.extend(run.filter(|&row| !view.removed.contains(row))))?;
            if !rows.iter().all(|&row| seen.insert(row)) {
                return Err(lines.damaged("a row is on two lines"));
            }
            let line = lines.line(position)?;
            let mut widened = line.clone();
            widened.widen(&space, &minkowski, &rows)?;
            if widened != line {
                return Err(lines.damaged("a row lies outside its line"));
            }
        }
        if seen.len() == covered { verify_index(lines) } else { Err(lines.damaged("a row is on no line")) }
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

/// Checks that sled holds just the checkpoint's lines. Opening sled writes, so this opens a copy.
pub(crate) fn verify_keyspaces(folder: &Folder, view: &View, checkpoint: &Checkpoint) -> Result<()> {
    check_files(folder, checkpoint)?;
    if checkpoint.meta.sled_files.is_empty() {
        return Ok(());
    }
    if !sled_thread::can_run() {
        tracing::warn!("sled cannot run in a forked process, so only the checksums of its files are checked");
        return Ok(());
    }
    let (source, copy) = (
        folder.tree(checkpoint.entry.number),
        tempfile::tempdir().map_err(Error::at(&std::env::temp_dir()))?,
    );
    sled_folder::copy(&source, copy.path(), &checkpoint.meta.sled_files)?;
    let mut sled = SledThread::open(copy.path(), &|| Ok(()))?;
    for keyspace in Keyspace::all(view.schema()) {
        let name = keyspace.name(view.schema());
        let differs =
            || Error::damaged(&source, format_args!("its keyspace {name} differs from the checkpoint"));
        insert::decode(sled.read(name.clone())?, checkpoint.lines(keyspace))?.ok_or_else(differs)?;
    }
    sled.close()
}

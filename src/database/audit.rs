//! Looking for damage to the lines, at a cost that the caller bounds.

use super::Snapshot;
use crate::error::Result;
use crate::tree;

/// The bytes between two chances to stop, and all that a writer which may be about to close reads.
pub(super) const AUDIT_BYTES: usize = 4 << 20;

/// Checks about `budget` bytes of the checkpoints, the youngest first, and takes damaged ones out of use.
/// Returns the numbers of the sled folders that are missing, or small and damaged. A large one is checked
/// when it is to be opened.
pub(super) fn audit(
    snapshot: &Snapshot,
    mut budget: usize,
    proceed: &dyn Fn() -> Result<()>,
) -> Result<Vec<u64>> {
    let (manifest, mut damaged, mut sled_budget) = (&snapshot.view.manifest, Vec::new(), AUDIT_BYTES as u64);
    for (position, run) in manifest.runs.iter().enumerate().rev() {
        if let Some(checkpoint) = snapshot.sound_checkpoint(position) {
            let (len, file) = (checkpoint.entry.len as usize, checkpoint.file());
            let slices = len.div_ceil(AUDIT_BYTES);
            // Each commit moves the start, so that writers that come and go cover it all.
            for slice in (manifest.commit as usize..).take(slices.min(budget.div_ceil(AUDIT_BYTES))) {
                proceed()?;
                let start = slice % slices * AUDIT_BYTES;
                let checked =
                    if slices == 1 { file.check_all() } else { file.check(start..start + AUDIT_BYTES) };
                checked.or_else(|error| checkpoint.mark_corrupt(error))?;
            }
            budget = budget.saturating_sub(len);
        }
        if let Some((number, digest)) = run.closed_sled() {
            let folder = snapshot.folder.tree(number);
            let left = sled_budget.checked_sub(digest.len).inspect(|&left| sled_budget = left);
            let is_sound = if left.is_some() {
                tree::check_sled_files(&folder, digest).is_ok()
            } else {
                folder.exists()
            };
            damaged.extend((!is_sound).then_some(number));
        }
    }
    Ok(damaged)
}

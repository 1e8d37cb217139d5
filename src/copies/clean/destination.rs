//! The way from a file's place to the trash or a folder, and back.

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs;
use std::path::{Component, Path, PathBuf};

use super::disk::{digest, folder_of, is_absent, sync_folder};
use super::journal::Move;
use super::transfer::{Transfer, move_all};
use super::{Verdict, trash};
use crate::model::Key;

/// Where one run puts its files.
pub(crate) enum Destination {
    /// With whether each folder's files can get there.
    Trash(HashMap<PathBuf, Verdict>),
    /// With the paths given out so far, in lower case, as the drive may ignore case.
    Folder(PathBuf, HashSet<String>),
}

impl Destination {
    pub fn new(folder: Option<PathBuf>) -> Destination {
        folder.map_or_else(
            || Destination::Trash(HashMap::new()),
            |folder| Destination::Folder(folder, HashSet::new()),
        )
    }

    /// A free path for a file, or `None` for the trash. A name that is taken gets a number: `a.2.jpg`.
    pub fn target(&mut self, path: &Path) -> Verdict<Option<PathBuf>> {
        match self {
            Destination::Trash(reach) => {
                let folder = folder_of(path);
                reach.entry(folder.to_owned()).or_insert_with(|| trash::check_reach(folder)).clone()?;
                Ok(None)
            }
            Destination::Folder(folder, given) => {
                let plain = folder.join(names(path).collect::<PathBuf>());
                let (mut target, mut number) = (plain.clone(), 1);
                while target.symlink_metadata().is_ok()
                    || !given.insert(target.to_string_lossy().to_lowercase())
                {
                    number += 1;
                    target = plain.with_extension(number.to_string());
                    target.add_extension(plain.extension().unwrap_or_default());
                }
                Ok(Some(target))
            }
        }
    }
}

fn names(path: &Path) -> impl Iterator<Item = Component<'_>> {
    path.components().filter(|component| matches!(component, Component::Normal(_)))
}

impl Move {
    fn away(&self) -> Option<Transfer> {
        Some(Transfer { from: self.path(), to: self.target()?, digest: self.checked.digest })
    }

    fn back(&self) -> Option<Transfer> {
        Some(Transfer { from: self.target()?, to: self.path(), digest: self.checked.digest })
    }

    /// Whether a move that a kill may have cut short was made. One that was half made is reversed.
    pub fn recover(&self) -> bool {
        self.away().inspect(Transfer::remove_partial);
        self.back().inspect(Transfer::complete);
        is_absent(&self.path())
    }

    /// Removes the folders that were made for the file, as far as they are empty.
    fn remove_empty_folders(&self) {
        let Some(target) = self.target() else { return };
        let mut made = target.ancestors().take(names(&self.path()).count()).skip(1);
        _ = made.try_for_each(fs::remove_dir);
    }
}

/// Makes the moves of one destination. `confirm` is asked just before each file leaves.
pub(crate) fn send(moves: &[Move], confirm: impl Fn(usize) -> Verdict) -> Vec<Verdict> {
    let verdicts = match moves.iter().map(Move::away).collect::<Option<Vec<_>>>() {
        Some(transfers) => move_all(&transfers, confirm),
        None => {
            (0..).zip(moves).map(|(at, step)| confirm(at).and_then(|()| trash::put(&step.path()))).collect()
        }
    };
    sync_places(moves);
    verdicts
}

/// Puts files back. It lists the trash at most once.
#[derive(Default)]
pub(crate) struct Restorer {
    trash: OnceCell<Verdict<trash::Contents>>,
}

impl Restorer {
    /// A file that is in its place already counts as put back.
    pub fn put_back(&self, moves: &[Move]) -> Vec<Verdict> {
        let (mut verdicts, mut positions, mut transfers) = (Vec::new(), Vec::new(), Vec::new());
        for (position, step) in moves.iter().enumerate() {
            verdicts.push(self.begin(step).map(|transfer| {
                positions.extend(transfer.is_some().then_some(position));
                transfers.extend(transfer);
            }));
        }
        for (position, verdict) in positions.into_iter().zip(move_all(&transfers, |_| Ok(()))) {
            verdicts[position] = verdict;
        }
        sync_places(moves);
        moves.iter().for_each(Move::remove_empty_folders);
        verdicts
    }

    /// The transfer that remains to be made, if any.
    fn begin(&self, step: &Move) -> Verdict<Option<Transfer>> {
        let (path, wanted) = (step.path(), step.checked.digest);
        if let Ok(there) = fs::symlink_metadata(&path) {
            if !(there.is_file() && digest(&path).is_ok_and(|found| found == wanted)) {
                return Err("another file has taken its place; move that away, and undo again".into());
            }
            step.back().inspect(Transfer::complete);
            return Ok(None);
        }
        let Some(back) = step.back() else {
            self.trash.get_or_init(trash::Contents::list).as_ref()?.restore(&path, wanted)?;
            return Ok(None);
        };
        let away = Key::from(back.from.as_path());
        match digest(&back.from) {
            Ok(found) if found == wanted => Ok(Some(back)),
            Ok(_) => Err(format!("{away} has changed since it was moved there")),
            Err(cause) => Err(format!("{away} cannot be read: {cause}")),
        }
    }
}

/// Makes the moves durable before the records follow. A move that a power cut reverses loses
/// nothing, so a failure here does not stop the run.
fn sync_places(moves: &[Move]) {
    let folders: BTreeSet<_> = moves.iter().map(|step| folder_of(&step.path()).to_owned()).collect();
    for folder in folders {
        if let Err(cause) = sync_folder(&folder) {
            tracing::debug!(?folder, %cause, "could not sync a folder");
        }
    }
}

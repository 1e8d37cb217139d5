//! Forgets files that are gone, unless their whole drive may be.

use super::absence::Absences;
use super::event::Problem;
use super::paths::as_path;
use super::run::Run;
use super::survey::Place;
use crate::error::Result;
use crate::model::Key;

impl Place {
    /// The keys of its files that are gone, and of those that are missing along with their drive.
    pub fn missing(self, absences: &mut Absences) -> (Vec<Key>, Vec<Key>) {
        let (mut gone, mut away) = (Vec::new(), Vec::new());
        for record in self.unseen {
            if let Some(absence) = absences.of(as_path(&record.key)) {
                if absence.is_on_present_drive(&record.stamp) { &mut gone } else { &mut away }
                    .push(record.key);
            }
        }
        (gone, away)
    }
}

impl Run<'_> {
    /// Removes the records of the missing files of a scan, and returns those that it dared not.
    pub fn prune(&mut self, places: Vec<Place>) -> Result<Vec<Key>> {
        let (mut absences, mut all_kept) = (Absences::default(), Vec::new());
        for place in places {
            let (root, records) = (place.path.clone(), place.records);
            let (mut gone, mut kept) = place.missing(&mut absences);
            if self.reporter.options.force {
                gone.append(&mut kept);
            } else if 2 * (gone.len() + kept.len()) > records {
                kept.append(&mut gone);
            }
            self.remove(&gone)?;
            if !kept.is_empty() {
                self.reporter.problem(Problem::Kept { root, missing: kept.len(), records })?;
            }
            all_kept.append(&mut kept);
        }
        Ok(all_kept)
    }

    pub fn remove(&mut self, keys: &[Key]) -> Result<()> {
        for key in keys {
            self.uncommitted.removed += usize::from(self.database.remove(key)?);
        }
        Ok(())
    }

    /// When pruning, drops the record of a file that is no longer a readable picture. A value is the
    /// caller's and cannot be made again, so a record that has one waits for the file to be mended.
    pub fn prune_spoilt(&mut self, key: &Key) -> Result<()> {
        let removed = self.prunes()
            && self.database.edit(|draft| {
                let spoilt = draft.get(key.as_bytes())?.is_some_and(|old| old.record.value.is_none());
                if spoilt {
                    draft.delete(key.clone());
                }
                Ok(spoilt)
            })?;
        self.uncommitted.removed += usize::from(removed);
        Ok(())
    }
}

//! Forgets files that are gone, unless their whole drive may be.

use super::diff::Place;
use super::missing::MissingFiles;
use super::run::Run;
use crate::database::Draft;
use crate::error::Result;
use crate::model::Key;
use crate::model::Problem;
use crate::paths::as_path;

impl Place {
    /// The keys of its files that are gone, and of those that are missing along with their drive.
    pub fn missing(self, missing_files: &mut MissingFiles) -> (Vec<Key>, Vec<Key>) {
        let (mut gone, mut away) = (Vec::new(), Vec::new());
        for record in self.unseen {
            if let Some(missing) = missing_files.of(as_path(&record.key)) {
                if missing.is_on_present_drive(&record.stamp) { &mut gone } else { &mut away }
                    .push(record.key);
            }
        }
        (gone, away)
    }
}

impl Run<'_> {
    /// Removes the records of the missing files of a scan, and returns those that it dared not.
    pub fn prune(&mut self, places: Vec<Place>) -> Result<Vec<Key>> {
        let (mut missing_files, mut all_kept) = (MissingFiles::default(), Vec::new());
        for place in places {
            let (root, records) = (place.path.clone(), place.records);
            let (mut gone, mut kept) = place.missing(&mut missing_files);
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

    /// Removes the records of files that are missing, and still are if another writer commits first.
    pub fn remove(&mut self, keys: &[Key]) -> Result<()> {
        let keys = keys.to_vec();
        self.uncommitted.removed += self.database.edit(move |draft: &mut Draft| {
            let (mut missing_files, mut gone) = (MissingFiles::default(), Vec::new());
            for key in &keys {
                if draft.contains(key.as_bytes())? && missing_files.of(as_path(key)).is_some() {
                    gone.push(key);
                }
            }
            gone.iter().for_each(|&key| draft.delete(key.clone()));
            Ok(gone.len())
        })?;
        Ok(())
    }
}

//! Indexing files and folders once.

use std::path::{Path, PathBuf};

use super::prepare::MoveScope;
use super::rules::Rules;
use super::run::Run;
use super::walk::{Start, walk};
use super::{AddOptions, Reading};
use crate::database::Database;
use crate::error::{Result, require};
use crate::model::Phase;
use crate::model::{Key, Tally};

impl Database {
    /// Indexes these files and the pictures in these folders, under their resolved absolute paths.
    ///
    /// Unchanged files are not opened, moved ones are not decoded, and values and attributes stay with their
    /// files. External features are left for an import, and go when a file's picture changes.
    /// It commits every two seconds and at the end, the caller's earlier changes too, so calling it
    /// again resumes an interrupted run. A file that cannot be read is reported to the observer and
    /// counted, and the run goes on.
    ///
    /// ```
    /// use quipdb::{AddOptions, Database, Picture};
    ///
    /// # let folder = tempfile::tempdir()?;
    /// # let (photos, index) = (folder.path().join("photos"), folder.path().join("index"));
    /// # std::fs::create_dir(&photos)?;
    /// # std::fs::write(photos.join("a.jpg"), Picture::from_pixels(1, 1, vec![9])?.thumbnail(1)?)?;
    /// let db = Database::open(index)?;
    /// assert_eq!(db.add([&photos], &AddOptions::new())?.added, 1);
    /// assert_eq!(db.add([&photos], &AddOptions::new().prune(true))?.unchanged, 1);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// Before any change, [`Error::Io`](crate::Error::Io) if a path is missing and
    /// [`Error::Invalid`](crate::Error::Invalid) for a malformed glob or `force` without `prune`. Later,
    /// [`Error::Interrupted`](crate::Error::Interrupted) if it is [stopped](AddOptions::until), and those of
    /// [`Database::commit`].
    pub fn add(
        &self,
        paths: impl IntoIterator<Item = impl AsRef<Path>>,
        options: &AddOptions,
    ) -> Result<Tally> {
        let _span = tracing::info_span!("add").entered();
        let mut run = Run::new(self, options);
        let outcome = run.begin(paths).and_then(|unread| run.read(&unread));
        run.finish(outcome)
    }

    /// Does all of [`Database::add`] but the decoding, and returns the files that need it. Other
    /// processes can give each to [`Describer::read`](crate::Describer::read), and
    /// [`Database::add_readings`] then leaves the database as `add` would have.
    ///
    /// # Errors
    /// As [`Database::add`].
    pub fn begin_add(
        &self,
        paths: impl IntoIterator<Item = impl AsRef<Path>>,
        options: &AddOptions,
    ) -> Result<(Tally, Vec<PathBuf>)> {
        let (mut run, mut unread) = (Run::new(self, options), Vec::new());
        let outcome = run.begin(paths).map(|keys| unread = keys.iter().map(Key::to_path).collect());
        Ok((run.finish(outcome)?, unread))
    }

    /// Stores what came of reading files, failures included, and commits as [`Database::add`] does.
    ///
    /// # Errors
    /// As [`Database::add`], and [`Error::Invalid`](crate::Error::Invalid) for a reading that was
    /// made for another schema.
    pub fn add_readings(
        &self,
        readings: impl IntoIterator<Item = Reading>,
        options: &AddOptions,
    ) -> Result<Tally> {
        let (mut run, readings) = (Run::new(self, options), readings.into_iter());
        let (expected, schema) = (readings.size_hint().0, self.schema());
        let outcome = (1..).zip(readings).try_for_each(|(done, reading)| {
            reading.clone().into_entry().map_or(Ok(()), |entry| entry.check(schema))?;
            run.store(reading)?;
            run.advance(Phase::Reading.at(done, expected.max(done)))
        });
        run.finish(outcome)
    }
}

impl Run<'_> {
    fn begin(&mut self, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Vec<Key>> {
        require!(self.prunes() || !self.reporter.options.force, "force goes with prune");
        let rules = Rules::new(self.reporter.options, Some(self.database.path()))?;
        let listing = walk(Start::named(paths, &rules)?, &rules, &mut self.reporter)?;
        let (unread, places) = self.prepare(listing, MoveScope::Everywhere)?;
        if self.prunes() {
            self.prune(places)?;
        }
        Ok(unread)
    }
}

/// Refuses now what [`Database::add`] would refuse at its start, so that no database need be
/// created for a mistyped path.
///
/// # Errors
/// As [`Database::add`] before any change.
pub fn check_add(options: &AddOptions, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<()> {
    Start::named(paths, &Rules::new(options, None)?).map(drop)
}

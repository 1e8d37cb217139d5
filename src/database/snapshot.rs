//! A reader of one commit.

use std::path::Path;
use std::sync::Arc;

use itertools::{Either, Itertools};
use rayon::prelude::*;

#[cfg(feature = "copies")]
use crate::copies::{self, Loader};
#[cfg(feature = "pictures")]
use crate::describe::Describer;
use crate::error::{Error, Result, require};
use crate::filter::{Clause, Filter, PassedOver};
use crate::kernel::Cpu;
use crate::model::{AttributeType, Entry, Failure, Key, Match, Prefix, Record, Schema};
use crate::search::{self, Explanation, Query, Source};
use crate::store::{Eligible, Folder, Lineage, Manifest, Run, View};
use crate::tree::Checkpoint;

/// One commit of a database, which stays as it is whatever writers do.
///
/// It takes no lock and writes nothing, so any number can be open, in any process and on read-only
/// media. Clones are cheap, and it can be shared between threads.
#[derive(Clone, Debug)]
pub struct Snapshot {
    pub(super) folder: Arc<Folder>,
    pub(super) view: Arc<View>,
    /// One for each run, unless it does not open.
    pub(super) checkpoints: Arc<[Option<Arc<Checkpoint>>]>,
    #[cfg(feature = "pictures")]
    pub(super) describer: Describer,
    pub(super) cpu: Cpu,
    #[cfg(feature = "copies")]
    pub(super) loader: Loader,
}

impl Snapshot {
    /// Opens the latest commit. This maps the files and reads only their footers.
    ///
    /// # Errors
    /// [`Error::NoDatabase`], [`Error::NotADatabase`], [`Error::NewerFormat`], or
    /// [`Error::Damaged`] with the file's name. Damaged lines only cause a warning and slower searches.
    pub fn open(path: impl AsRef<Path>) -> Result<Snapshot> {
        let folder = Arc::new(Folder::new(path.as_ref())?);
        Snapshot::latest(&folder, Manifest::read(&folder)?, None)
    }

    /// Moves to the latest commit, mapping only the files that are new. Returns whether anything changed.
    ///
    /// # Errors
    /// As [`Snapshot::open`]; the snapshot then stays as it was.
    pub fn refresh(&mut self) -> Result<bool> {
        Ok(self.successor(Lineage::Unknown)?.map(|latest| *self = latest).is_some())
    }

    /// The latest commit, unless it is this one.
    pub(super) fn successor(&self, lineage: Lineage) -> Result<Option<Snapshot>> {
        if self.view.manifest.is_on_disk(&self.folder) {
            return Ok(None);
        }
        Snapshot::latest(&self.folder, Manifest::read(&self.folder)?, Some((self, lineage))).map(Some)
    }

    /// A writer may delete a manifest's files at any time after replacing it, so a fault counts only
    /// if the manifest is still the same.
    pub(super) fn latest(
        folder: &Arc<Folder>,
        mut manifest: Manifest,
        previous: Option<(&Snapshot, Lineage)>,
    ) -> Result<Snapshot> {
        loop {
            let outcome = Snapshot::at(folder, manifest.clone(), previous);
            if !outcome.as_ref().is_ok_and(|(_, damage)| damage.is_empty()) && !manifest.is_on_disk(folder) {
                manifest = Manifest::read(folder)?;
                continue;
            }
            let (snapshot, lines_damage) = outcome?;
            lines_damage.iter().for_each(Checkpoint::warn);
            return Ok(snapshot);
        }
    }

    /// The snapshot of a manifest, and what is wrong with those of its checkpoints that are new.
    pub(super) fn at(
        folder: &Arc<Folder>,
        manifest: Manifest,
        previous: Option<(&Snapshot, Lineage)>,
    ) -> Result<(Snapshot, Vec<Error>)> {
        let settings = previous.map(|(previous, _)| previous);
        let previous = previous.filter(|(previous, _)| previous.schema().is_same(&manifest.schema));
        let view =
            View::open(folder, manifest, previous.map(|(previous, lineage)| (&*previous.view, lineage)))?;
        let (view, previous, mut damage) =
            (Arc::new(view), previous.map(|(previous, _)| previous), Vec::new());
        let checkpoint = |run: &Run| {
            let mut known = previous
                .iter()
                .flat_map(|previous| previous.view.manifest.runs.iter().zip(&*previous.checkpoints));
            match known.find(|(other, _)| (other.checkpoint, &other.rows) == (run.checkpoint, &run.rows)) {
                Some((_, checkpoint)) => checkpoint.clone(),
                None => Checkpoint::open(folder, run, view.schema())
                    .map(Arc::new)
                    .map_err(|error| damage.push(error))
                    .ok(),
            }
        };
        let checkpoints = view.manifest.runs.iter().map(checkpoint).collect();
        let snapshot = Snapshot {
            #[cfg(feature = "pictures")]
            describer: match settings {
                Some(same) if previous.is_some() => same.describer.clone(),
                Some(altered) => altered.describer.for_schema(view.schema()),
                None => Describer::new(view.schema()),
            },
            #[cfg(feature = "copies")]
            loader: settings.map(|settings| settings.loader.clone()).unwrap_or_default(),
            cpu: settings.map_or_else(Cpu::best, |settings| settings.cpu),
            folder: folder.clone(),
            view,
            checkpoints,
        };
        Ok((snapshot, damage))
    }

    /// A run's checkpoint, unless damage has been found in it.
    pub(super) fn sound_checkpoint(&self, run: usize) -> Option<&Checkpoint> {
        self.checkpoints[run].as_deref().filter(|checkpoint| checkpoint.is_sound())
    }

    /// The number of its commit. Snapshots of one database that agree in it have the same records.
    pub(crate) fn commit(&self) -> u64 {
        self.view.manifest.commit
    }

    /// The database's folder.
    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// What the database stores for each picture.
    pub fn schema(&self) -> &Schema {
        self.view.schema()
    }

    /// The number of images.
    pub fn len(&self) -> usize {
        self.view.len()
    }

    /// Whether there are no images.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The record and descriptor under a key.
    ///
    /// # Errors
    /// [`Error::Damaged`], as with every read.
    pub fn get(&self, key: impl AsRef<[u8]>) -> Result<Option<Entry>> {
        self.view.find(key.as_ref())?.map(|(_, stored)| stored.entry()).transpose()
    }

    /// Whether there is a record under a key.
    ///
    /// # Errors
    /// [`Error::Damaged`].
    pub fn contains(&self, key: impl AsRef<[u8]>) -> Result<bool> {
        Ok(self.view.find(key.as_ref())?.is_some())
    }

    /// The record under a key, which is cheaper than [`Snapshot::get`].
    ///
    /// # Errors
    /// [`Error::Damaged`].
    pub fn record(&self, key: impl AsRef<[u8]>) -> Result<Option<Record>> {
        self.view.find(key.as_ref())?.map(|(_, stored)| stored.record()).transpose()
    }

    /// The records under a prefix, or all of them, in key order.
    pub fn list<'a>(&'a self, prefix: Option<&Prefix>) -> impl Iterator<Item = Result<Record>> + use<'a> {
        self.list_after(prefix, &[])
    }

    /// As [`Snapshot::list`], from the first key past `key` on, for listing page by page.
    pub fn list_after<'a>(
        &'a self,
        prefix: Option<&Prefix>,
        key: &[u8],
    ) -> impl Iterator<Item = Result<Record>> + use<'a> {
        self.view.records(prefix, key).map(|found| found?.1.record())
    }

    /// The records that pass a filter, in key order, from the first key past `after` on. No key is empty.
    ///
    /// # Errors
    /// As [`Snapshot::count`].
    pub fn list_where<'a>(
        &'a self,
        filter: &Filter,
        after: &[u8],
    ) -> Result<impl Iterator<Item = Result<Record>> + use<'a>> {
        let found = match &filter.clauses[..] {
            [Clause::Under(prefixes)] if prefixes.len() == 1 => {
                Either::Left(self.view.records(prefixes.first(), after))
            }
            _ => Either::Right(self.eligible(filter, &[])?.records(after)?),
        };
        Ok(found.map(|found| found?.1.record()))
    }

    /// How many records pass a filter.
    ///
    /// # Errors
    /// [`Error::Invalid`] if it has a name that the database lacks or a value of the wrong type, and
    /// [`Error::Damaged`].
    pub fn count(&self, filter: impl Into<Filter>) -> Result<usize> {
        Ok(self.eligible(&filter.into(), &[])?.len())
    }

    /// The name and type of each attribute that a condition can test, the built-in ones first.
    pub fn attributes(&self) -> impl Iterator<Item = (&str, AttributeType)> {
        self.view.manifest.catalogue.iter()
    }

    /// The records that a query leaves out without judging them. A search also logs a warning of them.
    ///
    /// # Errors
    /// As [`Snapshot::count`].
    pub fn passed_over(&self, query: &Query) -> Result<PassedOver> {
        if !self.view.may_pass_over() {
            return Ok(PassedOver::default());
        }
        #[cfg(feature = "copies")]
        if !query.is_exact() {
            return copies::passed_over(self.source(), query.settings.scope());
        }
        Ok(self.eligible(&query.settings.scope(), &search::compared(query, self.schema())?)?.passed_over)
    }

    pub(crate) fn eligible(&self, filter: &Filter, features: &[usize]) -> Result<Eligible<'_>> {
        self.view.eligible(filter, features, self.cpu).map(Eligible::told)
    }

    /// As [`Snapshot::list`], with the descriptors.
    pub fn entries<'a>(&'a self, prefix: Option<&Prefix>) -> impl Iterator<Item = Result<Entry>> + use<'a> {
        self.view.records(prefix, &[]).map(|found| found?.1.entry())
    }

    /// The files that could not be decoded, in key order.
    ///
    /// # Errors
    /// [`Error::Damaged`].
    pub fn failures(&self) -> Result<Vec<(Key, Failure)>> {
        Ok(self.view.failures()?.into_iter().collect_vec())
    }

    /// The matches, nearest first and then by key. It runs on the calling thread.
    ///
    /// # Errors
    /// [`Error::Invalid`] for a query that makes no sense here, [`Error::Schema`] for one that needs other
    /// features, [`Error::UnknownKey`], those of decoding its picture, [`Error::Stale`] for a crop of a
    /// stored file that has changed, and [`Error::Damaged`].
    pub fn search(&self, query: &Query) -> Result<Vec<Match>> {
        self.run(query, None)
    }

    /// As [`Snapshot::search`], with an account of each stage.
    ///
    /// # Errors
    /// As [`Snapshot::search`].
    pub fn explain(&self, query: &Query) -> Result<(Vec<Match>, Explanation)> {
        let mut explanation = Explanation::default();
        Ok((self.run(query, Some(&mut explanation))?, explanation))
    }

    /// Each query's outcome, in order, using every thread of the current rayon pool. Queries share
    /// the rows that they read, so this is quicker than a loop on one thread too.
    pub fn search_all(&self, queries: &[Query]) -> Vec<Result<Vec<Match>>> {
        let exact: Vec<_> = queries.iter().filter(|query| query.is_exact()).collect();
        let mut exact = search::search_all(self.source(), &exact).into_iter();
        let others = queries.par_iter().map(|query| (!query.is_exact()).then(|| self.search(query)));
        others.collect::<Vec<_>>().into_iter().filter_map(|found| found.or_else(|| exact.next())).collect()
    }

    fn run(&self, query: &Query, explanation: Option<&mut Explanation>) -> Result<Vec<Match>> {
        if !query.is_exact() {
            require!(
                explanation.is_none(),
                "crop and copies do not go through the stages that explain reports"
            );
            #[cfg(feature = "copies")]
            return copies::search(self.source(), &self.loader, query);
            #[cfg(not(feature = "copies"))]
            return Err(crate::error::invalid!("crop and copies need the cargo feature copies"));
        }
        search::search(self.source(), query, explanation)
    }

    pub(crate) fn source(&self) -> Source<'_> {
        Source {
            view: &self.view,
            checkpoints: &self.checkpoints,
            #[cfg(feature = "pictures")]
            describer: &self.describer,
            cpu: self.cpu,
        }
    }
}

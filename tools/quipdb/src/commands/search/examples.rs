//! The options that say what to look for, and the queries that they make.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use quipdb::frontend::find_pictures;
use quipdb::npy::Rows;
use quipdb::{AddOptions, Error, Key, Picture, Query, Snapshot, frontend};

use crate::commands::add::read;
use crate::folders::{Reads, say_problems};
use crate::system::is_pipe;

#[derive(clap::Args)]
#[group(required = true, multiple = true)]
pub struct ExampleArgs {
    /// Pictures, or folders of them; - is standard input
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// A stored record (repeatable)
    #[arg(long = "key", value_name = "KEY")]
    keys: Vec<OsString>,
    /// One query for each row of an array
    #[arg(long, value_name = "FILE.npy")]
    descriptors: Option<PathBuf>,
    /// No example picture: the mean colours of some nodes, as in top=skyblue,03=#20a040
    #[arg(long, value_name = "NODE=COLOUR,...", conflicts_with_all = ["files", "keys", "descriptors"])]
    paint: Vec<String>,
}

/// One query. A file is read only when its turn comes.
pub enum Example {
    File(PathBuf),
    Ready(Box<Query>),
}

/// What the options name, as far as that can be checked without a database.
pub struct Examples {
    files: Vec<PathBuf>,
    keys: Vec<OsString>,
    rows: Option<Rows<'static>>,
    paint: Option<(String, Query)>,
}

impl ExampleArgs {
    pub fn reads(&self) -> Reads {
        Reads { folders: self.files.iter().any(|path| path.is_dir()), pictures: !self.files.is_empty() }
    }

    pub fn find(self, options: AddOptions) -> Result<Examples> {
        let (options, mut files) = (options.observer(say_problems), Vec::new());
        for typed in &self.files {
            if typed == "-" || !fs::metadata(typed).with_context(|| format!("{typed:?}"))?.is_dir() {
                files.push(typed.clone());
                continue;
            }
            let folder = Key::of_file(typed)?.to_path();
            let as_typed =
                |path: PathBuf| path.strip_prefix(&folder).map(|rest| typed.join(rest)).unwrap_or(path);
            files.extend(find_pictures([typed], &options)?.into_iter().map(as_typed));
        }
        ensure!(self.files.is_empty() || !files.is_empty(), "there is no picture in {:?}", self.files[0]);
        let cells = (!self.paint.is_empty()).then(|| self.paint.join(","));
        Ok(Examples {
            files,
            keys: self.keys,
            rows: self.descriptors.map(Rows::open).transpose()?,
            paint: cells
                .map(|cells| frontend::parse_paint(&cells).map(|query| (cells, query)))
                .transpose()?,
        })
    }
}

impl Examples {
    /// Each query with its name. An array's rows are of `feature`, or else of the one that searches default to.
    pub fn each<'a>(
        &'a self,
        snapshot: &'a Snapshot,
        feature: Option<&str>,
    ) -> Result<impl Iterator<Item = (Key, Example)> + use<'a>> {
        let ready = |query| Example::Ready(Box::new(query));
        let mut named: Vec<_> =
            self.paint.iter().map(|(cells, query)| (cells.as_str().into(), ready(query.clone()))).collect();
        for text in &self.keys {
            let key = frontend::resolve_key(snapshot, text.as_encoded_bytes())?;
            ensure!(snapshot.record(&key)?.is_some(), Error::UnknownKey(key.to_string()));
            named.push((key.clone(), ready(Query::key(key))));
        }
        let schema = snapshot.schema();
        let spec = || feature.map_or(Ok(schema.default_feature()), |name| schema.feature(name));
        let rows = self.rows.as_ref().map(|rows| rows.queries(spec()?)).transpose()?;
        let rows = rows
            .into_iter()
            .flatten()
            .enumerate()
            .map(move |(row, query)| (row.to_string().into(), ready(query)));
        let files = self.files.iter().map(|path| (path.as_path().into(), Example::File(path.clone())));
        Ok(files.chain(named).chain(rows))
    }
}

/// A picture that was named as a query. It may come through a pipe, which is read to its end.
pub fn picture(path: &Path) -> quipdb::Result<Picture> {
    if path == "-" || is_pipe(path) {
        let bytes = read(path).map_err(|cause| Error::Unreadable(cause.to_string()))?;
        return Ok(Picture::from_bytes(bytes));
    }
    Picture::open(path).map_err(|error| match error {
        Error::Io { cause, .. } => Error::Unreadable(cause.to_string()),
        other => other,
    })
}

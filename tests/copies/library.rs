//! A folder of picture files, and a database of them.

use std::fs;
use std::path::PathBuf;

use image::RgbImage;
use quipdb::{AddOptions, Database, DuplicateOptions, Group, Key, Match, Options, Query, Schema};
use tempfile::TempDir;

use crate::pictures::encoded;

pub struct Library {
    pub db: Database,
    pub root: PathBuf,
    _folder: TempDir,
}

impl Library {
    pub fn new() -> Library {
        Library::with_schema(Schema::default())
    }

    pub fn with_schema(schema: Schema) -> Library {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap().join("pictures");
        fs::create_dir(&root).unwrap();
        Library {
            db: Options::new().schema(schema).open(folder.path().join("db")).unwrap(),
            root,
            _folder: folder,
        }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        let path = self.root.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }

    /// Writes a JPEG file.
    pub fn save(&self, name: &str, picture: &RgbImage) {
        fs::write(self.path(name), encoded(picture, 90)).unwrap();
    }

    /// Indexes the files.
    pub fn add(&self) {
        self.db.add([&self.root], &AddOptions::new()).unwrap();
        self.db.commit().unwrap();
    }

    pub fn name(&self, key: &Key) -> String {
        let path = key.to_path();
        path.strip_prefix(&self.root).unwrap_or(&path).to_str().unwrap().to_owned()
    }

    pub fn search(&self, query: Query) -> Vec<Match> {
        self.db.search(&query).unwrap()
    }

    /// The names of the matches, sorted.
    pub fn found(&self, query: Query) -> Vec<String> {
        let mut names: Vec<_> = self.search(query).iter().map(|found| self.name(&found.record.key)).collect();
        names.sort();
        names
    }

    pub fn groups(&self, options: DuplicateOptions) -> Vec<Group> {
        self.db.snapshot().duplicates(&options).unwrap()
    }

    /// Each group's names, the keeper's first.
    pub fn grouped(&self, options: DuplicateOptions) -> Vec<Vec<String>> {
        let names = |group: &Group| {
            [&group.keep.key]
                .into_iter()
                .chain(group.copies.iter().map(|copy| &copy.key))
                .map(|key| self.name(key))
                .collect()
        };
        self.groups(options).iter().map(names).collect()
    }
}

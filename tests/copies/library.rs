//! A folder of picture files, and a database of them.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use image::RgbImage;
use quipdb::copies::Group;
use quipdb::{AddOptions, Database, DuplicateOptions, Key, Match, Options, Prefix, Query, Schema};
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
        let root = Key::of_file(&folder).unwrap().to_path().join("pictures");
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
        self.write(name, &encoded(picture, 90));
    }

    pub fn write(&self, name: &str, bytes: &[u8]) {
        fs::write(self.path(name), bytes).unwrap();
    }

    /// Indexes the files.
    pub fn add(&self) {
        self.db.add([&self.root], &AddOptions::new()).unwrap();
        self.db.commit().unwrap();
    }

    pub fn name(&self, key: &Key) -> String {
        let path = key.to_path();
        Key::from(path.strip_prefix(&self.root).unwrap_or(&path)).to_string()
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

    /// Each spare file's name, and its keeper's.
    pub fn spares(&self, options: DuplicateOptions) -> BTreeMap<String, String> {
        let mut spares = BTreeMap::new();
        for group in self.groups(options) {
            for copy in &group.copies {
                let earlier = spares.insert(self.name(&copy.key), self.name(&group.keep.key));
                assert_eq!(earlier, None, "{} is listed twice", copy.key);
            }
        }
        spares
    }

    #[track_caller]
    pub fn assert_spares(&self, options: DuplicateOptions, expected: &[(&str, &str)]) {
        let expected = expected.iter().map(|&(spare, keeper)| (spare.into(), keeper.into())).collect();
        assert_eq!(self.spares(options), expected);
    }

    /// Each group's names: the keeper's, the spare copies' and the versions'.
    pub fn grouped(&self, options: DuplicateOptions) -> Vec<Vec<String>> {
        let names = |group: &Group| {
            let members = group.copies.iter().chain(&group.versions).map(|member| &member.key);
            [&group.keep.key].into_iter().chain(members).map(|key| self.name(key)).collect()
        };
        self.groups(options).iter().map(names).collect()
    }

    pub fn under(&self, name: &str) -> Prefix {
        Prefix::path(self.path(name)).unwrap()
    }
}

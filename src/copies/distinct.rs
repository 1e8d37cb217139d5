//! The pairs that a person has said are not copies. They are remembered by content, so they survive moves.

use std::collections::BTreeSet;
use std::path::Path;

use super::clean::disk::{Digest, SealedFile};
use crate::error::Result;

const FILE: SealedFile = SealedFile {
    name: "not-copies",
    magic: b"quipdbnc",
    remedy: "deleting it loses only the pairs that were marked as not copies",
};

/// Two digests, the lesser first.
pub(crate) type Pair = [Digest; 2];

pub(crate) fn pair(a: Digest, b: Digest) -> Pair {
    [a.min(b), a.max(b)]
}

/// The pairs of one database.
#[derive(Debug, Default)]
pub(crate) struct Distinct(BTreeSet<Pair>);

impl Distinct {
    /// A missing file holds no pairs.
    pub fn read(database_folder: &Path) -> Result<Distinct> {
        FILE.read(database_folder).map(Distinct)
    }

    /// Whether the files with these digests are not copies, in either order.
    pub fn contains(&self, a: [u8; 16], b: [u8; 16]) -> bool {
        self.0.contains(&pair(a, b))
    }

    pub fn extend(&mut self, pairs: &[Pair]) {
        self.0.extend(pairs);
    }

    pub fn forget(&mut self, pairs: &[Pair]) {
        pairs.iter().for_each(|pair| _ = self.0.remove(pair));
    }

    /// Replaces the file, durably. The caller is the database's writer.
    pub fn write(&self, database_folder: &Path) -> Result<()> {
        FILE.write(database_folder, &self.0)
    }
}

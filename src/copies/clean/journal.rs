//! The log of the run under way, and the journal of the last one, which an undo reads.
//!
//! They are two files, so that the last run is forgotten only once another has moved something.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Seek, SeekFrom, Write};
use std::mem;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::disk::{SealedFile, sync_folder};
use crate::copies::distinct::Pair;
use crate::error::{Error, Result, invalid};
use crate::model::{Descriptor, Entry, FileStamp, Key, Record};
use crate::store::system::sync_file;
use crate::store::{codec, decode_record};

const LOG: &str = "clean-log";
const JOURNAL: SealedFile = SealedFile {
    name: "clean-journal",
    magic: b"quipdbcj",
    remedy: "deleting it loses only the undo of the last clean",
};

/// One file's move, with all that is needed to reverse it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Move {
    pub key: Vec<u8>,
    /// `None` for the trash.
    pub to: Option<Vec<u8>>,
    /// The file as it was checked, which its record may be older than.
    pub checked: FileStamp,
    pub keeper: Vec<u8>,
    /// Its record, and a record of what the keeper inherits from that, as segments hold their fields.
    pub records: [Vec<u8>; 2],
    pub descriptor: Descriptor,
}

impl Move {
    pub fn key(&self) -> Key {
        self.key.as_slice().into()
    }

    pub fn path(&self) -> PathBuf {
        self.key().to_path()
    }

    pub fn target(&self) -> Option<PathBuf> {
        self.to.as_deref().map(|to| Key::from(to).to_path())
    }

    /// The entry that the file had, and what its keeper inherits.
    pub fn entry(&self) -> Result<(Entry, Record)> {
        let [record, inherited] = self.records.each_ref().map(|fields| {
            decode_record(&self.key, fields)
                .map_err(|cause| invalid!(Malformed: "clean's journal is malformed: {cause}"))
        });
        Ok((Entry { record: record?, descriptor: self.descriptor.clone() }, inherited?))
    }
}

/// What one run did.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Run {
    pub moves: Vec<Move>,
    pub pairs: Vec<Pair>,
}

/// The last run that moved files, and then any later ones that only remembered pairs.
pub(crate) fn read_runs(folder: &Path) -> Result<Vec<Run>> {
    JOURNAL.read(folder)
}

pub(crate) fn write_runs(folder: &Path, runs: &[Run]) -> Result<()> {
    JOURNAL.write(folder, &runs)
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Frame {
    /// These pairs are about to be remembered.
    Pairs(Vec<Pair>),
    /// These files are about to move.
    Intent(Vec<Move>),
    /// Which of them did. Their records are committed.
    Outcome(Vec<bool>),
}

/// A write-ahead log. One that a kill has left is carried on, so that one undo covers both parts.
pub(crate) struct Log {
    folder: PathBuf,
    /// `None` until there is something to log.
    file: Option<File>,
    run: Run,
    /// The last intent, until it has an outcome.
    pub pending: Vec<Move>,
}

impl Log {
    pub fn open(folder: &Path) -> Result<Log> {
        let mut log = Log { folder: folder.to_owned(), file: None, run: Run::default(), pending: Vec::new() };
        let path = folder.join(LOG);
        let bytes = match fs::read(&path) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(log),
            read => read.map_err(Error::at(&path))?,
        };
        let mut rest = bytes.as_slice();
        while let Some((body, later)) = split_frame(rest) {
            log.apply(codec::decode(body).map_err(|problem| Error::damaged(&path, problem))?);
            rest = later;
        }
        // A torn frame was never synced, so nothing was done on the strength of it.
        let mut file = File::options().write(true).open(&path).map_err(Error::at(&path))?;
        let whole = (bytes.len() - rest.len()) as u64;
        file.set_len(whole).and_then(|()| file.seek(SeekFrom::Start(whole))).map_err(Error::at(&path))?;
        sync_folder(folder).map_err(Error::at(folder))?;
        log.file = Some(file);
        Ok(log)
    }

    pub fn append(&mut self, frame: Frame) -> Result<()> {
        self.write(&frame).map_err(Error::at(&self.folder.join(LOG)))?;
        self.apply(frame);
        Ok(())
    }

    fn write(&mut self, frame: &Frame) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            None => {
                let file = File::create_new(self.folder.join(LOG))?;
                sync_folder(&self.folder)?;
                self.file.insert(file)
            }
        };
        let sealed = codec::seal(codec::encode(frame));
        file.write_all(&[&(sealed.len() as u64).to_le_bytes()[..], &sealed].concat())?;
        // An outcome that is lost can be told from the files.
        if matches!(frame, Frame::Outcome(_)) { Ok(()) } else { sync_file(file) }
    }

    fn apply(&mut self, frame: Frame) {
        match frame {
            Frame::Pairs(pairs) => {
                self.run.pairs.extend(pairs);
                self.run.pairs.sort_unstable();
                self.run.pairs.dedup();
            }
            Frame::Intent(moves) => self.pending = moves,
            Frame::Outcome(moved) => {
                let moves = mem::take(&mut self.pending).into_iter().zip(moved);
                self.run.moves.extend(moves.filter_map(|(step, moved)| moved.then_some(step)));
            }
        }
    }

    /// Makes the run the one that an undo reverses, if it did anything.
    pub fn finish(self) -> Result<()> {
        let Log { folder, file: Some(_), run, .. } = self else { return Ok(()) };
        if run != Run::default() {
            let mut runs = if run.moves.is_empty() { read_runs(&folder)? } else { Vec::new() };
            // It is there already if a kill came before the log was removed.
            if runs.last() != Some(&run) {
                runs.push(run);
            }
            write_runs(&folder, &runs)?;
        }
        let path = folder.join(LOG);
        fs::remove_file(&path).and_then(|()| sync_folder(&folder)).map_err(Error::at(&path))
    }
}

/// The body of the first frame and all that follows it, if that frame is whole.
fn split_frame(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (len, rest) = bytes.split_first_chunk()?;
    let (sealed, later) = rest.split_at_checked(u64::from_le_bytes(*len).try_into().ok()?)?;
    Some((codec::unseal(sealed).ok()?, later))
}

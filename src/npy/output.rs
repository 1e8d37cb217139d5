//! Where an export goes: a file that takes the place of its path when it is complete, or a stream.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use same_file::Handle;
use tempfile::TempPath;

use crate::error::{Error, Result, invalid, require};
use crate::paths::resolve;
use crate::store::system::sync_file;

/// As many as Linux follows.
const MAX_LINKS: usize = 40;

pub(super) struct Output {
    pub path: PathBuf,
    file: BufWriter<File>,
    /// `None` for a stream.
    draft: Option<TempPath>,
    /// What is written to, or will be replaced.
    existing: Option<Handle>,
}

impl Output {
    /// Refuses a file inside the resolved folder `database`.
    pub fn create(typed: &Path, database: &Path) -> Result<Output> {
        let at = Error::at(typed);
        let output = |path, file, draft, existing| Output {
            path,
            file: BufWriter::with_capacity(1 << 18, file),
            draft,
            existing,
        };
        if typed == "-" {
            io::stdout().flush().map_err(&at)?;
            let stdout = Handle::stdout().map_err(&at)?;
            return Ok(output(
                typed.to_owned(),
                stdout.as_file().try_clone().map_err(&at)?,
                None,
                Some(stdout),
            ));
        }
        require!(!resolve(typed)?.starts_with(database), "{typed:?} is inside the database's folder");
        let Some(path) = replaceable(typed)? else {
            let file = File::options().append(true).open(typed).map_err(&at)?;
            // On Windows a device, such as `NUL`, has no identity.
            let existing = file.try_clone().and_then(Handle::from_file).ok();
            return Ok(output(typed.to_owned(), file, None, existing));
        };
        require!(!path.starts_with(database), "{typed:?} leads inside the database's folder");
        let draft =
            tempfile::Builder::new().make_in(path.parent().unwrap_or(&path), |draft| File::create_new(draft));
        let (file, draft) = draft.map_err(&at)?.into_parts();
        if let Ok(old) = fs::metadata(&path) {
            file.set_permissions(old.permissions()).map_err(&at)?;
        }
        let existing = Handle::from_path(&path).ok();
        Ok(output(path, file, Some(draft), existing))
    }

    pub fn is_same(&self, other: &Output) -> bool {
        self.path == other.path || self.existing.is_some() && self.existing == other.existing
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.file.write_all(bytes).map_err(Error::at(&self.path))
    }

    pub fn flush(&mut self) -> Result<()> {
        self.file.flush().map_err(Error::at(&self.path))?;
        // A power cut must not leave an empty file in the place of a good one.
        if self.draft.is_some() && self.existing.is_some() {
            sync_file(self.file.get_ref()).map_err(Error::at(&self.path))?;
        }
        Ok(())
    }

    pub fn publish(self) -> Result<()> {
        let Some(draft) = self.draft else { return Ok(()) };
        // Windows does not replace a file that is open.
        drop((self.file, self.existing));
        draft.persist(&self.path).map_err(|failure| Error::at(&self.path)(failure.error))
    }
}

/// The regular file, there or not, that this path names. Links are followed one at a time, since
/// one that passes through a process's descriptors names an open stream, wherever that leads.
fn replaceable(typed: &Path) -> Result<Option<PathBuf>> {
    let mut path = std::path::absolute(typed).map_err(Error::at(typed))?;
    for _ in 0..MAX_LINKS {
        let Some((folder, name)) = path.parent().zip(path.file_name()) else { return Ok(None) };
        let folder = resolve(folder)?;
        if folder == Path::new("/dev/fd") || folder.starts_with("/proc") {
            return Ok(None);
        }
        path = folder.join(name);
        match fs::symlink_metadata(&path) {
            Ok(found) if found.is_symlink() => {
                path = folder.join(fs::read_link(&path).map_err(Error::at(typed))?)
            }
            Ok(found) => return Ok(found.is_file().then_some(path)),
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(Some(path)),
            Err(cause) => return Err(Error::at(typed)(cause)),
        }
    }
    Err(invalid!("{typed:?} is a link that leads round a loop"))
}

//! The system's trash. This is the only code that knows the `trash` crate.

use std::path::Path;

use super::Verdict;

pub(super) use system::{Contents, check_reach};

pub(super) fn put(path: &Path) -> Verdict {
    #[cfg_attr(not(target_os = "macos"), allow(unused_mut))]
    let mut context = trash::TrashContext::new();
    // The default scripts the Finder, which takes a permission, and a process and a sound for each file.
    #[cfg(target_os = "macos")]
    {
        use trash::macos::{DeleteMethod, TrashContextExtMacos};
        context.set_delete_method(DeleteMethod::NsFileManager);
    }
    context.delete(path).map_err(|error| format!("the trash refused it: {}", system::cause(error)))
}

/// The trash of the freedesktop.org specification.
#[cfg(all(unix, not(target_os = "macos")))]
mod system {
    use std::cmp::Reverse;
    use std::collections::HashMap;
    use std::io::ErrorKind;
    use std::os::unix::fs::MetadataExt;
    use std::path::{Path, PathBuf};
    use std::{env, fs};

    use itertools::Itertools;
    use trash::os_limited;

    use crate::copies::clean::Verdict;
    use crate::copies::clean::check::ensure;
    use crate::copies::clean::disk::{Digest, digest, folder_of};
    use crate::copies::clean::system::rename_new;
    use crate::copies::clean::transfer::create_folder;

    pub fn cause(error: trash::Error) -> String {
        match error {
            trash::Error::FileSystem { path, source } => format!("{path:?}: {source}"),
            trash::Error::Unknown { description } => description,
            other => other.to_string(),
        }
    }

    /// Checks that a rename takes a folder's files to a trash. Otherwise the crate would copy them to
    /// the home trash and delete them, with no sync or comparison in between.
    pub fn check_reach(folder: &Path) -> Verdict {
        let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let data = variable("XDG_DATA_HOME").or_else(|| Some(variable("HOME")?.join(".local/share")));
        let home =
            data.ok_or("there is no trash, as HOME is not set; move it to a folder instead")?.join("Trash");
        let home = home.ancestors().find(|folder| folder.exists()).unwrap_or(Path::new("."));
        // Renaming `.` always fails, but says first whether it would cross mounts.
        let on_this_mount = |other: &Path| {
            fs::rename(folder.join("."), other.join("."))
                .is_err_and(|cause| cause.kind() != ErrorKind::CrossesDevices)
        };
        let device = |path: &Path| fs::metadata(path).map(|metadata| metadata.dev()).ok();
        let is_reached = if on_this_mount(home) {
            device(home) == device(folder)
        } else {
            let top = folder.ancestors().take_while(|above| on_this_mount(above)).last().unwrap_or(folder);
            let own =
                os_limited::trash_folders().unwrap_or_default().into_iter().find(|own| on_this_mount(own));
            device(top) == device(folder) && tempfile::tempfile_in(own.as_deref().unwrap_or(top)).is_ok()
        };
        ensure(is_reached, || {
            "its drive has no trash that can be written; move it to a folder instead".into()
        })
    }

    /// For each old path, the `.trashinfo` files that name it, newest first.
    pub struct Contents(HashMap<PathBuf, Vec<PathBuf>>);

    impl Contents {
        pub fn list() -> Verdict<Contents> {
            let mut items =
                os_limited::list().map_err(|error| format!("the trash cannot be read: {}", cause(error)))?;
            items.sort_by_key(|item| Reverse(item.time_deleted));
            Ok(Contents(
                items.into_iter().map(|item| (item.original_path(), item.id.into())).into_group_map(),
            ))
        }

        /// The crate's own restore first puts an empty file at the path, which a kill would leave there.
        pub fn restore(&self, path: &Path, wanted: Digest) -> Verdict {
            for info in self.0.get(path).into_iter().flatten() {
                let file =
                    folder_of(folder_of(info)).join("files").join(info.file_stem().unwrap_or_default());
                if digest(&file).is_ok_and(|found| found == wanted) {
                    create_folder(folder_of(path))
                        .and_then(|_| rename_new(&file, path))
                        .map_err(|cause| format!("it cannot be moved out of the trash: {cause}"))?;
                    _ = fs::remove_file(info);
                    return Ok(());
                }
            }
            Err("it is no longer in the trash".into())
        }
    }
}

/// Here the system moves the files, and only its file manager brings them back. It refuses a file
/// whose drive has no trash.
#[cfg(not(all(unix, not(target_os = "macos"))))]
mod system {
    use std::path::Path;

    use crate::copies::clean::Verdict;
    use crate::copies::clean::disk::Digest;

    pub fn cause(error: trash::Error) -> String {
        error.to_string()
    }

    pub fn check_reach(_: &Path) -> Verdict {
        Ok(())
    }

    pub struct Contents;

    impl Contents {
        pub fn list() -> Verdict<Contents> {
            Ok(Contents)
        }

        pub fn restore(&self, _: &Path, _: Digest) -> Verdict {
            Err("this system's trash cannot be read; drag the file back, and undo again for its record"
                .into())
        }
    }
}

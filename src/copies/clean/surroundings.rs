//! What lies around a picture's file and ties it to its place: a program's library, and sidecars.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::{fs, io};

use parking_lot::Mutex;

use super::disk::{digest, folder_of};

/// The extensions of folders in which a program keeps files that its own catalogue refers to.
const LIBRARY_EXTENSIONS: [&str; 13] = [
    "photoslibrary",
    "photolibrary",
    "migratedphotolibrary",
    "aplibrary",
    "migratedaplibrary",
    "lrdata",
    "lrlibrary",
    "lrcat-data",
    "cocatalog",
    "fcpbundle",
    "imovielibrary",
    "theater",
    "app",
];
/// Libraries that have no extension.
const LIBRARY_NAMES: [&str; 2] = ["iphoto library", "photo booth library"];

/// Metadata, editors' settings, captions and labels, voice notes, and the video of a live photo.
const SIDECAR_EXTENSIONS: [&str; 21] = [
    "xmp", "json", "xml", "yaml", "yml", "aae", "acr", "arp", "dop", "on1", "pp3", "pto", "txt", "caption",
    "wav", "mov", "mp4", "mp", "jgw", "pgw", "tfw",
];
/// Google Takeout puts this before `.json`, and cuts what comes before `.json` to `TAKEOUT_CHARS`.
const TAKEOUT_INFIX: &str = ".supplemental-metadata";
const TAKEOUT_CHARS: usize = 46;

/// The outermost library of a program that a path lies in. Taking a file out would break it.
pub(crate) fn library(path: &Path) -> Option<&Path> {
    let is_library = |folder: &&Path| {
        let among = |text: Option<&OsStr>, known: &[&str]| {
            text.is_some_and(|text| known.iter().any(|known| text.eq_ignore_ascii_case(known)))
        };
        among(folder.extension(), &LIBRARY_EXTENSIONS) || among(folder.file_name(), &LIBRARY_NAMES)
    };
    path.ancestors().skip(1).filter(is_library).last()
}

/// A folder's names, each after its lower-case form.
type Listing = BTreeSet<(String, OsString)>;

/// Finds sidecars. It lists each folder once, so it serves one run.
#[derive(Debug, Default)]
pub(crate) struct Sidecars {
    folders: Mutex<HashMap<PathBuf, Arc<OnceLock<io::Result<Listing>>>>>,
}

impl Sidecars {
    /// The hash of each of a picture's sidecars, read just now, by its kind.
    ///
    /// The kind is the extension in lower case, so `A.XMP` compares with `b.jpg.xmp`. A second
    /// sidecar of one kind, with other content, is `xmp 2`.
    pub fn of(&self, path: &Path) -> io::Result<BTreeMap<String, u128>> {
        let (folder, name) = (folder_of(path), lower(path.file_name().unwrap_or_default()));
        let names = self.with_listing(folder, |listing| sidecar_names(listing, &name))?;
        let mut hashes: BTreeMap<&str, BTreeSet<u128>> = BTreeMap::new();
        for (extension, sidecar) in names {
            let sidecar = folder.join(sidecar);
            if sidecar != path && !sidecar.is_dir() {
                hashes.entry(extension).or_default().insert(u128::from_le_bytes(digest(&sidecar)?));
            }
        }
        let mut kinds = BTreeMap::new();
        for (extension, hashes) in hashes {
            for (number, hash) in (1..).zip(hashes) {
                let kind = if number == 1 { extension.to_owned() } else { format!("{extension} {number}") };
                kinds.insert(kind, hash);
            }
        }
        Ok(kinds)
    }

    /// Whether a path's folder lists it under this very spelling.
    pub fn is_listed(&self, path: &Path) -> io::Result<bool> {
        let Some(name) = path.file_name() else { return Ok(true) };
        self.with_listing(folder_of(path), |listing| listing.contains(&(lower(name), name.to_owned())))
    }

    fn with_listing<T>(&self, folder: &Path, read: impl FnOnce(&Listing) -> T) -> io::Result<T> {
        let slot = self.folders.lock().entry(folder.to_owned()).or_default().clone();
        let list = || {
            let names = fs::read_dir(folder)?.map(|entry| entry.map(|entry| entry.file_name()));
            names.map(|name| name.map(|name| (lower(&name), name))).collect()
        };
        slot.get_or_init(list)
            .as_ref()
            .map(read)
            .map_err(|cause| io::Error::new(cause.kind(), cause.to_string()))
    }
}

fn lower(name: &OsStr) -> String {
    name.to_string_lossy().to_lowercase()
}

/// The extension and name of each sidecar of the picture with this lower-case name.
fn sidecar_names(listing: &Listing, name: &str) -> BTreeSet<(&'static str, OsString)> {
    let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
    let mut wanted: Vec<_> = SIDECAR_EXTENSIONS
        .iter()
        .flat_map(|&extension| [stem, name].map(|base| (extension, format!("{base}.{extension}"))))
        .collect();
    wanted.extend(takeout_names(name, stem).map(|name| ("json", name)));
    // Apple's export has `IMG_O0001.AAE` for the original's adjustments.
    wanted.extend(stem.strip_prefix("img_").map(|number| ("aae", format!("img_o{number}.aae"))));
    // iCloud's downloads name a live photo's video so, and Google's exports have `a.MP` beside `a.MP.jpg`.
    wanted.push(("mov", format!("{stem}_hevc.mov")));
    wanted.extend(stem.ends_with(".mp").then(|| ("mp", stem.to_owned())));
    let mut found = BTreeSet::new();
    for (extension, wanted) in wanted {
        let spellings =
            listing.range((wanted.clone(), OsString::new())..).take_while(|(name, _)| *name == wanted);
        found.extend(spellings.map(|(_, name)| (extension, name.clone())));
    }
    found
}

/// Takeout moves a repeated name's number to the end: `a(1).jpg` has `a.jpg(1).json`.
fn takeout_names(name: &str, stem: &str) -> impl Iterator<Item = String> {
    let numbered = stem.rfind('(').filter(|_| stem.ends_with(')')).map(|start| {
        let (plain, number) = stem.split_at(start);
        (format!("{plain}{}", &name[stem.len()..]), number)
    });
    [(name.to_owned(), "")].into_iter().chain(numbered).flat_map(|(name, number)| {
        let whole = format!("{name}{TAKEOUT_INFIX}");
        let cut = |text: &str| text.chars().take(TAKEOUT_CHARS).collect::<String>();
        [cut(&name), cut(&whole), name, whole].map(|base| format!("{base}{number}.json"))
    })
}

//! How a path is spelt as a key. Names are parted by `/` on every system, so that a prefix covers the
//! same keys wherever a database is opened.

use std::path::PathBuf;

use bstr::ByteSlice;

/// On Windows, `\\?\C:\a` and `C:\a` both give `C:/a`, and `\\?\UNC\nas\a` gives `//nas/a`.
pub(super) fn key_of(path: PathBuf) -> Vec<u8> {
    let bytes = path.into_os_string().into_encoded_bytes();
    if cfg!(windows) { key_of_windows_path(&bytes) } else { bytes }
}

pub(super) fn path_of(key: &[u8]) -> PathBuf {
    if cfg!(windows) { key.replace("/", r"\").to_path_lossy().into() } else { key.to_path_lossy().into() }
}

fn key_of_windows_path(path: &[u8]) -> Vec<u8> {
    match path.replace(r"\", "/").as_slice() {
        [b'/', b'/', b'?', b'/', b'U', b'N', b'C', share @ ..] => [b"/", share].concat(),
        [b'/', b'/', b'?', b'/', drive @ ..] if drive.get(1) == Some(&b':') => drive.to_vec(),
        other => other.to_vec(),
    }
}

#[cfg(test)]
mod tests {
    use super::key_of_windows_path;

    #[test]
    fn the_spellings_of_a_windows_path_give_one_key() {
        for (path, key) in [
            (r"C:\a\b.jpg", "C:/a/b.jpg"),
            (r"\\?\C:\a\b.jpg", "C:/a/b.jpg"),
            (r"\\nas\a\b.jpg", "//nas/a/b.jpg"),
            (r"\\?\UNC\nas\a\b.jpg", "//nas/a/b.jpg"),
            (r"\\?\Volume{1}\b.jpg", "//?/Volume{1}/b.jpg"),
        ] {
            assert_eq!(key_of_windows_path(path.as_bytes()), key.as_bytes());
        }
    }
}

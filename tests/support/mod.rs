//! What the test binaries share.
#![allow(dead_code, reason = "each binary uses a part")]

pub mod brute_force;

use std::path::Path;

use fastrand::Rng;
use quipdb::{Descriptor, Entry, FileStamp, Schema};

/// The seeds to try: `count` of them, or `QUIPDB_TEST_SCALE` times as many.
pub fn seeds(count: u64) -> impl Iterator<Item = u64> {
    let scale: u64 = std::env::var("QUIPDB_TEST_SCALE").map_or(1, |scale| scale.parse().unwrap());
    // Captured output is shown only on failure, and its last line is then the failing seed.
    (0..count * scale).inspect(|seed| println!("seed {seed}"))
}

pub fn stamp(
    bytes: u64,
    [modified_ns, changed_ns]: [i64; 2],
    [device, inode]: [u64; 2],
    digest: [u8; 16],
) -> FileStamp {
    let mut stamp = FileStamp::default();
    (stamp.bytes, stamp.modified_ns, stamp.changed_ns) = (bytes, modified_ns, changed_ns);
    (stamp.device, stamp.inode, stamp.digest) = (device, inode, digest);
    stamp
}

pub fn schema(levels: u8, features: &[&str]) -> Schema {
    Schema::new(levels, features.iter().map(|spec| spec.parse().unwrap())).unwrap()
}

/// Vectors scattered round a point of their own, as a picture's nodes are, so that bounds prune.
pub fn descriptor(rng: &mut Rng, schema: &Schema) -> Descriptor {
    let spread = [0, 2, 10, 40, 255][rng.usize(..5)];
    let brightness = rng.i32(0..256);
    schema.features().iter().fold(Descriptor::new(), |descriptor, spec| {
        let centre: Vec<_> = (0..spec.dims()).map(|_| brightness + rng.i32(-20..=20)).collect();
        let values = centre.iter().cycle().take(spec.byte_len());
        let bytes: Vec<_> =
            values.map(|value| (value + rng.i32(-spread..=spread)).clamp(0, 255) as u8).collect();
        descriptor.with(spec.name(), bytes)
    })
}

pub fn entry(rng: &mut Rng, schema: &Schema, key: impl Into<quipdb::Key>) -> Entry {
    Entry::new(key, descriptor(rng, schema))
}

/// On Windows this takes a privilege, so the tests that call it are ignored there.
pub fn symlink(target: impl AsRef<Path>, link: impl AsRef<Path>) -> std::io::Result<()> {
    #[cfg(unix)]
    return std::os::unix::fs::symlink(target, link);
    #[cfg(windows)]
    if link.as_ref().with_file_name(target.as_ref()).is_dir() {
        std::os::windows::fs::symlink_dir(target, link)
    } else {
        std::os::windows::fs::symlink_file(target, link)
    }
}

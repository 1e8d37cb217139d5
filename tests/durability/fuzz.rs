//! Forged files whose checksums are all right, so that the bytes reach the parsers.

use std::path::Path;
use std::sync::mpsc;
use std::time::Duration;

use bincode::Options as _;
use fastrand::Rng;
use quipdb::{Node, Plan, Prefix, Query, Snapshot, testing};

use crate::fixture::{self, Image, lived_in};
use crate::reader::{MARK, Paged, page_table};
use crate::support::{descriptor, entry, seeds};

fn number(number: u64) -> Vec<u8> {
    bincode::options().serialize(&number).unwrap()
}

fn seal(bytes: &[u8]) -> Vec<u8> {
    [bytes, &crc32fast::hash(bytes).to_le_bytes()].concat()
}

fn extreme(rng: &mut Rng) -> u64 {
    let power = [0, 1 << 8, 1 << 16, 1 << 31, 1 << 32, 1 << 62, 1 << 63, 1 << rng.u8(..64)][rng.usize(..8)];
    u64::wrapping_sub(power, rng.u64(..2))
}

/// Changes bytes where they lie.
fn overwrite(bytes: &mut [u8], rng: &mut Rng) {
    // A parser's lengths and counts come first.
    let span = if rng.bool() { bytes.len().min(24) } else { bytes.len() };
    let (at, other) = (rng.usize(..span), rng.usize(..bytes.len()));
    let (at, new) = match rng.u8(..6) {
        0 => (at, vec![bytes[at] ^ 1 << rng.u8(..8)]),
        1 => (at, vec![bytes[at].wrapping_add([1, 255][rng.usize(..2)])]),
        2 => (at, number(extreme(rng))),
        3 => (at / 4 * 4, extreme(rng).to_le_bytes()[..4 << rng.u8(..2)].to_vec()),
        4 => (at / 4 * 4, bytes[other / 4 * 4..].iter().copied().take(8).collect()),
        _ => (at, vec![[0, 0xff, rng.u8(..)][rng.usize(..3)]; rng.usize(1..80)]),
    };
    bytes[at..].iter_mut().zip(new).for_each(|(byte, new)| *byte = new);
}

/// Changes bincode, where a number can grow without moving its neighbours out of step.
fn rewrite(bytes: &[u8], rng: &mut Rng) -> Vec<u8> {
    let (mut bytes, at) = (bytes.to_vec(), rng.usize(..bytes.len()));
    let end =
        bytes.len().min(at + if (251..=253).contains(&bytes[at]) { 1 + (2 << (bytes[at] - 251)) } else { 1 });
    match rng.u8(..4) {
        0 => overwrite(&mut bytes, rng),
        1 => bytes[at] = bytes[at].wrapping_add([1, 255][rng.usize(..2)]),
        2 => drop(bytes.splice(at..end, number(rng.u64(..300)))),
        _ => drop(bytes.splice(at..end, number(extreme(rng)))),
    }
    bytes
}

/// Forges one file, and has the manifest name the forgery.
fn forge(image: &Image, name: &Path, rng: &mut Rng) -> Image {
    let manifest = image.bytes("MANIFEST");
    let mut manifest = manifest[..manifest.len() - 4].to_vec();
    if name == Path::new("MANIFEST") {
        return image.clone().with(name, &seal(&[&manifest[..12], &rewrite(&manifest[12..], rng)].concat()));
    }
    let original = image.bytes(name);
    let old = Paged::read(&original);
    let (mut body, mut contents) = (old.body.to_vec(), old.contents.to_vec());
    if rng.u8(..3) == 0 {
        contents = rewrite(&contents, rng);
    } else {
        let sections: Vec<_> = old.sections.iter().filter(|section| !section.is_empty()).collect();
        let section = sections[rng.usize(..sections.len())];
        (0..rng.u8(1..4)).for_each(|_| overwrite(&mut body[section.clone()], rng));
    }
    let table = page_table(&body);
    let footer = [number(body.len() as u64), number(crc32fast::hash(&table).into()), contents].concat();
    let file = [body, table, seal(&footer), (footer.len() as u32).to_le_bytes().into(), MARK.into()].concat();
    let identity = |len: usize, crc: u32| [number(len as u64), number(crc.into())].concat();
    let was = identity(original.len(), old.footer_crc);
    let at = manifest.windows(was.len()).position(|window| window == was).unwrap();
    manifest.splice(at..at + was.len(), identity(file.len(), crc32fast::hash(&footer)));
    image.clone().with(name, &file).with("MANIFEST", &seal(&manifest))
}

/// Any result will do, since a forgery can be a sound database. Returns whether it opened.
fn use_in_every_way(path: &Path, thoroughly: bool, rng: &mut Rng) -> bool {
    let snapshot = Snapshot::open(path);
    if let Ok(snapshot) = &snapshot {
        let (whole, prefix) =
            (Query::descriptor(descriptor(rng, &fixture::schema())), Prefix::bytes("picture/0").unwrap());
        let region = whole.clone().region([format!("0{}", rng.u8(..4)).parse().unwrap()]).translate();
        let queries =
            [whole.clone().nearest(1000), whole.clone().within(0.2), whole.prefix(prefix.clone()), region];
        for (query, plan) in itertools::iproduct!(queries, [Plan::Auto, Plan::Lines, Plan::Scan, Plan::Paper])
        {
            drop(snapshot.search(&query.plan(plan)));
        }
        snapshot.list(Some(&prefix)).flatten().for_each(|record| drop(snapshot.get(&record.key)));
        snapshot.entries(None).for_each(drop);
        drop((snapshot.stats(), snapshot.line_stats(Node::ROOT)));
    }
    drop(quipdb::verify(path));
    if thoroughly {
        drop(quipdb::salvage(path, tempfile::tempdir().unwrap()));
        if let Ok(db) = fixture::options().open(path) {
            drop(db.remove_prefix(&Prefix::bytes("picture/1").unwrap()));
            drop(db.rename_prefix(&Prefix::bytes("picture/2").unwrap(), &Prefix::bytes("other").unwrap()));
            (0..7).for_each(|key| {
                drop(db.insert(entry(rng, db.schema(), key.to_string())).and_then(|()| db.commit()))
            });
            // A job turns its panic into an error.
            let outcomes = [testing::insert_lines(&db, &|| Ok(())), db.settle(), db.compact()];
            assert!(!format!("{outcomes:?}").contains("panicked"));
        }
        std::fs::remove_file(path.join("MANIFEST")).unwrap();
        drop(quipdb::salvage(path, tempfile::tempdir().unwrap()));
    }
    snapshot.is_ok()
}

fn fuzz(start: &'static str, forgeries: usize) {
    for seed in seeds(1) {
        let (finished, progress) = mpsc::channel();
        let worker = std::thread::spawn(move || {
            let rng = &mut Rng::with_seed(seed);
            // Without sled's files, which are checked whole before sled sees them, each round is quick.
            let image = lived_in(rng, 300).0.without("tree/");
            let names =
                image.files().map(|(name, _)| name).filter(|name| name.to_str().unwrap().starts_with(start));
            for (round, name) in names.collect::<Vec<_>>().into_iter().cycle().take(forgeries).enumerate() {
                println!("forgery {round} of {name:?}");
                let folder = forge(&image, name, rng).restore();
                finished.send(use_in_every_way(folder.path(), round % 10 == 0, rng)).unwrap();
            }
        });
        let next = |_| progress.recv_timeout(Duration::from_secs(120)).expect("it hung or panicked");
        let opened = (0..forgeries).map(next).filter(|&opened| opened).count();
        assert!(opened > 0, "no forgery got past the checksums");
        worker.join().unwrap();
    }
}

#[test]
fn forged_manifests_cause_no_panic_hang_or_huge_allocation() {
    fuzz("MANIFEST", 300);
}

#[test]
fn forged_segments_cause_no_panic_hang_or_huge_allocation() {
    fuzz("segments", 500);
}

#[test]
fn forged_checkpoints_cause_no_panic_hang_or_huge_allocation() {
    fuzz("lines-", 400);
}

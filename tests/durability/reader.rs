//! A second reader of format 1, which follows docs/format.md and shares no code with the library.

use std::ops::Range;

use quipdb::{Descriptor, Entry, FileStamp};
use roaring::RoaringBitmap;

use crate::fixture::{Image, Model};

pub const PAGE: usize = 4096;

/// What is left to read.
pub struct Bytes<'a>(pub &'a [u8]);

impl<'a> Bytes<'a> {
    fn take(&mut self, len: usize) -> &'a [u8] {
        self.0.split_off(..len).unwrap()
    }

    fn fixed(&mut self, len: usize) -> u64 {
        self.take(len).iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte))
    }

    pub fn number(&mut self) -> u64 {
        match self.fixed(1) {
            small @ ..=250 => small,
            marker => self.fixed(2 << (marker - 251)),
        }
    }

    fn size(&mut self) -> usize {
        self.number() as usize
    }

    fn signed(&mut self) -> i64 {
        let zigzag = self.number();
        (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64)
    }

    fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..self.number()).map(|_| item(self)).collect()
    }

    fn option<T>(&mut self, item: impl FnOnce(&mut Self) -> T) -> Option<T> {
        (self.fixed(1) == 1).then(|| item(self))
    }

    fn string(&mut self) -> Vec<u8> {
        self.list(|bytes| bytes.take(1)[0])
    }

    /// Each feature's name, dimensions and levels.
    fn schema(&mut self) -> Vec<(String, usize, Range<u32>)> {
        self.take(1);
        let features = self.list(|bytes| {
            let (name, dims) = (String::from_utf8(bytes.string()).unwrap(), bytes.size());
            let levels = bytes.option(|bytes| bytes.fixed(1) as u32..bytes.fixed(1) as u32 + 1).unwrap();
            bytes.option(|bytes| bytes.take(16));
            bytes.option(|bytes| [(); 2].map(|()| bytes.list(|bytes| (bytes.number(), bytes.number()))));
            (name, dims, levels)
        });
        self.option(Bytes::number);
        features
    }

    fn stamp(&mut self) -> FileStamp {
        let (bytes, times, place) =
            (self.number(), [self.signed(), self.signed()], [self.number(), self.number()]);
        crate::support::stamp(bytes, times, place, self.take(16).try_into().unwrap())
    }
}

fn unseal(bytes: &[u8]) -> &[u8] {
    let (body, crc) = bytes.split_last_chunk().unwrap();
    assert_eq!(crc32fast::hash(body).to_le_bytes(), *crc);
    body
}

/// A paged file whose checksums are all right.
pub struct Paged<'a> {
    pub body: &'a [u8],
    pub footer_crc: u32,
    /// The footer from its list of sections on.
    pub contents: &'a [u8],
    pub sections: Vec<Range<usize>>,
    meta: Bytes<'a>,
}

impl<'a> Paged<'a> {
    pub fn read(file: &'a [u8]) -> Paged<'a> {
        let (rest, len) = file.split_last_chunk().unwrap();
        let (rest, footer) = rest.split_at(rest.len() - 4 - u32::from_le_bytes(*len) as usize);
        let mut footer = Bytes(unseal(footer));
        let footer_crc = crc32fast::hash(footer.0);
        let (body, table) = rest.split_at(footer.size());
        assert_eq!((page_table(body).as_slice(), footer.number()), (table, crc32fast::hash(table).into()));
        let contents = footer.0;
        let sections = footer.list(|bytes| (bytes.size(), bytes.size()));
        let sections = sections.into_iter().map(|(start, len)| start..start + len).collect();
        Paged { body, footer_crc, contents, sections, meta: footer }
    }
}

pub fn page_table(body: &[u8]) -> Vec<u8> {
    body.chunks(PAGE).flat_map(|page| crc32fast::hash(page).to_le_bytes()).collect()
}

/// The vector at a position in an array of tiles.
fn vector(tiles: &[u8], dims: usize, position: usize) -> impl Iterator<Item = u8> {
    let (tile, lane) = (&tiles[position / 16 * 16 * dims..], position % 16);
    (0..dims).map(move |d| {
        tile[if d == dims - 1 && d % 2 == 0 { 16 * d + lane } else { d / 2 * 32 + 2 * lane + d % 2 }]
    })
}

/// Every live record of a database.
pub fn read(image: &Image) -> Model {
    let manifest = image.bytes("MANIFEST");
    let mut manifest = Bytes(unseal(&manifest));
    assert_eq!((manifest.take(8), manifest.fixed(4)), (&b"quipdb\0\0"[..], 1));
    let features = manifest.schema();
    let [_commit, numbering, _next_number] = [(); 3].map(|()| manifest.number());
    let (mut entries, mut removed, mut first) = (Vec::new(), RoaringBitmap::new(), 0);
    for [number, len, crc, rows] in manifest.list(|bytes| [(); 4].map(|()| bytes.number())) {
        let file = image.bytes(format!("segments/{number}"));
        let mut segment = Paged::read(&file);
        assert_eq!((file.len() as u64, segment.footer_crc.into()), (len, crc));
        assert_eq!(segment.meta.schema(), features);
        let sections: Vec<_> = segment.sections.iter().map(|range| &segment.body[range.clone()]).collect();
        let (columns, &[records, offsets, _ranks, removals, _failures]) =
            sections.split_last_chunk().unwrap();
        if segment.meta.number() == numbering && !removals.is_empty() {
            removed |= RoaringBitmap::deserialize_from(removals).unwrap();
        }
        for start in offsets.chunks(8).take(offsets.len() / 8 - 1) {
            let mut bytes = Bytes(&records[Bytes(start).fixed(8) as usize..]);
            let (row, key_len) = (bytes.fixed(4) as usize, bytes.fixed(2) as usize);
            let mut entry = Entry::new(bytes.take(key_len), Descriptor::new());
            (entry.record.width, entry.record.height) = (bytes.number() as u32, bytes.number() as u32);
            (entry.record.value, entry.record.file) =
                (bytes.option(Bytes::string), bytes.option(Bytes::stamp));
            let (mut columns, mut descriptor) = (columns, Descriptor::new());
            for (name, dims, levels) in &features {
                let own = columns.split_off(..2 * levels.len() - 1).unwrap();
                let vectors = levels.clone().zip(own.iter().step_by(2)).flat_map(|(level, tiles)| {
                    let nodes = 4_usize.pow(level);
                    (0..nodes).flat_map(move |node| vector(tiles, *dims, row * nodes + node))
                });
                descriptor = descriptor.with(name, vectors.collect::<Vec<_>>());
            }
            entry.descriptor = descriptor;
            entries.push((first + row as u32, entry));
        }
        first += rows as u32;
    }
    entries.retain(|(row, _)| !removed.contains(*row));
    entries.into_iter().map(|(_, entry)| (entry.record.key.clone(), entry)).collect()
}

//! A second reader of both formats, which follows docs/format.md and shares no code with the library.

use std::collections::BTreeMap;
use std::ops::Range;

use quipdb::{Attribute, Descriptor, Entry, FileStamp, Record};
use roaring::RoaringBitmap;

use crate::fixture::{Image, Model};

pub const PAGE: usize = 4096;
pub const MARK: &[u8] = b"qdb2";

/// A section's kind, and for a column its feature and level.
type Tag = [u64; 3];
/// Name, dimensions, levels, and the commit that added it.
type Feature = (String, usize, Range<u32>, u64);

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

    fn text(&mut self) -> String {
        String::from_utf8(self.string()).unwrap()
    }

    fn schema(&mut self, is_old: bool) -> Vec<Feature> {
        let levels = |bytes: &mut Self| bytes.fixed(1) as u32..bytes.fixed(1) as u32 + 1;
        let symmetry =
            |bytes: &mut Self| drop([(); 2].map(|()| bytes.list(|bytes| (bytes.fixed(1), bytes.number()))));
        self.take(1);
        let features = self.list(|bytes| {
            let (name, dims) = (bytes.text(), bytes.size());
            if is_old {
                let levels = bytes.option(levels).unwrap();
                bytes.option(|bytes| bytes.take(16));
                bytes.option(symmetry);
                return (name, dims, levels, 0);
            }
            let (levels, mut since) = (levels(bytes), 0);
            bytes.list(|bytes| match bytes.number() {
                0 => _ = bytes.take(16),
                1 => symmetry(bytes),
                2 => _ = bytes.take(1),
                _ => since = bytes.number(),
            });
            (name, dims, levels, since)
        });
        self.option(Bytes::number);
        features
    }

    /// A record's slot, and the record.
    fn record(&mut self, is_old: bool) -> (usize, Record) {
        let (slot, key_len, mut record) = (self.fixed(4) as usize, self.fixed(2) as usize, Record::default());
        record.key = self.take(key_len).into();
        if is_old {
            (record.width, record.height) = (self.number() as u32, self.number() as u32);
            (record.value, record.file) = (self.option(Bytes::string), self.option(Bytes::stamp));
            return (slot, record);
        }
        self.list(|bytes| match bytes.number() {
            0 => (record.width, record.height) = (bytes.number() as u32, bytes.number() as u32),
            1 => record.value = Some(bytes.string()),
            2 => record.file = Some(bytes.stamp()),
            3 => _ = bytes.take(16),
            4 => {
                let (_length, _format) = (bytes.number(), bytes.text());
                let (_times, _camera) =
                    ([(); 2].map(|()| bytes.option(Bytes::signed)), bytes.option(Bytes::text));
                bytes.option(|bytes| (bytes.number(), bytes.number()));
            }
            _ => record.attributes.set(bytes.text(), Some(bytes.attribute())),
        });
        (slot, record)
    }

    fn attribute(&mut self) -> Attribute {
        match self.number() {
            0 => self.signed().into(),
            1 => f64::from_bits(self.fixed(8)).into(),
            2 => self.text().into(),
            3 => (self.fixed(1) == 1).into(),
            4 => quipdb::Timestamp::from_microsecond(self.signed()).unwrap().into(),
            _ => self.list(Bytes::text).into(),
        }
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
        let (rest, len) = file.strip_suffix(MARK).unwrap_or(file).split_last_chunk().unwrap();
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

/// Format 1 has no tags, and its sections are in a fixed order.
fn old_tags(features: &[Feature]) -> Vec<Tag> {
    let columns = (0..).zip(features).flat_map(|(feature, (_, _, levels, _))| {
        let both = levels.clone().flat_map(move |level| [0, 1].map(|kind| [kind, feature, level.into()]));
        both.take(2 * levels.len() - 1)
    });
    columns.chain((2..7).map(|kind| [kind, 0, 0])).collect()
}

/// Every live record of a database.
pub fn read(image: &Image) -> Model {
    let manifest = image.bytes("MANIFEST");
    let mut manifest = Bytes(unseal(&manifest));
    assert_eq!(manifest.take(8), b"quipdb\0\0");
    let is_old = manifest.fixed(4) == 1;
    let features = manifest.schema(is_old);
    if !is_old {
        manifest.list(|bytes| (bytes.text(), bytes.fixed(1)));
    }
    let [_commit, latest, _next_number] = [(); 3].map(|()| manifest.number());
    let segments = manifest
        .list(|bytes| ([(); 4].map(|()| bytes.number()), if is_old { latest } else { bytes.number() }));
    let (mut descriptors, mut records, mut removed, mut highest) =
        (Vec::new(), BTreeMap::new(), RoaringBitmap::new(), 0);
    for ([number, len, crc, rows], numbering) in segments {
        let (file, rows, first) =
            (image.bytes(format!("segments/{number}")), rows as usize, descriptors.len());
        let (Paged { body, footer_crc, sections, mut meta, .. }, is_old) =
            (Paged::read(&file), !file.ends_with(MARK));
        assert_eq!((file.len() as u64, footer_crc.into()), (len, crc));
        let own = meta.schema(is_old);
        highest = numbering.max(highest);
        let is_in_force = meta.number() >= highest;
        let tags = if is_old {
            old_tags(&own)
        } else {
            let [_clustered, _first_commit, _last_commit, _rows, _records] = [(); 5].map(|()| meta.number());
            meta.list(|bytes| match bytes.number() {
                kind @ (0 | 1) => [kind, bytes.number(), bytes.fixed(1)],
                kind @ (9 | 10) => [kind, bytes.number(), 0],
                kind => [kind, 0, 0],
            })
        };
        let section = |tag: Tag| {
            tags.iter().position(|own| *own == tag).map_or(&[][..], |at| &body[sections[at].clone()])
        };
        let [stored, offsets, removals, amended] = [2, 3, 5, 7].map(|kind| section([kind, 0, 0]));
        if is_in_force && !removals.is_empty() {
            removed |= RoaringBitmap::deserialize_from(removals).unwrap();
        }
        descriptors.extend((0..rows).map(|row| {
            features.iter().fold(Descriptor::new(), |descriptor, (name, dims, levels, since)| {
                let is_same = |other: &Feature| {
                    other.0.trim_end_matches('+') == name.trim_end_matches('+') && other.3 == *since
                };
                let has = |&feature: &u64| {
                    let lacking =
                        section([9, feature, 0]).get(row / 8).is_some_and(|byte| byte >> (row % 8) & 1 == 1);
                    !lacking && !section([0, feature, levels.start.into()]).is_empty()
                };
                let Some(feature) = own.iter().position(is_same).map(|at| at as u64).filter(has) else {
                    return descriptor;
                };
                let vectors = levels.clone().flat_map(|level| {
                    let (tiles, nodes) = (section([0, feature, level.into()]), 4_usize.pow(level));
                    (0..nodes).flat_map(move |node| vector(tiles, *dims, row * nodes + node))
                });
                descriptor.with(name, vectors.collect::<Vec<_>>())
            })
        }));
        for start in offsets.chunks(8).take(offsets.len() / 8 - 1) {
            let (slot, record) = Bytes(&stored[Bytes(start).fixed(8) as usize..]).record(is_old);
            match slot.checked_sub(rows) {
                None => drop(records.insert(first + slot, record)),
                Some(at) if is_in_force => {
                    drop(records.insert(Bytes(&amended[4 * at..]).fixed(4) as usize, record))
                }
                Some(_) => {}
            }
        }
    }
    let live = records.into_iter().filter(|(row, _)| !removed.contains(*row as u32));
    live.map(|(row, record)| {
        let mut entry = Entry::new("", descriptors[row].clone());
        entry.record = record;
        (entry.record.key.clone(), entry)
    })
    .collect()
}

//! Immutable files of sections, with a CRC for each page that is checked on first use.
//!
//! The layout is the sections, the pages' CRCs, a footer, the footer's CRC, its length and a mark.

use std::fs::File;
use std::io::ErrorKind;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use memmap2::Mmap;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Disk, FileEntry, NewFile, codec};
use crate::error::{Error, Result};
use crate::kernel::{Checked, prefetch};

const PAGE: usize = 4096;
/// A file of format 1 ends in its footer's length instead, which is never this large.
const MARK: &[u8; 4] = b"qdb2";
const ALL_CHECKED: usize = usize::MAX;
const SECTION_ALIGNMENT: usize = 64;
/// Writes of this size and alignment let the system cache the file in huge pages.
const WRITE_BYTES: usize = 2 << 20;

/// The start of a footer. The fields for the kind of file follow.
#[derive(Serialize, Deserialize)]
struct Layout {
    /// The bytes that the pages cover.
    body_len: usize,
    table_crc: u32,
    /// Each section's start and length.
    sections: Vec<(usize, usize)>,
}

pub(crate) struct PagedWriter<'a> {
    disk: &'a Disk,
    path: PathBuf,
    number: u64,
    file: Box<dyn NewFile>,
    buffer: Vec<u8>,
    written: usize,
    table: Vec<u8>,
    sections: Vec<(usize, usize)>,
    section_start: usize,
}

impl<'a> PagedWriter<'a> {
    pub fn create(disk: &'a Disk, path: PathBuf, number: u64) -> Result<PagedWriter<'a>> {
        let file = disk.create(&path)?;
        let (buffer, table, sections) = Default::default();
        Ok(PagedWriter { disk, path, number, file, buffer, written: 0, table, sections, section_start: 0 })
    }

    fn position(&self) -> usize {
        self.written + self.buffer.len()
    }

    /// Adds to the current section.
    pub fn write(&mut self, mut bytes: &[u8]) -> Result<()> {
        while let Some((head, rest)) = bytes.split_at_checked(WRITE_BYTES - self.buffer.len()) {
            self.buffer.extend_from_slice(head);
            self.checksum_buffer();
            self.file.write_all(&self.buffer).map_err(Error::at(&self.path))?;
            self.written += self.buffer.len();
            self.buffer.clear();
            bytes = rest;
        }
        self.buffer.extend_from_slice(bytes);
        Ok(())
    }

    fn checksum_buffer(&mut self) {
        self.table.extend(self.buffer.chunks(PAGE).flat_map(|page| crc32fast::hash(page).to_le_bytes()));
    }

    pub fn end_section(&mut self) -> Result<()> {
        let end = self.position();
        self.sections.push((self.section_start, end - self.section_start));
        self.section_start = end.next_multiple_of(SECTION_ALIGNMENT);
        self.write(&[0; SECTION_ALIGNMENT][..self.section_start - end])
    }

    pub fn section(&mut self, bytes: &[u8]) -> Result<()> {
        self.write(bytes)?;
        self.end_section()
    }

    /// Writes the footer, and makes the file and its name durable.
    pub fn finish(mut self, fields: &impl Serialize) -> Result<FileEntry> {
        self.checksum_buffer();
        let (body_len, table_crc) = (self.position(), crc32fast::hash(&self.table));
        let footer = codec::encode(&(Layout { body_len, table_crc, sections: self.sections }, fields));
        let (crc, footer_len) = (crc32fast::hash(&footer), footer.len() as u32);
        let tail =
            [self.buffer, self.table, codec::seal(footer), footer_len.to_le_bytes().into(), MARK.into()]
                .concat();
        self.file.write_all(&tail).map_err(Error::at(&self.path))?;
        self.disk.sync_file(&mut *self.file, &self.path)?;
        self.path.parent().map_or(Ok(()), |parent| self.disk.sync(parent))?;
        Ok(FileEntry { number: self.number, len: (self.written + tail.len()) as u64, crc })
    }
}

/// A mapped file.
#[derive(Debug)]
pub(crate) struct Paged {
    path: PathBuf,
    map: Mmap,
    crc: u32,
    body_len: usize,
    table_crc: u32,
    sections: Vec<(usize, usize)>,
    fields: Range<usize>,
    /// For each page, whether its CRC has been found right.
    checked: Box<[AtomicBool]>,
    /// For each section, how many pages its reads have checked, or [`ALL_CHECKED`].
    progress: Box<[AtomicUsize]>,
}

impl Paged {
    /// Maps a file and reads its footer. It must be the file that `expected` describes, if given.
    pub fn open(path: PathBuf, expected: Option<FileEntry>) -> Result<Paged> {
        let damaged = |problem: &str| Error::damaged(&path, problem);
        let map = map(&path)?;
        if let Some(FileEntry { len, .. }) = expected.filter(|file| file.len != map.len() as u64) {
            return Err(damaged(&format!("it has {} bytes instead of {len}", map.len())));
        }
        let unmarked = map.strip_suffix(MARK).unwrap_or(&map);
        let (rest, footer_len) = unmarked.split_last_chunk().ok_or_else(|| damaged("it has no footer"))?;
        let footer_start = rest.len().checked_sub(u32::from_le_bytes(*footer_len) as usize + 4);
        let footer_start = footer_start.ok_or_else(|| damaged("its footer's length is wrong"))?;
        let footer =
            codec::unseal(&rest[footer_start..]).map_err(|_| damaged("its footer's checksum is wrong"))?;
        let crc = crc32fast::hash(footer);
        if expected.is_some_and(|file| file.crc != crc) {
            return Err(damaged("it is not the file that the manifest names"));
        }
        let (Layout { body_len, table_crc, sections }, fields) =
            codec::decode_start(footer).map_err(|cause| damaged(&cause))?;
        let fields = footer_start + footer.len() - fields.len()..footer_start + footer.len();
        let pages = body_len.div_ceil(PAGE);
        let inside = |&(start, len): &(usize, usize)| start <= body_len && len <= body_len - start;
        if body_len.checked_add(4 * pages) != Some(footer_start) || !sections.iter().all(inside) {
            return Err(damaged("its sections do not fit it"));
        }
        let checked = (0..pages).map(|_| AtomicBool::new(false)).collect();
        let progress = sections.iter().map(|_| AtomicUsize::new(0)).collect();
        Ok(Paged { path, map, crc, body_len, table_crc, sections, fields, checked, progress })
    }

    pub fn is_format_1(&self) -> bool {
        !self.map.ends_with(MARK)
    }

    /// The footer's fields for this kind of file.
    pub fn fields<T: DeserializeOwned>(&self) -> Result<T> {
        codec::decode(&self.map[self.fields.clone()]).map_err(|cause| self.damaged(cause))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn entry(&self, number: u64) -> FileEntry {
        FileEntry { number, len: self.map.len() as u64, crc: self.crc }
    }

    pub fn damaged(&self, problem: impl std::fmt::Display) -> Error {
        Error::damaged(&self.path, problem)
    }

    pub fn section_count(&self) -> usize {
        self.sections.len()
    }

    /// `position` is below [`Paged::section_count`].
    pub fn section(&self, position: usize) -> Section<'_> {
        let (start, len) = self.sections[position];
        Section {
            file: self,
            start,
            bytes: &self.map[start..start + len],
            checked: &self.checked,
            progress: &self.progress[position],
        }
    }

    /// What stands for a section that was left out.
    pub fn empty_section(&self) -> Section<'_> {
        static UNCHECKED: AtomicUsize = AtomicUsize::new(0);
        Section { file: self, start: 0, bytes: &[], checked: &self.checked, progress: &UNCHECKED }
    }

    /// Has each page checked again at its next use.
    pub fn forget_checks(&self) {
        self.checked.iter().for_each(|checked| checked.store(false, Ordering::Relaxed));
        self.progress.iter().for_each(|pages| pages.store(0, Ordering::Relaxed));
    }

    /// Checks the pages that hold these bytes, those that have been used before too.
    pub fn check(&self, bytes: Range<usize>) -> Result<()> {
        (bytes.start / PAGE..bytes.end.min(self.body_len).div_ceil(PAGE))
            .try_for_each(|page| self.check_page(page))
    }

    /// Checks every byte.
    pub fn check_all(&self) -> Result<()> {
        self.check(0..self.body_len)?;
        let table = &self.map[self.body_len..][..4 * self.body_len.div_ceil(PAGE)];
        if crc32fast::hash(table) == self.table_crc {
            Ok(())
        } else {
            Err(self.damaged("its checksum table is wrong"))
        }
    }

    fn check_page(&self, page: usize) -> Result<()> {
        let bytes = &self.map[page * PAGE..self.body_len.min((page + 1) * PAGE)];
        if crc32fast::hash(bytes).to_le_bytes() != self.map[self.body_len + 4 * page..][..4] {
            return Err(
                self.damaged(format_args!("the checksum of the page at byte {} is wrong", page * PAGE))
            );
        }
        self.checked[page].store(true, Ordering::Relaxed);
        Ok(())
    }
}

#[allow(unsafe_code, reason = "mapping a file")]
fn map(path: &Path) -> Result<Mmap> {
    let file = File::open(path).map_err(|cause| match cause.kind() {
        ErrorKind::NotFound => Error::damaged(path, "it is missing"),
        _ => Error::at(path)(cause),
    })?;
    // SAFETY: quipdb never changes or shortens a file that a manifest has named, and deleting one
    // leaves its mappings intact. Another program that does so is a stated limit.
    let map = unsafe { Mmap::map(&file) }.map_err(Error::at(path))?;
    // Searches jump all over a large file, and with small pages most of their time goes to address
    // translation. It is only advice, so a refusal does not matter.
    #[cfg(target_os = "linux")]
    if map.len() >= 2 * WRITE_BYTES {
        _ = map.advise(memmap2::Advice::HugePage);
    }
    Ok(map)
}

/// One section of a mapped file.
#[derive(Clone, Copy)]
pub(crate) struct Section<'a> {
    file: &'a Paged,
    start: usize,
    bytes: &'a [u8],
    checked: &'a [AtomicBool],
    progress: &'a AtomicUsize,
}

impl<'a> Section<'a> {
    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    /// Starts loading bytes that will be read soon.
    #[inline(always)]
    pub fn prefetch(&self, start: usize, len: usize) {
        prefetch(self.bytes, start, len);
    }

    #[inline(always)]
    fn is_checked(&self, page: usize) -> bool {
        self.checked.get(page).is_some_and(|checked| checked.load(Ordering::Relaxed))
    }

    #[inline(always)]
    pub fn read(&self, start: usize, len: usize) -> Result<&'a [u8]> {
        if let Some(bytes) = self.bytes.get(start..start.wrapping_add(len)) {
            let at = self.start + start;
            if len <= PAGE && self.is_checked(at / PAGE) & self.is_checked((at + len).wrapping_sub(1) / PAGE)
            {
                return Ok(bytes);
            }
        }
        self.read_first_time(start, len)
    }

    #[cold]
    #[inline(never)]
    fn read_first_time(&self, start: usize, len: usize) -> Result<&'a [u8]> {
        let bytes = self.bytes.get(start..start.wrapping_add(len));
        let bytes = bytes.ok_or_else(|| self.file.damaged("an offset points outside its section"))?;
        if len > 0 {
            let pages = (self.start + start) / PAGE..(self.start + start + len).div_ceil(PAGE);
            pages.filter(|&page| !self.is_checked(page)).try_for_each(|page| self.file.check_page(page))?;
        }
        Ok(bytes)
    }

    /// All from the start of `part`, which a read of this section gave. Only `part` itself is checked.
    #[inline(always)]
    pub fn onwards(&self, part: &'a [u8]) -> &'a [u8] {
        &self.bytes[part.as_ptr().addr() - self.bytes.as_ptr().addr()..]
    }

    pub fn read_all(&self) -> Result<&'a [u8]> {
        self.read(0, self.len())
    }

    /// One of an array of `N`-byte items.
    #[inline(always)]
    pub fn item<const N: usize>(&self, position: usize) -> Result<[u8; N]> {
        let mut item = [0; N];
        item.copy_from_slice(self.read(position * N, N)?);
        Ok(item)
    }

    /// The part of this section that lies between two neighbours in an array of 64-bit offsets.
    #[inline(always)]
    pub fn between(&self, offsets: &Section<'a>, position: usize) -> Result<&'a [u8]> {
        let both = offsets.read(position * 8, 16)?.as_chunks::<8>().0;
        let (start, end) = (u64::from_le_bytes(both[0]) as usize, u64::from_le_bytes(both[1]) as usize);
        self.read(start, end.wrapping_sub(start))
    }
}

impl Checked for Section<'_> {
    #[inline]
    fn checked(&self, starts: impl Iterator<Item = usize>, len: usize) -> Result<&[u8]> {
        let before = self.progress.load(Ordering::Relaxed);
        if before == ALL_CHECKED {
            return Ok(self.bytes);
        }
        let mut fresh = 0;
        for start in starts {
            let at = self.start + start;
            if len > PAGE || !self.is_checked(at / PAGE) || !self.is_checked((at + len - 1) / PAGE) {
                fresh +=
                    (at / PAGE..(at + len).div_ceil(PAGE)).filter(|&page| !self.is_checked(page)).count();
                self.read_first_time(start, len)?;
            }
        }
        // Once most of a column has been checked, the rest costs less than asking at every read.
        // Damage there is left for the read that needs it.
        let most = self.len() / PAGE * 3 / 4;
        if fresh > 0 {
            let finished = (before..before + fresh).contains(&most) && self.read_all().is_ok();
            let now = if finished { ALL_CHECKED } else { before + fresh };
            _ = self.progress.compare_exchange(before, now, Ordering::Relaxed, Ordering::Relaxed);
        }
        Ok(self.bytes)
    }
}

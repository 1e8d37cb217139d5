//! `--html`: a contact sheet in one file, with no script and nothing to fetch.

use std::fs::{self, File};
use std::io::{BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use html_escape::encode_safe;
use quipdb::{Key, Picture, Record, Rect};

const OPENING: &str = "<!doctype html>\n<!-- A quipdb contact sheet -->";
const THUMBNAIL_SIDE: u32 = 240;
/// The most matches of one picture that get a thumbnail. The rest are only named.
pub const MOST_CARDS: usize = 100;

/// One picture on the sheet.
pub struct Card {
    pub key: Key,
    pub caption: String,
    /// A JPEG.
    pub thumbnail: Option<Vec<u8>>,
    /// The parts that matched.
    pub boxes: Vec<Rect>,
}

pub fn thumbnail(picture: &Picture) -> Option<Vec<u8>> {
    picture.thumbnail(THUMBNAIL_SIDE).ok()
}

/// `None` unless the record is of a file that still holds what was indexed.
pub fn thumbnail_of(record: &Record) -> Option<Vec<u8>> {
    thumbnail(&Picture::of_record(record).ok()?)
}

fn name(key: &Key) -> String {
    format!("<bdi>{}</bdi>", encode_safe(&key.to_string()))
}

impl Card {
    fn html(&self) -> String {
        let outline = |rect: &Rect| {
            let [x, y, width, height] = [rect.x, rect.y, rect.width, rect.height].map(|share| 100.0 * share);
            format!(
                r#"<i class="box" style="left:{x:.1}%;top:{y:.1}%;width:{width:.1}%;height:{height:.1}%"></i>"#
            )
        };
        let picture = self.thumbnail.as_ref().map_or_else(
            || r#"<div class="absent">no picture</div>"#.to_owned(),
            |jpeg| {
                let boxes: String =
                    self.boxes.iter().filter(|&&rect| rect != Rect::WHOLE).map(outline).collect();
                format!(
                    r#"<div class="frame"><img alt="" src="data:image/jpeg;base64,{}">{boxes}</div>"#,
                    BASE64_STANDARD.encode(jpeg)
                )
            },
        );
        format!(
            "<figure>{picture}<figcaption><b>{}</b>{}</figcaption></figure>\n",
            encode_safe(&self.caption),
            name(&self.key)
        )
    }
}

/// A row of the sheet: a query or a keeper, its matches, and the keys of those that are not shown.
pub fn section<'a>(first: &Card, others: &[Card], unshown: impl Iterator<Item = &'a Key>) -> String {
    let cards: String = [first].into_iter().chain(others).map(Card::html).collect();
    let unshown: Vec<_> = unshown.map(name).collect();
    let more = match unshown.len() {
        0 => String::new(),
        count => format!("<details><summary>{count} more</summary>{}</details>\n", unshown.join("<br>\n")),
    };
    format!("<section>\n{cards}{more}</section>\n")
}

pub struct Sheet {
    path: PathBuf,
    file: BufWriter<File>,
}

impl Sheet {
    /// Refuses, before the search, to write into a missing folder or over anything but an earlier sheet.
    pub fn check(path: &Path) -> Result<()> {
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
        ensure!(folder.is_none_or(Path::is_dir), "--html cannot write {path:?}, since its folder is missing");
        if fs::metadata(path).is_ok_and(|found| found.is_file() && found.len() > 0) {
            let mut start = [0; OPENING.len()];
            let read = File::open(path).and_then(|mut file| file.read_exact(&mut start));
            ensure!(
                read.is_ok() && start == OPENING.as_bytes(),
                "--html would write over {path:?}, which is not a contact sheet"
            );
        }
        Ok(())
    }

    pub fn create(path: &Path, title: &str) -> Result<Sheet> {
        Sheet::check(path)?;
        let file = File::create(path).with_context(|| format!("cannot write {path:?}"))?;
        let mut sheet = Sheet { path: path.to_owned(), file: BufWriter::new(file) };
        let title = encode_safe(title);
        sheet.write(&format!(
            "{OPENING}\n{}<title>{title}</title>\n<h1>{title}</h1>\n",
            include_str!("head.html")
        ))?;
        Ok(sheet)
    }

    pub fn write(&mut self, html: &str) -> Result<()> {
        self.file.write_all(html.as_bytes()).with_context(|| format!("cannot write {:?}", self.path))
    }

    pub fn finish(mut self) -> Result<()> {
        self.file.flush().with_context(|| format!("cannot write {:?}", self.path))
    }
}

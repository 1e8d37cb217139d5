//! Traces each resized or re-encoded file of a family to its source, and says what keeps a file from being spare.

use std::collections::HashMap;

use itertools::Itertools;
use rayon::prelude::*;

use super::keeper::File;
use super::members::Members;
use super::options::Progress;
use crate::copies::clean::surroundings::library;
use crate::copies::resave::{self, Descent};
use crate::describe::Coding;
use crate::error::Result;
use crate::model::Key;

/// About how many comparisons at full size may come to nothing in one family, and the least and the most
/// for each of its pictures. It keeps the work linear among thousands of frames from one camera.
const FRUITLESS: (usize, usize, usize) = (512, 1, 24);
/// How many spare files are tried as what a file was made from.
const PARENTS: usize = 3;
/// The most that are compared at once. The number grows while they prove to be copies. It does not
/// depend on the number of threads, so neither does the outcome.
const WAVE: usize = 64;

/// Why deleting `file` would lose something although `keeper` has its picture. `None` if it would not.
pub(super) fn obstacle(members: &Members, file: &File, keeper: &File) -> Option<String> {
    let path = file.record.key.to_path();
    if members.options.protected.iter().any(|prefix| prefix.covers(&file.record.key)) {
        return Some("it is in a protected folder".into());
    }
    if let Some(library) = library(&path).filter(|_| file.in_library) {
        return Some(format!("it is inside a program's own library, {}", Key::from(library)));
    }
    if keeper.in_library {
        return Some("the kept file is inside a program's own library, which may drop it".into());
    }
    if file.preference < keeper.preference {
        return Some("it is in a preferred folder".into());
    }
    if file.digest() != keeper.digest() {
        let [own, kept] = [file, keeper].map(|file| file.summary.as_ref().map(|summary| &summary.contents));
        let (Some(own), Some(kept)) = (own, kept) else { return Some("its pixels were not compared".into()) };
        if file.digest().zip(keeper.digest()).is_some_and(|(a, b)| members.distinct.contains(a, b)) {
            return Some("it is marked as not a copy".into());
        }
        if [own, kept].iter().any(|contents| contents.coding == Coding::Raw) {
            return Some("a camera's raw file and a picture made from it both stay".into());
        }
        let is_written_alike = own.coding == kept.coding && file.size() == keeper.size();
        if is_written_alike && own.has_capture_data() && kept.only_annotates(own) {
            return Some("it may be the camera's own file, and the kept one a tagged copy".into());
        }
        if let Some(held) = own.beyond(kept) {
            return Some(format!("it holds {held} that the kept file lacks or has differently"));
        }
    }
    let sidecars = |file: &File| match file.record.file {
        Some(_) => members.sidecars.of(&file.record.key.to_path()),
        None => Ok(Default::default()),
    };
    match sidecars(file)
        .and_then(|own| Ok((if own.is_empty() { Default::default() } else { sidecars(keeper)? }, own)))
    {
        Err(cause) => Some(format!("its sidecars cannot be compared: {cause}")),
        Ok((kept, own)) => {
            let (kind, _) = own.iter().find(|(_, hash)| !kept.values().contains(hash))?;
            Some(format!("it has a sidecar ({kind}) that the kept file lacks or has differently"))
        }
    }
}

/// What comparing a family's files at full size has shown. They are referred to by position.
pub(super) struct Spares<'a> {
    members: &'a Members<'a>,
    files: &'a [File],
    /// For each spare file, one that it was made from.
    sources: Vec<Option<usize>>,
    /// By the pair, the lower position first.
    descents: HashMap<[usize; 2], Descent>,
}

impl<'a> Spares<'a> {
    /// `files` are in the order of their merit.
    pub fn new(members: &'a Members<'a>, files: &'a [File], progress: &Progress) -> Result<Spares<'a>> {
        let mut spares =
            Spares { members, files, sources: vec![None; files.len()], descents: HashMap::new() };
        for own in 0..files.len() {
            progress.advance(1)?;
            if spares.sources[own].is_none() {
                spares.compare_with_alike(own, progress)?;
            }
        }
        Ok(spares)
    }

    /// The file that stays for this one: itself, unless it is spare.
    pub fn root(&self, position: usize) -> usize {
        std::iter::successors(Some(position), |&position| self.sources[position]).last().unwrap_or(position)
    }

    /// How two files came from each other, if they were compared. 0 stands for `own`.
    pub fn descent(&self, own: usize, other: usize) -> Option<Descent> {
        let descent = *self.descents.get(&[own.min(other), own.max(other)])?;
        Some(if own < other { descent } else { descent.reversed() })
    }

    /// Those that look as if they may have its picture and have not been compared with it, the nearest
    /// first. Files that are spare already come last: they only matter if it is a copy of a copy.
    fn alike(&self, own: usize) -> Vec<usize> {
        let Some(summary) = &self.files[own].summary else { return Vec::new() };
        let distances =
            self.files.iter().enumerate().filter(|&(other, _)| other != own).filter_map(|(other, file)| {
                let theirs = file.summary.as_ref()?;
                let distance = summary.preview.distance(&theirs.preview)?;
                let is_open = summary.contents.other_shot(&theirs.contents).is_none()
                    && self.descent(own, other).is_none();
                (is_open && self.root(other) != own)
                    .then(|| (self.sources[other].is_some(), distance.to_bits(), other))
            });
        let (spare, standing): (Vec<_>, Vec<_>) = distances.sorted_unstable().partition(|alike| alike.0);
        standing.into_iter().chain(spare.into_iter().take(PARENTS)).map(|(.., other)| other).collect()
    }

    fn compare_with_alike(&mut self, own: usize, progress: &Progress) -> Result<()> {
        let (members, files, alike) = (self.members, self.files, self.alike(own));
        let samples = |position: usize| match &files[position].summary {
            Some(summary) if members.stands(files[position].id) => {
                members.samples(files[position].id, summary)
            }
            _ => Ok(None),
        };
        let Some(own_samples) = (if alike.is_empty() { None } else { samples(own)? }) else { return Ok(()) };
        let patience = (FRUITLESS.0 / files.len()).clamp(FRUITLESS.1, FRUITLESS.2);
        let (mut rest, mut wave, mut failures) = (&alike[..], 1, 0);
        while !rest.is_empty() && failures < patience && self.sources[own].is_none() {
            let others;
            (others, rest) = rest.split_at(wave.min(rest.len()));
            let descents = others.par_iter().map(|&other| {
                progress.advance(0)?;
                if files[own].digest() == files[other].digest() {
                    return Ok(Descent::Equal);
                }
                Ok(samples(other)?.map_or(Descent::Neither, |other| resave::descent([&own_samples, &other])))
            });
            for (&other, descent) in others.iter().zip(descents.collect::<Result<Vec<_>>>()?) {
                self.descents.insert(
                    [own.min(other), own.max(other)],
                    if own < other { descent } else { descent.reversed() },
                );
                let is_fruitful = match descent {
                    Descent::From(0) => self.make_spare(other, own),
                    Descent::From(_) => self.make_spare(own, other),
                    Descent::Equal => {
                        self.make_spare(own.max(other), own.min(other))
                            || self.make_spare(own.min(other), own.max(other))
                    }
                    // The same picture, saved alike. Only the one that holds less can have come second.
                    Descent::Unclear => [[own, other], [other, own]].into_iter().any(|[spare, source]| {
                        files[source].has_capture_data()
                            && !files[spare].has_capture_data()
                            && self.make_spare(spare, source)
                    }),
                    Descent::Richer(..) | Descent::Neither => false,
                };
                failures = if is_fruitful { 0 } else { failures + 1 };
            }
            wave = if failures == 0 { WAVE.min(2 * wave) } else { 2.min(patience.saturating_sub(failures)) };
        }
        Ok(())
    }

    fn make_spare(&mut self, spare: usize, source: usize) -> bool {
        let root = self.root(source);
        let may_go = self.sources[spare].is_none()
            && root != spare
            && obstacle(self.members, &self.files[spare], &self.files[root]).is_none();
        if may_go {
            self.sources[spare] = Some(source);
        }
        may_go
    }
}

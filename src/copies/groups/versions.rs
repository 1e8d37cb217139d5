//! Gathers a family's files around keepers, and writes down the groups.
//!
//! Links lead from one relative to the next, but each is judged against the keeper itself, so a group
//! is never a chain.

use std::collections::{BTreeMap, HashMap, HashSet};

use itertools::Itertools;
use rayon::prelude::*;

use super::group::{Duplicate, Group};
use super::keeper::{File, equal_file_reason};
use super::links::{Family, Link};
use super::members::Members;
use super::options::Progress;
use super::spares::{Spares, obstacle};
use crate::copies::candidates::{Guess, Shape};
use crate::copies::files::Location;
use crate::copies::pose::Pose;
use crate::copies::resave::Descent;
use crate::error::{Result, invalid};
use crate::model::{Sameness, Transform};

/// How many of a group's files, by merit, are looked at as its keeper.
const CONTENDERS: usize = 64;
/// Through how many that prove unrelated to a keeper the links are still followed.
const DETOURS: usize = 8;
/// A picture may be an enlargement of one that has less than this share of its resolution.
const SMALLER: f64 = 0.79;

/// The relatives of a keeper, by position, with how it is related to each.
type Gathered = BTreeMap<usize, Link>;

struct Grouping<'a> {
    members: &'a Members<'a>,
    /// In the order of their merit.
    files: &'a [File],
    spares: Spares<'a>,
    /// For each file that is not spare, its spare ones.
    copies: HashMap<usize, Vec<usize>>,
    /// The links between files that are not spare. One that was a spare's has only its pose to go by.
    links: Vec<Vec<(usize, Link, bool)>>,
    progress: &'a Progress<'a>,
}

pub(super) fn groups(members: &Members, family: &Family, progress: &Progress) -> Result<Vec<Group>> {
    let file =
        |&id| Ok(File::new(id, members.record(id)?, family.summaries.get(&id).cloned(), members.options));
    let mut files = family.ids.iter().map(file).collect::<Result<Vec<_>>>()?;
    files.sort_by_cached_key(File::merit);
    let spares = Spares::new(members, &files, progress)?;
    let positions: HashMap<_, _> =
        files.iter().enumerate().map(|(position, file)| (file.id, position)).collect();
    let mut links = vec![Vec::new(); files.len()];
    for (ends, link) in &family.links {
        let ends = ends.map(|id| positions[&id]);
        let [own, other] = ends.map(|position| spares.root(position));
        if own != other {
            links[own].push((other, *link, ends == [own, other]));
            links[other].push((own, link.reversed(), ends == [own, other]));
        }
    }
    let copies = (0..files.len())
        .map(|position| (spares.root(position), position))
        .filter(|(root, position)| root != position)
        .into_group_map();
    let grouping = Grouping { members, files: &files, spares, copies, links, progress };
    let (mut groups, mut taken) = (Vec::new(), HashSet::new());
    for first in (0..files.len()).filter(|&position| grouping.spares.root(position) == position) {
        while !taken.contains(&first) && members.stands(files[first].id) {
            let mut gathered = grouping.gather(first, &taken)?;
            let (keeper, reason) = grouping.keeper(first, &gathered)?;
            if keeper != first {
                gathered = grouping.gather(keeper, &taken)?;
            }
            taken.extend(gathered.keys().chain([&keeper]));
            groups.extend(grouping.groups(keeper, reason, &gathered)?);
        }
    }
    Ok(groups)
}

impl Grouping<'_> {
    fn link(&self, own: usize, other: usize, guess: Pose) -> Result<Option<Link>> {
        self.progress.advance(0)?;
        match self.links[own].iter().find(|link| link.0 == other && link.2) {
            Some(known) => Ok(Some(known.1)),
            None => Link::find(
                self.members,
                [own, other].map(|position| self.files[position].id),
                &[Guess::new(guess, 0.0)],
            ),
        }
    }

    fn gather(&self, keeper: usize, taken: &HashSet<usize>) -> Result<Gathered> {
        let (mut gathered, mut met, mut detours) = (Gathered::new(), HashSet::from([keeper]), 0);
        let mut frontier = vec![(keeper, Pose::whole(Transform::None))];
        while !frontier.is_empty() {
            let onward = frontier.iter().flat_map(|&(own, pose)| {
                self.links[own].iter().map(move |link| (link.0, pose.then(link.1.pose())))
            });
            let next = onward.filter(|(other, _)| !taken.contains(other) && met.insert(*other)).collect_vec();
            let links = next
                .par_iter()
                .map(|&(other, guess)| self.link(keeper, other, guess))
                .collect::<Result<Vec<_>>>()?;
            frontier.clear();
            for ((other, guess), link) in next.into_iter().zip(links) {
                detours += usize::from(link.is_none());
                gathered.extend(link.map(|link| (other, link)));
                frontier.extend(
                    link.map(|link| link.pose())
                        .or((detours <= DETOURS).then_some(guess))
                        .map(|pose| (other, pose)),
                );
            }
        }
        Ok(gathered)
    }

    /// What shows that `other` was made from `own`.
    fn source_reason(&self, own: usize, other: usize, link: &Link) -> Option<&'static str> {
        match (self.spares.descent(own, other), link) {
            (Some(Descent::From(0)), _) => Some("the others were made from it"),
            (Some(Descent::Richer(0, _)), _) => Some("it has the most colour, depth or transparency"),
            (Some(Descent::From(_) | Descent::Richer(..)), _) | (_, Link::Descriptors(_)) => None,
            (_, Link::Pixels(relation)) => self.files[own].source_reason(&self.files[other], relation),
        }
    }

    /// Whether `other` has more pixels than `own` and no more detail.
    fn is_enlarged(&self, own: usize, other: usize, link: &Link) -> Result<bool> {
        let (file, larger) = (&self.files[own], &self.files[other]);
        let (Link::Pixels(relation), Some(summary)) = (link, &larger.summary) else { return Ok(false) };
        let share = 1.0 / relation.scale([file.size(), larger.size()]);
        if share > SMALLER || larger.has_capture_data() && !file.has_capture_data() {
            return Ok(false);
        }
        Ok(self.members.samples(larger.id, summary)?.is_some_and(|samples| samples.is_enlarged_from(share)))
    }

    /// The first by merit, unless the pictures show another to be its source.
    fn keeper(&self, first: usize, gathered: &Gathered) -> Result<(usize, Option<&'static str>)> {
        let (mut keeper, mut pose, mut reason) = (first, Pose::whole(Transform::None), None);
        let mut largest_tried = 0.0;
        for (&other, link) in gathered.iter().take(CONTENDERS) {
            if self.files[keeper].standing_reason(&self.files[other]).is_some() {
                break;
            }
            let between = if keeper == first {
                Some(*link)
            } else {
                self.link(keeper, other, pose.reversed().then(link.pose()))?
            };
            let Some(between) =
                between.filter(|between| self.source_reason(keeper, other, between).is_none())
            else {
                continue;
            };
            let mut better = self.source_reason(other, keeper, &between.reversed());
            // A picture that has more detail than one has more than any smaller one.
            let pixels = f64::from(self.files[other].size().0) * f64::from(self.files[other].size().1);
            if better.is_none()
                && pixels > largest_tried
                && self.spares.descent(keeper, other).is_none_or(|descent| descent == Descent::Neither)
            {
                let is_smaller = pixels
                    < SMALLER.powi(2)
                        * f64::from(self.files[keeper].size().0)
                        * f64::from(self.files[keeper].size().1);
                largest_tried = if is_smaller { pixels } else { largest_tried };
                better = self
                    .is_enlarged(other, keeper, &between.reversed())?
                    .then_some("the larger one has no more detail");
            }
            if better.is_some() {
                (keeper, pose, reason) = (other, link.pose(), better);
            }
        }
        Ok((keeper, reason))
    }

    /// What a version is to its keeper, and why it stays.
    fn explain(&self, keeper: usize, other: usize, link: &Link) -> (Sameness, String) {
        let (kept, file) = (&self.files[keeper], &self.files[other]);
        let (Link::Pixels(relation), Some(own), Some(theirs)) = (link, &kept.summary, &file.summary) else {
            return (
                Sameness::Unverified,
                "the descriptors match, and there are no pixels to compare".into(),
            );
        };
        let why = match self.spares.descent(keeper, other) {
            None | Some(Descent::Neither) => return relation.explain([&own.contents, &theirs.contents]),
            Some(Descent::From(1)) => "the kept file was made from it".into(),
            Some(Descent::Richer(1, what)) => format!("it has {what}"),
            Some(Descent::Richer(_, what)) => {
                format!("the kept file has {what}, and it is not clear which came first")
            }
            Some(_) => obstacle(self.members, file, kept)
                .unwrap_or_else(|| "it is not clear which came first".into()),
        };
        (if kept.digest() == file.digest() { Sameness::Identical } else { Sameness::Similar }, why)
    }

    fn duplicate(
        &self,
        keeper: &File,
        file: &File,
        pose: Pose,
        sameness: Sameness,
        why: Option<String>,
    ) -> Result<Duplicate> {
        let shape = |file: &File| {
            let sketch = self.members.collection.sketch(self.members.row(file.id));
            sketch.map(|sketch| Shape::of_sketch(&sketch, file.size()))
        };
        let is_equal = matches!(sameness, Sameness::SameFile | Sameness::Identical);
        let distance = if is_equal {
            0.0
        } else {
            Guess::least_distance(&shape(keeper)?.guesses(&shape(file)?, &[pose.transform]))
        };
        Ok(Duplicate {
            key: file.record.key.clone(),
            sameness,
            why,
            distance: distance.into(),
            transform: pose.transform,
            width: file.size().0,
            height: file.size().1,
            bytes: file.record.bytes().unwrap_or(0),
            digest: file.digest(),
            rect: pose.part(),
            keep_rect: pose.reversed().part(),
        })
    }

    /// A file and those with its bytes.
    fn twins(&self, position: usize) -> Result<Vec<File>> {
        let File { id, summary, .. } = &self.files[position];
        let ids = self.members.twins.get(id).map_or(std::slice::from_ref(id), Vec::as_slice);
        ids.iter()
            .map(|&id| Ok(File::new(id, self.members.record(id)?, summary.clone(), self.members.options)))
            .collect()
    }

    /// `Some(None)` for a picture that is no file, and `None` for one that has to be left out.
    fn locate(&self, file: &File) -> Result<Option<Option<Location>>> {
        self.members
            .or_leave_out(file.id, file.record.file.map(|_| self.members.locate(&file.record)).transpose())
    }

    /// The group of a file that stays, with the files that have its picture. Those that must stay too are its versions.
    fn own_group(&self, position: usize) -> Result<Group> {
        let keeper = &self.files[position];
        let (keep, digest) = (keeper.record.clone(), keeper.digest());
        let mut group = Group {
            keep,
            digest,
            why: String::new(),
            copies: Vec::new(),
            versions: Vec::new(),
            spare_bytes: 0,
        };
        let spares = self
            .copies
            .get(&position)
            .into_iter()
            .flatten()
            .filter(|&&spare| self.members.stands(self.files[spare].id));
        let files = [&position]
            .into_iter()
            .chain(spares)
            .map(|&position| self.twins(position))
            .flatten_ok()
            .skip(1)
            .collect::<Result<Vec<_>>>()?;
        let Some(kept) = (if files.is_empty() { None } else { self.locate(keeper)? }) else {
            return Ok(group);
        };
        let mut inodes: HashSet<_> = kept.iter().map(|location| location.file).collect();
        for file in &files {
            let Some(location) = self.locate(file)? else { continue };
            let both = location.as_ref().zip(kept.as_ref());
            if both.is_some_and(|(own, kept)| own.entry == kept.entry) {
                self.members.or_leave_out::<()>(
                    file.id,
                    Err(invalid!(Stale: "it is a second path to a file that has one name")),
                )?;
                continue;
            }
            let sameness = match file.digest() == digest {
                true if both.is_some_and(|(own, kept)| own.file == kept.file) => Sameness::SameFile,
                true => Sameness::Identical,
                false => Sameness::Similar,
            };
            let why = obstacle(self.members, file, keeper);
            let duplicate = self.duplicate(keeper, file, Pose::whole(Transform::None), sameness, why)?;
            if duplicate.why.is_some() {
                group.versions.push(duplicate);
            } else {
                group.spare_bytes += duplicate.bytes
                    * u64::from(location.is_some_and(|location| inodes.insert(location.file)));
                group.copies.push(duplicate);
            }
        }
        group.copies.sort_by(|a, b| a.key.cmp(&b.key));
        group.versions.sort_by(|a, b| a.key.cmp(&b.key));
        Ok(group)
    }

    /// Why a keeper comes before the files that have its picture.
    fn reason_among_copies(&self, position: usize) -> Result<Option<&'static str>> {
        let keeper = &self.files[position];
        if let Some(&spare) = self.copies.get(&position).and_then(|spares| spares.first()) {
            let file = &self.files[spare];
            let is_traced =
                !matches!(self.spares.descent(position, spare), Some(Descent::Equal | Descent::Unclear));
            let source = is_traced.then_some("its copies were resized or encoded from it");
            return Ok(keeper.standing_reason(file).or(source).or(Some(keeper.merit_reason(file))));
        }
        let equal = self.twins(position)?.into_iter().next_array();
        Ok(equal.map(|files| equal_file_reason(files, &self.members.sidecars)))
    }

    /// A keeper's group, and those of its versions that have spare copies of their own.
    fn groups(&self, keeper: usize, reason: Option<&'static str>, gathered: &Gathered) -> Result<Vec<Group>> {
        let (kept, mut main, mut groups) = (&self.files[keeper], self.own_group(keeper)?, Vec::new());
        let gathered =
            gathered.iter().filter(|(other, _)| self.members.stands(self.files[**other].id)).collect_vec();
        for &(&other, link) in &gathered {
            let (sameness, why) = self.explain(keeper, other, link);
            let version = self.duplicate(kept, &self.files[other], link.pose(), sameness, Some(why))?;
            let mut own = self.own_group(other)?;
            if own.copies.is_empty() {
                let beside = |twin: Duplicate| Duplicate {
                    key: twin.key,
                    bytes: twin.bytes,
                    digest: twin.digest,
                    width: twin.width,
                    height: twin.height,
                    ..version.clone()
                };
                main.versions.extend(own.versions.into_iter().map(beside));
            } else {
                own.why = self.reason_among_copies(other)?.unwrap_or_default().into();
                groups.push(own);
            }
            main.versions.push(version);
        }
        let among_versions = gathered.first().map(|&(&other, link)| {
            let file = &self.files[other];
            kept.standing_reason(file)
                .or(reason)
                .or(self.source_reason(keeper, other, link))
                .unwrap_or_else(|| kept.merit_reason(file))
        });
        main.why = among_versions.or(self.reason_among_copies(keeper)?).unwrap_or_default().into();
        main.versions.sort_by(|a, b| a.key.cmp(&b.key));
        let has_members = !main.copies.is_empty() || !main.versions.is_empty();
        groups.extend((has_members && self.members.stands(kept.id)).then_some(main));
        Ok(groups)
    }
}

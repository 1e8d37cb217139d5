//! Reading format 1. Its files stay as they are until maintenance replaces them, so to migrate is only
//! to publish a manifest of format 2 that names them.

use serde::Deserialize;

use super::encoding::{Stamp, StoredFeature, StoredSchema, StoredSymmetry, Trait};
use super::manifest::FolderDigest;
use super::segment::{Meta, Tag};
use super::{FileEntry, Folder, Manifest, Paged, Row, Run, SegmentEntry, SledEntry, codec};
use crate::model::{Column, Record, Schema};

/// Name, dimensions, levels, range and symmetry.
type Feature = (String, usize, Option<(u8, u8)>, Option<(f64, f64)>, Option<StoredSymmetry>);

#[derive(Deserialize)]
struct OldSchema(u8, Vec<Feature>, Option<usize>);

impl OldSchema {
    fn convert(self) -> Result<Schema, String> {
        let OldSchema(levels, features, lines) = self;
        let feature = |(name, dims, own, range, symmetry): Feature| {
            let range = range.map(|(low, high)| Trait::Range(low, high));
            let traits =
                range.into_iter().chain(symmetry.map(Trait::Symmetry)).chain([Trait::SharedCanvas(0)]);
            let levels = own.unwrap_or((0, levels.wrapping_sub(1)));
            StoredFeature { name, dims, levels, traits: traits.collect() }
        };
        let stored = StoredSchema { levels, features: features.into_iter().map(feature).collect(), lines };
        Schema::try_from(stored).map_err(|cause| cause.to_string())
    }
}

/// All the lines were one run, whose rows and sled files the checkpoint's footer gave.
pub(super) fn manifest(folder: &Folder, body: &[u8]) -> Result<Manifest, String> {
    type Old = (OldSchema, u64, u64, u64, Vec<(FileEntry, u32)>, Option<FileEntry>);
    let (schema, commit, numbering, next_number, segments, checkpoint): Old = codec::decode(body)?;
    let schema = schema.convert()?;
    let run = |checkpoint: FileEntry| {
        let features = Run::places(&schema, |_| true);
        let file = Paged::open(folder.checkpoint(checkpoint.number), Some(checkpoint)).ok();
        let footer = file.as_ref().and_then(|file| file.fields::<CheckpointFooter>().ok());
        // A checkpoint that does not fit a run of no rows counts as damaged.
        let Some(footer) = footer.filter(|footer| footer.numbering == numbering) else {
            return Run { rows: 0..0, checkpoint, features, sled: None };
        };
        let digest = Some(FolderDigest::of(&footer.sled_files));
        let sled = (!footer.sled_files.is_empty()).then_some(SledEntry { number: checkpoint.number, digest });
        Run { rows: 0..footer.rows, checkpoint, features, sled }
    };
    Ok(Manifest {
        commit,
        numbering,
        next_number,
        segments: segments.into_iter().map(|(file, rows)| SegmentEntry { file, rows, numbering }).collect(),
        runs: checkpoint.into_iter().map(run).collect(),
        ..Manifest::new(schema.clone())
    })
}

#[derive(Deserialize)]
pub(crate) struct CheckpointFooter {
    numbering: u64,
    pub rows: Row,
    _shapes: (f32, Row, f32),
    /// How many lines each keyspace has.
    pub lines: Vec<u32>,
    sled_files: Vec<(String, u64, u32)>,
}

pub(super) fn segment_meta(file: &Paged) -> crate::Result<Meta> {
    let (schema, numbering, commits, rows, records): (OldSchema, _, (u64, u64), _, _) = file.fields()?;
    let schema = schema.convert().map_err(|cause| file.damaged(cause))?;
    let tail = [Tag::Records, Tag::Offsets, Tag::Ranks, Tag::Removals, Tag::Failures];
    let sections = Column::all(&schema).into_iter().map(Tag::of).chain(tail).collect();
    // A re-clustered segment started at commit 0.
    let (clustered, commits) = (commits.0 == 0, (commits.0.max(1), commits.1));
    Ok(Meta { schema, numbering, clustered, commits, rows, records, sections, attributes: Vec::new() })
}

pub(super) fn decode_record(key: &[u8], fields: &[u8]) -> Result<Record, String> {
    let (width, height, value, file): (_, _, Option<&[u8]>, Option<Stamp>) = codec::decode(fields)?;
    let (value, file) = (value.map(Vec::from), file.map(Into::into));
    Ok(Record { key: key.into(), width, height, value, file, ..Record::default() })
}

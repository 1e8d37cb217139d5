//! What a search reads.

use std::ops::Range;
use std::sync::Arc;

#[cfg(feature = "pictures")]
use crate::describe::Describer;
use crate::error::Result;
use crate::kernel::Cpu;
use crate::store::{Row, View};
use crate::tree::Checkpoint;

#[derive(Clone, Copy)]
pub(crate) struct Source<'a> {
    pub view: &'a View,
    /// One for each run, unless it does not open.
    pub checkpoints: &'a [Option<Arc<Checkpoint>>],
    #[cfg(feature = "pictures")]
    pub describer: &'a Describer,
    pub cpu: Cpu,
}

impl<'a> Source<'a> {
    /// The checkpoints in which no damage has been found.
    pub fn sound(self) -> impl Iterator<Item = &'a Checkpoint> {
        self.checkpoints.iter().flatten().map(Arc::as_ref).filter(|checkpoint| checkpoint.is_sound())
    }

    /// The rows that are on none of these checkpoints' lines.
    pub fn unindexed(self, checkpoints: &[&Checkpoint]) -> impl Iterator<Item = Range<Row>> {
        let starts = [0].into_iter().chain(checkpoints.iter().map(|checkpoint| checkpoint.rows().end));
        let ends = checkpoints.iter().map(|checkpoint| checkpoint.rows().start).chain([self.view.rows()]);
        starts.zip(ends).map(|(start, end)| start..end).filter(|rows| !rows.is_empty())
    }

    /// Those that have lines for all these features.
    pub fn sound_for(self, features: &[usize]) -> impl Iterator<Item = &'a Checkpoint> {
        self.sound().filter(|checkpoint| features.iter().all(|&feature| checkpoint.has(feature)))
    }

    /// Makes the attempt with those, and again without each one that proves damaged.
    pub fn with_lines<T>(
        self,
        features: &[usize],
        mut attempt: impl FnMut(&[&'a Checkpoint]) -> Result<T>,
    ) -> Result<T> {
        loop {
            let checkpoints: Vec<_> = self.sound_for(features).collect();
            let error = match attempt(&checkpoints) {
                Ok(done) => return Ok(done),
                Err(error) => error,
            };
            let blame = |error, checkpoint: &&Checkpoint| checkpoint.mark_corrupt(error).err();
            if let Some(error) = checkpoints.iter().try_fold(error, blame) {
                return Err(error);
            }
        }
    }
}

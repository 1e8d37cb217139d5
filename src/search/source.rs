//! What a search reads.

#[cfg(feature = "pictures")]
use crate::describe::Describer;
use crate::error::Result;
use crate::kernel::Cpu;
use crate::store::View;
use crate::tree::Checkpoint;

#[derive(Clone, Copy)]
pub(crate) struct Source<'a> {
    pub view: &'a View,
    pub checkpoint: Option<&'a Checkpoint>,
    #[cfg(feature = "pictures")]
    pub describer: &'a Describer,
    pub cpu: Cpu,
}

impl<'a> Source<'a> {
    /// Makes the attempt with the lines. If there are none, or they prove damaged, it makes it without.
    pub fn with_lines<T>(self, mut attempt: impl FnMut(Option<&'a Checkpoint>) -> Result<T>) -> Result<T> {
        let Some(checkpoint) = self.checkpoint.filter(|checkpoint| checkpoint.is_sound()) else {
            return attempt(None);
        };
        attempt(Some(checkpoint)).or_else(|error| checkpoint.mark_corrupt(error).and_then(|()| attempt(None)))
    }
}

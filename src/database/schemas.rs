//! The schemas that a writer has seen. Each is kept, since callers may still be borrowing it.

use std::sync::OnceLock;

use super::Snapshot;
#[cfg(feature = "pictures")]
use crate::describe::Describer;
use crate::model::Schema;

/// A list that only grows, by one for each alteration.
#[derive(Debug)]
pub(super) struct Schemas {
    pub schema: Schema,
    #[cfg(feature = "pictures")]
    pub describer: Describer,
    next: OnceLock<Box<Schemas>>,
}

impl Schemas {
    pub fn new(snapshot: &Snapshot) -> Schemas {
        Schemas {
            schema: snapshot.schema().clone(),
            #[cfg(feature = "pictures")]
            describer: snapshot.describer.clone(),
            next: OnceLock::new(),
        }
    }

    /// The link with a snapshot's schema.
    pub fn of(&self, snapshot: &Snapshot) -> &Schemas {
        let mut link = self;
        while !link.schema.is_same(snapshot.schema()) {
            link = link.next.get_or_init(|| Box::new(Schemas::new(snapshot)));
        }
        link
    }
}

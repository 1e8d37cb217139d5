//! A query, and its example.

use super::settings::Settings;
#[cfg(feature = "pictures")]
use crate::describe::Picture;
use crate::model::{Callbacks, Colour, Descriptor, Key, Node};

/// Where a query's vectors come from.
#[derive(Clone, Debug)]
pub(crate) enum Example {
    #[cfg(feature = "pictures")]
    Picture(Picture),
    Descriptor(Descriptor),
    Key(Key),
    Paint(Vec<(Node, Colour)>),
    Vectors(Vec<(Node, Vec<u8>)>),
}

impl Example {
    /// Whether it is a whole descriptor, whose quadrants have only the levels that were stored.
    pub(super) fn is_descriptor(&self) -> bool {
        matches!(self, Example::Descriptor(_) | Example::Key(_))
    }
}

/// What to look for, and how to compare.
///
/// By default it finds the 10 nearest whole pictures by `colour`. It is checked when it is run, and
/// settings that cannot go together give [`Error::Invalid`](crate::Error::Invalid) then.
#[derive(Clone, Debug)]
#[must_use]
pub struct Query {
    pub(crate) example: Example,
    pub(crate) settings: Settings,
    pub(crate) callbacks: Callbacks,
}

impl Query {
    fn of(example: Example) -> Query {
        Query { example, settings: Settings::default(), callbacks: Callbacks::default() }
    }

    /// Whether the executor answers it, as against a heuristic.
    pub(crate) fn is_exact(&self) -> bool {
        !self.settings.crop && !self.settings.copies
    }

    /// Looks for pictures like this one.
    #[cfg(feature = "pictures")]
    pub fn picture(picture: Picture) -> Query {
        Query::of(Example::Picture(picture))
    }

    /// Looks for pictures like this descriptor, which needs only the features that are compared.
    pub fn descriptor(descriptor: Descriptor) -> Query {
        Query::of(Example::Descriptor(descriptor))
    }

    /// Looks for pictures like a stored one, which is itself among the matches.
    pub fn key(key: impl Into<Key>) -> Query {
        Query::of(Example::Key(key.into()))
    }

    /// Looks for pictures with these mean colours in these quadrants.
    pub fn paint(cells: impl IntoIterator<Item = (Node, Colour)>) -> Query {
        Query::of(Example::Paint(cells.into_iter().collect()))
    }

    /// Looks for pictures with these vectors, of the one feature compared, in these quadrants.
    pub fn vectors(cells: impl IntoIterator<Item = (Node, Vec<u8>)>) -> Query {
        Query::of(Example::Vectors(cells.into_iter().collect()))
    }

    /// Gives up with [`Error::Interrupted`](crate::Error::Interrupted) once `stop` returns true.
    ///
    /// A search for [crops](Query::crop) or [copies](Query::copies), which reads files and can take
    /// long, calls `stop` often and from any thread. Any other search calls it once, as it starts.
    pub fn until(mut self, stop: impl Fn() -> bool + Send + Sync + 'static) -> Query {
        self.callbacks.stop = Some(std::sync::Arc::new(stop));
        self
    }
}

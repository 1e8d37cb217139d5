//! A filter, and the clauses that a record must all pass.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use itertools::Itertools;
use serde::Serialize;

use super::{Bound, Test};
use crate::error::Result;
use crate::model::{Catalogue, Entry, Key, Prefix, Schema};

/// A set of records, for searches, listings and changes. The default passes all.
///
/// Clones are cheap. A snapshot remembers the last few that it has worked out.
#[derive(Clone, Debug, Default, PartialEq)]
#[must_use]
pub struct Filter {
    pub(crate) clauses: Vec<Clause>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Clause {
    Under(Vec<Prefix>),
    /// Ascending, as are the next.
    Among(Arc<Vec<Key>>),
    Except(Arc<Vec<Key>>),
    /// With the name of a feature, as is the next.
    Lacking(String),
    Having(String),
    /// The records that have this attribute.
    Holding(String),
    /// The files' records that have no metadata yet.
    Unread,
    #[cfg(feature = "sql")]
    Condition(super::Condition),
}

impl Filter {
    /// Every record.
    pub fn all() -> Filter {
        Filter::default()
    }

    /// The keys under any of these prefixes.
    pub fn under(prefixes: impl IntoIterator<Item = Prefix>) -> Filter {
        Clause::Under(prefixes.into_iter().collect()).into()
    }

    /// These keys. One that has no record does no harm.
    pub fn among(keys: impl IntoIterator<Item = impl Into<Key>>) -> Filter {
        Clause::Among(sorted(keys)).into()
    }

    /// All but these keys.
    pub fn except(keys: impl IntoIterator<Item = impl Into<Key>>) -> Filter {
        Clause::Except(sorted(keys)).into()
    }

    /// The records that lack a feature.
    pub fn lacking(feature: impl Into<String>) -> Filter {
        Clause::Lacking(feature.into()).into()
    }

    /// The records that pass both.
    pub fn and(mut self, other: impl Into<Filter>) -> Filter {
        self.clauses.extend(other.into().clauses);
        self
    }

    /// As `and` with [`Filter::under`], but no prefixes stand for all keys.
    pub(crate) fn within(self, prefixes: &[Prefix]) -> Filter {
        if prefixes.is_empty() { self } else { self.and(Filter::under(prefixes.to_vec())) }
    }

    /// Whether a key passes the clauses that are about keys alone.
    pub(crate) fn covers(&self, key: &Key) -> bool {
        self.clauses.iter().all(|clause| match clause {
            Clause::Under(prefixes) => prefixes.iter().any(|prefix| prefix.covers(key)),
            Clause::Among(keys) => keys.binary_search(key).is_ok(),
            Clause::Except(keys) => keys.binary_search(key).is_err(),
            _ => true,
        })
    }

    /// What tells whether an entry passes.
    pub(crate) fn of_entries<'a>(
        &'a self,
        schema: &'a Schema,
        catalogue: Option<&Catalogue>,
    ) -> Result<impl Fn(&Entry) -> bool + use<'a>> {
        let bound = self.clauses.iter().filter_map(|clause| clause.bind(catalogue).transpose());
        let bound = bound.collect::<Result<Vec<_>>>()?;
        Ok(move |entry: &Entry| {
            let has = |name: &str| {
                schema.feature(name).is_ok_and(|spec| entry.descriptor.get(spec.name()).is_some())
            };
            self.covers(&entry.record.key)
                && bound.iter().all(|bound| bound.passes(&entry.record))
                && self.clauses.iter().all(|clause| match clause {
                    Clause::Lacking(name) => !has(name),
                    Clause::Having(name) => has(name),
                    _ => true,
                })
        })
    }
}

fn sorted(keys: impl IntoIterator<Item = impl Into<Key>>) -> Arc<Vec<Key>> {
    Arc::new(keys.into_iter().map(Into::into).sorted_unstable().dedup().collect())
}

impl From<Clause> for Filter {
    fn from(clause: Clause) -> Filter {
        Filter { clauses: vec![clause] }
    }
}

impl From<Prefix> for Filter {
    fn from(prefix: Prefix) -> Filter {
        Filter::under([prefix])
    }
}

impl From<&Filter> for Filter {
    fn from(filter: &Filter) -> Filter {
        filter.clone()
    }
}

impl Clause {
    /// Its test, if it is about attributes. With no catalogue, any name is one that no record has.
    #[cfg_attr(not(feature = "sql"), allow(unused_variables))]
    pub fn bind(&self, catalogue: Option<&Catalogue>) -> Result<Option<Bound>> {
        Ok(match self {
            Clause::Holding(name) => Some(Bound::new(Test::has(0), vec![name.clone()])),
            Clause::Unread => Some(Bound::new(Test::has(0), vec![crate::model::UNREAD.to_owned()])),
            #[cfg(feature = "sql")]
            Clause::Condition(condition) => Some(super::bind::bind(condition, catalogue)?),
            _ => None,
        })
    }
}

/// The records that a call could not judge, and so left out. It displays as a line with the remedy.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct PassedOver {
    /// Files whose `format`, `taken` or `camera` the condition needs, and that release 0.1 did not read.
    pub unread: usize,
    /// For each feature that is needed, the records that pass the filter and lack it.
    pub lacking: BTreeMap<String, usize>,
}

impl PassedOver {
    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.unread == 0 && self.lacking.is_empty()
    }
}

impl fmt::Display for PassedOver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let records = |count: usize| format!("{count} record{}", if count == 1 { "" } else { "s" });
        let unread = (self.unread > 0)
            .then(|| format!("{} whose metadata is unread, until the next `add`", records(self.unread)));
        let lacking = self.lacking.iter().map(|(name, &count)| {
            format!("{} without the feature {name} (`list --lacking {name}` names them)", records(count))
        });
        write!(f, "passed over {}", unread.into_iter().chain(lacking).format(", and "))
    }
}

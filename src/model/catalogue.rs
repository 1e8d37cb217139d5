//! The names and types of a database's attributes.

use itertools::Itertools;

use super::AttributeType::{self, Integer, Text, Time};
use super::attribute::check_name;
use crate::error::{Result, invalid, require};

const MAX_NAMES: usize = 256;

/// What every record has. They are not the caller's to set.
pub(crate) const FIXED: [(&str, AttributeType); 3] = [("key", Text), ("width", Integer), ("height", Integer)];
/// What quipdb reads from a picture's bytes. A value of the caller's takes the place of one.
pub(crate) const READ: [(&str, AttributeType); 5] =
    [("bytes", Integer), ("camera", Text), ("format", Text), ("modified", Time), ("taken", Time)];
/// Those that a file's stamp does not tell.
pub(crate) const INSIDE_FILES: [&str; 3] = ["camera", "format", "taken"];
/// What marks a file's record that has no metadata yet. No attribute can have this name.
pub(crate) const UNREAD: &str = "";

/// The caller's own names. One stays when its last value goes, so that conditions on it keep working.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Catalogue(pub Vec<(String, AttributeType)>);

impl Catalogue {
    /// The built-in attributes, and then the caller's.
    pub fn iter(&self) -> impl Iterator<Item = (&str, AttributeType)> {
        FIXED.into_iter().chain(READ).chain(self.own())
    }

    pub fn own(&self) -> impl Iterator<Item = (&str, AttributeType)> {
        self.0.iter().map(|(name, kind)| (name.as_str(), *kind))
    }

    /// A name as it was first spelt, and its type.
    pub fn get(&self, name: &str) -> Option<(&str, AttributeType)> {
        self.iter().find(|(own, _)| own.eq_ignore_ascii_case(name))
    }

    pub fn names(&self) -> String {
        self.iter().map(|(name, _)| name).join(", ")
    }

    /// Makes room for a value of this type. `is_in_use` is asked only before a name changes to an unlike type.
    pub fn admit(
        &mut self,
        name: &str,
        kind: AttributeType,
        is_in_use: impl FnOnce() -> Result<bool>,
    ) -> Result<()> {
        let Some((name, held)) = self.get(name).map(|(name, held)| (name.to_owned(), held)) else {
            check_name(name)?;
            require!(
                self.0.len() < MAX_NAMES,
                "a database has at most {MAX_NAMES} attributes, so {name} is too many"
            );
            self.note(name, kind);
            return Ok(());
        };
        check_settable(&name)?;
        let wrong =
            |remedy| invalid!("the attribute {name} is {}, not {}; {remedy}", held.phrase(), kind.phrase());
        if READ.iter().any(|(read, _)| *read == name) {
            return if kind == held {
                Ok(())
            } else {
                Err(wrong("it is built in, so give yours another name"))
            };
        }
        if held.join(kind).is_none() && is_in_use()? {
            return Err(wrong("its type can change only when no record has it"));
        }
        self.note(&name, kind);
        Ok(())
    }

    /// Takes a type that has been admitted.
    pub fn note(&mut self, name: &str, kind: AttributeType) {
        match self.0.iter_mut().find(|(own, _)| own.eq_ignore_ascii_case(name)) {
            Some((_, held)) => *held = held.join(kind).unwrap_or(kind),
            None => self.0.push((name.to_owned(), kind)),
        }
    }

    /// This, after the changes of a commit.
    pub fn with(mut self, changes: &Catalogue) -> Catalogue {
        changes.own().for_each(|(name, kind)| self.note(name, kind));
        self
    }
}

pub(crate) fn check_settable(name: &str) -> Result<()> {
    let is_fixed = FIXED.iter().any(|(fixed, _)| fixed.eq_ignore_ascii_case(name));
    require!(!is_fixed, "the attribute {name} is built in, and cannot be set");
    Ok(())
}

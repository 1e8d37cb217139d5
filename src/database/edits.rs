//! The changes that a database and a transaction both offer.

use std::sync::Arc;

use super::Draft;
use super::pending::Edit;
use crate::error::{Error, Result, invalid};
use crate::filter::Filter;
use crate::model::{Attribute, Entry, Key, Prefix, check_settable};

/// Attributes to set, or with `None` to take away.
pub(super) type Settings = Vec<(String, Option<Attribute>)>;

pub(super) fn settings(given: impl IntoIterator<Item = (impl Into<String>, Option<Attribute>)>) -> Settings {
    given.into_iter().map(|(name, value)| (name.into(), value)).collect()
}

pub(super) fn insert_all(entries: impl IntoIterator<Item = Entry>) -> impl Edit<()> + Clone {
    let entries: Arc<[_]> = entries.into_iter().map(Arc::new).collect();
    move |draft: &mut Draft| draft.put_all(entries.iter().cloned())
}

pub(super) fn set_attributes(key: Key, settings: Settings) -> impl Edit<bool> {
    move |draft: &mut Draft| Ok(set(draft, [key.clone()], &settings)? == 1)
}

pub(super) fn set_where(filter: Filter, settings: Settings) -> impl Edit<usize> {
    move |draft: &mut Draft| set(draft, draft.select(&filter)?, &settings)
}

/// Counts the records that exist, changed or not.
fn set(draft: &mut Draft, keys: impl IntoIterator<Item = Key>, settings: &Settings) -> Result<usize> {
    let (mut count, mut changed) = (0, Vec::new());
    for (name, _) in settings {
        check_settable(name)?;
    }
    for key in keys {
        let Some(mut entry) = draft.get(key.as_bytes())? else { continue };
        let before = entry.record.attributes.clone();
        settings.iter().for_each(|(name, value)| entry.record.attributes.set(name, value.clone()));
        changed.extend((entry.record.attributes != before).then(|| Arc::new(entry)));
        count += 1;
    }
    draft.put_all(changed).map(|()| count)
}

pub(super) fn remove_where(filter: Filter) -> impl Edit<usize> {
    move |draft: &mut Draft| {
        let keys = draft.select(&filter)?;
        let count = keys.len();
        keys.into_iter().for_each(|key| draft.delete(key));
        Ok(count)
    }
}

pub(super) fn set_value(key: Key, value: Option<Vec<u8>>) -> impl Edit<bool> {
    move |draft: &mut Draft| {
        let Some(mut entry) = draft.get(key.as_bytes())? else { return Ok(false) };
        entry.record.value = value.clone();
        entry.check(draft.base.schema())?;
        draft.put(entry);
        Ok(true)
    }
}

pub(super) fn remove(key: Key) -> impl Edit<bool> {
    move |draft: &mut Draft| {
        let found = draft.contains(key.as_bytes())?;
        if found {
            draft.delete(key.clone());
        }
        Ok(found)
    }
}

pub(super) fn remove_prefix(prefix: Prefix) -> impl Edit<usize> {
    move |draft: &mut Draft| {
        let (keys, failures) = (draft.keys(&prefix)?, draft.failures(&prefix)?);
        let count = keys.len();
        keys.into_iter().for_each(|key| draft.delete(key));
        failures.into_iter().for_each(|(key, _)| draft.set_failure(key, None));
        Ok(count)
    }
}

pub(super) fn rename(old: Key, new: Key) -> impl Edit<bool> {
    move |draft: &mut Draft| Ok(rekey(draft, vec![(old.clone(), new.clone())])? == 1)
}

pub(super) fn rename_prefix(old: Prefix, new: Prefix) -> impl Edit<usize> {
    move |draft: &mut Draft| {
        let renamed = |key: &Key| Key::from([new.stem(), &key.as_bytes()[old.stem().len()..]].concat());
        let failures = draft.failures(&old)?;
        let moves =
            draft.keys(&old)?.into_iter().map(|key| (renamed(&key), key)).map(|(new, old)| (old, new));
        let count = rekey(draft, moves.collect())?;
        failures.iter().for_each(|(key, _)| draft.set_failure(key.clone(), None));
        failures.into_iter().for_each(|(key, failure)| draft.set_failure(renamed(&key), Some(failure)));
        Ok(count)
    }
}

/// Moves records from old keys, which ascend, to new ones. It counts those that exist.
fn rekey(draft: &mut Draft, moves: Vec<(Key, Key)>) -> Result<usize> {
    let (mut entries, mut copied, mut edited) = (Vec::with_capacity(moves.len()), 0, Vec::new());
    for (old, new) in &moves {
        let Some(mut entry) = draft.get(old.as_bytes())? else { continue };
        new.check()?;
        let vacated = moves.binary_search_by(|(other, _)| other.cmp(new)).is_ok();
        if !vacated && let Some(taken) = draft.get(new.as_bytes())? {
            let files = entry.record.file.zip(taken.record.file);
            match files.filter(|_| matches!(old.to_path().try_exists(), Ok(false))) {
                Some((own, other)) if own.digest == other.digest && own.digest != [0; 16] => copied += 1,
                Some(_) => edited.push((old, new)),
                None => return Err(taken_key(old, new)),
            }
            if let Some(what) = entry.record.clash(&taken.record) {
                return Err(
                    invalid!(KeyTaken: "cannot rename {old} to {new}, which has another {what}; remove one of them first"),
                );
            }
            entry = taken.succeeding(&entry);
        }
        entry.record.key = new.clone();
        entries.push((old.clone(), entry));
    }
    // Among files that were plainly copied, the few that differ have been edited since.
    if let Some((old, new)) = edited.first().filter(|_| edited.len() >= copied) {
        return Err(taken_key(old, new));
    }
    let count = entries.len();
    draft.put_moved(entries);
    Ok(count)
}

fn taken_key(old: &Key, new: &Key) -> Error {
    invalid!(KeyTaken: "cannot rename {old} to {new}, which is another record's key; remove one of them first")
}

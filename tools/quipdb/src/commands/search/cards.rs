//! One query's matches, as a row of a contact sheet.

use quipdb::{Key, Match, Result, Snapshot, Transform};
use rayon::prelude::*;

use super::table::verdict;
use crate::sheet::{self, Card, MOST_CARDS};

/// Without a thumbnail, the query may be a stored file's key.
pub fn section(
    snapshot: &Snapshot,
    query: &Key,
    thumbnail: Option<Vec<u8>>,
    matches: &[Match],
) -> Result<String> {
    let stored = snapshot.record(query)?;
    let thumbnail = thumbnail.or_else(|| sheet::thumbnail_of(&stored?));
    let card = |found: &Match| {
        let turn = if found.transform == Transform::None {
            String::new()
        } else {
            format!(" ({})", found.transform)
        };
        let verdict = verdict(found).map(|verdict| format!(" {verdict}")).unwrap_or_default();
        let (key, caption) = (found.record.key.clone(), format!("{:.4}{verdict}{turn}", found.distance));
        Card { key, caption, thumbnail: sheet::thumbnail_of(&found.record), boxes: vec![found.rect] }
    };
    let (shown, unshown) = matches.split_at(matches.len().min(MOST_CARDS));
    let caption = if matches.is_empty() { "query: no match" } else { "query" }.to_owned();
    let boxes = Vec::from_iter(matches.first().and_then(|best| best.query_rect));
    let cards: Vec<_> = shown.par_iter().map(card).collect();
    let first = Card { key: query.clone(), caption, thumbnail, boxes };
    Ok(sheet::section(&first, &cards, unshown.iter().map(|found| &found.record.key)))
}

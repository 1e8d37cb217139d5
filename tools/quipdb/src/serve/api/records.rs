//! `/api/list`, `/api/get` and `/api/describe`.

use std::collections::BTreeMap;

use axum::extract::{Request, State};
use quipdb::{Entry, Error, Key, Record};
use serde::Serialize;
use serde_json::json;

use super::{MAX_RESULTS, uploads};
use crate::serve::params::Params;
use crate::serve::refusal::{Answer, json};
use crate::serve::state::Shared;

const DEFAULT_LIMIT: usize = 100;

#[derive(Serialize)]
struct Page {
    records: Vec<Record>,
    /// The `after` of the next page, if there is one.
    next: Option<Key>,
}

#[derive(Serialize)]
struct Whole<'a> {
    #[serde(flatten)]
    record: &'a Record,
    /// The length of its file, if it has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    bytes: Option<u64>,
    descriptor: BTreeMap<&'a str, &'a [u8]>,
}

pub async fn list(State(server): Shared, mut params: Params) -> Answer {
    let limit = params.number("limit", 1..=MAX_RESULTS)?.unwrap_or(DEFAULT_LIMIT);
    let after = params.take("after")?.map(Key::from_text).unwrap_or_default();
    let place = server.lookups.enter()?;
    let page = move || {
        let snapshot = server.snapshot()?;
        let filter = params.filter(&snapshot)?;
        params.finish()?;
        let mut all = snapshot.list_where(&filter, after.as_bytes())?;
        let records = all.by_ref().take(limit).collect::<Result<Vec<_>, _>>()?;
        let next = all.next().and(records.last()).map(|last| last.key.clone());
        json(&Page { records, next })
    };
    place.run(page).await
}

pub async fn get(State(server): Shared, mut params: Params) -> Answer {
    let key = server.served(params.key()?)?;
    params.finish()?;
    let place = server.lookups.enter()?;
    let find = move || {
        let Entry { record, descriptor, .. } =
            server.snapshot()?.get(&key)?.ok_or_else(|| Error::UnknownKey(key.to_string()))?;
        let bytes = record.file.map(|file| file.bytes);
        json(&Whole { record: &record, bytes, descriptor: descriptor.features().collect() })
    };
    place.run(find).await
}

/// An upload's descriptor, with which it can be searched for many times and decoded once.
pub async fn describe(State(server): Shared, params: Params, request: Request) -> Answer {
    params.finish()?;
    let (place, body) = uploads::picture(&server, &server.decodes, request).await?;
    let describe = move || {
        let Entry { record, descriptor, .. } =
            server.snapshot()?.describer().entry("upload", &server.picture(body))?;
        let features: BTreeMap<_, _> = descriptor.features().collect();
        json(&json!({ "width": record.width, "height": record.height, "descriptor": features }))
    };
    place.run(describe).await
}

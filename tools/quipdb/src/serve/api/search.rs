//! `/api/search`. The library parses the settings, as it does for the command.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use axum::extract::{Request, State};
use quipdb::report::{Explanation, PassedOver};
use quipdb::{Descriptor, Key, Match, Node, Query, frontend};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::{MAX_RESULTS, uploads};
use crate::serve::lanes::Place;
use crate::serve::params::Params;
use crate::serve::refusal::{Answer, Refusal, json};
use crate::serve::state::{Server, Shared};

/// A search finds all that it skips.
const MAX_OFFSET: usize = 1_000_000;
const ONE_EXAMPLE: &str = "a search takes one example: key, paint, or the body of a POST";

#[derive(Serialize)]
struct Found {
    matches: Vec<Match>,
    /// The time in the library.
    seconds: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    explanation: Option<Explanation>,
    /// Only if a search for crops found nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    least_crop: Option<f64>,
    #[serde(skip_serializing_if = "PassedOver::is_empty")]
    passed_over: PassedOver,
}

/// The other fields in an answer of `get` or `describe`, which will do as an example.
const RECORD_FIELDS: [&str; 6] = ["key", "width", "height", "value", "attributes", "bytes"];

/// An example in JSON.
#[derive(Deserialize)]
struct Numbers {
    descriptor: Option<BTreeMap<String, Vec<u8>>>,
    vectors: Option<BTreeMap<String, Vec<u8>>>,
    #[serde(flatten)]
    others: BTreeMap<String, IgnoredAny>,
}

/// By key or by paint.
pub async fn stored(State(server): Shared, mut params: Params) -> Answer {
    let query = match (params.take("key")?, &params.take_all("paint")[..]) {
        (Some(key), []) => Query::key(server.served(Key::from_text(key))?),
        (None, cells @ [_, ..]) => frontend::parse_paint(&cells.join(","))?,
        _ => return Err(Refusal::invalid(ONE_EXAMPLE)),
    };
    let place = if reads_files(&params) { &server.comparisons } else { &server.searches }.enter()?;
    run(server, place, params, |_| Ok(query)).await
}

/// By a picture, a descriptor or vectors.
pub async fn uploaded(State(server): Shared, params: Params, request: Request) -> Answer {
    if params.peek("key").or(params.peek("paint")).is_some() {
        return Err(Refusal::invalid(ONE_EXAMPLE));
    }
    let is_json = uploads::has_type(&request, "application/json");
    let lane = match (reads_files(&params), is_json) {
        (true, _) => &server.comparisons,
        (false, true) => &server.searches,
        (false, false) => &server.decodes,
    };
    if is_json {
        let (place, body) = uploads::receive(&server, lane, request, uploads::MAX_JSON_BYTES).await?;
        run(server, place, params, move |_| from_json(&body)).await
    } else {
        let (place, body) = uploads::picture(&server, lane, request).await?;
        run(server, place, params, move |server| Ok(Query::picture(server.picture(body)))).await
    }
}

async fn run(
    server: Arc<Server>,
    place: Place,
    params: Params,
    example: impl FnOnce(&Server) -> Answer<Query> + Send + 'static,
) -> Answer {
    if !reads_files(&params) {
        return place.run(move || search(&server, example(&server)?, params)).await;
    }
    // This is dropped with the request, so the work stops when nobody waits for it.
    let request = Arc::new(());
    let wanted = Arc::downgrade(&request);
    let abandoned = move || wanted.strong_count() == 0;
    place.run_apart(move || search(&server, example(&server)?.until(abandoned), params)).await
}

fn reads_files(params: &Params) -> bool {
    params.is_on("crop") || params.is_on("copies")
}

fn from_json(body: &[u8]) -> Answer<Query> {
    let malformed = |cause| Refusal::invalid(format!("the body is not a descriptor or vectors: {cause}"));
    let numbers: Numbers = serde_json::from_slice(body).map_err(malformed)?;
    if let Some(name) = numbers.others.keys().find(|name| !RECORD_FIELDS.contains(&name.as_str())) {
        return Err(Refusal::invalid(format!(
            "the body takes no field {name:?}; settings go in the address"
        )));
    }
    match numbers {
        Numbers { descriptor: Some(features), vectors: None, .. } => {
            let with = |descriptor: Descriptor, (name, bytes): (String, _)| descriptor.with(&name, bytes);
            Ok(Query::descriptor(features.into_iter().fold(Descriptor::new(), with)))
        }
        Numbers { descriptor: None, vectors: Some(parts), .. } => {
            let mut cells = Vec::new();
            for (part, vector) in parts {
                cells.extend(Node::parse_region(&part)?.into_iter().map(|node| (node, vector.clone())));
            }
            Ok(Query::vectors(cells))
        }
        _ => Err(Refusal::invalid("the body needs one of the fields descriptor and vectors")),
    }
}

fn search(server: &Server, mut query: Query, mut params: Params) -> Answer {
    let (snapshot, is_crop) = (server.snapshot()?, params.is_on("crop"));
    let (explain, nearest) = (params.switch("explain")?, params.number("k", 1..=MAX_RESULTS)?);
    query =
        query.filter(params.filter(&snapshot)?).offset(params.number("offset", 0..=MAX_OFFSET)?.unwrap_or(0));
    let mut settings: BTreeMap<String, Vec<String>> = BTreeMap::new();
    params.rest().into_iter().for_each(|(name, value)| settings.entry(name).or_default().push(value));
    for (name, values) in &settings {
        // A repeated list goes on, as the command's does.
        query = frontend::set(query, name, &values.join(","))?;
    }
    // A threshold alone asks for all that it lets through. One match past the limit shows that it is too many.
    query = nearest
        .or(frontend::is_unbounded(&query).then_some(MAX_RESULTS + 1))
        .into_iter()
        .fold(query, Query::nearest);

    let start = Instant::now();
    let (matches, explanation) = if explain {
        snapshot.explain(&query).map(|(matches, explanation)| (matches, Some(explanation)))?
    } else {
        (snapshot.search(&query)?, None)
    };
    if matches.len() > MAX_RESULTS {
        let message = format!("over {MAX_RESULTS} pictures match; lower the threshold, or give k");
        return Err(Refusal::invalid(message));
    }
    let least_crop = (is_crop && matches.is_empty()).then(|| snapshot.least_crop()).transpose()?;
    let passed_over = snapshot.passed_over(&query)?;
    json(&Found { matches, seconds: start.elapsed().as_secs_f64(), explanation, least_crop, passed_over })
}

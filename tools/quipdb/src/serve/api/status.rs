//! `/api/health`, `/api/stats` and `/api/status`.

use axum::extract::State;
use quipdb::FeatureSpec;
use serde_json::json;

use super::{MAX_RESULTS, uploads};
use crate::serve::params::Params;
use crate::serve::refusal::{Answer, json};
use crate::serve::state::{Server, Shared};

async fn look_up(State(server): Shared, params: Params, work: fn(&Server) -> Answer) -> Answer {
    params.finish()?;
    server.lookups.enter()?.run(move || work(&server)).await
}

/// Succeeds if the last commit can be opened.
pub async fn health(shared: Shared, params: Params) -> Answer {
    look_up(shared, params, |server| server.snapshot().and_then(|_| json(&json!({ "status": "ok" })))).await
}

pub async fn stats(shared: Shared, params: Params) -> Answer {
    look_up(shared, params, |server| json(&server.snapshot()?.stats()?)).await
}

/// What the page asks for every second, so it reads little but the manifest.
pub async fn status(shared: Shared, params: Params) -> Answer {
    look_up(shared, params, |server| {
        let (snapshot, version) = server.latest()?;
        let feature = |spec: &FeatureSpec| {
            json!({ "name": spec.name(), "dims": spec.dims(), "levels": spec.levels().collect::<Vec<_>>() })
        };
        json(&json!({
            "images": snapshot.count(&server.scope)?,
            "version": version,
            "features": snapshot.schema().features().iter().map(feature).collect::<Vec<_>>(),
            "default_feature": snapshot.schema().default_feature().name(),
            "activity": *server.activity,
            "limits": { "results": MAX_RESULTS, "upload_bytes": uploads::MAX_PICTURE_BYTES },
        }))
    })
    .await
}

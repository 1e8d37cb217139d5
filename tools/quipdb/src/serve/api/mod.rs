//! The routes under `/api/`. None of them changes anything.

mod duplicates;
mod records;
mod search;
mod status;
mod thumbnails;
mod uploads;

use std::sync::Arc;

use axum::Router;
use axum::http::{Method, StatusCode, Uri};
use axum::routing::{get, post};

use super::refusal::Refusal;
use super::state::Server;

/// The most matches, or records, in one answer.
const MAX_RESULTS: usize = 10_000;

pub fn routes() -> Router<Arc<Server>> {
    Router::new()
        .route("/api/search", get(search::stored).post(search::uploaded))
        .route("/api/list", get(records::list))
        .route("/api/get", get(records::get))
        .route("/api/describe", post(records::describe))
        .route("/api/thumbnail", get(thumbnails::stored))
        .route("/api/preview", post(thumbnails::uploaded))
        .route("/api/duplicates", get(duplicates::groups))
        .route("/api/stats", get(status::stats))
        .route("/api/status", get(status::status))
        .route("/api/health", get(status::health))
        .method_not_allowed_fallback(async |method: Method, uri: Uri| {
            Refusal::new(StatusCode::METHOD_NOT_ALLOWED, format!("{} does not take {method}", uri.path()))
        })
        .fallback(async |uri: Uri| Refusal::new(StatusCode::NOT_FOUND, format!("there is no {}", uri.path())))
}

//! Taking in a request's body.

use std::time::Duration;

use axum::body::{Bytes, HttpBody};
use axum::extract::{DefaultBodyLimit, FromRequest, Request};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;

use crate::serve::lanes::{Lane, Place};
use crate::serve::refusal::{Answer, Refusal};
use crate::serve::state::Server;

pub const MAX_PICTURE_BYTES: usize = 256 << 20;
pub const MAX_JSON_BYTES: usize = 4 << 20;
/// A stalled upload must not keep its place for ever.
const PATIENCE: Duration = Duration::from_secs(300);

pub fn has_type(request: &Request, kind: &str) -> bool {
    let stated = request.headers().get(CONTENT_TYPE).and_then(|value| value.as_bytes().get(..kind.len()));
    stated.is_some_and(|stated| stated.eq_ignore_ascii_case(kind.as_bytes()))
}

/// The bytes of a picture file, and the place in which to decode them.
pub async fn picture(server: &Server, request: Request) -> Answer<(Place, Bytes)> {
    if has_type(&request, "multipart/") {
        let message = "send the picture itself as the body, as `curl --data-binary @FILE` does, not a form";
        return Err(Refusal::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, message));
    }
    receive(&server.decodes, request, MAX_PICTURE_BYTES).await
}

/// The place is taken before the body is read, which bounds the memory that bodies hold.
pub async fn receive(lane: &Lane, mut request: Request, max_bytes: usize) -> Answer<(Place, Bytes)> {
    let too_large = || {
        let message = format!("the upload is over the limit of {} MiB", max_bytes >> 20);
        Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, message)
    };
    if request.body().size_hint().lower() > max_bytes as u64 {
        return Err(too_large());
    }
    let place = lane.enter()?;
    DefaultBodyLimit::max(max_bytes).apply(&mut request);
    match tokio::time::timeout(PATIENCE, Bytes::from_request(request, &())).await {
        Ok(Ok(body)) => Ok((place, body)),
        Ok(Err(cause)) if cause.status() == StatusCode::PAYLOAD_TOO_LARGE => Err(too_large()),
        Ok(Err(cause)) => Err(Refusal::invalid(cause.body_text())),
        Err(_) => {
            let message = format!("the upload took over {} seconds", PATIENCE.as_secs());
            Err(Refusal::new(StatusCode::REQUEST_TIMEOUT, message))
        }
    }
}

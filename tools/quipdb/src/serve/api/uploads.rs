//! Taking in a request's body.

use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::extract::Request;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use http_body_util::BodyExt;
use tokio::time::{Instant, timeout, timeout_at};

use crate::serve::connections::PATIENCE;
use crate::serve::lanes::{Lane, Place};
use crate::serve::refusal::{Answer, Refusal};
use crate::serve::state::Server;

pub const MAX_PICTURE_BYTES: usize = 256 << 20;
pub const MAX_JSON_BYTES: usize = 4 << 20;
/// The memory that one lane's bodies may take without asking. Each place has an equal share of it.
const LANE_BYTES: usize = 256 << 20;
/// The longest that an upload may take, its wait for memory included.
const LONGEST: Duration = Duration::from_secs(300);
/// An upload that falls [`PATIENCE`] behind this rate counts as stalled.
const LEAST_BYTES_PER_SECOND: f64 = 8192.0;

pub fn has_type(request: &Request, kind: &str) -> bool {
    let stated = request.headers().get(CONTENT_TYPE).and_then(|value| value.as_bytes().get(..kind.len()));
    stated.is_some_and(|stated| stated.eq_ignore_ascii_case(kind.as_bytes()))
}

/// The bytes of a picture file, and the place in which to decode them.
pub async fn picture(server: &Server, lane: &Lane, request: Request) -> Answer<(Place, Vec<u8>)> {
    if has_type(&request, "multipart/") {
        let message = "send the picture itself as the body, as `curl --data-binary @FILE` does, not a form";
        return Err(Refusal::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, message));
    }
    receive(server, lane, request, MAX_PICTURE_BYTES).await
}

/// The place is taken before the body is read, which bounds the memory that small bodies hold.
/// A large one also waits for room, and holds up no small one.
pub async fn receive(
    server: &Server,
    lane: &Lane,
    request: Request,
    max_bytes: usize,
) -> Answer<(Place, Vec<u8>)> {
    if request.body().size_hint().lower() > max_bytes as u64 {
        return Err(too_large(max_bytes));
    }
    let mut place = lane.enter()?;
    let body = read(server, &mut place, request.into_body(), LANE_BYTES / lane.most(), max_bytes);
    let body = timeout(LONGEST, body).await.map_err(|_| too_slow("took over", LONGEST))??;
    Ok((place, body))
}

async fn read(
    server: &Server,
    place: &mut Place,
    mut body: Body,
    mut allowed: usize,
    max_bytes: usize,
) -> Answer<Vec<u8>> {
    let stated = body.size_hint().exact().map(|len| len as usize);
    let (mut bytes, mut deadline) = (Vec::new(), Instant::now() + PATIENCE);
    loop {
        if stated.unwrap_or(bytes.len()) > allowed {
            // All at once, since uploads that each held a part could wait for one another.
            allowed = stated.unwrap_or(max_bytes);
            let room = server.upload_room.clone().acquire_many_owned(allowed as u32).await;
            place.hold(room.map_err(Refusal::fault)?);
            deadline = Instant::now() + PATIENCE;
        }
        let frame =
            timeout_at(deadline, body.frame()).await.map_err(|_| too_slow("stalled for", PATIENCE))?;
        let Some(frame) = frame else { return Ok(bytes) };
        let frame = frame.map_err(|cause| Refusal::invalid(format!("the upload broke off: {cause}")))?;
        let data = frame.into_data().unwrap_or_default();
        if bytes.len() + data.len() > max_bytes {
            return Err(too_large(max_bytes));
        }
        bytes.reserve(stated.unwrap_or_default().saturating_sub(bytes.len()));
        bytes.extend_from_slice(&data);
        let earned = Duration::from_secs_f64(data.len() as f64 / LEAST_BYTES_PER_SECOND);
        deadline = (deadline + earned).min(Instant::now() + PATIENCE);
    }
}

fn too_large(max_bytes: usize) -> Refusal {
    Refusal::new(
        StatusCode::PAYLOAD_TOO_LARGE,
        format!("the upload is over the limit of {} MiB", max_bytes >> 20),
    )
}

fn too_slow(how: &str, limit: Duration) -> Refusal {
    Refusal::new(StatusCode::REQUEST_TIMEOUT, format!("the upload {how} {} seconds", limit.as_secs()))
}

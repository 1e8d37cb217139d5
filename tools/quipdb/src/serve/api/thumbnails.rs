//! `/api/thumbnail` and `/api/preview`. Both send only pixels that were rendered here.

use axum::body::Bytes;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use quipdb::{Error, Key, Picture};

use super::uploads;
use crate::serve::params::Params;
use crate::serve::refusal::{Answer, Refusal};
use crate::serve::state::{Server, Shared};

const DEFAULT_SIDE: usize = 320;
const MAX_SIDE: usize = 1024;

fn side(mut params: Params) -> Answer<u32> {
    let side = params.number("size", 1..=MAX_SIDE)?.unwrap_or(DEFAULT_SIDE);
    params.finish().map(|()| side as u32)
}

fn jpeg(bytes: impl Into<Bytes>) -> Response {
    ([(CONTENT_TYPE, "image/jpeg")], bytes.into()).into_response()
}

pub async fn stored(State(server): Shared, mut params: Params) -> Answer {
    let (key, side) = (server.served(params.key()?)?, side(params)?);
    server.thumbnails.enter()?.run(move || render(&server, &key, side).map(jpeg)).await
}

pub async fn uploaded(State(server): Shared, params: Params, request: Request) -> Answer {
    let side = side(params)?;
    let (place, body) = uploads::picture(&server, &server.decodes, request).await?;
    place.run(move || Ok(jpeg(server.picture(body).thumbnail(side)?))).await
}

fn render(server: &Server, key: &Key, side: u32) -> Answer<Bytes> {
    let record = server.snapshot()?.record(key)?.ok_or_else(|| Error::UnknownKey(key.to_string()))?;
    let stamp = record.file.ok_or_else(|| Refusal::new(StatusCode::NOT_FOUND, "the record has no file"))?;
    server.rendered.get_or_insert_with(&(stamp.digest, side), || {
        let gone = |cause| Refusal::new(StatusCode::GONE, format!("the file cannot be shown: {cause}"));
        Ok(server.limited(Picture::of_record(&record).map_err(gone)?).thumbnail(side)?.into())
    })
}

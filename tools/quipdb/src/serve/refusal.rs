//! Answers in JSON, and the refusal of a request.

use std::fmt;

use axum::http::header::{CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use quipdb::Error;
use serde::Serialize;
use serde_json::json;

use crate::messages;

pub type Answer<T = Response> = Result<T, Refusal>;

/// One line of JSON, as the command's `--json` writes it.
pub fn json(value: &impl Serialize) -> Answer {
    let line = crate::output::json_line(value).map_err(Refusal::fault)?;
    Ok(([(CONTENT_TYPE, HeaderValue::from_static("application/json"))], line + "\n").into_response())
}

/// It is sent as `{"error": MESSAGE}`.
#[derive(Debug)]
pub struct Refusal {
    status: StatusCode,
    message: String,
}

impl Refusal {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Refusal {
        Refusal { status, message: message.into() }
    }

    pub fn invalid(message: impl Into<String>) -> Refusal {
        Refusal::new(StatusCode::BAD_REQUEST, message)
    }

    /// The request was sound, so whoever runs the server hears of it too.
    pub fn fault(cause: impl fmt::Display) -> Refusal {
        messages::say(&cause);
        Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, cause.to_string())
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Refusal {
        let status = match error {
            Error::Invalid(_) | Error::Malformed(_) | Error::Schema(_) => StatusCode::BAD_REQUEST,
            Error::Stale(_) => StatusCode::GONE,
            Error::UnknownKey(_) => StatusCode::NOT_FOUND,
            Error::Unreadable(_) | Error::TooManyPixels { .. } => StatusCode::UNPROCESSABLE_ENTITY,
            Error::Unsupported(_) => StatusCode::UNSUPPORTED_MEDIA_TYPE,
            Error::NoDatabase(_) | Error::NotADatabase(_) | Error::Interrupted => {
                StatusCode::SERVICE_UNAVAILABLE
            }
            _ => return Refusal::fault(error),
        };
        Refusal::new(status, error.to_string())
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let advice = match self.status {
            StatusCode::UNAUTHORIZED => Some([(WWW_AUTHENTICATE, "Bearer")]),
            StatusCode::SERVICE_UNAVAILABLE => Some([(RETRY_AFTER, "1")]),
            _ => None,
        };
        (self.status, advice, json(&json!({ "error": self.message })).unwrap_or_default()).into_response()
    }
}

//! Who is answered: the holder of the token, under a host name of ours, and no other site's page.
//!
//! The token is never a cookie. Browsers send a host's cookies to all its ports, where other users
//! of the machine may be listening.

use std::net::IpAddr;
use std::sync::Arc;

use anyhow::{Context as _, Result};
use axum::extract::{Request, State};
use axum::http::header::{self, AUTHORIZATION, HOST, HeaderName, ORIGIN};
use axum::http::uri::Authority;
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use constant_time_eq::constant_time_eq;

use super::assets;
use super::params::Params;
use super::refusal::{Answer, Refusal};

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

const PROTECTIONS: [(HeaderName, &str); 5] = [
    (header::CONTENT_SECURITY_POLICY, POLICY),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
    (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
];

pub struct Guard {
    token: String,
    names: Vec<String>,
}

impl Guard {
    /// A guard with a new token, which answers under these names too.
    pub fn new(names: &[String]) -> Result<Guard> {
        let mut random = [0; 16];
        getrandom::fill(&mut random).context("cannot make a token")?;
        let host = |name: &str| {
            let authority: Authority =
                name.parse().with_context(|| format!("{name:?} is not a host name"))?;
            Ok(authority.host().to_owned())
        };
        let names = names.iter().map(String::as_str).chain(["localhost"]).map(host).collect::<Result<_>>()?;
        Ok(Guard { token: format!("{:032x}", u128::from_le_bytes(random)), names })
    }

    pub fn token(&self) -> &str {
        &self.token
    }

    /// Another site can make its own name lead here, but it cannot own an IP address's origin. Any
    /// port will do, as through a tunnel.
    fn knows(&self, host: &str) -> bool {
        host.parse::<Authority>().is_ok_and(|authority| {
            let name = authority.host();
            name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
                || self.names.iter().any(|own| own.eq_ignore_ascii_case(name))
        })
    }

    fn check_site(&self, request: &Request) -> Answer<()> {
        let forbid = |message| Err(Refusal::new(StatusCode::FORBIDDEN, message));
        let host = text(request, HOST).unwrap_or_default();
        if !self.knows(host) {
            return forbid(format!("this server does not answer as {host:?}; --allow-host adds a name"));
        }
        let is_own =
            |origin: &str| origin.split_once("://").is_some_and(|(_, rest)| rest.eq_ignore_ascii_case(host));
        match text(request, ORIGIN) {
            Some(origin) if !is_own(origin) => {
                forbid(format!("pages from {origin:?} may not use this server"))
            }
            _ => Ok(()),
        }
    }

    fn has_token(&self, request: &Request) -> bool {
        let is_token = |given: &str| constant_time_eq(given.trim().as_bytes(), self.token.as_bytes());
        let bearer = text(request, AUTHORIZATION).and_then(|value| value.split_once(' '));
        bearer.is_some_and(|(scheme, given)| scheme.eq_ignore_ascii_case("bearer") && is_token(given))
            || Params::of(request.uri()).is_ok_and(|params| params.peek("token").is_some_and(is_token))
    }
}

fn text(request: &Request, name: HeaderName) -> Option<&str> {
    request.headers().get(name).map(|value| value.to_str().unwrap_or_default())
}

/// Stands before every route.
pub async fn check(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    let path = request.uri().path();
    let mut response = if let Err(refusal) = guard.check_site(&request) {
        refusal.into_response()
    } else if path.starts_with(assets::FOLDER) || guard.has_token(&request) {
        next.run(request).await
    } else if path == "/" {
        // The page holds no data. It asks for the token, unless this browser has it from an earlier visit.
        (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, "Bearer")], assets::PAGE).into_response()
    } else {
        let message = "the token is missing or wrong; it is in the address that `quipdb serve` printed";
        Refusal::new(StatusCode::UNAUTHORIZED, message).into_response()
    };
    response.headers_mut().extend(PROTECTIONS.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

//! A request's query string.

use std::ops::RangeInclusive;
use std::sync::Arc;

use axum::extract::{FromRequestParts, Query};
use axum::http::Uri;
use axum::http::request::Parts;
use quipdb::{Attribute, Filter, Key, Prefix, Snapshot, frontend};
use serde_json::Value;

use super::refusal::{Answer, Refusal};
use super::state::Server;

pub struct Params {
    /// The parameters that have not been taken yet.
    pairs: Vec<(String, String)>,
    /// The keys that the server serves.
    scope: Filter,
}

impl FromRequestParts<Arc<Server>> for Params {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, server: &Arc<Server>) -> Answer<Params> {
        let mut params = Params { scope: server.scope.clone(), ..Params::of(&parts.uri)? };
        params.take_all("token");
        Ok(params)
    }
}

impl Params {
    pub fn of(uri: &Uri) -> Answer<Params> {
        let Query(pairs) = Query::try_from_uri(uri).map_err(|cause| Refusal::invalid(cause.body_text()))?;
        Ok(Params { pairs, scope: Filter::all() })
    }

    pub fn peek(&self, name: &str) -> Option<&str> {
        self.pairs.iter().find(|pair| pair.0 == name).map(|pair| pair.1.as_str())
    }

    pub fn take_all(&mut self, name: &str) -> Vec<String> {
        self.pairs.extract_if(.., |pair| pair.0 == name).map(|pair| pair.1).collect()
    }

    pub fn take(&mut self, name: &str) -> Answer<Option<String>> {
        let mut values = self.take_all(name);
        if values.len() > 1 {
            Err(Refusal::invalid(format!("{name} is given twice")))
        } else {
            Ok(values.pop())
        }
    }

    /// A key exactly as results spell it. It is looked up, never resolved as a path.
    pub fn key(&mut self) -> Answer<Key> {
        self.take("key")?.map(Key::from_text).ok_or_else(|| Refusal::invalid("key is missing"))
    }

    /// Prefixes, which are read as the command reads them.
    pub fn prefixes(&mut self, name: &str, snapshot: &Snapshot) -> Answer<Vec<Prefix>> {
        let resolve = |text: &String| Ok(frontend::resolve_prefix(snapshot, text)?);
        self.take_all(name).iter().map(resolve).collect()
    }

    /// The records to look at, among those that are served.
    pub fn filter(&mut self, snapshot: &Snapshot) -> Answer<Filter> {
        let (prefixes, keys) = (self.prefixes("prefix", snapshot)?, self.take_all("among"));
        let values = self.take("params")?.as_deref().map(bound_values).transpose()?;
        let condition = match (self.take("where")?, values) {
            (None, Some(_)) => {
                return Err(Refusal::invalid("params are the values of where, which is missing"));
            }
            (None, None) => None,
            (Some(text), values) => {
                Some(frontend::bind_all(text.parse()?, values.unwrap_or_default()).into())
            }
        };
        let parts = [
            condition,
            (!prefixes.is_empty()).then(|| Filter::under(prefixes)),
            (!keys.is_empty()).then(|| Filter::among(keys.iter().map(Key::from_text))),
            self.take("lacking")?.map(Filter::lacking),
        ];
        Ok(parts.into_iter().flatten().fold(self.scope.clone(), Filter::and))
    }

    pub fn number(&mut self, name: &str, range: RangeInclusive<usize>) -> Answer<Option<usize>> {
        let parse = |text: String| {
            text.trim().parse().ok().filter(|number| range.contains(number)).ok_or_else(|| {
                let (least, most) = (range.start(), range.end());
                Refusal::invalid(format!("{name} is a whole number from {least} to {most}, not {text:?}"))
            })
        };
        self.take(name)?.map(parse).transpose()
    }

    /// Whether a switch is on, leaving it in place.
    pub fn is_on(&self, name: &str) -> bool {
        self.peek(name).is_some_and(|value| frontend::parse_switch(value).is_ok_and(|on| on))
    }

    pub fn switch(&mut self, name: &str) -> Answer<bool> {
        let on = self.take(name)?.map_or(Ok(false), |value| frontend::parse_switch(&value));
        on.map_err(|cause| Refusal::invalid(format!("{name}: {cause}")))
    }

    pub fn rest(self) -> Vec<(String, String)> {
        self.pairs
    }

    /// Refuses what is left, so that a misspelt name does not pass for a default.
    pub fn finish(self) -> Answer<()> {
        self.pairs
            .first()
            .map_or(Ok(()), |(name, _)| Err(Refusal::invalid(format!("there is no parameter {name:?}"))))
    }
}

/// From a JSON array for each `?`, or an object for each `:name`.
fn bound_values(json: &str) -> Answer<Vec<(Option<String>, Option<Attribute>)>> {
    let wrong = || {
        Refusal::invalid(
            "params is a JSON array or object of numbers, texts, booleans, lists of texts and nulls",
        )
    };
    let attribute = |value: Value| match value {
        Value::Null => Ok(None),
        Value::Bool(truth) => Ok(Some(truth.into())),
        Value::Number(number) => {
            Ok(number.as_i64().map(Attribute::from).or(number.as_f64().map(Attribute::from)))
        }
        Value::String(text) => Ok(Some(text.into())),
        list => serde_json::from_value(list).map(|tags| Some(Attribute::Tags(tags))).map_err(|_| wrong()),
    };
    match serde_json::from_str(json) {
        Ok(Value::Array(values)) => values.into_iter().map(|value| Ok((None, attribute(value)?))).collect(),
        Ok(Value::Object(values)) => {
            values.into_iter().map(|(name, value)| Ok((Some(name), attribute(value)?))).collect()
        }
        _ => Err(wrong()),
    }
}

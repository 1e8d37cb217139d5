//! The page's files, which are built into the program.

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::response::Html;
use axum::routing::get;

/// Where the scripts and styles are. They are the same for everyone, so they need no token.
pub const FOLDER: &str = "/page/";

pub const PAGE: Html<&str> = Html(include_str!("page/index.html"));

macro_rules! files {
    ($($kind:literal => [$($name:literal),+ $(,)?]),+ $(,)?) => {
        &[$($(($name, $kind, include_str!(concat!("page/", $name)))),+),+]
    };
}

const FILES: &[(&str, &str, &str)] = files! {
    "image/svg+xml" => ["icon.svg"],
    "text/css; charset=utf-8" => ["base.css", "gallery.css", "panel.css"],
    "text/javascript; charset=utf-8" => [
        "address.js", "api.js", "browse.js", "cells.js", "dom.js", "duplicates.js", "funnel.js", "gallery.js",
        "grid.js", "main.js", "panel.js", "results.js", "status.js", "thumbnails.js", "uploads.js",
    ],
};

pub fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    FILES.iter().fold(Router::new().route("/", get(PAGE)), |router, &(name, kind, content)| {
        router.route(&format!("{FOLDER}{name}"), get(([(CONTENT_TYPE, kind)], content)))
    })
}

//! `quipdb serve`, through real connections to the real program. `tests/page` drives its page.
#![cfg(feature = "serve")]

mod api;
mod following;
mod safety;
mod support;

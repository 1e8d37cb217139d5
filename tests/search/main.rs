//! Searches, against a brute force and against what the docs promise.

mod attributes;
// SQLite is built from C, which the checks of other systems cannot do.
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod conditions;
mod exact;
mod queries;
#[path = "../support/mod.rs"]
mod support;

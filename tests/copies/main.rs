//! Copies, duplicate groups and crops, through the public API.

mod crops;
mod groups;
mod library;
mod lookalikes;
mod pictures;
mod real;
mod search;
mod spares;
mod uploads;

//! Pictures in, descriptors out: every format, and every built-in feature against its definition.

mod damage;
mod features;
mod formats;
mod outside;
mod support;
mod transparency;

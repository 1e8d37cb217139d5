//! Pictures in, descriptors out: every format, and every built-in feature against its definition.

mod damage;
mod depth;
mod features;
mod flaws;
mod formats;
mod hangs;
mod heif;
mod outside;
mod raw;
mod support;
mod tiffs;
mod transparency;

//! Carries out a plan: moves spare files away, and puts them back.

pub(crate) mod disk;
pub(crate) mod surroundings;

//! Carries out a plan: moves spare files away, and puts them back.

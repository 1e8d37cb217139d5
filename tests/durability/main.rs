//! The promises about storage: against a model, under failing writes, power cuts and damaged bytes.

mod concurrency;
mod damage;
mod disk;
mod failures;
mod fixture;
mod format;
mod fuzz;
mod golden;
mod lock;
mod maintenance;
mod migration;
mod model;
mod operation;
mod power;
mod reader;
mod runs;
mod salvage;
mod scenario;
mod sled_faults;
#[path = "../support/mod.rs"]
mod support;
mod systems;
mod writers;

/// The databases here are tiny, so an allocation that a forged length asks for aborts the tests.
#[global_allocator]
static ALLOCATOR: cap::Cap<std::alloc::System> = cap::Cap::new(std::alloc::System, 384 << 20);

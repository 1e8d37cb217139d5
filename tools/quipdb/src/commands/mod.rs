//! One file for each subcommand: its arguments, and what it does.

mod add;
mod alter;
mod clean;
mod compact;
mod dups;
mod export;
mod import;
mod init;
mod list;
mod merge;
mod remove;
mod rename;
mod salvage;
mod search;
mod set;
mod stats;
mod targets;
mod verify;
mod watch;

use anyhow::Result;

use crate::Status;
use crate::context::Context;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Index files and folders, skipping what has not changed
    Add(add::Args),
    /// Find the pictures that are nearest to an example
    Search(Box<search::Args>),
    /// Group the copies of each picture, the best one first
    Dups(dups::Args),
    /// Move the spare copies in a plan to the trash or a folder, or put them back
    Clean(clean::Args),
    /// List the records in key order
    List(list::Args),
    /// Keep the index in step with folders until stopped
    Watch(watch::Args),
    /// Serve a web page and an HTTP API for searching
    #[cfg(feature = "serve")]
    Serve(crate::serve::Args),
    /// Set attributes of records
    Set(set::Args),
    /// Forget records
    Remove(remove::Args),
    /// Re-key a prefix, as when a drive is mounted elsewhere
    Rename(rename::Args),
    /// Create a database with a schema of your choice
    Init(init::Args),
    /// Add or drop a feature, or change the levels
    Alter(alter::Args),
    /// Add descriptors from a .npy file
    Import(import::Args),
    /// Write descriptors to a .npy file, in key order
    Export(export::Args),
    /// Add other databases' records to this one
    Merge(merge::Args),
    /// Drop removed rows, re-cluster and rebuild the tree
    Compact,
    /// Check every byte and invariant, changing nothing
    Verify,
    /// Copy what is sound out of a damaged database
    Salvage(salvage::Args),
    /// Show the schema, sizes and lines
    Stats(stats::Args),
}

impl Command {
    pub fn run(self, context: &Context) -> Result<Status> {
        match self {
            Command::Add(args) => add::run(args, context),
            Command::Search(args) => search::run(*args, context),
            Command::Dups(args) => dups::run(args, context),
            Command::Clean(args) => clean::run(args, context),
            Command::List(args) => list::run(args, context),
            Command::Watch(args) => watch::run(args, context),
            #[cfg(feature = "serve")]
            Command::Serve(args) => crate::serve::run(args, context),
            Command::Set(args) => set::run(args, context),
            Command::Remove(args) => remove::run(args, context),
            Command::Rename(args) => rename::run(args, context),
            Command::Init(args) => init::run(args, context),
            Command::Alter(args) => alter::run(args, context),
            Command::Import(args) => import::run(args, context),
            Command::Export(args) => export::run(args, context),
            Command::Merge(args) => merge::run(args, context),
            Command::Compact => compact::run(context),
            Command::Verify => verify::run(context),
            Command::Salvage(args) => salvage::run(args, context),
            Command::Stats(args) => stats::run(args, context),
        }
    }
}

//! `quipdb compact`.

use anyhow::Result;
use indicatif::HumanBytes;
use serde::Serialize;

use crate::Status;
use crate::context::Context;

#[derive(Serialize)]
struct Sizes {
    bytes_before: u64,
    bytes_after: u64,
}

pub fn run(context: &Context) -> Result<Status> {
    let database = context.writer()?;
    let bytes_before = database.snapshot().stats()?.bytes;
    context.progress().busy("compacting", || database.compact())?;
    let bytes_after = database.snapshot().stats()?.bytes;
    database.close()?;
    let (before, after) = (HumanBytes(bytes_before), HumanBytes(bytes_after));
    context
        .output()
        .only(&Sizes { bytes_before, bytes_after }, format_args!("{before} before, {after} after"))?;
    Ok(Status::Done)
}

//! `quipdb verify`.

use anyhow::Result;

use crate::Status;
use crate::context::Context;
use crate::output::ClosedPipe;

pub fn run(context: &Context) -> Result<Status> {
    let path = context.path()?;
    let faults = context.progress().busy("verifying", || quipdb::verify(path))?;
    let mut output = context.output();
    let shown = (|| {
        for fault in &faults {
            output.result(fault, format_args!("{}: {}", fault.file, fault.problem))?;
        }
        if faults.is_empty() {
            output.text("no damage found")?;
        }
        output.flush()
    })();
    match shown {
        // The status is the answer, whether or not anyone read the rest.
        Err(error) if !error.is::<ClosedPipe>() => Err(error),
        _ => Ok(Status::flawed_if(!faults.is_empty())),
    }
}

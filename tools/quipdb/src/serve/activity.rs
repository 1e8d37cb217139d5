//! How far the long jobs have come, for the page to show.

use parking_lot::Mutex;
use quipdb::{Event, Tally};
use serde::Serialize;

const HALTED: &str = "halted";

#[derive(Default, Serialize)]
pub struct Activity {
    /// `None` unless this process watches folders.
    #[serde(serialize_with = "locked")]
    ingest: Mutex<Option<Ingest>>,
    /// `None` unless duplicates are being looked for.
    #[serde(serialize_with = "locked")]
    duplicates: Mutex<Option<Step>>,
}

fn locked<S: serde::Serializer>(value: &Mutex<impl Serialize>, serializer: S) -> Result<S::Ok, S::Error> {
    value.lock().serialize(serializer)
}

#[derive(Serialize)]
pub struct Step {
    pub stage: String,
    pub done: usize,
    /// 0 while it is unknown.
    pub total: usize,
}

#[derive(Serialize)]
struct Ingest {
    #[serde(flatten)]
    step: Step,
    /// All that has been committed since the start.
    #[serde(flatten)]
    tally: Tally,
    /// The latest thing that was left out, or why it has halted.
    problem: Option<String>,
}

impl Activity {
    pub fn begin_ingest(&self) {
        let step = Step { stage: "scanning".into(), done: 0, total: 0 };
        *self.ingest.lock() = Some(Ingest { step, tally: Tally::default(), problem: None });
    }

    pub fn note(&self, event: &Event) {
        let Some(ingest) = &mut *self.ingest.lock() else { return };
        let (stage, done, total) = match *event {
            Event::Scanning { files } => ("scanning", files, 0),
            Event::Reading { done, total } => ("reading", done, total),
            Event::Waiting => ("waiting", 0, 0),
            Event::Committed(tally) => return ingest.tally += tally,
            Event::Problem(ref problem) => return ingest.problem = Some(problem.to_string()),
            _ => return,
        };
        if ingest.step.stage == HALTED {
            ingest.problem = None;
        }
        ingest.step = Step { stage: stage.into(), done, total };
    }

    /// The watch has failed, and will be started again.
    pub fn halt_ingest(&self, cause: String) {
        if let Some(ingest) = &mut *self.ingest.lock() {
            (ingest.step, ingest.problem) = (Step { stage: HALTED.into(), done: 0, total: 0 }, Some(cause));
        }
    }

    pub fn set_duplicates(&self, step: Option<Step>) {
        *self.duplicates.lock() = step;
    }
}

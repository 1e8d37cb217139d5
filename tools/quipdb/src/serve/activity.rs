//! How far the long jobs have come, for the page to show.

use parking_lot::Mutex;
use quipdb::Tally;
use quipdb::report::{Event, Phase};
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

impl Step {
    pub fn new(stage: impl ToString, done: usize, total: Option<usize>) -> Step {
        Step { stage: stage.to_string(), done, total: total.unwrap_or(0) }
    }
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
        let step = Step::new(Phase::Scanning, 0, None);
        *self.ingest.lock() = Some(Ingest { step, tally: Tally::default(), problem: None });
    }

    pub fn note(&self, event: &Event) {
        let Some(ingest) = &mut *self.ingest.lock() else { return };
        let step = match *event {
            Event::Progress { phase, done, total } => Step::new(phase, done, total),
            Event::Waiting => Step::new("waiting", 0, None),
            Event::Committed(tally) => return ingest.tally += tally,
            Event::Problem(ref problem) => return ingest.problem = Some(problem.to_string()),
            _ => return,
        };
        if ingest.step.stage == HALTED {
            ingest.problem = None;
        }
        ingest.step = step;
    }

    /// The watch has failed, and will be started again.
    pub fn halt_ingest(&self, cause: String) {
        if let Some(ingest) = &mut *self.ingest.lock() {
            (ingest.step, ingest.problem) = (Step::new(HALTED, 0, None), Some(cause));
        }
    }

    pub fn set_duplicates(&self, step: Option<Step>) {
        *self.duplicates.lock() = step;
    }
}

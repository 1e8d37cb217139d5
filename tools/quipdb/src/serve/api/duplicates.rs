//! `/api/duplicates`. Each request looks afresh, since files can go without any commit.

use std::sync::{Arc, Weak};

use axum::extract::State;
use parking_lot::Mutex;
use quipdb::copies::Group;
use quipdb::report::{Event, Problem};
use quipdb::{DuplicateOptions, Key};
use serde::Serialize;

use crate::serve::activity::Step;
use crate::serve::params::Params;
use crate::serve::refusal::{Answer, json};
use crate::serve::state::{Server, Shared};

#[derive(Serialize)]
struct Found<'a> {
    groups: Vec<Measured<'a>>,
    left_out: &'a [LeftOut],
}

/// A group as the command prints it, and the size of the kept picture.
#[derive(Serialize)]
struct Measured<'a> {
    #[serde(flatten)]
    group: &'a Group,
    width: u32,
    height: u32,
    bytes: u64,
    spare_bytes: u64,
}

#[derive(Serialize)]
struct LeftOut {
    key: Key,
    problem: String,
}

pub async fn groups(State(server): Shared, params: Params) -> Answer {
    // This is dropped with the request, so the work stops when nobody waits for it.
    let request = Arc::new(());
    let wanted = Arc::downgrade(&request);
    server.duplicates.enter()?.run_apart(move || find(&server, params, wanted)).await
}

fn find(server: &Server, mut params: Params, wanted: Weak<()>) -> Answer {
    let (snapshot, mut options) = (server.snapshot()?, DuplicateOptions::new());
    options = options.filter(params.filter(&snapshot)?);
    options = params.prefixes("prefer", &snapshot)?.into_iter().fold(options, DuplicateOptions::prefer);
    options = params.prefixes("protect", &snapshot)?.into_iter().fold(options, DuplicateOptions::protect);
    options = if params.switch("identical")? { options.identical() } else { options };
    options = if params.switch("crop")? { options.crop() } else { options };
    options = if params.switch("no-transforms")? { options.no_transforms() } else { options };
    params.finish()?;

    let left_out = Arc::new(Mutex::new(Vec::new()));
    let (activity, noted) = (server.activity.clone(), left_out.clone());
    let options = options.until(move || wanted.strong_count() == 0).observer(move |event| match event {
        Event::Progress { phase, done, total } => {
            activity.set_duplicates(Some(Step::new(phase, done, total)))
        }
        Event::Problem(Problem::Unchecked { key, cause, .. }) => {
            noted.lock().push(LeftOut { key, problem: cause })
        }
        _ => {}
    });
    let groups = snapshot.duplicates(&options);
    server.activity.set_duplicates(None);
    json(&Found { groups: groups?.iter().map(measured).collect(), left_out: &left_out.lock() })
}

fn measured(group: &Group) -> Measured<'_> {
    let (keep, spare_bytes) = (&group.keep, group.spare_bytes);
    let bytes = keep.file.map_or(0, |file| file.bytes);
    Measured { group, width: keep.width, height: keep.height, bytes, spare_bytes }
}

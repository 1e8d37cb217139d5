//! The progress bar, which is drawn only on a terminal.

use std::io::{self, IsTerminal};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use indicatif::{HumanCount, ProgressBar, ProgressState, ProgressStyle};
use quipdb::report::{Event, Phase};

const SCANNING: &str = "{spinner} scanning: {human_pos} files";
const READING: &str = "{wide_bar} {human_pos}/{human_len} files, {rate}/s, {eta} left";
const STEPS: &str = "{msg} {wide_bar} {percent}%, {elapsed}";
const BUSY: &str = "{spinner} {msg}, {elapsed}";

/// The bar that is on the screen, and its template. Messages from any thread must get round it.
static SHOWN: Mutex<Option<(ProgressBar, &str)>> = Mutex::new(None);

fn shown() -> MutexGuard<'static, Option<(ProgressBar, &'static str)>> {
    SHOWN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Writes to the terminal with the bar out of the way.
pub fn aside<T>(write: impl FnOnce() -> T) -> T {
    match &*shown() {
        Some((bar, _)) => bar.suspend(write),
        None => write(),
    }
}

#[derive(Clone, Copy)]
pub struct Progress {
    visible: bool,
}

impl Progress {
    pub fn new(quiet: bool) -> Progress {
        Progress { visible: !quiet && io::stderr().is_terminal() }
    }

    pub fn show(self, event: &Event) {
        match *event {
            Event::Progress { phase, done, total } if self.visible => {
                let template = match phase {
                    Phase::Scanning => SCANNING,
                    Phase::Reading | Phase::Filling => READING,
                    _ => STEPS,
                };
                self.bar(template, total.map(|total| total as u64))
                    .with_message(phase.to_string())
                    .set_position(done as u64);
            }
            Event::Waiting => self.clear(),
            _ => {}
        }
    }

    /// Shows a spinner during work that reports no progress.
    pub fn busy<T>(self, doing: &'static str, work: impl FnOnce() -> T) -> T {
        if self.visible {
            self.bar(BUSY, None).with_message(doing).enable_steady_tick(Duration::from_millis(200));
        }
        let outcome = work();
        self.clear();
        outcome
    }

    pub fn clear(self) {
        if let Some((bar, _)) = shown().take() {
            bar.finish_and_clear();
        }
    }

    /// The bar of this look and length. A new stage gets a new one, with a rate of its own.
    fn bar(self, template: &'static str, len: Option<u64>) -> ProgressBar {
        let same = shown().clone().filter(|(bar, current)| *current == template && bar.length() == len);
        same.map_or_else(|| self.new_bar(template, len), |(bar, _)| bar)
    }

    fn new_bar(self, template: &'static str, len: Option<u64>) -> ProgressBar {
        self.clear();
        let rate = |state: &ProgressState, out: &mut dyn std::fmt::Write| {
            _ = write!(out, "{}", HumanCount(state.per_sec().round() as u64));
        };
        let style = ProgressStyle::with_template(template).expect("the templates are valid");
        let bar = len
            .map_or_else(ProgressBar::no_length, ProgressBar::new)
            .with_style(style.with_key("rate", rate));
        *shown() = Some((bar.clone(), template));
        bar
    }
}

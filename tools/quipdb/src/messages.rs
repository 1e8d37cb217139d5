//! Problems and `tracing`, on standard error.

use std::fmt;
use std::io::{self, Write};

use tracing_subscriber::EnvFilter;
use tracing_subscriber::fmt::format::FmtSpan;

use crate::progress;

/// Says one line. Control characters in it are shown, not obeyed.
pub fn say(message: impl fmt::Display) {
    write(&format!("quipdb: {}\n", harmless(&message.to_string())));
}

/// Says several lines.
pub fn lines(text: impl fmt::Display) {
    write(&text.to_string().lines().map(|line| harmless(line) + "\n").collect::<String>());
}

/// Shows a complaint about the arguments, which quotes them as they were typed.
pub fn usage(error: &clap::Error) {
    lines(error.render());
}

fn harmless(text: &str) -> String {
    text.chars()
        .map(|c| if c.is_control() { c.escape_default().collect() } else { String::from(c) })
        .collect()
}

fn write(text: &str) {
    // With standard error gone, there is nowhere left to complain.
    _ = progress::aside(|| io::stderr().write_all(text.as_bytes()));
}

/// Takes one event at a time from `tracing`.
struct Log {
    plain: bool,
}

impl Write for Log {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        let text = String::from_utf8_lossy(event);
        if self.plain {
            say(text.trim())
        } else {
            lines(text)
        }
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The library's warnings always show. `-v` and `RUST_LOG` add its spans, with their times.
pub fn show_tracing(verbosity: u8) {
    let level = ["warn", "info", "debug", "trace"][usize::from(verbosity).min(3)];
    let asked = std::env::var("RUST_LOG").unwrap_or_default();
    let plain = verbosity == 0 && asked.is_empty();
    let log = tracing_subscriber::fmt().with_ansi(false).with_writer(move || Log { plain });
    // A bare level in RUST_LOG is meant for the library too, and a directive of ours would outrank it.
    let has_level = asked.split(',').any(|directive| directive.parse::<tracing::Level>().is_ok());
    let filter = if has_level && verbosity == 0 { asked } else { format!("quipdb={level},{asked}") };
    let log = log.with_env_filter(EnvFilter::builder().parse_lossy(filter));
    if plain {
        log.without_time().with_target(false).with_level(false).init();
    } else {
        log.with_span_events(FmtSpan::CLOSE).init();
    }
}

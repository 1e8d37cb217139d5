//! Results, on standard output.

use std::fmt;
use std::io::{self, BufWriter, ErrorKind, Stdout, Write};

use anyhow::Result;
use quipdb::Tally;
use serde::Serialize;

/// The reader of standard output has gone, which ends the command quietly.
#[derive(Debug)]
pub struct ClosedPipe;

impl fmt::Display for ClosedPipe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("standard output is closed")
    }
}

fn written(outcome: io::Result<()>) -> Result<()> {
    outcome.map_err(|cause| match cause.kind() {
        ErrorKind::BrokenPipe => anyhow::Error::msg(ClosedPipe),
        _ => anyhow::Error::new(cause).context("cannot write to standard output"),
    })
}

/// JSON that is safe to show on a terminal.
pub fn json_line(value: &impl Serialize) -> Result<String> {
    let mut line = serde_json::to_string(value)?;
    // JSON lets these stand bare, but terminals act on them and some readers split lines at them.
    let acts = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if line.contains(acts) {
        let escape = |c: char| if acts(c) { format!("\\u{:04x}", c as u32) } else { c.into() };
        line = line.chars().map(escape).collect();
    }
    Ok(line)
}

/// Buffered standard output. End with [`Output::flush`], so that a failed write is not missed.
pub struct Output {
    stdout: BufWriter<Stdout>,
    json: bool,
}

impl Output {
    pub fn new(json: bool) -> Output {
        Output { stdout: BufWriter::with_capacity(1 << 16, io::stdout()), json }
    }

    /// One result: as JSON if that was asked for, or else as this text.
    pub fn result(&mut self, value: &impl Serialize, text: impl fmt::Display) -> Result<()> {
        if !self.json {
            return self.text(text);
        }
        written(writeln!(self.stdout, "{}", json_line(value)?))
    }

    /// A line that is only for people, such as a heading.
    pub fn text(&mut self, text: impl fmt::Display) -> Result<()> {
        if self.json { Ok(()) } else { written(writeln!(self.stdout, "{text}")) }
    }

    /// A command's only result.
    pub fn only(mut self, value: &impl Serialize, text: impl fmt::Display) -> Result<()> {
        self.result(value, text)?;
        self.flush()
    }

    pub fn tally(self, tally: Tally) -> Result<()> {
        let Tally { added, updated, moved, unchanged, removed, failed, stale, filled, .. } = tally;
        let mut text = format!(
            "{added} added, {updated} updated, {moved} moved, {unchanged} unchanged, {removed} removed, {failed} failed"
        );
        if filled > 0 {
            text += &format!("; {filled} filled in");
        }
        if stale > 0 {
            text += &format!("; {stale} lost stale external vectors");
        }
        self.only(&tally, text)
    }

    pub fn flush(&mut self) -> Result<()> {
        written(self.stdout.flush())
    }
}

//! One query's matches, as a table or as JSON.

use std::fmt;

use anyhow::Result;
use quipdb::{Key, Match, Rect, Transform};
use serde::Serialize;

use crate::output::Output;

#[derive(Serialize)]
struct Line<'a> {
    query: &'a Key,
    #[serde(flatten)]
    found: &'a Match,
}

/// How a copy is related, or whether pixels confirmed a crop.
pub fn verdict(found: &Match) -> Option<String> {
    let confirmed =
        found.confirmed.map(|confirmed| if confirmed { "confirmed" } else { "unconfirmed" }.into());
    found.sameness.map(|sameness| sameness.to_string()).or(confirmed)
}

/// The table has a column for the verdict, the box or the transform only if a match has something to say there.
pub fn write(output: &mut Output, query: &Key, matches: &[Match], titled: bool) -> Result<()> {
    let boxes = matches.iter().any(|found| found.rect != Rect::WHOLE);
    let transforms = matches.iter().any(|found| found.transform != Transform::None);
    let verdicts = matches.first().and_then(verdict).is_some();
    let row = |f: &mut fmt::Formatter, distance: &str, verdict: &str, rect: &str, transform: &str| {
        write!(f, "{distance:>8}  ")?;
        if verdicts {
            write!(f, "{verdict:<11}  ")?;
        }
        if boxes {
            write!(f, "{rect:<23}  ")?;
        }
        if transforms { write!(f, "{transform:<16}  ") } else { Ok(()) }
    };
    if titled {
        output.text(format_args!("query {query}"))?;
    }
    if matches.is_empty() {
        output.text("no match")?;
    } else {
        output.text(Lazy(|f| {
            row(f, "distance", "match", "box (x, y, w, h)", "transform").and_then(|()| f.write_str("key"))
        }))?;
    }
    for found in matches {
        let text = Lazy(|f| {
            let Rect { x, y, width, height } = found.rect;
            let rect = format!("{x:.3} {y:.3} {width:.3} {height:.3}");
            row(
                f,
                &format!("{:.4}", found.distance),
                &verdict(found).unwrap_or_default(),
                &rect,
                &found.transform.to_string(),
            )?;
            write!(f, "{}", found.record.key)
        });
        output.result(&Line { query, found }, text)?;
    }
    if titled { output.text("") } else { Ok(()) }
}

/// Text that is formatted only if it is shown.
struct Lazy<F: Fn(&mut fmt::Formatter) -> fmt::Result>(F);

impl<F: Fn(&mut fmt::Formatter) -> fmt::Result> fmt::Display for Lazy<F> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        (self.0)(f)
    }
}

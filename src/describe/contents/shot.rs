//! When, with what and how a picture was taken. EXIF, XMP and IPTC each have a spelling for these.

use xxhash_rust::xxh3::xxh3_64;

use super::Topic;
use super::inventory::{Inventory, trimmed};

/// Programs round 1/28,571 s or f/1.85 when they copy it. Cameras step by a third of a stop, or 12% in
/// the f-number.
const SAME_SETTING: f64 = 0.05;

/// The first value that the file states for each. Text is kept as its hash.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Shot {
    date: Option<u64>,
    time_of_day: Option<u64>,
    sub_seconds: Option<u64>,
    /// By [`Camera`].
    camera: [Option<u64>; 3],
    /// By [`Setting`].
    exposure: [Option<f64>; 4],
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Camera {
    Make,
    Model,
    Serial,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Setting {
    Seconds,
    FNumber,
    Iso,
    Bias,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Moment {
    Taken,
    Digitised,
}

impl Shot {
    pub fn difference(&self, other: &Shot) -> Option<&'static str> {
        let differ =
            |(ours, theirs): (&Option<u64>, &Option<u64>)| ours.zip(*theirs).is_some_and(|(a, b)| a != b);
        let far = |(ours, theirs): (&Option<f64>, &Option<f64>)| {
            ours.zip(*theirs).is_some_and(|(a, b)| (a - b).abs() > SAME_SETTING * a.abs().max(b.abs()))
        };
        let time = |shot: &Shot| [shot.date, shot.time_of_day, shot.sub_seconds];
        if time(self).iter().zip(&time(other)).any(differ) {
            Some("another capture time")
        } else if self.camera.iter().zip(&other.camera).any(differ) {
            Some("another camera")
        } else if self.exposure.iter().zip(&other.exposure).any(far) {
            Some("another exposure")
        } else {
            None
        }
    }
}

impl Inventory<'_> {
    pub fn camera(&mut self, part: Camera, text: &str) {
        let text = trimmed(text);
        if !text.is_empty() {
            self.add(Topic::Capture, format!("{part:?}"), text);
            self.contents.shot.camera[part as usize].get_or_insert(xxh3_64(text.to_lowercase().as_bytes()));
        }
    }

    pub fn setting(&mut self, setting: Setting, value: f64) {
        // Zero stands for unknown, as with a lens that tells the camera nothing.
        if value.is_finite() && (value > 0.0 || matches!(setting, Setting::Bias)) {
            self.add(Topic::Capture, format!("{setting:?}"), as_shown(setting, value));
            self.contents.shot.exposure[setting as usize].get_or_insert(value);
        }
    }

    /// A date as EXIF or ISO 8601 writes it, with whichever of a time, a fraction and a zone it has.
    pub fn moment(&mut self, moment: Moment, text: &str) {
        let text = trimmed(text);
        let (date, time) = text.split_once([' ', 'T']).unwrap_or((text, ""));
        if !text.contains(|letter: char| !" :-T0".contains(letter)) {
            // A camera whose clock was never set writes blanks or zeros.
        } else if let Some(date) = digits(date, 8) {
            self.add(Topic::Capture, format!("{moment:?} date"), &date);
            if moment == Moment::Taken {
                self.contents.shot.date.get_or_insert(xxh3_64(date.as_bytes()));
            }
            self.time_of_day(moment, time);
        } else {
            self.add(Topic::Capture, format!("{moment:?}"), text);
        }
    }

    pub fn time_of_day(&mut self, moment: Moment, text: &str) {
        let (time, zone) = text.split_at(text.find(['+', '-', 'Z']).unwrap_or(text.len()));
        let (time, fraction) = time.split_once('.').unwrap_or((time, ""));
        let whole = digits(time, 6);
        self.text(Topic::Capture, format!("{moment:?} time"), whole.as_deref().unwrap_or(time));
        if let Some(time) = whole.filter(|_| moment == Moment::Taken) {
            self.contents.shot.time_of_day.get_or_insert(xxh3_64(time.as_bytes()));
        }
        self.sub_seconds(moment, fraction);
        self.zone(moment, zone);
    }

    /// The digits after the decimal point.
    pub fn sub_seconds(&mut self, moment: Moment, text: &str) {
        let (text, fraction) = (trimmed(text), trimmed(text).trim_end_matches('0'));
        self.text(Topic::Capture, format!("{moment:?} fraction"), fraction);
        if moment == Moment::Taken && !text.is_empty() {
            self.contents.shot.sub_seconds.get_or_insert(xxh3_64(fraction.as_bytes()));
        }
    }

    pub fn zone(&mut self, moment: Moment, text: &str) {
        self.text(Topic::Capture, format!("{moment:?} zone"), &text.replace(':', "").replace('Z', "+0000"));
    }
}

/// The digits of a date or time, if it has this many and nothing else but separators.
fn digits(text: &str, count: usize) -> Option<String> {
    let digits = text.replace([':', '-', '/'], "");
    (digits.len() == count && digits.bytes().all(|digit| digit.is_ascii_digit())).then_some(digits)
}

/// A setting as photographers write it. Programs that copy tags keep no more of it than that.
pub(super) fn as_shown(setting: Setting, value: f64) -> String {
    match setting {
        Setting::Seconds if value < 0.2501 => format!("1/{}", value.recip().round()),
        Setting::Seconds | Setting::FNumber => format!("{value:.1}"),
        Setting::Iso | Setting::Bias => spelt((100.0 * value).round()),
    }
}

/// A number, whichever fraction or type stood for it. Whole numbers are exact.
pub(super) fn spelt(number: f64) -> String {
    // Adding zero makes -0 into 0.
    if number.fract() == 0.0 { format!("{}", number + 0.0) } else { format!("{number:.6e}") }
}

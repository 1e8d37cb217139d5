//! Attributes from text, as people and spreadsheets write them.

use itertools::Itertools;

use crate::error::{Result, invalid, require};
use crate::model::{Attribute, AttributeType, time};

/// What stands for no value, except in a column of text.
const MISSING: [&str; 9] = ["na", "n/a", "#n/a", "nan", "nat", "<na>", "null", "none", "\\n"];
const MONTHS: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];

/// Where POSIX starts the century that two digits name.
const FIRST_YEAR: i16 = 1969;

type Spelling = fn(&str) -> Option<Attribute>;

/// These mean one thing everywhere, so the first that fits a column is taken.
const PLAIN: [Spelling; 4] = [number, boolean, |text| time::parse(text).map(Into::into), list];
/// Of these, several may fit and disagree.
const LOCAL: [Spelling; 7] = [
    |text| grouped(text, '.', &[',', '\'', ' ', '\u{a0}', '\u{202f}']),
    |text| grouped(text, ',', &['.', '\'', ' ', '\u{a0}', '\u{202f}']),
    |text| date(text, [0, 1, 2], &['/', ':', '.', '-'], FIRST_YEAR),
    |text| date(text, [2, 1, 0], &['/', '.', '-', ' '], FIRST_YEAR),
    |text| date(text, [2, 0, 1], &['/', '-', ' '], FIRST_YEAR),
    |text| date(text, [2, 1, 0], &['/', '.', '-', ' '], first_past_year()),
    |text| date(text, [2, 0, 1], &['/', '-', ' '], first_past_year()),
];
/// These count only if the type is known.
const DECLARED: [Spelling; 2] = [yes_or_no, |text| list(text).or_else(|| Some(parted(text).into()))];

/// A name, and the type that may follow it after a colon.
pub(super) fn typed_name(text: &str) -> (&str, Option<AttributeType>) {
    let typed = text.rsplit_once(':').and_then(|(name, kind)| Some((name.trim(), Some(kind.parse().ok()?))));
    typed.unwrap_or((text.trim(), None))
}

/// Whether a cell is a number that only a decimal comma explains.
pub(super) fn has_decimal_comma(cell: &str) -> bool {
    cell.contains(',') && LOCAL[1](cell).is_some() && LOCAL[0](cell).is_none()
}

/// The values of one column, in the one spelling that fits them all. An error has the position of a cell.
///
/// Where `commas_may_be_decimal`, a point may part thousands, so `1.200` is not plain.
pub(super) fn parse(
    name: &str,
    [stated, known]: [Option<AttributeType>; 2],
    cells: &[&str],
    commas_may_be_decimal: bool,
) -> Result<Vec<Option<Attribute>>, (usize, String)> {
    let kind = stated.or(known);
    let as_text = || Ok(cells.iter().map(|&cell| (!cell.is_empty()).then(|| cell.into())).collect());
    if kind == Some(AttributeType::Text) {
        return as_text();
    }
    let is_missing =
        |cell: &str| cell.is_empty() || MISSING.iter().any(|word| word.eq_ignore_ascii_case(cell));
    let read = |spelling: &Spelling, cell: &str| match (spelling(cell)?, kind) {
        (Attribute::Float(number), Some(AttributeType::Integer)) if number as i64 as f64 == number => {
            Some((number as i64).into())
        }
        (Attribute::Integer(number), Some(AttributeType::Float)) => Some((number as f64).into()),
        (Attribute::Float(_), _) if stated == Some(AttributeType::Integer) => None,
        // Leading zeros mark a code, such as a postal one.
        (_, None)
            if cell.len() > 1 && cell.starts_with('0') && cell.bytes().all(|byte| byte.is_ascii_digit()) =>
        {
            None
        }
        (value, kind) => kind.is_none_or(|kind| kind.join(value.kind()).is_some()).then_some(value),
    };
    let column = |spelling: &Spelling| -> Option<Vec<_>> {
        cells
            .iter()
            .map(|cell| if is_missing(cell) { Some(None) } else { read(spelling, cell).map(Some) })
            .collect()
    };
    let declared = &DECLARED[..if kind.is_some() { DECLARED.len() } else { 0 }];
    let is_doubtful = commas_may_be_decimal && cells.iter().any(|cell| cell.contains('.'));
    if let Some(values) = PLAIN[usize::from(is_doubtful)..].iter().chain(declared).find_map(column) {
        return Ok(values);
    }
    let mut readings = LOCAL.iter().filter_map(column);
    if let Some(values) = readings.next() {
        let differing = |other: Vec<_>| values.iter().zip(other).position(|(own, other)| *own != other);
        let Some(position) = readings.find_map(differing) else { return Ok(values) };
        let remedy =
            "write numbers as 1234.5 and dates as 2024-01-31 throughout, with commas between the columns";
        return Err((
            position,
            format!("{:?} can be read in two ways; {remedy}, or name it {name}:text", cells[position]),
        ));
    }
    let present = || cells.iter().positions(|cell| !is_missing(cell));
    let fitting = |spelling: &&Spelling| {
        present().filter(|&position| read(spelling, cells[position]).is_some()).count()
    };
    let likeliest = PLAIN.iter().chain(&LOCAL).rev().max_by_key(fitting).unwrap_or(&PLAIN[0]);
    let is_code = || present().all(|position| cells[position].bytes().all(|byte| byte.is_ascii_digit()));
    if kind.is_none() && (2 * fitting(&likeliest) <= present().count() || is_code()) {
        return as_text();
    }
    let odd = present().find(|&position| read(likeliest, cells[position]).is_none()).unwrap_or(0);
    let usual =
        kind.or_else(|| present().find_map(|position| Some(read(likeliest, cells[position])?.kind())));
    let usual = usual.map_or("", |kind| {
        if kind.is_number() && stated != Some(AttributeType::Integer) { "a number" } else { kind.phrase() }
    });
    let remedy = if kind.is_none() {
        format!(" as the others are; mend it, or name it {name}:text")
    } else {
        String::new()
    };
    Err((odd, format!("{:?} is not {usual}{remedy}", cells[odd])))
}

/// An attribute's name and value from `NAME[:TYPE]=VALUE`. With nothing after the sign, it has none.
///
/// # Errors
/// [`Error::Invalid`](crate::Error::Invalid) if the value is not of the type that is stated or `known`.
pub fn parse_setting(
    setting: &str,
    known: impl Fn(&str) -> Option<AttributeType>,
) -> Result<(String, Option<Attribute>)> {
    let (name, value) = setting.split_once('=').ok_or_else(|| invalid!("{setting:?} is not NAME=VALUE"))?;
    let (name, stated) = typed_name(name);
    require!(
        !name.ends_with(['+', '-']),
        "{setting:?}: there is no += or -=; give the whole new value, as in tags=a,b"
    );
    let value = match [stated, known(name)] {
        [None, None]
            if MISSING.contains(&&*value.to_ascii_lowercase()) && !value.eq_ignore_ascii_case("null") =>
        {
            Some(value.into())
        }
        kinds => parse(name, kinds, &[value], false)
            .map_err(|(_, cause)| invalid!("{name}: {cause}"))?
            .pop()
            .flatten(),
    };
    Ok((name.to_owned(), value))
}

fn number(text: &str) -> Option<Attribute> {
    let text =
        text.strip_prefix('\u{2212}').map_or(text.into(), |rest| std::borrow::Cow::from(format!("-{rest}")));
    // Too many digits for an integer are an identifier, which a float would round.
    let float =
        || text.parse().ok().filter(|number: &f64| number.is_finite() && text.contains(['.', 'e', 'E']));
    text.parse().map(Attribute::Integer).ok().or_else(|| float().map(Attribute::Float))
}

fn boolean(text: &str) -> Option<Attribute> {
    text.to_ascii_lowercase().parse().ok().map(Attribute::Boolean)
}

fn yes_or_no(text: &str) -> Option<Attribute> {
    let words = ["no", "n", "f", "0", "yes", "y", "t", "1"];
    words.iter().position(|word| word.eq_ignore_ascii_case(text)).map(|position| (position >= 4).into())
}

fn parted(text: &str) -> Vec<String> {
    text.split([',', ';', '|']).map(str::trim).filter(|tag| !tag.is_empty()).map_into().collect()
}

/// As JSON writes it, or as Python and NumPy print it.
fn list(text: &str) -> Option<Attribute> {
    let inner = text.strip_prefix('[')?.strip_suffix(']')?;
    let printed = || {
        let (mut rest, mut tags) = (inner.trim_start(), Vec::new());
        while let Some(quote) = rest.chars().next() {
            let (tag, after) =
                rest.strip_prefix(['\'', '"'])?.split_once(quote).filter(|(tag, _)| !tag.contains('\\'))?;
            tags.push(tag.to_owned());
            rest = after.trim_start_matches([',', ' ', '\n']);
        }
        Some(tags)
    };
    serde_json::from_str(text).ok().or_else(printed).map(Attribute::Tags)
}

/// A number with this decimal mark, and perhaps one of these between its thousands.
fn grouped(text: &str, point: char, marks: &[char]) -> Option<Attribute> {
    let (whole, fraction) = text.split_at(text.find(point).unwrap_or(text.len()));
    let mut groups = whole.trim_start_matches(['-', '\u{2212}']).split(marks);
    let first = groups.next()?;
    let is_sound =
        groups.all(|group| group.len() == 3 && (1..=3).contains(&first.len()) && !first.starts_with('0'));
    number(&(whole.replace(marks, "") + &fraction.replacen(point, ".", 1))).filter(|_| is_sound)
}

/// Of the century that ends now, in which an archive's `55` lies.
fn first_past_year() -> i16 {
    jiff::tz::Offset::UTC.to_datetime(jiff::Timestamp::now()).year() - 99
}

/// A date whose year, month and day come at these positions, and perhaps a time of day.
fn date(text: &str, [year, month, day]: [usize; 3], marks: &[char], first_year: i16) -> Option<Attribute> {
    let mark = text.chars().find(|letter| !letter.is_alphanumeric()).filter(|mark| marks.contains(mark))?;
    let [first, second, rest] = text.splitn(3, mark).collect_array()?;
    let (third, clock) = rest.split_once([' ', 'T']).unwrap_or((rest, "0:00"));
    let parts = [first, second.trim_end_matches(','), third];
    let named = MONTHS.iter().position(|name| parts[month].to_ascii_lowercase().starts_with(name));
    let month =
        named.map(|position| position + 1).or_else(|| parts[month].parse().ok().filter(|_| mark != ' '))?;
    let year = match (parts[year].len(), parts[year].parse::<i16>().ok()?) {
        (4, year) => year,
        (2, short) if year == 2 && (mark == '/' || named.is_some()) => {
            first_year + (short - first_year).rem_euclid(100)
        }
        _ => return None,
    };
    let (hour, rest) = clock.split_once(':')?;
    let (hour, rest) = match (hour.parse::<u8>().ok()?, rest.rsplit_once(' ')) {
        (hour, Some((rest, "AM"))) => (hour % 12, rest),
        (hour, Some((rest, "PM"))) => (hour % 12 + 12, rest),
        (hour, _) => (hour, rest),
    };
    time::parse(&format!("{year:04}-{month:02}-{:02}T{hour:02}:{rest}", parts[day].parse::<u8>().ok()?))
        .map(Into::into)
}

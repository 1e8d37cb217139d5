//! The forms that a plan may take.

use quipdb::copies::CleanOutcome::Moved;
use quipdb::copies::CleanPlan;
use quipdb::{DuplicateOptions, Error};
use serde_json::json;

use crate::fixture::{Fixture, outcomes, plan};

#[test]
fn every_form_gives_the_same_plan() {
    let f = Fixture::with(&["a.png", "é.png", "c.png"]);
    let (one, mut two) = (f.group("a.png", &["é.png"]), f.group("a.png", &["c.png"]));
    let expected = plan(&json!([one, two]));
    assert_ne!(expected, plan(&one));
    two["versions"] = json!([{"key": 7}]);
    let lines = format!("{one}\r\n\r\n{two}\r\n");
    let utf16 =
        |bytes: fn(u16) -> [u8; 2]| format!("\u{feff}{lines}").encode_utf16().flat_map(bytes).collect();
    let forms: [Vec<u8>; 6] = [
        lines.clone().into(),
        format!("\u{feff}{lines}").into(),
        format!("{one:#}\n{two:#}").into(),
        json!({"groups": [one, two], "total": 2}).to_string().into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
    ];
    forms.iter().for_each(|form| assert_eq!(CleanPlan::from_json(form).unwrap(), expected));
    assert_eq!(CleanPlan::from_json("\n").unwrap(), CleanPlan::default());
}

#[test]
fn groups_make_the_plan_that_their_json_does() {
    let f = Fixture::with(&["a.png", "b.png"]);
    let groups = f.db.snapshot().duplicates(&DuplicateOptions::new().identical()).unwrap();
    assert_eq!(CleanPlan::from_groups(&groups).unwrap(), plan(&json!(groups[0])));
}

#[test]
fn a_malformed_plan_is_refused_with_its_line() {
    let second_lines: [&[u8]; 9] = [
        br#"{"keep": "/a", "copies": ["#,
        br#"{"copies": []}"#,
        br#"{"keep": ""}"#,
        br#"{"keep": "/a", "digest": "12"}"#,
        br#"{"keep": "/a", "copies": ["/b"]}"#,
        br#"{"groups": [{"keep": "/a", "keep": "/b"}]}"#,
        b"keep 640x480 /a",
        b"{\"keep\": \"/caf\xe9\"}",
        b"{\0}\0",
    ];
    for line in second_lines {
        let refusal = CleanPlan::from_json([b"{\"keep\": \"/a\"}\n", line].concat());
        assert!(matches!(&refusal, Err(Error::Malformed(why)) if why.contains("line 2")), "{refusal:?}");
    }
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "only Linux takes such a name")]
fn a_name_need_not_be_text() {
    let name = &quipdb::Key::from(&b"caf\xe9\n.png"[..]).to_path();
    let f = Fixture::with(&[std::path::Path::new("a.png"), name]);
    assert_eq!(outcomes(&f.clean(&f.group("a.png", &[name]))), [Moved]);
    assert!(!f.path(name).exists());
    f.db.undo_clean().unwrap();
    assert!(f.path(name).exists());
}

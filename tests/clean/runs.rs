//! What a run and its undo do to files, records and pairs.

use std::fs;
use std::io::Write;

use quipdb::Error;
use quipdb::copies::CleanOutcome::{Gone, Moved, Restored, Stayed, WouldMove};
use quipdb::copies::CleanReport;
use serde_json::json;

use crate::fixture::{Fixture, outcomes, plan};

#[test]
fn values_pass_to_the_keeper_and_an_undo_returns_them() {
    let copies = ["b.png", "c.png", "d.png", "e.png"];
    let f = Fixture::with(&["a.png", "b.png", "c.png", "d.png", "e.png"]);
    [("b.png", "red"), ("c.png", "blue"), ("d.png", "red")]
        .iter()
        .for_each(|(name, value)| f.set_value(name, value));
    let (before, group) = (f.entries(), f.group("a.png", &copies));

    let dry = f.db.clean(&plan(&group), &f.options().dry_run(true)).unwrap();
    assert_eq!(outcomes(&dry), [WouldMove, Stayed, WouldMove, WouldMove]);
    assert!(f.entries() == before && !f.root.join("out").exists());

    assert_eq!(outcomes(&f.clean(&group)), [Moved, Stayed, Moved, Moved]);
    assert_eq!((f.entries().len(), f.value("a.png").as_deref()), (2, Some("red")));
    assert!(f.away("b.png").exists() && !f.path("b.png").exists());
    // This run moves nothing, so the undo is the first one's.
    assert_eq!(outcomes(&f.clean(&group)), [Gone, Stayed, Gone, Gone]);
    f.db.compact().unwrap();

    assert_eq!(outcomes(&f.db.undo_clean().unwrap()), [Restored; 3]);
    assert_eq!(f.entries(), before);
    assert!(copies.iter().all(|name| f.path(name).exists()));
    assert_eq!(fs::read_dir(f.root.join("out")).unwrap().count(), 0);
    assert_eq!(f.db.undo_clean().unwrap(), CleanReport::default());
}

#[test]
fn attributes_pass_to_the_keeper_as_values_do() {
    let f = Fixture::with(&["a.png", "b.png", "c.png", "d.png"]);
    for (file, name, rating) in
        [("a.png", "own", 1), ("b.png", "rating", 5), ("c.png", "rating", 4), ("d.png", "own", 1)]
    {
        f.db.set_attributes(quipdb::Key::from(f.path(file)), [(name, Some(rating.into()))]).unwrap();
    }
    f.db.commit().unwrap();
    let (before, report) = (f.entries(), f.clean(&f.group("a.png", &["b.png", "c.png", "d.png"])));
    assert_eq!(outcomes(&report), [Moved, Stayed, Moved]);
    assert_eq!(report.files[1].why.as_deref(), Some("its attribute rating differs from its keeper's"));
    assert_eq!(f.entries()[0].record.attributes, [("own", 1), ("rating", 5)].into_iter().collect());
    f.db.undo_clean().unwrap();
    assert_eq!(f.entries(), before);
}

#[test]
fn nothing_is_overwritten_in_either_direction() {
    let f = Fixture::with(&["a.png", "b.png", "c.png"]);
    fs::create_dir_all(f.away("")).unwrap();
    fs::write(f.away("b.png"), "earlier").unwrap();
    let report = f.clean(&f.group("a.png", &["b.png", "c.png"]));
    assert_eq!(report.files[0].to, Some(f.away("b.2.png").into()));

    fs::write(f.path("b.png"), "later").unwrap();
    assert_eq!(outcomes(&f.db.undo_clean().unwrap()), [Stayed, Restored]);
    assert_eq!(fs::read(f.path("b.png")).unwrap(), b"later");
    fs::remove_file(f.path("b.png")).unwrap();
    assert_eq!(outcomes(&f.db.undo_clean().unwrap()), [Restored]);
    assert_eq!(f.member("b.png")["digest"], f.member("a.png")["digest"]);
    assert_eq!(fs::read(f.away("b.png")).unwrap(), b"earlier");
}

#[test]
fn moves_that_all_fail_leave_the_last_journal() {
    let f = Fixture::with(&["a.png", "b.png", "in/c.png"]);
    f.clean(&f.group("a.png", &["b.png"]));
    fs::write(f.away("in"), "not a folder").unwrap();
    f.assert_stays(&f.group("a.png", &["in/c.png"]), "cannot be moved");
    assert_eq!(f.db.undo_clean().unwrap().files[0].key.to_path(), f.path("b.png"));
}

#[test]
fn a_stopped_run_is_carried_on_past_a_torn_frame() {
    let names: Vec<_> = (0..301).map(|number| format!("{number}.png")).collect();
    let f = Fixture::with(&names);
    let (before, group) = (f.entries(), f.group("0.png", &names[1..]));
    let asked = std::sync::atomic::AtomicUsize::new(0);
    let stop = move || asked.fetch_add(1, std::sync::atomic::Ordering::Relaxed) >= 290;
    assert!(matches!(f.db.clean(&plan(&group), &f.options().until(stop)), Err(Error::Interrupted)));
    assert!((2..301).contains(&f.entries().len()));
    let mut log = fs::File::options().append(true).open(f.root.join("db/clean-log")).unwrap();
    log.write_all(&[200; 20]).unwrap();
    f.clean(&group);
    assert_eq!(f.entries().len(), 1);
    assert_eq!(outcomes(&f.db.undo_clean().unwrap()), [Restored; 300]);
    assert_eq!(f.entries(), before);
}

#[test]
fn a_pair_is_remembered_by_content_until_it_is_undone() {
    let f = Fixture::with(&["a.png", "b.png"]);
    f.draw("other.png", 1);
    f.clean(&f.group("a.png", &["b.png"]));
    let mut marking = f.group("a.png", &[""; 0]);
    marking["not_copies"] = json!([f.member("other.png")]);
    assert_eq!([(); 2].map(|()| f.clean(&marking).not_copies), [1, 0]);

    fs::rename(f.path("other.png"), f.path("renamed.png")).unwrap();
    f.add();
    f.db.compact().unwrap();
    assert_eq!(quipdb::verify(f.db.path()).unwrap(), []);
    let reversed = f.group("renamed.png", &["a.png"]);
    f.assert_stays(&reversed, "marked as not a copy");

    let undone = f.db.undo_clean().unwrap();
    assert_eq!((undone.not_copies, undone.files.len()), (1, 0));
    assert_eq!(outcomes(&f.db.undo_clean().unwrap()), [Restored]);
    assert_eq!(outcomes(&f.clean(&reversed)), [Moved]);
}

#[test]
fn damage_is_an_error_with_a_remedy() {
    let f = Fixture::with(&["a.png", "b.png"]);
    f.draw("other.png", 1);
    let mut group = f.group("a.png", &["b.png"]);
    group["not_copies"] = json!([f.member("other.png")]);
    f.clean(&group);
    for name in ["not-copies", "clean-journal"] {
        let path = f.db.path().join(name);
        let mut bytes = fs::read(&path).unwrap();
        bytes[20] ^= 1;
        fs::write(&path, bytes).unwrap();
        let error = f.db.undo_clean().unwrap_err();
        assert!(matches!(&error, Error::Damaged { path: named, .. } if *named == path), "{error}");
        assert!(error.to_string().contains("deleting it"));
    }
}

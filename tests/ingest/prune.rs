//! When records go.

use quipdb::{AddOptions, Entry, Prefix};

use crate::fixture::{Fixture, picture};

const FOUR: [&str; 4] = ["p/a.bmp", "p/b.bmp", "p/c.bmp", "p/sub/d.bmp"];

#[test]
fn records_go_only_when_pruning_and_only_under_the_root() {
    let f = Fixture::with(&[&FOUR[..], &["p-raw/e.bmp"]].concat());
    f.add("");
    let descriptor = f.db.snapshot().get(f.key("p/a.bmp")).unwrap().unwrap().descriptor;
    f.db.insert(Entry::new(f.key("p/not-a-file"), descriptor)).unwrap();
    ["p/a.bmp", "p/sub", "p-raw"].iter().for_each(|name| f.delete(name));
    assert_eq!(f.add("p"), "2 unchanged");
    assert_eq!(f.prune("p"), "2 unchanged, 2 removed");
    assert_eq!(f.keys(), ["p-raw/e.bmp", "p/b.bmp", "p/c.bmp", "p/not-a-file"]);
}

#[test]
fn files_that_are_only_excluded_are_not_gone() {
    let f = Fixture::with(&FOUR);
    f.add("p");
    assert_eq!(f.add_with(&["p"], AddOptions::new().prune(true).force(true).exclude("*.bmp")), "");
}

#[test]
fn over_half_gone_removes_nothing_from_that_root_without_force() {
    let f = Fixture::with(&[&FOUR[..], &["q/a.bmp", "q/b.bmp"]].concat());
    f.add("");
    ["p/a.bmp", "p/b.bmp", "p/sub", "q/a.bmp"].iter().for_each(|name| f.delete(name));
    assert_eq!(f.add_with(&["p", "q"], AddOptions::new().prune(true)), "2 unchanged, 1 removed");
    assert_eq!(f.problems(), ["p: 3 of 4 files missing, as when a drive is unplugged, so the records stay"]);
    assert_eq!(f.add_with(&["p"], AddOptions::new().prune(true).force(true)), "1 unchanged, 3 removed");
}

/// Makes a record say that its file was on another drive.
fn put_on_other_drive(f: &Fixture, name: &str) {
    let mut entry = f.db.snapshot().get(f.key(name)).unwrap().unwrap();
    entry.record.file.as_mut().unwrap().device += 1;
    f.db.insert(entry).unwrap();
}

#[test]
fn a_small_drive_that_was_mounted_below_the_root_is_neither_pruned_nor_moved_to_its_backup() {
    let f = Fixture::with(&FOUR);
    f.add("p");
    put_on_other_drive(&f, "p/sub/d.bmp");
    f.copy("p/sub/d.bmp", "p/backup/d.bmp");
    f.delete("p/sub/d.bmp");
    assert_eq!(f.prune("p"), "1 added, 3 unchanged");
    assert!(f.problems().iter().any(|line| line.starts_with("p: 1 of 4 files missing")));
}

#[test]
fn a_drive_that_comes_back_under_another_number_is_not_read_again() {
    let f = Fixture::with(&FOUR);
    f.add("p");
    let before = f.db.snapshot().get(f.key("p/c.bmp")).unwrap();
    FOUR.iter().for_each(|name| put_on_other_drive(&f, name));
    f.decoded();
    f.delete("p/a.bmp");
    f.rename("p/b.bmp", "p/z.bmp");
    assert_eq!((f.prune("p"), f.decoded()), ("1 moved, 2 unchanged, 1 removed".into(), 0));
    assert_eq!(f.db.snapshot().get(f.key("p/c.bmp")).unwrap(), before);
}

#[test]
fn a_library_that_was_copied_and_deleted_is_named_and_a_rename_merges_it() {
    let names = ["2020/a.bmp", "2021/b.bmp"];
    let f = Fixture::with(&["old/lib/2020/a.bmp", "old/lib/2021/b.bmp"]);
    f.add("old");
    f.set_value("old/lib/2020/a.bmp", "mine");
    names.iter().for_each(|name| f.copy(&format!("old/lib/{name}"), &format!("new/lib/{name}")));
    let [old, new] = ["old/lib", "new/lib"].map(|name| Prefix::path(f.key(name)).unwrap());
    f.rename("old", "aside");
    assert_eq!(f.prune("new"), "2 added");
    assert_eq!(f.problems(), ["old/lib: 2 files gone, with copies in new/lib, and the old records stay"]);

    // Neither files that are still there nor different values are merged.
    f.rename("aside", "old");
    assert!(f.db.rename_prefix(&old, &new).is_err());
    f.delete("old");
    f.set_value("new/lib/2020/a.bmp", "other");
    assert!(f.db.rename_prefix(&old, &new).unwrap_err().to_string().contains("another value"));
    f.db.set_value(f.key("new/lib/2020/a.bmp"), None).unwrap();

    assert_eq!(f.db.rename_prefix(&old, &new).unwrap(), 2);
    assert_eq!((f.add("new"), f.keys().len()), ("2 unchanged".into(), 2));
    assert_eq!(f.value("new/lib/2020/a.bmp").unwrap(), "mine");
}

#[test]
fn a_rename_merges_edited_files_only_among_more_that_were_copied() {
    let names = ["a.bmp", "b.bmp", "c.bmp"];
    for (edited, merges) in [(1, true), (2, false)] {
        let f = Fixture::with(&["old/a.bmp", "old/b.bmp", "old/c.bmp"]);
        f.add("old");
        f.set_value("old/a.bmp", "mine");
        names.iter().for_each(|name| f.copy(&format!("old/{name}"), &format!("new/{name}")));
        (0..edited).for_each(|at| f.write(format!("new/{}", names[at]), picture(50 + at as u64)));
        let [old, new] = ["old", "new"].map(|name| Prefix::path(f.key(name)).unwrap());
        f.delete("old");
        f.add("new");
        assert_eq!(f.db.rename_prefix(&old, &new).is_ok(), merges);
        f.db.commit().unwrap();
        assert_eq!(f.value(if merges { "new/a.bmp" } else { "old/a.bmp" }).unwrap(), "mine");
    }
}

#[test]
fn force_without_prune_is_refused() {
    let f = Fixture::with(&FOUR);
    assert!(f.db.add([f.path("p")], &AddOptions::new().force(true)).is_err());
}

#[test]
fn pruning_spares_a_file_that_is_back_when_it_commits() {
    let fixture = Fixture::with(&["a.png", "b.png", "c.png", "d.png"]);
    fixture.add("");
    fixture.delete("a.png");
    fixture.write("bad.png", "junk");
    let (other, file) = (quipdb::Database::open(fixture.db.path()).unwrap(), fixture.path("a.png"));
    // The bad file is reported after the pruning and before its commit.
    let bring_back = move |event| {
        if let quipdb::report::Event::Problem(_) = event {
            std::fs::write(&file, crate::fixture::picture(9)).unwrap();
            let describer = quipdb::Describer::new(&quipdb::Schema::default());
            let mut entry = other.get(quipdb::Key::from(file.as_path())).unwrap().unwrap();
            entry.record.file = describer.read(&file, &AddOptions::new()).into_entry().unwrap().record.file;
            other.insert(entry).and_then(|()| other.commit()).unwrap();
        }
    };
    fixture.db.add([fixture.path("")], &AddOptions::new().prune(true).observer(bring_back)).unwrap();
    assert_eq!(fixture.keys(), ["a.png", "b.png", "c.png", "d.png"]);
}

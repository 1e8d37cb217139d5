//! What a walk takes and leaves, and what a second run does.

use std::fs::{self, File};
use std::process::Command;
use std::time::Duration;

use quipdb::report::Event;
use quipdb::{AddOptions, Entry, Error, Options, Reading};

use crate::fixture::{Fixture, counts, picture};
use crate::support::schema;

#[test]
fn a_second_run_decodes_only_what_changed_and_keeps_values() {
    let f = Fixture::with(&["p/a.bmp", "p/b.bmp", "p/sub/c.bmp"]);
    assert_eq!((f.add("p"), f.decoded()), ("3 added".into(), 3));
    f.set_value("p/a.bmp", "mine");
    assert_eq!((f.add("p"), f.decoded()), ("3 unchanged".into(), 0));

    // The same length and the same time, as an editor that preserves dates leaves them.
    let modified = fs::metadata(f.path("p/a.bmp")).unwrap().modified().unwrap();
    std::thread::sleep(Duration::from_millis(20));
    f.write("p/a.bmp", picture(9));
    File::options().write(true).open(f.path("p/a.bmp")).unwrap().set_modified(modified).unwrap();
    File::options()
        .write(true)
        .open(f.path("p/b.bmp"))
        .unwrap()
        .set_modified(modified - Duration::from_secs(99))
        .unwrap();
    assert_eq!((f.add("p"), f.decoded()), ("1 updated, 2 unchanged".into(), 1));
    assert!(f.holds("p/a.bmp", 9));
    assert_eq!(f.value("p/a.bmp").unwrap(), "mine");
    let restamped = f.db.snapshot().record(f.key("p/b.bmp")).unwrap().unwrap().file.unwrap();
    let touched = std::time::UNIX_EPOCH + Duration::from_nanos(restamped.modified_ns as u64);
    assert_eq!(touched, modified - Duration::from_secs(99));
}

#[test]
fn content_decides_what_is_a_picture() {
    let f = Fixture::with(&["p/UPPER.BMP", "p/misnamed.jpg", "p/bare", "p/notes.dat"]);
    f.write("p/notes.txt", "BM is how this text starts");
    f.write("p/empty.txt", "");
    f.write("p/one.raf", "FUJIFILMCCD-RAW 0201");
    f.write("p/two.nef", b"II*\0\x08\0\0\0");
    f.write("p/layers.jpg", b"8BPS\0\x01");
    assert_eq!(f.add("p"), "4 added");
    assert_eq!(f.problems(), ["skipped 3 files in unsupported formats: 1 Photoshop, 2 camera RAW"]);
    assert_eq!(f.add("p/notes.txt"), "1 failed");
    assert_eq!(f.problems(), ["p/notes.txt: not a picture, or damaged at its start"]);
    assert_eq!(f.db.snapshot().failures().unwrap(), []);
}

#[test]
fn hidden_files_thumbnails_and_the_database_are_passed_over() {
    let names =
        ["a.bmp", ".b.bmp", ".git/c.bmp", "._a.bmp", "@eaDir/a.bmp/THUMB.bmp", "__MACOSX/d.bmp", "db/e.bmp"];
    let f = Fixture::with(&names);
    assert_eq!((f.add(""), f.keys()), ("1 added".into(), vec!["a.bmp".to_owned()]));
    assert_eq!(f.add(".git"), "1 added");
    f.add_with(&[""], AddOptions::new().hidden(true));
    assert_eq!(f.keys(), [".b.bmp", ".git/c.bmp", "a.bmp"]);
    assert_eq!(f.problems(), [""; 0]);
}

#[test]
fn excludes_match_names_and_ends_of_paths_but_nothing_above_the_root() {
    let names = ["top/p/a.bmp", "top/p/b.png", "top/p/raw/c.bmp", "top/p/x/raw/d.bmp"];
    for (glob, left) in [
        ("*.png", "acd"),
        ("raw", "ab"),
        ("raw/", "ab"),
        ("./x/raw", "abc"),
        ("p/raw/*", "abd"),
        ("**/raw/**", "ab"),
        ("ROOT/top/p/raw", "abd"),
        ("ROOT/top/*/?.bmp", "bcd"),
        ("**/top/**", "abcd"),
    ] {
        let f = Fixture::with(&names);
        f.add_with(&["top/p"], AddOptions::new().exclude(glob.replace("ROOT", f.root.to_str().unwrap())));
        let letters: String = f.keys().iter().map(|key| &key[key.len() - 5..][..1]).collect();
        assert_eq!(letters, left, "{glob}");
    }
    let f = Fixture::with(&names);
    assert_eq!(f.add_with(&names, AddOptions::new().exclude("raw").exclude("*.png")), "1 added");
}

#[test]
#[cfg_attr(windows, ignore = "making a symbolic link takes a privilege")]
fn one_file_is_one_record_however_it_is_reached() {
    let f = Fixture::with(&["p/a.bmp", "p/sub/b.bmp", "elsewhere/c.bmp", "beside.bmp"]);
    f.link("alias", "p");
    f.link("p/again.bmp", "a.bmp");
    f.link("p/sub/up", "..");
    f.link("p/above", "..");
    f.link("p/out", "../elsewhere");
    f.link("elsewhere/back", "../p");
    f.link("p/nowhere", "missing");
    f.link("p/self", "self");
    assert!(Command::new("mkfifo").arg(f.path("p/pipe.jpg")).status().unwrap().success());
    assert_eq!(
        f.add_with(&["p", "alias/", "p/sub/../a.bmp", "p/./sub", "p/pipe.jpg"], AddOptions::new()),
        "3 added"
    );
    assert_eq!(f.keys(), ["elsewhere/c.bmp", "p/a.bmp", "p/sub/b.bmp"]);
    let problems = f.problems();
    let skipped: Vec<_> = problems.iter().map(|line| line.split_once(": skipped: ").unwrap().0).collect();
    assert_eq!(skipped, ["p/above", "p/nowhere", "p/pipe.jpg", "p/self", "p/sub/up"]);
    assert_eq!(f.prune("alias"), "3 unchanged");
}

#[test]
fn a_long_path_has_one_key_with_forward_slashes_however_it_is_spelt() {
    let name = format!("p/{}a.bmp", format!("{}/", "long".repeat(20)).repeat(4));
    let f = Fixture::with(&[&name]);
    assert_eq!((f.add("p"), f.keys()), ("1 added".into(), vec![name.clone()]));
    let canonical = f.path("p").canonicalize().unwrap();
    assert_eq!(quipdb::Key::from(canonical.as_path()), f.key("p"));
    assert_eq!(counts(f.db.add([canonical], &AddOptions::new()).unwrap()), "1 unchanged");
}

#[test]
fn hard_links_are_records_of_their_own_that_share_an_inode() {
    let f = Fixture::with(&["p/a.bmp"]);
    f.add("p");
    fs::hard_link(f.path("p/a.bmp"), f.path("p/b.bmp")).unwrap();
    assert_eq!(f.add("p"), "1 added, 1 unchanged");
    let stamp = |name| f.db.snapshot().record(f.key(name)).unwrap().unwrap().file.unwrap();
    assert_eq!(stamp("p/a.bmp"), stamp("p/b.bmp"));
    assert_ne!(stamp("p/a.bmp").inode, 0);
}

#[test]
#[cfg(target_os = "linux")]
fn odd_names_are_stored_exactly_and_reported_harmlessly() {
    use std::ffi::OsStr;
    use std::os::unix::ffi::OsStrExt;

    let f = Fixture::new();
    let names = [&b"p/caf\xe9.bmp"[..], b"p/two\nlines.bmp", b"p/\x1b[2J.bmp"].map(OsStr::from_bytes);
    names.iter().for_each(|name| f.write(name, picture(0)));
    f.write("p/\x1b]0;broken\x07.jpg", "junk");
    assert_eq!(f.add("p"), "3 added, 1 failed");
    assert!(names.iter().all(|name| f.db.snapshot().record(f.key(name)).unwrap().is_some()));
    assert!(!f.problems()[0].contains(char::is_control));
    assert_eq!(f.prune("p"), "3 unchanged");
}

#[test]
fn a_missing_path_or_a_bad_glob_changes_nothing() {
    let f = Fixture::with(&["p/a.bmp"]);
    let error = f.db.add([f.path("p"), f.path("typo")], &AddOptions::new()).unwrap_err();
    assert!(matches!(error, Error::Io { path, .. } if path == f.path("typo")));
    assert!(matches!(f.db.add([f.path("p")], &AddOptions::new().exclude("[a")), Err(Error::Invalid(_))));
    assert_eq!(f.keys(), [""; 0]);

    let external = Options::new().schema(schema(2, &["clip:dims=4"])).open(f.path("other")).unwrap();
    assert_eq!(external.add([f.path("p")], &AddOptions::new()).unwrap().added, 1);
    assert_eq!(external.snapshot().stats().unwrap().lacking["clip"], 1);
}

#[test]
fn a_stopped_run_keeps_its_work_and_the_next_resumes() {
    let f = Fixture::with(&["p/a.bmp", "p/b.bmp", "p/d.bmp", "p/e.bmp"]);
    f.write("p/c.bmp", "junk");
    let options = f.noting(AddOptions::new().threads(1), |event| !matches!(event, Event::Problem(_)));
    assert!(matches!(f.db.add([f.path("p")], &options), Err(Error::Interrupted)));
    assert_eq!(f.keys(), ["p/a.bmp", "p/b.bmp"]);
    assert_eq!(f.add("p"), "2 added, 2 unchanged");
}

#[test]
fn reading_elsewhere_gives_what_a_local_add_does() {
    let f = Fixture::with(&["p/a.bmp", "p/b.bmp", "p/c.bmp"]);
    f.write("p/broken.png", "junk");
    f.write("p/notes.txt", "text");
    let [local, remote] = ["local", "remote"].map(|name| quipdb::Database::open(f.path(name)).unwrap());
    let options = AddOptions::new().prune(true);
    for expected_unread in [4, 1] {
        let (mut tally, unread) = remote.begin_add([f.path("p")], &options).unwrap();
        assert_eq!(unread.len(), expected_unread);
        let describer = quipdb::Describer::new(remote.schema());
        let sent: Vec<_> = unread.iter().map(|path| describer.read(path, &options).to_bytes()).collect();
        tally += remote
            .add_readings(sent.iter().map(|bytes| Reading::from_bytes(bytes).unwrap()), &options)
            .unwrap();
        assert_eq!(counts(tally), counts(local.add([f.path("p")], &options).unwrap()));
        let [ours, theirs] = [&local, &remote].map(|db| {
            let snapshot = db.snapshot();
            (snapshot.entries(None).map(Result::unwrap).collect::<Vec<Entry>>(), snapshot.failures().unwrap())
        });
        assert_eq!(ours, theirs);
        fs::rename(f.path("p/a.bmp"), f.path("p/z.bmp")).ok();
        f.write("p/new.bmp", picture(7));
    }
    assert!(Reading::from_bytes(b"\xff junk").is_err());
}

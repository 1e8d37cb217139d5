//! Following folders. Each step waits for its effect; none depends on how long that takes.

use std::fs::{self, File};
use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

use quipdb::AddOptions;
use quipdb::report::Event;

use crate::fixture::{Fixture, counts, picture};

fn until(what: &str, condition: impl Fn() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(30), "never happened: {what}");
        thread::sleep(Duration::from_millis(10));
    }
}

fn until_keys(f: &Fixture, keys: &[&str]) {
    until(&format!("{keys:?}"), || f.keys() == keys);
}

/// Stops the watch when the steps end, even by a panic.
struct Stop(Arc<AtomicBool>);

impl Drop for Stop {
    fn drop(&mut self) {
        self.0.store(true, SeqCst);
    }
}

/// Takes `steps` once the first scan of `folder` is over, and returns the counts of the whole watch.
fn watching(f: &Fixture, folder: &str, options: AddOptions, steps: impl FnOnce()) -> String {
    let [scanned, stop] = [(); 2].map(|()| Arc::new(AtomicBool::new(false)));
    let flags = (scanned.clone(), stop.clone());
    let options = f.noting(options, move |event| {
        flags.0.fetch_or(*event == Event::Waiting, SeqCst);
        !flags.1.load(SeqCst)
    });
    thread::scope(|scope| {
        let (watch, stop) = (scope.spawn(|| f.db.watch([f.path(folder)], &options)), Stop(stop));
        until("the first scan", || scanned.load(SeqCst) || watch.is_finished());
        steps();
        drop(stop);
        counts(watch.join().unwrap().unwrap())
    })
}

#[test]
fn creations_changes_moves_and_deletions_are_followed() {
    let f = Fixture::with(&["p/a.bmp", "p/b.bmp", "outside/c.bmp"]);
    let total = watching(&f, "p", AddOptions::new(), || {
        assert_eq!(f.keys(), ["p/a.bmp", "p/b.bmp"]);
        f.set_value("p/a.bmp", "mine");
        f.write("p/new/deep/d.bmp", picture(3));
        f.rename("outside", "p/inside");
        f.write("p/b.bmp", picture(4));
        until("three changes", || {
            f.holds("p/new/deep/d.bmp", 3) && f.holds("p/inside/c.bmp", 2) && f.holds("p/b.bmp", 4)
        });

        f.decoded();
        f.rename("p/a.bmp", "p/inside/z.bmp");
        f.rename("p/new", "p/newer");
        until_keys(&f, &["p/b.bmp", "p/inside/c.bmp", "p/inside/z.bmp", "p/newer/deep/d.bmp"]);
        assert_eq!((f.decoded(), f.value("p/inside/z.bmp")), (0, Some("mine".into())));

        // Events vouch for these, so it does not matter that they are over half.
        f.delete("p/inside");
        f.rename("p/newer", "gone");
        until_keys(&f, &["p/b.bmp"]);
    });
    assert!(total.starts_with("4 added, 1 updated, 2 moved") && total.ends_with("3 removed"), "{total}");
    assert_eq!(f.problems(), [""; 0]);
}

#[test]
fn a_value_survives_the_ways_that_editors_save() {
    let f = Fixture::with(&["p/a.bmp"]);
    watching(&f, "p", AddOptions::new(), || {
        f.set_value("p/a.bmp", "mine");
        f.write("p/a.tmp", picture(1));
        until_keys(&f, &["p/a.bmp", "p/a.tmp"]);
        f.rename("p/a.tmp", "p/a.bmp");
        until("the replacement", || f.holds("p/a.bmp", 1));
        f.delete("p/a.bmp");
        f.write("p/a.bmp", picture(2));
        until("the rewrite", || f.holds("p/a.bmp", 2));
    });
    assert_eq!((f.keys().len(), f.value("p/a.bmp")), (1, Some("mine".into())));
}

#[test]
fn a_file_that_is_being_written_is_waited_for_and_a_broken_one_reported() {
    let f = Fixture::with(&["p/a.bmp"]);
    watching(&f, "p", AddOptions::new(), || {
        let mut slow = File::create(f.path("p/slow.bmp")).unwrap();
        slow.write_all(&picture(1)[..100]).unwrap();
        f.write("p/appended.bmp", &picture(2)[..100]);
        f.write("p/empty.bmp", "");
        f.write("p/broken.bmp", "junk");
        f.write("p/z.bmp", picture(3));
        until_keys(&f, &["p/a.bmp", "p/z.bmp"]);
        slow.write_all(&picture(1)[100..]).unwrap();
        drop(slow);
        File::options()
            .append(true)
            .open(f.path("p/appended.bmp"))
            .unwrap()
            .write_all(&picture(2)[100..])
            .unwrap();
        until("the failure", || !f.db.snapshot().failures().unwrap().is_empty());
        f.write("p/empty.bmp", picture(4));
        until("all three", || {
            f.holds("p/slow.bmp", 1) && f.holds("p/appended.bmp", 2) && f.holds("p/empty.bmp", 4)
        });
    });
    assert_eq!(f.problems(), ["p/broken.bmp: not a picture, or damaged at its start"]);
}

#[test]
#[cfg_attr(windows, ignore = "making a symbolic link takes a privilege")]
fn events_obey_the_rules_of_a_scan() {
    let f = Fixture::with(&["a.bmp"]);
    let outside = Fixture::with(&["linked/b.bmp"]);
    watching(&f, "", AddOptions::new().exclude("raw"), || {
        [".hidden/c.bmp", "raw/deep/d.bmp", "db/e.bmp", "._a.bmp"]
            .iter()
            .for_each(|name| f.write(name, picture(5)));
        f.link("link", outside.path("linked").to_str().unwrap());
        until("the link's file", || f.keys().len() == 2);
        outside.write("linked/later.bmp", picture(6));
        until("a change behind the link", || {
            f.db.snapshot().record(outside.key("linked/later.bmp")).unwrap().is_some()
        });
    });
    assert_eq!(f.keys().len(), 3);
}

#[test]
fn a_root_that_goes_away_keeps_its_records_and_is_followed_when_back() {
    let f = Fixture::with(&["p/a.bmp", "p/b.bmp", "p/c.bmp"]);
    watching(&f, "p", AddOptions::new(), || {
        f.rename("p", "away");
        until("the notice", || f.problems() == ["p: skipped: the folder has gone; its records stay"]);
        f.write("p/swapped.bmp", picture(7));
        until_keys(&f, &["p/a.bmp", "p/b.bmp", "p/c.bmp", "p/swapped.bmp"]);

        // An event on the folder itself must not get round the guard.
        fs::set_permissions(f.path("p"), fs::metadata(f.path("away")).unwrap().permissions()).unwrap();
        f.delete("p/swapped.bmp");
        until_keys(&f, &["p/a.bmp", "p/b.bmp", "p/c.bmp"]);

        f.delete("p");
        f.delete("away/c.bmp");
        f.rename("away", "p");
        until_keys(&f, &["p/a.bmp", "p/b.bmp"]);
        f.write("p/d.bmp", picture(8));
        until("a change after its return", || f.holds("p/d.bmp", 8));
    });
}

#[test]
fn a_picture_that_is_emptied_loses_its_record() {
    let f = Fixture::with(&["p/a.bmp", "p/b.bmp"]);
    watching(&f, "p", AddOptions::new(), || {
        f.write("p/a.bmp", "");
        until_keys(&f, &["p/b.bmp"]);
        f.write("p/a.bmp", picture(2));
        until("its return", || f.holds("p/a.bmp", 2));
    });
    assert_eq!(f.problems(), ["p/a.bmp: not a picture: it is empty"]);
}

#[test]
fn folders_are_still_followed_after_they_move() {
    let f = Fixture::with(&["p/x/deep/a.bmp"]);
    watching(&f, "p", AddOptions::new(), || {
        f.rename("p/x", "p/y");
        f.write("p/x/deep/b.bmp", picture(1));
        until_keys(&f, &["p/x/deep/b.bmp", "p/y/deep/a.bmp"]);
        ["p/x/deep/c.bmp", "p/y/deep/d.bmp"].iter().for_each(|name| f.write(name, picture(2)));
        until_keys(&f, &["p/x/deep/b.bmp", "p/x/deep/c.bmp", "p/y/deep/a.bmp", "p/y/deep/d.bmp"]);
    });
}

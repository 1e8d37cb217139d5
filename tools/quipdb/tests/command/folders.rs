//! `add`, `watch` and `--in`, as processes.

#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod drives;

use std::fs;

use serde_json::json;

use crate::sandbox::{Ran, Sandbox, picture};

#[test]
fn a_new_failure_is_one_line_and_status_1_and_later_only_a_count() {
    let s = Sandbox::indexed(1);
    s.write("p/bad.jpg", "junk");
    s.write("p/raw.raf", "FUJIFILMCCD-RAW");
    let first = s.run("add p");
    assert_eq!((first.status, first.err.lines().count()), (Some(1), 2));
    assert!(
        first.err.contains("p/bad.jpg: not a picture") && first.err.contains("1 camera RAW"),
        "{first:?}"
    );
    let second = s.run("add p --exclude *.raf");
    assert_eq!(second.err, "quipdb: skipped 1 file that failed before; `quipdb list --failed` names them\n");
    assert_eq!((second.status, s.keys("list --failed")), (Some(0), vec!["p/bad.jpg".to_owned()]));
    assert_eq!(s.run("add p --retry").status, Some(1));
}

#[test]
fn the_limit_on_megapixels_holds_for_adding_and_for_queries() {
    let s = Sandbox::indexed(1);
    s.save("big.bmp", &image::RgbImage::new(1100, 1000));
    assert!(s.run("add big.bmp --max-megapixels 1").err.contains("--max-megapixels raises it"));
    s.assert_refused("search big.bmp --max-megapixels 1", "too large");
    assert_eq!(s.one("add big.bmp")["added"], 1);
}

#[test]
#[cfg_attr(windows, ignore = "it needs a POSIX shell")]
fn paths_come_from_a_list_or_a_pipe() {
    let s = Sandbox::new();
    ["a b.png", "two\nlines.png", "p/c.png", "p/.d.png"].iter().for_each(|name| s.save(name, &picture(0)));
    s.write("list", "a b.png\r\np\r\n");
    assert_eq!(s.one("add --files-from list")["added"], 2);
    assert_eq!(
        s.shell(r#"find . -name '*.png' -print0 | "$0" add --files-from - --json"#).json(0)[0]["added"],
        2
    );
}

#[test]
#[cfg_attr(windows, ignore = "it needs a POSIX shell")]
fn a_list_may_hold_dangling_links_and_housekeeping() {
    let s = Sandbox::new();
    ["p/a.png", "p/@eaDir/thumb.png"].iter().for_each(|name| s.save(name, &picture(0)));
    s.write("p/._a.png", "a resource fork");
    let run =
        s.shell(r#"ln -s gone p/link.png; find p -name '*.png' | "$0" add --files-from - --json 2>problems"#);
    assert_eq!(run.json(0)[0]["added"], 1);
    assert_eq!(s.shell("grep -c 'link.png: skipped' problems").json(0)[0], 1);
}

#[test]
fn pruning_most_of_a_folder_takes_force() {
    let s = Sandbox::indexed(3);
    s.delete("p/0.png p/1.png");
    let guarded = s.run("add p --prune --json");
    assert!(guarded.json(0)[0]["removed"] == 0 && guarded.err.contains("--force"), "{guarded:?}");
    assert_eq!(s.one("add p --prune --force")["removed"], 2);
}

#[test]
fn in_looks_only_at_the_files_that_are_there_now_and_removes_no_record() {
    let s = Sandbox::indexed(3);
    (3..)
        .zip(["p/sub/3.png", "p-other/4.png", "q/5.png"])
        .for_each(|(seed, name)| s.save(name, &picture(seed)));
    s.json("add p-other");
    s.delete("p/0.png");
    fs::create_dir(s.path("empty")).unwrap();
    let found = |args| {
        let mut keys = s.keys(&format!("search q/5.png {args}"));
        keys.sort();
        keys.join(" ")
    };
    assert_eq!(found("--in p"), "p/1.png p/2.png p/sub/3.png");
    assert_eq!(found("--in p --in q --exclude sub --exclude 1.*"), "p/2.png q/5.png");
    assert_eq!(found("--in p --prefix p/sub --prefix q"), "p/sub/3.png");
    assert_eq!([found("--in empty"), found("--in p --prefix q")], ["", ""]);
    assert_eq!(s.json("list").len(), 6);
}

#[test]
fn in_needs_no_set_up_and_keeps_its_cache_private() {
    let s = Sandbox::new();
    (0..3).for_each(|seed| s.save(format!("p/{seed}.png"), &picture(seed)));
    let search =
        || s.short(&Ran::of(s.command("search p/1.png --in p --json").env_remove("QUIPDB_DB")).json(0));
    // Commands that share the cache take turns.
    std::thread::scope(|scope| (0..3).for_each(|_| _ = scope.spawn(|| assert_eq!(search().len(), 3))));
    s.delete("p/0.png p/2.png");
    assert_eq!(search(), ["p/1.png"]);
    let cache = fs::metadata(s.root.join(".cache/quipdb")).unwrap();
    assert!(cache.is_dir());
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&cache) & 0o777, 0o700);
    assert!(!s.path("db").exists());
}

#[test]
#[cfg_attr(windows, ignore = "it needs a POSIX shell")]
fn watch_reports_each_commit_lets_other_writers_in_and_stops_cleanly() {
    for signal in ["INT", "TERM"] {
        let s = Sandbox::indexed(1);
        let mut watch = s.spawn("watch p");
        assert_eq!(watch.next_result()["unchanged"], 1);
        s.save("p/1.png", &picture(1));
        let one_added =
            json!({"added": 1, "updated": 0, "moved": 0, "unchanged": 0, "removed": 0, "failed": 0});
        assert_eq!(watch.next_result(), one_added);
        assert_eq!(s.keys("search p/1.png -k 1"), ["p/1.png"]);

        assert_eq!(s.one("add p")["unchanged"], 2);
        s.json("compact");
        s.save("q/0.png", &picture(0));
        assert_eq!(s.keys("search p/0.png --in q"), ["q/0.png"]);
        assert_eq!(s.one("remove q/0.png")["removed"], 1);
        s.save("p/2.png", &picture(2));
        assert_eq!(watch.next_result(), one_added);
        assert_eq!(s.keys("list"), ["p/0.png", "p/1.png", "p/2.png"]);

        watch.signal(signal);
        assert_eq!(watch.wait().code(), Some(0));
        assert_eq!(s.one("add p")["unchanged"], 3);
    }
}

#[test]
#[cfg_attr(windows, ignore = "`watch` is not reliable under Wine")]
fn clean_and_its_undo_work_beside_watch() {
    let s = Sandbox::indexed(2);
    fs::copy(s.path("p/0.png"), s.path("p/0 copy.png")).unwrap();
    let watch = s.spawn("watch p");
    assert_eq!(watch.next_result()["added"], 1);
    s.write("plan", s.run("dups --json").out);
    assert_eq!(s.run("clean plan --to away").status, Some(0));
    assert_eq!(s.keys("list"), ["p/0.png", "p/1.png"]);
    assert_eq!(s.run("clean --undo").status, Some(0));
    s.save("p/2.png", &picture(2));
    crate::sandbox::until("the next picture", || s.keys("list").contains(&"p/2.png".to_owned()));
    assert_eq!(s.keys("list"), ["p/0 copy.png", "p/0.png", "p/1.png", "p/2.png"]);
}

#[test]
#[cfg(target_os = "linux")]
fn watch_scans_again_when_the_system_drops_events() {
    let queue: usize =
        fs::read_to_string("/proc/sys/fs/inotify/max_queued_events").unwrap().trim().parse().unwrap();
    let s = Sandbox::indexed(3);
    let watch = s.spawn("watch p");
    watch.next_result();
    watch.signal("STOP");
    let mut noise = ["p/a.txt", "p/b.txt"].map(|name| fs::File::create(s.path(name)).unwrap());
    // Equal events in a row would be merged.
    (0..2 * queue).for_each(|event| std::io::Write::write_all(&mut noise[event % 2], b".").unwrap());
    s.shell("rm p/0.png");
    s.save("p/new/3.png", &picture(3));
    watch.signal("CONT");
    crate::sandbox::until("the scan", || s.keys("list") == ["p/1.png", "p/2.png", "p/new/3.png"]);
    s.save("p/new/4.png", &picture(4));
    crate::sandbox::until("a change in the folder that no event told of", || s.json("list").len() == 4);
}

#[test]
fn in_fails_rather_than_answer_for_pictures_that_it_could_not_index() {
    let s = Sandbox::indexed(2);
    s.save("p/new.png", &picture(0));
    let turn = fs::File::options().write(true).open(s.path("db/LOCK")).unwrap();
    turn.lock().unwrap();
    s.assert_refused("dups --in p --timeout 0.1", "the time-out ran out");
    drop(turn);
    s.assert_refused("dups --in p --timeout=-1", "0 or more seconds");
    s.write("bad/a.jpg", "junk");
    (0..2).for_each(|_| s.assert_refused("dups --in bad", "could be read"));
}

#[test]
#[cfg_attr(windows, ignore = "it needs a POSIX shell")]
fn in_stays_inside_its_folders() {
    let s = Sandbox::indexed(1);
    (1..).zip(["q/1.png", "q/2.png", "p/.store/3.png"]).for_each(|(seed, name)| s.save(name, &picture(seed)));
    s.shell("ln -s ../q p/folder; ln -s ../q/1.png p/file.png; ln -s .store/3.png p/inside.png");
    assert_eq!(s.one("add p")["added"], 3);
    let ran = s.run("search p/0.png --in p --json");
    assert_eq!(s.short(&ran.json(0)), ["p/0.png", "p/.store/3.png"]);
    assert!(ran.err.contains("2 links that lead outside"), "{ran:?}");
    assert_eq!(s.json("search p/0.png --in p --in q").len(), 4);
}

#[test]
fn options_for_folders_are_honoured_or_refused_without_in() {
    let s = Sandbox::indexed(2);
    s.save("p/raw/0.png", &picture(0));
    s.json("add p");
    assert_eq!(s.keys("search p/0.png --exclude raw --exclude 1.*"), ["p/0.png"]);
    assert_eq!(
        [s.run("dups --json"), s.run("dups --exclude raw --json")].map(|ran| ran.json(0).len()),
        [1, 0]
    );
    for args in [
        "dups --hidden",
        "dups --max-megapixels 3",
        "search p/0.png --hidden",
        "search --key p/0.png --max-megapixels 3",
    ] {
        s.assert_refused(args, "needs --in");
    }
    s.json("search p --hidden --max-megapixels 3");
    s.assert_refused("list --threads 5000", "1..=1024");
    s.assert_refused("search p/0.png --in nowhere --within 90", "from 0 to 1");
}

#[test]
#[cfg_attr(windows, ignore = "it needs a POSIX shell")]
fn a_listed_path_may_have_quotes_or_spaces_around_it() {
    let s = Sandbox::new();
    ["a b.png", "c.png", "d.png"].iter().for_each(|name| s.save(name, &picture(0)));
    s.shell("cp d.png 'd.png '");
    s.write("list", "\"a b.png\" \r\nc.png  \nd.png \n");
    s.json("add --files-from list");
    assert_eq!(s.keys("list"), ["a b.png", "c.png", "d.png "]);
}

#[test]
#[cfg_attr(windows, ignore = "it needs a POSIX shell")]
fn records_of_files_that_are_gone_are_told_of_with_a_remedy_that_works() {
    let s = Sandbox::indexed(2);
    s.shell("cp -r p 'new lib'; rm -r p");
    assert!(s.run("search --key p/0.png").err.contains("file is gone"));
    let said = s.shell(r#""$0" add 'new lib' --prune"#).err;
    let remedy = said.split('`').nth(1).unwrap().replace("quipdb", r#""$0""#);
    assert_eq!(s.shell(&remedy).out, "2 moved\n", "{said}");
    assert_eq!(s.keys("list"), ["new lib/0.png", "new lib/1.png"]);
    for args in ["list p", "search --paint 0=red --prefix p", "dups --prefix p"] {
        assert!(s.run(args).err.contains("no record is under p; "), "{args}");
    }
}

#[test]
#[cfg_attr(windows, ignore = "it needs a POSIX shell")]
fn watch_stops_when_its_database_is_replaced() {
    let s = Sandbox::indexed(1);
    let mut watch = s.spawn("watch p");
    watch.next_result();
    watch.signal("STOP");
    s.shell("rm -r db");
    s.save("p/1.png", &picture(1));
    assert_eq!(s.one("add p")["added"], 2);
    watch.signal("CONT");
    assert_eq!(watch.wait().code(), Some(2));
    assert_eq!((s.json("list").len(), s.json("verify").len()), (2, 0));
}

#[test]
#[cfg(target_os = "linux")]
fn watch_spends_no_watches_on_folders_that_it_passes_over() {
    let s = Sandbox::indexed(1);
    s.shell("mkdir -p p/a p/raw/b p/.git/c");
    let watch = s.spawn("watch p --exclude raw");
    watch.next_result();
    s.shell("mkdir -p p/a/raw/d p/e");
    s.save("p/e/1.png", &picture(1));
    assert_eq!(watch.next_result()["added"], 1);
    assert_eq!(s.shell(&format!("cat /proc/{}/fdinfo/* | grep -c ^inotify", watch.id())).out, "3\n");
}

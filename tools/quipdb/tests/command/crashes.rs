//! Kills, signals and full disks: nothing that was committed is lost, and nothing hangs.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::sandbox::{PROGRAM, Ran, Sandbox, picture, seeds, signal, until};

/// Enough for a database to get lines, so that kills also fall in clustering and in sled.
const PICTURES: u64 = 1300;

fn write_pictures(s: &Sandbox, seeds: impl Iterator<Item = u64>) {
    seeds.for_each(|seed| s.save(format!("p/{seed}.bmp"), &picture(seed)));
}

/// Every key and `colour` descriptor, from a database that is sound and whose lines agree with a scan.
#[track_caller]
fn contents(s: &Sandbox, db: &str) -> (String, Vec<u8>) {
    assert_eq!(s.json(&format!("--db {db} verify")).len(), 0);
    let [lines, scan] =
        ["lines", "scan"].map(|plan| s.json(&format!("--db {db} search --paint 00=#789 --plan {plan}")));
    assert_eq!(lines, scan);
    s.json(&format!("--db {db} export out.npy --keys out.txt"));
    (fs::read_to_string(s.path("out.txt")).unwrap(), fs::read(s.path("out.npy")).unwrap())
}

fn time(s: &Sandbox, args: &str) -> Duration {
    let start = Instant::now();
    s.json(args);
    start.elapsed()
}

/// Kills a command at a random moment of its usual time, and returns whether it was still running.
fn kill_during(s: &Sandbox, args: &str, usual: Duration, seed: u64) -> bool {
    let mut running = s.spawn(args);
    sleep(usual.mul_f64(fastrand::Rng::with_seed(seed).f64()));
    running.kill()
}

#[test]
fn a_killed_add_loses_no_commit_and_resumes() {
    let s = Sandbox::new();
    write_pictures(&s, 0..200);
    s.json("--db start add p");
    write_pictures(&s, 200..PICTURES);
    let (usual, mut kills) = (time(&s, "--db whole add p"), 0);
    let whole = contents(&s, "whole");
    for seed in seeds(6) {
        s.copy_folder("start", "db");
        kills += usize::from(kill_during(&s, "add p", usual, seed));
        let survivors = contents(&s, "db").0.lines().count() as u64;
        let resumed = s.one("add p");
        assert!(
            survivors >= 200 && resumed["unchanged"] == survivors && resumed["added"] == PICTURES - survivors
        );
        assert!(contents(&s, "db") == whole);
    }
    assert!(kills > 0);
}

#[test]
fn a_killed_compact_changes_no_record() {
    let s = Sandbox::new();
    s.array("a.npy", 3000, 0);
    s.json("import a.npy");
    s.json("remove 1 20 300");
    let (before, usual, mut kills) = (contents(&s, "db"), time(&s, "compact"), 0);
    for seed in seeds(10) {
        kills += usize::from(kill_during(&s, "compact", usual, seed));
        assert!(contents(&s, "db") == before);
    }
    assert!(kills > 0);
    // What the killed runs left behind is cleared away.
    s.json("compact");
    assert_eq!(
        ["db/segments", "db/tree"].map(|folder| fs::read_dir(s.path(folder)).unwrap().count()),
        [1, 1]
    );
}

#[test]
fn killed_writers_block_nobody_and_take_nothing_from_the_others() {
    let s = Sandbox::new();
    s.array("start.npy", 6000, 9);
    s.json("--db start import start.npy");
    for writer in 0..4 {
        s.array(&format!("{writer}.npy"), 1100, writer);
        s.write(
            format!("{writer}.txt"),
            (0..1100).map(|row| format!("w{writer}/{row}\n")).collect::<String>(),
        );
    }
    let import = |writer: u64| format!("import {writer}.npy --keys {writer}.txt");
    s.copy_folder("start", "db");
    let (usual, mut kills) = (time(&s, &import(0)), 0);
    (1..4).for_each(|writer| drop(s.json(&import(writer))));
    let whole = contents(&s, "db");
    for seed in seeds(6) {
        s.copy_folder("start", "db");
        let [mut first, mut second, mut third, mut fourth] =
            [0, 1, 2, 3].map(|writer| s.spawn(&import(writer)));
        for (victim, seed) in [(&mut first, seed), (&mut third, !seed)] {
            sleep(usual.mul_f64(fastrand::Rng::with_seed(seed).f64()));
            kills += usize::from(victim.kill());
        }
        assert!(second.wait().success() && fourth.wait().success());
        let keys = contents(&s, "db").0;
        let counts = [0, 1, 2, 3].map(|writer| keys.matches(&format!("w{writer}/")).count());
        assert!(matches!(counts, [0 | 1100, 1100, 0 | 1100, 1100]), "{counts:?}");
        [0, 2].iter().for_each(|&writer| drop(s.json(&format!("{} --timeout 0", import(writer)))));
        assert!(contents(&s, "db") == whole);
    }
    assert!(kills > 0);
}

fn format_1() -> PathBuf {
    fs::canonicalize(concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/durability/golden/format-1-deep"))
        .unwrap()
}

#[test]
fn a_killed_migration_changes_no_record() {
    let s = Sandbox::new();
    s.copy_folder(format_1(), "db");
    let (before, mut kills) = (contents(&s, "db"), 0);
    // The first changes no record, and the second goes on to rewrite every file.
    for (seed, args) in seeds(8).zip(["merge db", "compact"].into_iter().cycle()) {
        s.copy_folder(format_1(), "db");
        let usual = time(&s, args);
        s.copy_folder(format_1(), "db");
        kills += usize::from(kill_during(&s, args, usual, seed));
        assert!(contents(&s, "db") == before);
        s.json(args);
        assert!(contents(&s, "db") == before);
    }
    assert!(kills > 0);
}

#[test]
fn a_killed_watch_keeps_every_commit_that_it_reported() {
    let s = Sandbox::new();
    let mut written = 900;
    write_pictures(&s, 0..written);
    s.json("add p");
    let mut known: BTreeSet<_> = s.keys("list").into_iter().collect();
    for seed in seeds(5) {
        let mut watch = s.spawn("watch p");
        let first = watch.next_result();
        for _ in 0..fastrand::Rng::with_seed(seed).usize(10..40) {
            write_pictures(&s, written..written + 10);
            written += 10;
            sleep(Duration::from_millis(20));
        }
        assert!(watch.kill());
        let reported: u64 =
            watch.results.iter().chain([first]).map(|tally| tally["added"].as_u64().unwrap()).sum();
        let now: BTreeSet<_> = s.keys("list").into_iter().collect();
        assert!(now.is_superset(&known) && now.len() >= known.len() + reported as usize);
        known = now;
        contents(&s, "db");
    }
    s.json("add p");
    s.json("--db whole add p");
    assert!(contents(&s, "db") == contents(&s, "whole"));
}

#[test]
#[cfg_attr(windows, ignore = "it needs a POSIX shell")]
fn an_interrupted_add_commits_what_it_has_read_and_dies_of_the_signal() {
    let s = Sandbox::new();
    s.save("p/0.png", &picture(0));
    s.write("p/1.png", "junk");
    // Minutes of decoding in next to no space, so that the run is surely still going.
    s.save("slow.png", &image::RgbImage::new(2000, 2000));
    (0..5000).for_each(|n| fs::hard_link(s.path("slow.png"), s.path(format!("p/slow-{n}.png"))).unwrap());
    let log = fs::File::create(s.path("log")).unwrap();
    let mut add = s.command("add p --threads 1").stderr(log).spawn().unwrap();
    until("the report of the second file", || fs::metadata(s.path("log")).unwrap().len() > 0);
    s.shell(&format!("kill -s INT {}", add.id()));
    assert_eq!(signal(add.wait().unwrap()), Some(2));
    assert_eq!([s.keys("list p/0.png"), s.keys("list --failed")], [["p/0.png"], ["p/1.png"]]);
    assert!(s.json("list").len() < 5000);
}

#[test]
#[cfg_attr(windows, ignore = "it needs a POSIX shell")]
fn an_add_that_waits_for_its_turn_says_so_and_can_be_interrupted() {
    let s = Sandbox::indexed(1);
    s.save("p/1.png", &picture(1));
    let turn = fs::File::options().write(true).open(s.path("db/LOCK")).unwrap();
    turn.lock().unwrap();
    let log = fs::File::create(s.path("log")).unwrap();
    let mut add = s.command("add p --timeout inf").stderr(log).spawn().unwrap();
    until("its word", || fs::read_to_string(s.path("log")).unwrap().contains("waiting for another writer"));
    s.shell(&format!("kill -s INT {}", add.id()));
    assert_eq!(signal(add.wait().unwrap()), Some(2));
}

#[test]
#[cfg_attr(windows, ignore = "it needs a POSIX shell")]
fn a_limit_on_file_size_is_an_error_that_loses_nothing() {
    let s = Sandbox::new();
    s.array("a.npy", 1500, 0);
    write_pictures(&s, 0..400);
    s.json("--db start import a.npy");
    let (before, mut refusals) = (contents(&s, "start"), 0);
    for seed in seeds(4) {
        for (args, rows) in [("import a.npy", 1500), ("add p", 400), ("compact", 0)] {
            let blocks = 1 << fastrand::Rng::with_seed(seed + rows).u32(..11);
            let ran = s.shell(&format!(r#"rm -rf db; cp -R start db; ulimit -f {blocks}; exec "$0" {args}"#));
            let after = contents(&s, "db");
            if ran.status == Some(0) {
                assert_eq!(after.0.lines().count() as u64, 1500 + rows, "{args}: {ran:?}");
            } else {
                assert!(ran.status == Some(2) && ran.err.contains("too large"), "{args}: {ran:?}");
                assert!(before.0.lines().collect::<BTreeSet<_>>().is_subset(&after.0.lines().collect()));
                refusals += 1;
            }
            s.json("compact");
        }
    }
    assert!(refusals > 0);
}

#[test]
#[ignore = "it mounts a tmpfs, which takes Linux and the right to `unshare`"]
fn a_full_disk_is_an_error_that_loses_nothing() {
    let s = Sandbox::new();
    // The mount is private to the script, so the database is copied out at its end.
    let on_tmpfs = |kib: u64, script: &str| {
        let script = format!("mkdir -p small && mount -t tmpfs -o size={kib}k tmpfs small && {script}");
        Ran::of(s.program("unshare").args(["--map-root-user", "--mount", "sh", "-c", &script, PROGRAM]))
    };
    let probe = on_tmpfs(64, "true");
    assert_eq!(probe.status, Some(0), "this system does not let the test mount a tmpfs: {probe:?}");
    s.array("a.npy", 1500, 0);
    s.json("--db start import a.npy");
    s.shell("cp -R start whole");
    s.json("--db whole import a.npy");
    let (before, whole) = (contents(&s, "start"), contents(&s, "whole"));
    let used: u64 = s.shell("du -sk start | cut -f1").out.trim().parse().unwrap();
    let mut statuses = BTreeSet::new();
    for seed in seeds(8) {
        // From too little for the commit, through too little for each step of clustering, to enough.
        let kib = used + 32 + (seed % 8) * used / 2 + fastrand::Rng::with_seed(seed).u64(..used / 4);
        for args in ["import a.npy", "compact"] {
            let run = format!(r#"timeout 100 "$0" --db small/db {args}; status=$?"#);
            let ran = on_tmpfs(
                kib,
                &format!("cp -R start small/db && {run}; rm -rf db; cp -R small/db db; exit $status"),
            );
            let after = contents(&s, "db");
            match ran.status {
                Some(0) => assert!(after == *if args == "compact" { &before } else { &whole }, "{ran:?}"),
                Some(2) => assert!(after == before && ran.err.contains("No space left"), "{ran:?}"),
                _ => panic!("{args} on {kib} KiB: {ran:?}"),
            }
            statuses.insert(ran.status);
            s.json("compact");
        }
    }
    assert_eq!(statuses.len(), 2);

    s.copy_folder(format_1(), "old");
    let before = contents(&s, "old");
    for (spare_pages, status) in [(0, 2), (1, 0)] {
        let fill = format!(
            "(cat /dev/zero >small/full 2>/dev/null; truncate -s -{} small/full)",
            4096 * spare_pages
        );
        let migrate =
            r#""$0" --db small/db remove no-such-key; status=$?; rm -rf db; cp -R small/db db; exit $status"#;
        let ran = on_tmpfs(4096, &format!("cp -R old small/db && {fill} && {migrate}"));
        assert!(ran.status == Some(status) && contents(&s, "db") == before, "{ran:?}");
    }
}

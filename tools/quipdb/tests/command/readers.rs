//! Readers in other processes than the writer's, and without the right to write.

use std::collections::BTreeSet;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;

use crate::sandbox::{PROGRAM, Ran, Running, Sandbox, picture, until};

#[test]
fn readers_see_one_whole_commit_during_ingest_and_compaction() {
    const ROWS: usize = 1200;
    const ROUNDS: usize = 6;
    let s = Sandbox::new();
    s.write("keys", (0..ROWS).map(|row| format!("row/{row}\n")).collect::<String>());
    // Each round gives every row one value, so a mix of two commits shows as a distance above 0.
    let import = |round: usize| {
        let array = ndarray::Array3::from_elem((ROWS, 21, 9), 10 * round as u8);
        ndarray_npy::write_npy(s.path("round.npy"), &array).unwrap();
        s.json("import round.npy --keys keys");
    };
    import(0);
    let (reads, mut seen) = (AtomicUsize::new(0), BTreeSet::new());
    thread::scope(|scope| {
        let writer = scope.spawn(|| {
            for round in 1..=ROUNDS {
                import(round);
                s.json("compact");
                until("a read", || reads.load(SeqCst) >= round);
            }
        });
        while !writer.is_finished() {
            assert_eq!(s.json("search --key row/0 --within 0").len(), ROWS);
            let found = s.json("search --paint 0=#000 --within 1");
            assert!(found.len() == ROWS && found[0]["distance"] == found[ROWS - 1]["distance"]);
            assert_eq!((s.json("list").len(), s.json("verify").len()), (ROWS, 0));
            seen.insert(found[0]["distance"].to_string());
            reads.fetch_add(1, SeqCst);
        }
    });
    assert!(seen.len() > 1);
}

/// Runs `quipdb` as someone whom permissions bind, which they do not the superuser.
fn unprivileged(s: &Sandbox, args: &str) -> Ran {
    Ran::of(&mut unprivileged_command(s, args))
}

fn unprivileged_command(s: &Sandbox, args: &str) -> Command {
    let copy = s.path("quipdb");
    if !copy.exists() {
        // By another process, lest a child that a parallel test forks hold the copy open for writing.
        assert_eq!(s.shell(r#"cp "$0" quipdb && chmod 777 . quipdb"#).status, Some(0), "{PROGRAM}");
    }
    let mut command = s.program(&copy);
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        use std::os::unix::process::CommandExt;
        if std::fs::metadata(&copy).unwrap().uid() == 0 {
            command.uid(65534).gid(65534);
        }
    }
    command.args(args.split(' ')).arg("--json");
    command
}

#[test]
#[cfg_attr(windows, ignore = "it needs a POSIX shell")]
fn readers_work_on_a_read_only_folder() {
    let s = Sandbox::indexed(20);
    s.json("compact");
    let readers = ["list", "search p/3.png --plan lines", "stats", "verify", "export a.npy --keys keys"];
    let expected = readers.map(|args| s.json(args));
    s.shell("rm a.npy keys; chmod -R a=rX db p");
    let (found, writer) = (readers.map(|args| unprivileged(&s, args)), unprivileged(&s, "add p"));
    s.shell("chmod -R u+w db p");
    assert_eq!(found.map(|ran| ran.json(0)), expected);
    assert!(writer.status == Some(2) && writer.err.contains("Permission denied"), "{writer:?}");
}

#[test]
#[cfg_attr(windows, ignore = "it needs a POSIX shell")]
fn what_may_not_be_read_is_reported_and_never_pruned() {
    let s = Sandbox::new();
    (0..).zip(["p/a.png", "p/b.png", "p/shut/c.png"]).for_each(|(seed, name)| s.save(name, &picture(seed)));
    s.shell("chmod -R a+rX p");
    assert_eq!(unprivileged(&s, "add p").json(0)[0]["added"], 3);
    s.save("p/secret.png", &picture(9));
    s.shell("chmod 0 p/shut p/secret.png");
    let ran = unprivileged(&s, "add p --prune --force");
    s.shell("chmod 755 p/shut p/secret.png");
    assert!(ran.json(1)[0]["removed"] == 0 && ran.json(1)[0]["failed"] == 1, "{ran:?}");
    assert!(
        ran.err.contains("p/shut: skipped: Permission denied") && ran.err.contains("secret.png: Permission"),
        "{ran:?}"
    );
    assert_eq!(unprivileged(&s, "add p").json(0)[0]["added"], 1);
}

#[test]
#[cfg_attr(windows, ignore = "it needs a POSIX shell")]
fn a_folder_that_was_closed_when_it_came_is_watched_once_it_opens() {
    let s = Sandbox::new();
    s.save("p/0.png", &picture(0));
    let watch = Running::of(&mut unprivileged_command(&s, "watch p"));
    watch.next_result();
    s.shell("mkdir -m 0 p/shut");
    let refused = unprivileged(&s, "--db other dups --in p/shut");
    assert!(refused.status == Some(2) && refused.err.contains("Permission denied"), "{refused:?}");
    // Once this is indexed, the folder before it has been tried.
    s.save("p/1.png", &picture(1));
    assert_eq!(watch.next_result()["added"], 1);
    s.shell("chmod 755 p/shut");
    for seed in [2, 3] {
        s.save(format!("p/shut/{seed}.png"), &picture(seed));
        assert_eq!(watch.next_result()["added"], 1);
    }
}

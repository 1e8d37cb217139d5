//! `quipdb clean`: its output, the trash, other drives, and kills.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use quipdb::{Database, Entry, Key, Snapshot};
use serde_json::{Value, json};

use crate::sandbox::{self, Ran, Sandbox, picture, seeds, until};

/// `quipdb` with a trash inside the sandbox.
fn command(s: &Sandbox, args: &str) -> Command {
    let mut command = s.command(args);
    command.env("XDG_DATA_HOME", s.root.join("data")).env("XDG_CACHE_HOME", s.root.join("cache"));
    command
}

fn run(s: &Sandbox, args: &str) -> Ran {
    Ran::of(&mut command(s, args))
}

fn copy(s: &Sandbox, number: u64) -> PathBuf {
    s.root.join(format!("p/copies/{number}.png"))
}

/// Pictures with one copy each, and the file `plan` that moves the copies.
fn planned(count: u64) -> Sandbox {
    let s = Sandbox::new();
    for number in 0..count {
        s.save(format!("p/{number}.png"), &picture(number));
        s.save(copy(&s, number), &picture(number));
    }
    s.one("add p");
    let db = Database::open(s.root.join("db")).unwrap();
    let group = |number| {
        let key = Key::from(copy(&s, number));
        db.set_value(&key, Some(format!("value {number}").into())).unwrap();
        let digest = db.snapshot().record(&key).unwrap().unwrap().file.unwrap().digest;
        let (keeper, digest) =
            (s.key(&format!("p/{number}.png")), format!("{:032x}", u128::from_le_bytes(digest)));
        format!("{}\n", json!({"keep": keeper, "digest": digest, "copies": [{"key": key, "digest": digest}]}))
    };
    s.write("plan", (0..count).map(group).collect::<String>());
    db.close().unwrap();
    s
}

fn entries(s: &Sandbox) -> Vec<Entry> {
    Snapshot::open(s.root.join("db")).unwrap().entries(None).map(Result::unwrap).collect()
}

/// The content of every file under a folder, in order. The trash crate can leave empty ones.
fn contents(folder: &Path) -> Vec<Vec<u8>> {
    let paths = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    let read = |path: PathBuf| if path.is_dir() { contents(&path) } else { vec![fs::read(path).unwrap()] };
    let mut contents: Vec<_> = paths.flat_map(read).filter(|bytes| !bytes.is_empty()).collect();
    contents.sort();
    contents
}

fn outcomes(results: &[Value]) -> Vec<&str> {
    results.iter().map(|result| result["outcome"].as_str().unwrap()).collect()
}

#[test]
fn each_file_is_reported_and_one_that_stays_flaws_the_run() {
    let s = planned(2);
    s.write(copy(&s, 1), "edited");
    let dry = run(&s, "clean plan --to out --dry-run");
    assert!(dry.status == Some(1) && dry.out.starts_with("would-move") && copy(&s, 0).exists(), "{dry:?}");
    assert!(dry.err.contains("copies/1.png stays: it does not have the plan's digest"), "{dry:?}");

    let plan = fs::File::open(s.root.join("plan")).unwrap();
    let results = Ran::of(command(&s, "clean - --to out --json").stdin(plan)).json(1);
    let to = s.root.join("out").join(copy(&s, 0).strip_prefix(s.root.ancestors().last().unwrap()).unwrap());
    let bytes = fs::metadata(&to).unwrap().len();
    let (key, to) = (Key::from(copy(&s, 0)), Key::from(to));
    assert_eq!(results[0], json!({"key": key, "outcome": "moved", "bytes": bytes, "to": to}));
    assert_eq!(outcomes(&results), ["moved", "stayed"]);
    assert_eq!(outcomes(&run(&s, "clean --undo --json").json(0)), ["restored"]);
    assert_eq!(run(&s, "clean --undo").out, "there is nothing to undo\n");
}

#[test]
fn bad_input_moves_nothing() {
    let s = planned(1);
    s.write("cut", fs::read_to_string(s.root.join("plan")).unwrap() + "{\"keep\": ");
    s.assert_refused("clean cut --to out", "line 2");
    s.assert_refused("clean missing --to out", "cannot read the plan");
    s.assert_refused("clean plan --to p/out", "indexed");
    s.assert_refused("clean plan --undo", "cannot be used with");
    s.assert_refused("clean", "PLAN");
    assert!(copy(&s, 0).exists());
}

#[test]
fn with_no_database_named_it_uses_the_cache() {
    let s = planned(1);
    let unnamed = |args| Ran::of(command(&s, args).env_remove("QUIPDB_DB"));
    assert!(unnamed("clean plan --to out").err.contains("--db"));
    unnamed("dups --in p --json").json(0);
    assert_eq!(outcomes(&unnamed("clean plan --to out --json").json(0)), ["moved"]);
    assert_eq!(outcomes(&unnamed("clean --undo --json").json(0)), ["restored"]);
}

#[test]
#[cfg(target_os = "linux")]
fn the_trash_gives_back_the_right_file_and_overwrites_none() {
    let s = planned(3);
    let (before, trash) = (contents(&s.root.join("p")), s.root.join("data/Trash"));
    assert_eq!(outcomes(&run(&s, "clean plan --json").json(0)), ["moved"; 3]);
    // Another file from the same path, trashed later.
    s.write(trash.join("files/later"), "later");
    let info = format!("[Trash Info]\nPath={}\nDeletionDate=2999-01-01T00:00:00\n", copy(&s, 0).display());
    s.write(trash.join("info/later.trashinfo"), info);
    s.write(copy(&s, 1), "new");
    fs::rename(trash.join("files/2.png"), s.root.join("2.png")).unwrap();

    let undone = run(&s, "clean --undo --json");
    assert_eq!(outcomes(&undone.json(1)), ["restored", "stayed", "stayed"]);
    assert!(undone.err.contains("taken its place") && undone.err.contains("no longer in the trash"));
    assert_eq!(fs::read(copy(&s, 1)).unwrap(), b"new");
    fs::remove_file(copy(&s, 1)).unwrap();
    fs::rename(s.root.join("2.png"), copy(&s, 2)).unwrap();
    assert_eq!(outcomes(&run(&s, "clean --undo --json").json(0)), ["restored"; 2]);
    assert_eq!((contents(&s.root.join("p")), entries(&s).len()), (before, 6));
    assert_eq!(contents(&trash.join("files")), [b"later"]);
}

/// Stops runs and undos midway. `away` is where the files go.
fn survives_signals(s: &Sandbox, count: u64, clean: &str, away: &Path) {
    let (records, files, copies) =
        (entries(s), contents(&s.root.join("p")), contents(&s.root.join("p/copies")));
    let mut cut_short = 0;
    let mut stop = |args, signal: &str, reached: &dyn Fn() -> bool| {
        let mut child = command(s, args).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        until("the move of a file", reached);
        if signal == "KILL" {
            child.kill().unwrap();
        } else {
            assert_eq!(s.shell(&format!("kill -s {signal} {}", child.id())).status, Some(0));
        }
        cut_short += usize::from(sandbox::signal(child.wait().unwrap()).is_some());
    };
    for seed in seeds(4) {
        let watched = copy(s, fastrand::Rng::with_seed(seed).u64(..count / 2));
        let signal = if seed % 4 == 3 { "INT" } else { "KILL" };
        stop(clean, signal, &|| !watched.exists());
        if seed % 2 == 1 {
            assert_eq!(run(s, clean).status, Some(0));
            assert!(contents(away) == copies && contents(&s.root.join("p/copies")).is_empty());
            let left = entries(s);
            assert!(left.len() as u64 == count && left.iter().all(|entry| entry.record.value.is_some()));
            stop("clean --undo", signal, &|| watched.exists());
        }
        assert_eq!(run(s, "clean --undo").status, Some(0));
        assert!(entries(s) == records && contents(&s.root.join("p")) == files && contents(away).is_empty());
    }
    assert!(cut_short > 0, "every run ended before its signal");
    assert!(s.json("verify").is_empty());
}

#[test]
#[cfg_attr(windows, ignore = "it needs a POSIX shell")]
fn a_move_to_a_folder_survives_signals() {
    let s = planned(600);
    survives_signals(&s, 600, "clean plan --to out", &s.root.join("out"));
}

#[test]
#[cfg(target_os = "linux")]
fn a_move_to_the_trash_survives_signals() {
    let s = planned(600);
    survives_signals(&s, 600, "clean plan", &s.root.join("data/Trash/files"));
}

#[test]
#[cfg(target_os = "linux")]
fn a_move_to_another_drive_survives_signals_and_keeps_the_time() {
    use std::os::unix::fs::MetadataExt;

    let (s, other) = (planned(300), tempfile::tempdir_in("/dev/shm").unwrap());
    let before = fs::metadata(copy(&s, 0)).unwrap();
    assert_ne!(before.dev(), other.path().metadata().unwrap().dev(), "TMPDIR must not be on /dev/shm");
    survives_signals(&s, 300, &format!("clean plan --to {}", other.path().display()), other.path());
    assert_eq!(fs::metadata(copy(&s, 0)).unwrap().modified().unwrap(), before.modified().unwrap());
}

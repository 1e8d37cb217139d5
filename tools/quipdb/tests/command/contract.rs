//! What holds for every command: the database, the streams and the exit status.

use std::fs;

use serde_json::{Value, json};

use crate::sandbox::{Ran, Sandbox, picture};

fn fields(result: &Value) -> String {
    let mut names: Vec<_> = result.as_object().unwrap().keys().cloned().collect();
    names.sort();
    names.join(" ")
}

#[test]
fn json_has_exactly_the_documented_fields() {
    let s = Sandbox::indexed(2);
    s.write("p/bad.png", "junk");
    let tally = json!({"added": 0, "updated": 0, "moved": 0, "unchanged": 2, "removed": 0, "failed": 1});
    assert_eq!(s.run("add p --json").json(1), [tally]);
    let stats = "attributes bytes checkpoint_bytes failed features images lacking levels nodes removed runs segments sled_bytes store_bytes unindexed";
    let reference = include_str!("../../../../docs/command.md");
    for (args, expected) in [
        ("search p/0.png", "attributes box distance height key query transform width"),
        ("search p/0.png --sub-image", "attributes box distance height key quadrant query transform width"),
        ("list", "attributes height key width"),
        ("list --failed", "key problem"),
        ("compact", "bytes_after bytes_before"),
        ("stats", stats),
        ("stats --node 03", "centroid feature images line radius"),
        ("salvage saved", "faults lost saved"),
        ("rename p q", "moved"),
        ("remove q/0.png", "removed"),
    ] {
        assert_eq!(fields(&s.json(args)[0]), expected, "{args}");
        assert!(expected.split(' ').all(|field| reference.contains(&format!("`{field}`"))), "{args}");
    }
}

#[test]
fn the_reference_names_every_command_and_option() {
    let (s, reference) = (Sandbox::new(), include_str!("../../../../docs/command.md"));
    let help = s.run("--help").out;
    let commands = help
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1)
        .map_while(|line| line.split_whitespace().next());
    let commands: Vec<_> = commands.filter(|command| *command != "help").collect();
    assert!(commands.contains(&"search"));
    for command in commands {
        assert!(reference.contains(&format!("`{command}")), "{command}");
        let help = s.run(&format!("{command} --help")).out;
        let words = help.split(|c: char| !(c.is_ascii_lowercase() || c == '-'));
        words
            .filter(|word| word.starts_with("--"))
            .for_each(|option| assert!(reference.contains(option), "{option}"));
    }
}

#[test]
fn the_database_is_named_before_or_after_the_command_or_by_the_environment() {
    let s = Sandbox::indexed(1);
    assert_eq!(s.one("--db other add p --threads 1")["added"], 1);
    assert_eq!(s.one("remove p/0.png --db other")["removed"], 1);
    assert_eq!(s.keys("list"), ["p/0.png"]);
    let unnamed = Ran::of(s.command("list").env("QUIPDB_DB", ""));
    assert!(unnamed.status == Some(2) && unnamed.err.contains("--db"), "{unnamed:?}");
}

#[test]
fn only_some_commands_create_a_database_and_none_does_for_bad_input() {
    let s = Sandbox::new();
    s.save("p/0.png", &picture(0));
    s.array("a.npy", 2, 0);
    s.write("keys", "only one\n");
    let readers = ["list", "stats", "verify", "search p/0.png", "export b.npy --keys k", "salvage new"];
    for args in readers.into_iter().chain(["remove a", "rename a b", "compact", "merge absent"]) {
        s.assert_refused(args, "there is no database");
    }
    for (args, cause) in [
        ("add p typo", "typo"),
        ("add p --exclude [", "glob"),
        ("watch p/0.png", "not a folder"),
        ("search typo.png --in p", "typo.png"),
        ("search p/0.png --in typo", "typo"),
        ("search p/0.png --in p --metric l0", "metric"),
        ("import a.npy --keys keys", "1 keys for 2 rows"),
        ("import p/0.png", "not a .npy file"),
        ("init --levels 6", "2 to 5 levels"),
        ("init --feature mine", "dims"),
        ("add p --threads 0", "--threads"),
    ] {
        s.assert_refused(args, cause);
    }
    assert!(!s.path("db").exists() && !s.path("new").exists());
}

#[test]
fn a_folder_that_holds_something_else_is_left_untouched() {
    let s = Sandbox::indexed(1);
    s.array("a.npy", 1, 0);
    for args in ["add p", "import a.npy", "init", "merge db", "watch p", "search p --in p", "list", "compact"]
    {
        s.assert_refused(&format!("--db p {args}"), "not a quipdb database");
    }
    assert_eq!(fs::read_dir(s.path("p")).unwrap().count(), 1);
}

#[test]
fn a_closed_pipe_ends_quietly_and_a_full_device_does_not() {
    let s = Sandbox::indexed(2);
    for args in ["list", "search p", "stats", "add p", "watch p"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let ran = Ran::of(s.command(args).stdout(writer));
        assert_eq!((ran.status, ran.err.as_str()), (Some(0), ""), "{args}");
    }
    if let Ok(full) = fs::File::options().write(true).open("/dev/full") {
        let ran = Ran::of(s.command("list").stdout(full));
        assert!(ran.status == Some(2) && ran.err.contains("standard output"), "{ran:?}");
    }
}

#[test]
fn tracing_shows_only_when_asked_for_and_only_on_standard_error() {
    let s = Sandbox::indexed(1);
    s.save("p/1.png", &picture(1));
    let verbose = s.run("add p -vv --json");
    assert!(verbose.json(0).len() == 1 && verbose.err.contains("commit"), "{verbose:?}");
    let log = |filter| Ran::of(s.command("add p").env("RUST_LOG", filter)).err;
    assert!(log("debug").contains("walk") && log("quipdb=debug").contains("walk"));
    assert_eq!(log("another_program=debug"), "");
}

#[test]
#[cfg(target_os = "linux")]
fn odd_names_survive_and_print_harmlessly() {
    use std::os::unix::ffi::OsStrExt;
    let s = Sandbox::new();
    for name in [&b"p/caf\xe9.png"[..], b"p/two\nlines.png", b"p/\x1b[2J\xc2\x9b\x7f.png"] {
        s.save(std::ffi::OsStr::from_bytes(name), &picture(0));
    }
    s.write("p/\x1b]0;bad\x07.png", "junk");
    let lines = [
        "add p",
        "list",
        "list --json",
        "list --failed",
        "search p --explain",
        "search p --json",
        "add \x1b[2J",
    ];
    for args in lines.into_iter().chain([
        "--\x1b[2J",
        "search --key \x1b[2J",
        "remove \x1b[2J",
        "init --feature \x1b[2J:dims=1",
    ]) {
        let Ran { out, err, .. } = s.run(args);
        assert!(!(out + &err).contains(|c: char| c.is_control() && c != '\n' && c != '\t'), "{args:?}");
    }
    let listed = s.json("list");
    assert_eq!(s.short(&listed)[2], "p/two\nlines.png");
    s.json("export a.npy --keys keys");
    s.json("--db copy import a.npy --keys keys");
    assert_eq!(s.keys("--db copy list"), s.short(&listed));
    let keys = listed.iter().map(|record| record["key"].as_str().unwrap());
    assert_eq!(Ran::of(s.command("remove --json").args(keys)).json(0), [json!({"removed": 3})]);
}

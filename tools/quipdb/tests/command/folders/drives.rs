//! Drives that are not like the one that tests run on. `drives.c` stands in for them.

use std::fs;

use crate::sandbox::{Ran, Sandbox, picture};

fn sandbox() -> Sandbox {
    let s = Sandbox::new();
    s.write("drives.c", include_str!("drives.c"));
    let built = s.shell("cc -shared -fPIC -o drives.so drives.c -ldl");
    assert_eq!(built.status, Some(0), "{built:?}");
    s
}

fn on(s: &Sandbox, drive: &str, mount: u8, args: &str) -> Ran {
    let mut command = s.command(&format!("{args} --json"));
    Ran::of(
        command.env("LD_PRELOAD", s.path("drives.so")).env("DRIVE", drive).env("MOUNT", mount.to_string()),
    )
}

#[test]
fn on_nfs_the_lines_and_sled_are_built() {
    let s = sandbox();
    s.array("a.npy", 1100, 0);
    assert_eq!(on(&s, "nfs", 0, "import a.npy").err, "");
    let stats = s.one("stats");
    assert!(stats["unindexed"] == 0 && stats["sled_bytes"] != 0, "{stats}");
}

#[test]
fn new_inode_numbers_rewrite_nothing_and_hide_no_file() {
    let s = sandbox();
    (0..5).for_each(|seed| s.save(format!("p/{seed}.bmp"), &picture(seed)));
    s.shell("for n in 0 1 2 3 4; do touch -d @100000000$n p/$n.bmp; done");
    assert_eq!(on(&s, "fat", 1, "add p").json(0)[0]["added"], 5);
    let manifest = fs::read(s.path("db/MANIFEST")).unwrap();
    assert_eq!(on(&s, "fat", 2, "add p").json(0)[0]["unchanged"], 5);
    assert!(fs::read(s.path("db/MANIFEST")).unwrap() == manifest);

    // Files that differ in nothing but content are told apart by that.
    s.shell("touch -r p/0.bmp p/1.bmp");
    on(&s, "fat", 3, "add p").json(0);
    let manifest = fs::read(s.path("db/MANIFEST")).unwrap();
    on(&s, "fat", 4, "add p").json(0);
    assert!(fs::read(s.path("db/MANIFEST")).unwrap() == manifest);
    let writer = quipdb::Database::open(s.path("db")).unwrap();
    assert_eq!(on(&s, "fat", 4, "search p/0.bmp --in p").json(0).len(), 5);
    drop(writer);
    s.shell("mv p/0.bmp t; mv p/1.bmp p/0.bmp; mv t p/1.bmp");
    assert_eq!(on(&s, "fat", 5, "add p").json(0)[0]["moved"], 2);
}

#[test]
fn a_name_that_changes_only_in_case_has_one_record() {
    for (before, command) in [
        ("true", "add p"),
        ("true", "add p --prune"),
        ("true", "add p/img_1.png"),
        ("true", "search p/img_1.png --in p"),
        ("cp other.png p/img_1.png", "add p"),
        // Where case counts, this makes the two records that one file must not have.
        (r#""$0" add p"#, "add p"),
    ] {
        let s = sandbox();
        (0..).zip(["p/IMG_1.PNG", "other.png"]).for_each(|(seed, name)| s.save(name, &picture(seed)));
        on(&s, "fat", 1, "add p").json(0);
        let database = quipdb::Database::open(s.path("db")).unwrap();
        assert!(database.set_value(quipdb::Key::from(s.path("p/IMG_1.PNG")), Some("mine".into())).unwrap());
        database.close().unwrap();
        s.shell(&format!("cp p/IMG_1.PNG p/img_1.png; {before}; rm p/IMG_1.PNG"));
        on(&s, "fat", 1, command).json(0);
        let records = s.json("list");
        assert_eq!(s.short(&records), ["p/img_1.png"], "{before}; {command}");
        assert_eq!(records[0]["value"], "mine");
    }
}

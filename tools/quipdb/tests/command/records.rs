//! The commands that work on records and whole databases.

use std::fs;

use ndarray::{Array2, Array3};
use serde_json::json;

use crate::sandbox::{Sandbox, picture};

#[test]
fn remove_and_rename_take_paths_as_typed_and_match_whole_components() {
    let s = Sandbox::new();
    for (seed, name) in (0..).zip(["p/2020/a.png", "p/2020/b.png", "p/2020-raw/c.png"]) {
        s.save(name, &picture(seed));
    }
    s.json("add p");
    assert_eq!(s.keys("list ./p/2020/"), ["p/2020/a.png", "p/2020/b.png"]);
    fs::rename(s.path("p/2020"), s.path("mounted")).unwrap();
    assert_eq!(s.one("rename p/2020 mounted")["moved"], 2);
    assert_eq!(s.one("add mounted")["unchanged"], 2);
    s.assert_refused("rename mounted/a.png mounted/b.png", "another record's key");
    for args in
        ["remove --prefix mounted ", "list ", "rename mounted ", "rename  new", "search --key x --prefix "]
    {
        s.assert_refused(args, "empty");
    }
    let folder = s.run("remove mounted --json");
    assert!(folder.json(0) == [json!({"removed": 0})] && folder.err.contains("--prefix"), "{folder:?}");
    assert_eq!(s.one("remove mounted/../mounted/a.png")["removed"], 1);
    assert_eq!(s.one("remove --prefix mounted")["removed"], 1);
    assert_eq!(s.keys("list"), ["p/2020-raw/c.png"]);
    assert!(s.path("mounted/a.png").exists());
}

#[test]
fn init_sets_the_schema() {
    let s = Sandbox::new();
    s.json("init --levels 2 --lines 2 --feature mean --feature texture:levels=1");
    s.assert_refused("init", "has the schema");
    (0..9).for_each(|seed| s.save(format!("p/{seed}.png"), &picture(seed)));
    s.json("add p");
    s.json("compact");
    assert_eq!(s.one("stats")["features"], json!(["mean:dims=3,levels=0-1", "texture:dims=8,levels=1-1"]));
    let lines = s.json("stats --node 0");
    assert_eq!((lines.len(), lines.iter().map(|line| line["images"].as_u64().unwrap()).sum()), (2, 9));
    s.assert_refused("stats --node 000", "no node 000");
    assert_eq!(s.keys("search p/4.png -k 1 --by mean,texture=2"), ["p/4.png"]);
}

#[test]
fn import_and_export_are_each_other_s_reverse() {
    let s = Sandbox::new();
    let array = s.array("a.npy", 3, 0);
    s.write("keys", "\u{feff}c\r\nb\r\na\r\n\r\n");
    assert_eq!(s.one("import a.npy --keys keys")["added"], 3);
    assert_eq!(s.one("stats")["features"], json!(["colour:dims=9,levels=0-2"]));
    s.json("export b.npy --keys keys");
    assert_eq!(fs::read_to_string(s.path("keys")).unwrap(), "a\nb\nc\n");
    let exported: Array3<u8> = ndarray_npy::read_npy(s.path("b.npy")).unwrap();
    assert_eq!(exported, array.slice(ndarray::s![..;-1, .., ..]));
    assert_eq!(s.run("export b.npy --keys -").out, "a\nb\nc\n");
    if cfg!(unix) {
        let piped =
            s.shell(r#""$0" export b.npy --keys /dev/stdout | "$0" import b.npy --keys /dev/stdin --json"#);
        assert_eq!(piped.json(0)[0]["unchanged"], 3);
    }
    s.json("import a.npy");
    assert_eq!(s.keys("list"), ["0", "1", "2", "a", "b", "c"]);
}

#[test]
fn floats_need_their_range_and_come_back_as_floats() {
    let s = Sandbox::new();
    let floats = Array2::from_shape_fn((4, 6), |(row, dim)| (row * 6 + dim) as f32 / 12.0 - 1.0);
    ndarray_npy::write_npy(s.path("f.npy"), &floats).unwrap();
    s.assert_refused(
        "import f.npy --feature clip",
        "lie in -1.000..0.917, but the feature clip has the range 0..255",
    );
    assert_eq!(s.one("import f.npy --feature clip --range -1..1")["added"], 4);
    assert_eq!(s.keys("search --descriptors f.npy -k 1"), ["0", "1", "2", "3"]);
    s.assert_refused("export g.npy --keys keys", "no feature \"colour\"");
    s.json("export g.npy --keys keys --feature clip");
    let exported: Array3<f32> = ndarray_npy::read_npy(s.path("g.npy")).unwrap();
    assert!(exported.len() == 24 && exported.iter().zip(&floats).all(|(a, b)| (a - b).abs() < 1.01 / 255.0));
}

#[test]
fn merge_checks_every_source_first_and_keeps_values() {
    let s = Sandbox::indexed(2);
    let database = quipdb::Database::open(s.path("db")).unwrap();
    database.set_value(quipdb::Key::from(s.path("p/0.png")), Some(b"mine".into())).unwrap();
    database.close().unwrap();
    s.save("p/2.png", &picture(2));
    s.json("--db second add p");
    s.array("a.npy", 1, 0);
    s.json("--db other import a.npy --feature own");
    s.assert_refused("merge second other", "has none of the features");
    assert_eq!(s.json("list").len(), 2);
    assert_eq!(s.one("--db all merge db second")["added"], 3);
    s.json("--db all compact");
    assert_eq!(s.json("--db all list")[0]["value"], "mine");
    s.json("set p/0.png rating=5");
    s.json("--db second set p/2.png rating=good");
    s.assert_refused("set p/0.png tags+=x", "there is no +=");
    s.assert_refused("--db new merge db second", "rating is an integer in");
    s.assert_refused("merge all second", "rating is an integer in");
    assert!(!s.path("new").exists() && s.json("list").len() == 2);
}

fn flip_middle_byte(s: &Sandbox, folder: &str, prefix: &str) -> String {
    let mut files = fs::read_dir(s.root.join(folder)).unwrap().map(Result::unwrap);
    let path = files.find(|file| file.file_name().to_str().unwrap().starts_with(prefix)).unwrap().path();
    let mut bytes = fs::read(&path).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    fs::write(&path, bytes).unwrap();
    quipdb::Key::from(path).to_string()
}

#[test]
fn verify_finds_damage_and_salvage_saves_the_rest() {
    let s = Sandbox::new();
    s.array("a.npy", 900, 0);
    s.json("import a.npy");
    assert!(s.json("verify").is_empty());
    let file = flip_middle_byte(&s, "db/segments", "");
    assert_eq!(s.run("verify --json").json(1)[0]["file"], file);
    // Messages quote a path as the system spells it.
    s.assert_refused("export b.npy --keys keys", &format!("{:?}", quipdb::Key::from(&*file).to_path()));
    let salvage = s.run("salvage new --json");
    let [saved, lost] = ["saved", "lost"].map(|count| salvage.json(1)[0][count].as_u64().unwrap());
    assert!(salvage.err.contains(&file) && saved > 800 && lost > 0 && saved + lost == 900, "{salvage:?}");
    assert!(s.json("--db new verify").is_empty());
    assert_eq!(s.one("--db new stats")["images"], saved);
}

#[test]
fn lost_lines_are_warned_of_and_change_no_answer() {
    let s = Sandbox::new();
    s.array("a.npy", 1500, 0);
    s.json("import a.npy");
    let expected = s.json("search --key 7");
    let names =
        fs::read_dir(s.path("db")).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    s.delete(&format!("db/{}", names.filter(|name| name.starts_with("lines-")).collect::<String>()));
    let ran = s.run("search --key 7 --json");
    assert!(
        ran.json(0) == expected && ran.err.starts_with("quipdb: ") && ran.err.contains("lines-"),
        "{ran:?}"
    );
    s.run("remove 8");
    assert!(s.json("verify").is_empty());
}

#[test]
fn a_salvage_that_loses_nothing_succeeds() {
    let s = Sandbox::indexed(3);
    s.delete("db/MANIFEST");
    assert_eq!(s.run("salvage new --json").json(0)[0]["saved"], 3);
}

#[test]
#[cfg_attr(windows, ignore = "it needs a POSIX shell")]
fn export_adds_to_a_stream_and_replaces_only_a_file_that_was_named() {
    let s = Sandbox::new();
    s.array("a.npy", 2, 0);
    s.json("import a.npy");
    s.shell("ln -s /dev/fd/1 out; ln -s keys link");
    for stream in ["-", "/dev/stdout", "/dev/fd/1", "out"] {
        let ran = s.shell(&format!(r#"echo old > log; "$0" export b.npy --keys {stream} >> log && cat log"#));
        assert_eq!(ran.out, "old\n0\n1\n", "{stream}: {ran:?}");
    }
    assert_eq!(
        s.shell(r#"{ echo a; "$0" export b.npy --keys -; echo b; } > log; cat log"#).out,
        "a\n0\n1\nb\n"
    );
    for args in ["- --keys -", "log --keys -", "- --keys /dev/stdout"] {
        assert!(s.shell(&format!(r#""$0" export {args} >> log"#)).err.contains("both"), "{args}");
    }
    let linked = s.shell(r#"for _ in 1 2; do "$0" export b.npy --keys link; done; test -L link && cat keys"#);
    assert_eq!(linked.out, "0\n1\n");
}

#[test]
fn color_is_colour_and_names_are_nodes() {
    let s = Sandbox::new();
    s.array("a.npy", 1100, 0);
    s.json("import a.npy --feature color");
    assert_eq!(s.one("stats")["features"][0], "colour:dims=9,levels=0-2");
    s.json("export b.npy --keys keys --feature color");
    assert_eq!(s.json("search --key 3 --by color --region left"), s.json("search --key 3 --region 00,02"));
    assert_eq!(s.json("stats --node top-right"), s.json("stats --node 01"));
    assert_eq!(s.json("stats --node left").last().unwrap()["node"], "02");
}

#[test]
fn set_and_where_pick_records_for_every_command() {
    let s = Sandbox::new();
    (0..4).for_each(|seed| s.save(format!("p/{seed}=x.png"), &picture(seed)));
    s.json("add p");
    assert_eq!(s.one("set p/0=x.png p/1=x.png rating=5 zip=007 tags:tags=a,b at=2008-05-30")["set"], 2);
    assert_eq!(s.one("set --prefix p --where rating=5 rating=4.5 zip=")["set"], 2);
    let mut attributes = s.one("list p/0=x.png")["attributes"].clone();
    assert!(
        ["bytes", "modified"].iter().all(|name| attributes.as_object_mut().unwrap().remove(*name).is_some())
    );
    assert_eq!(
        attributes,
        json!({"at": "2008-05-30T00:00:00Z", "format": "png", "rating": 4.5, "tags": ["a", "b"]})
    );
    s.assert_refused("set p/0=x.png rating=high", "not a number");
    s.assert_refused("set rating=1", "give keys, or --where");
    s.assert_refused("remove", "give keys, or --where");
    s.assert_refused("list --where ratting>1", "no attribute \"ratting\"");

    assert_eq!(s.keys("search --key p/1=x.png --where rating>4 --offset 1"), ["p/0=x.png"]);
    assert_eq!(s.keys("search --key p/1=x.png --in p --copies --where key<''"), [""; 0]);
    s.write("allowed", "p/1=x.png\np/2=x.png\n");
    s.json("export a.npy --keys keys --among allowed --where 'a'=ANY(tags)");
    assert_eq!(fs::read_to_string(s.path("keys")).unwrap().trim(), s.key("p/1=x.png"));
    assert_eq!(
        s.short(&s.run("remove --where rating>4 --dry-run --json").json(0)),
        ["p/0=x.png", "p/1=x.png"]
    );
    assert_eq!(s.one("remove p/1=x.png p/2=x.png --where rating>4")["removed"], 1);
    assert_eq!(s.keys("list").len(), 3);
}

#[test]
fn alter_lets_one_database_hold_files_and_imported_vectors() {
    let s = Sandbox::new();
    (0..3).for_each(|seed| s.save(format!("p/{seed}.png"), &picture(seed)));
    s.json("add p");
    ndarray_npy::write_npy(s.path("a.npy"), &Array2::<u8>::eye(2)).unwrap();
    s.write("a.csv", format!("key;label\n{};cat\n{};dog\n", s.key("p/0.png"), s.key("p/2.png")));
    s.assert_refused("import a.npy --feature own --attributes a.csv", "`alter` adds");
    assert_eq!(
        s.one("alter --add-feature own:dims=2,levels=0 --levels 4"),
        json!({"filled": 3, "unfilled": 0, "discarded": 0})
    );
    assert_eq!(s.run("import a.npy --feature own --attributes a.csv --json").json(0)[0]["updated"], 2);
    let ran = s.run("search --key p/0.png --by own --json");
    assert!(
        ran.json(0).len() == 2 && ran.err.contains("passed over 1 record without the feature own"),
        "{ran:?}"
    );
    assert_eq!(
        (s.keys("list --lacking own"), s.keys("list --where label='dog'")),
        (vec!["p/1.png".into()], vec!["p/2.png".into()])
    );
    s.assert_refused("alter --drop-feature own", "2 records");
    assert_eq!(s.one("alter --drop-feature own --force")["discarded"], 2);
}

//! `dups`, and the contact sheets of `dups` and `search`.

use std::fs;

use image::RgbImage;
use image::imageops::{self, FilterType};
use serde_json::{Value, json};

use crate::sandbox::{Sandbox, picture};

/// Soft patches of colour, enough like a photo to be trimmed or cropped.
fn photo(seed: u64) -> RgbImage {
    let cells = |x: u32, y: u32| picture(16 * seed + u64::from(y / 4 * 3 + x / 4))[(x % 4 * 4, y % 4 * 4)];
    imageops::resize(&RgbImage::from_fn(12, 12, cells), 160, 120, FilterType::CatmullRom)
}

/// `p/a.png` with an equal file, a hard link and a smaller mirror image, and one stranger.
fn copies() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.save("p/a.png", &photo(1));
    sandbox.save("p/b.png", &photo(1));
    fs::hard_link(sandbox.path("p/a.png"), sandbox.path("p/c.png")).unwrap();
    sandbox.save("p/small/d.jpg", &imageops::flip_horizontal(&imageops::thumbnail(&photo(1), 80, 60)));
    sandbox.save("p/stranger.png", &photo(2));
    sandbox
}

/// The one group's keys, the keeper's first.
fn keys(sandbox: &Sandbox, args: &str) -> Vec<String> {
    let group = sandbox.one(&format!("{args} --quiet"));
    let [copies, versions] = ["copies", "versions"].map(|list| &group[list].as_array().unwrap()[..]);
    sandbox.short(&[&[json!({"key": group["keep"]})], copies, versions].concat())
}

#[test]
fn a_folder_needs_no_database_and_the_json_is_as_documented() {
    let sandbox = copies();
    let ran = crate::sandbox::Ran::of(sandbox.command("dups --in p --json").env_remove("QUIPDB_DB"));
    let bytes = |name| fs::metadata(sandbox.path(name)).unwrap().len();
    let [group]: [Value; 1] = ran.json(0).try_into().unwrap();
    let member = |name, kind, width: u32| {
        let digest = xxhash_rust::xxh3::xxh3_128(&fs::read(sandbox.path(name)).unwrap());
        json!({"key": sandbox.key(name), "match": kind, "distance": 0.0, "transform": "none",
            "width": width, "height": width * 3 / 4, "bytes": bytes(name), "digest": format!("{digest:032x}")})
    };
    let copies = [member("p/b.png", "identical", 160), member("p/c.png", "same-file", 160)];
    let (mut version, near) = (member("p/small/d.jpg", "edited", 80), &group["versions"][0]["distance"]);
    (version["transform"], version["why"], version["distance"]) =
        (json!("mirror"), json!("it is mirrored"), near.clone());
    let expected = json!({"keep": sandbox.key("p/a.png"), "digest": copies[0]["digest"],
        "why": "it has the most detail", "copies": copies, "versions": [version]});
    assert_eq!(group, expected);
    assert!((0.0..0.1).contains(&near.as_f64().unwrap()));
    let kibibytes = bytes("p/b.png") as f64 / 1024.0;
    let summary =
        format!("quipdb: 2 spare copies taking {kibibytes:.2} KiB, and 1 version to keep, in 1 group\n");
    assert_eq!(ran.err, summary);
}

#[test]
fn the_table_names_each_role_and_ends_with_the_summary() {
    let ran = copies().run("dups p");
    let roles: Vec<_> = ran.out.lines().map(|line| line.split(' ').next().unwrap()).collect();
    assert_eq!(roles, ["keep", "spare", "spare", "version", "", "2"], "{ran:?}");
    assert!(ran.out.contains("d.jpg  (it is mirrored)") && ran.err.is_empty(), "{ran:?}");
}

#[test]
#[cfg_attr(windows, ignore = "it needs a POSIX shell")]
fn its_plan_is_cleaned_but_for_what_is_protected_and_then_undone() {
    let sandbox = copies();
    let ran = sandbox
        .shell(r#"unset QUIPDB_DB; "$0" dups p --protect p/c.png --json | "$0" clean - --to away --json"#);
    assert_eq!(sandbox.short(&ran.json(0)), ["p/b.png"]);
    let present =
        || ["a.png", "b.png", "c.png", "small/d.jpg"].map(|name| sandbox.root.join("p").join(name).exists());
    assert_eq!(present(), [true, false, true, true]);
    sandbox.shell(r#"unset QUIPDB_DB; "$0" clean --undo --json"#).json(0);
    assert_eq!(present(), [true; 4]);
}

#[test]
#[cfg(unix)]
fn a_file_that_cannot_be_read_is_never_judged_and_the_status_says_so() {
    let sandbox = copies();
    sandbox.one("add p");
    fs::remove_file(sandbox.path("p/b.png")).unwrap();
    // Permissions would not stop root.
    std::os::unix::fs::symlink("b.png", sandbox.root.join("p/b.png")).unwrap();
    let ran = sandbox.run("dups --json");
    assert_eq!(ran.json(1)[0]["copies"].as_array().unwrap().len(), 1);
    assert!(
        ran.err.contains("b.png is left out") && ran.err.contains("1 file could not be checked"),
        "{ran:?}"
    );
}

#[test]
fn a_crop_search_without_a_match_says_how_small_a_crop_can_be() {
    let sandbox = copies();
    sandbox.save("new.png", &photo(3));
    let ran = sandbox.run("search new.png --crop --in p --json");
    assert!(ran.json(0).is_empty() && ran.err.contains("at least 1/2 of each side"), "{ran:?}");
}

#[test]
fn options_choose_the_keeper_and_what_counts() {
    let sandbox = copies();
    let equal = ["p/a.png", "p/b.png", "p/c.png"];
    let preferring = keys(&sandbox, "dups --in p --prefer p/c.png");
    assert_eq!(preferring, ["p/c.png", "p/a.png", "p/b.png", "p/small/d.jpg"]);
    assert_eq!(keys(&sandbox, "dups --identical"), equal);
    assert_eq!(keys(&sandbox, "dups --no-transforms"), equal);
    assert!(sandbox.json("dups --quiet --in p/small").is_empty());
    sandbox.save("p/part.png", &imageops::crop_imm(&photo(2), 50, 10, 100, 80).to_image());
    let only = "--prefix p/part.png --prefix p/stranger.png";
    assert!(sandbox.json(&format!("dups --quiet --in p {only}")).is_empty());
    assert_eq!(keys(&sandbox, &format!("dups --crop {only}")), ["p/stranger.png", "p/part.png"]);
    sandbox.assert_refused("dups --prefer p/smal", "no key is under it");
    sandbox.assert_refused("dups --in p/small --prefer p/a.png", "no picture");
    sandbox.assert_refused("dups --protect p/smal", "no key is under it");
    sandbox.assert_refused("dups --db none", "no database");
}

#[test]
fn a_file_that_went_since_it_was_indexed_is_named_and_never_kept() {
    let sandbox = copies();
    sandbox.one("add p");
    ["p/a.png", "p/c.png"].iter().for_each(|name| fs::remove_file(sandbox.path(name)).unwrap());
    let ran = sandbox.run("dups --json --quiet");
    assert_eq!(ran.json(0)[0]["keep"], json!(sandbox.key("p/b.png")));
    assert_eq!(ran.err.lines().filter(|line| line.contains(".png is left out")).count(), 2, "{ran:?}");
}

#[test]
fn search_finds_the_copies_of_each_picture_in_a_folder() {
    let sandbox = copies();
    sandbox.save("q/known.jpg", &imageops::crop_imm(&photo(2), 6, 5, 148, 110).to_image());
    sandbox.save("q/new.jpg", &photo(3));
    let found = sandbox.one("search q --copies --in p");
    assert_eq!(
        (&found["query"], &found["key"]),
        (&json!("q/known.jpg"), &json!(sandbox.key("p/stranger.png")))
    );
}

#[test]
#[cfg_attr(windows, ignore = "Windows takes no such name")]
fn a_sheet_holds_its_thumbnails_and_file_names_stay_text() {
    let sandbox = copies();
    sandbox.save("p/\"><img src=x onerror=alert(1)>&amp;.png", &photo(1));
    sandbox.one("dups --quiet --in p --html sheet.html");
    let sheet = fs::read_to_string(sandbox.path("sheet.html")).unwrap();
    assert_eq!(
        (sheet.matches("<img").count(), sheet.matches(r#"src="data:image/jpeg;base64,/9j/"#).count()),
        (5, 5)
    );
    assert!(sheet.contains("&quot;&gt;&lt;img src=x onerror=alert(1)&gt;&amp;amp;.png"));
}

#[test]
fn a_search_sheet_draws_the_matched_box() {
    let sandbox = copies();
    sandbox.save("part.png", &imageops::crop_imm(&photo(2), 48, 12, 96, 84).to_image());
    let found = sandbox.one("search part.png --crop -k 1 --in p --html sheet.html");
    let sheet = fs::read_to_string(sandbox.path("sheet.html")).unwrap();
    let left = 100.0 * found["box"][0].as_f64().unwrap();
    assert!(
        (left - 30.0).abs() < 1.0 && sheet.contains(&format!(r#"class="box" style="left:{left:.1}%"#)),
        "{found}"
    );
    assert_eq!(sheet.matches("<img").count(), 2);
}

#[test]
fn a_sheet_neither_replaces_a_picture_nor_opens_an_imported_key() {
    let sandbox = copies();
    let before = fs::read(sandbox.path("p/a.png")).unwrap();
    sandbox.assert_refused("dups --in p --html p/a.png", "not a contact sheet");
    sandbox.assert_refused("search p/b.png --in p --html p/a.png", "not a contact sheet");
    assert_eq!(fs::read(sandbox.path("p/a.png")).unwrap(), before);
    sandbox.write("index.html", "<!doctype html>\n<title>Somebody's own page, which is long enough</title>");
    sandbox.assert_refused("dups --in p --html index.html", "not a contact sheet");
    sandbox.assert_refused("dups --in p --html absent/sheet.html", "folder is missing");
    sandbox.array("rows.npy", 1, 0);
    sandbox.write("keys", sandbox.key("p/a.png"));
    sandbox.one("import rows.npy --keys keys");
    sandbox.one("search --key p/a.png --html sheet.html");
    assert!(!fs::read_to_string(sandbox.path("sheet.html")).unwrap().contains("<img"));
}

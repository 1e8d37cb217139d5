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
    sandbox.short(&[&[json!({"key": group["keep"]})], &group["copies"].as_array().unwrap()[..]].concat())
}

#[test]
fn a_folder_needs_no_database_and_the_json_is_as_documented() {
    let sandbox = copies();
    let ran = sandbox.shell(r#"unset QUIPDB_DB; "$0" dups --in p --json"#);
    let bytes = |name| fs::metadata(sandbox.path(name)).unwrap().len();
    let [group]: [Value; 1] = ran.json(0).try_into().unwrap();
    let copy = |name, kind, distance: &Value, transform, width: u32| {
        json!({"key": sandbox.path(name), "match": kind, "distance": distance, "transform": transform,
            "width": width, "height": width * 3 / 4, "bytes": bytes(name)})
    };
    let (zero, near) = (json!(0.0), &group["copies"][2]["distance"]);
    let copies = [
        copy("p/b.png", "identical", &zero, "none", 160),
        copy("p/c.png", "same-file", &zero, "none", 160),
        copy("p/small/d.jpg", "similar", near, "mirror", 80),
    ];
    assert_eq!(group, json!({"keep": sandbox.path("p/a.png"), "copies": copies}));
    assert!((0.0..0.1).contains(&near.as_f64().unwrap()));
    let kibibytes = (bytes("p/b.png") + bytes("p/small/d.jpg")) as f64 / 1024.0;
    assert_eq!(ran.err, format!("quipdb: 3 copies in 1 group, taking {kibibytes:.2} KiB\n"));
}

#[test]
fn the_table_names_each_role_and_ends_with_the_summary() {
    let ran = copies().run("dups --in p");
    let roles: Vec<_> = ran.out.lines().map(|line| line.split(' ').next().unwrap()).collect();
    assert_eq!(roles, ["keep", "identical", "same-file", "similar", "", "3"], "{ran:?}");
    assert!(ran.out.contains("d.jpg (mirror)") && ran.err.is_empty(), "{ran:?}");
}

#[test]
fn options_choose_the_keeper_and_what_counts() {
    let sandbox = copies();
    let equal = ["p/a.png", "p/b.png", "p/c.png"];
    assert_eq!(
        keys(&sandbox, "dups --in p --prefer p/small"),
        ["p/small/d.jpg", "p/a.png", "p/b.png", "p/c.png"]
    );
    assert_eq!(keys(&sandbox, "dups --identical"), equal);
    assert_eq!(keys(&sandbox, "dups --no-transforms"), equal);
    assert!(sandbox.json("dups --quiet --in p/small").is_empty());
    sandbox.save("p/part.png", &imageops::crop_imm(&photo(2), 50, 10, 100, 80).to_image());
    let only = "--prefix p/part.png --prefix p/stranger.png";
    assert!(sandbox.json(&format!("dups --quiet --in p {only}")).is_empty());
    assert_eq!(keys(&sandbox, &format!("dups --crop {only}")), ["p/stranger.png", "p/part.png"]);
    sandbox.assert_refused("dups --prefer p/smal", "no key is under it");
    sandbox.assert_refused("dups --in p/small --prefer p/a.png", "no picture");
    sandbox.assert_refused("dups --db none", "no database");
}

#[test]
fn a_file_that_went_since_it_was_indexed_is_named_and_never_kept() {
    let sandbox = copies();
    sandbox.one("add p");
    ["p/a.png", "p/c.png"].iter().for_each(|name| fs::remove_file(sandbox.path(name)).unwrap());
    let ran = sandbox.run("dups --json --quiet");
    assert_eq!(ran.json(0)[0]["keep"], json!(sandbox.path("p/b.png")));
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
        (&json!("q/known.jpg"), &json!(sandbox.path("p/stranger.png")))
    );
}

#[test]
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
    sandbox.write("keys", sandbox.path("p/a.png").to_str().unwrap());
    sandbox.one("import rows.npy --keys keys");
    sandbox.one("search --key p/a.png --html sheet.html");
    assert!(!fs::read_to_string(sandbox.path("sheet.html")).unwrap().contains("<img"));
}

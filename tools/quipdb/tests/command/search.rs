//! Each option of `search` reaches the library, and each kind of query is named and shown.

use std::fs::File;

use image::imageops;
use quipdb::{Metric, Node, Picture, Plan, Prefix, Query, Snapshot};
use serde_json::{Value, json};

use crate::sandbox::{Ran, Sandbox, picture};

#[test]
fn every_option_means_what_the_library_s_builder_does() {
    let s = Sandbox::indexed(30);
    s.save("q.png", &picture(99));
    let snapshot = Snapshot::open(s.path("db")).unwrap();
    let (q, node) = (
        || Query::picture(Picture::open(s.path("q.png")).unwrap()),
        |text: &str| text.parse::<Node>().unwrap(),
    );
    let only = |name| Prefix::path(s.path(name)).unwrap();
    let answer = |query: &Query| -> Vec<Value> {
        let text = serde_json::to_string(&snapshot.search(query).unwrap()).unwrap();
        serde_json::from_str(&text).unwrap()
    };
    let third = snapshot.search(&q()).unwrap()[2].distance;
    let mut seen = vec![answer(&q())];
    for (args, query) in [
        ("-k 2", q().nearest(2)),
        ("--within 1", q().within(1.0)),
        (&format!("--within {third} -k 5"), q().within(third).nearest(5)),
        ("--region 000,001 --region 03", q().region(["000", "001", "03"].map(node))),
        ("--region 000 --translate", q().region([node("000")]).translate()),
        ("--rotate", q().rotate()),
        ("--mirror", q().mirror()),
        ("--quadrant 03 --sub-image", q().quadrant(node("03")).sub_image()),
        ("--sub-image --level 2", q().sub_image().level(2)),
        ("--prefix p/3.png --prefix p/5.png", q().prefix(only("p/3.png")).prefix(only("p/5.png"))),
        ("--by colour,shape=2", q().by("colour", 1.0).by("shape", 2.0)),
        ("--metric l1 --plan scan", q().metric(Metric::L1).plan(Plan::Scan)),
        ("--weights 1,0,2", q().level_weights([1.0, 0.0, 2.0])),
        ("--node-weights 00=9,013=0", q().node_weight(node("00"), 9.0).node_weight(node("013"), 0.0)),
        (
            "--dimension-weights 1,1,1,0,0,0,0,0,0",
            q().dimension_weights([1., 1., 1., 0., 0., 0., 0., 0., 0.]),
        ),
        ("--level-thresholds 0.03,1,1", q().level_thresholds([0.03, 1.0, 1.0])),
        ("--node-thresholds 000=0.2", q().node_threshold(node("000"), 0.2)),
    ] {
        let mut found = s.json(&format!("search q.png {args}"));
        found
            .iter_mut()
            .for_each(|found| assert_eq!(found.as_object_mut().unwrap().remove("query").unwrap(), "q.png"));
        assert_eq!(found, answer(&query), "{args}");
        assert!(!seen.contains(&found), "{args} makes no difference");
        seen.push(found);
    }
}

#[test]
fn queries_come_from_files_folders_pipes_keys_rows_and_paint() {
    let s = Sandbox::indexed(20);
    let names = |found: &[Value]| {
        found.iter().map(|found| found["query"].as_str().unwrap().to_owned()).collect::<Vec<_>>()
    };
    let (folder, all) = (s.json("search p -k 1"), s.keys("list"));
    assert_eq!((names(&folder), s.short(&folder)), (all.clone(), all.clone()));
    for stream in if cfg!(unix) { &["-", "/dev/stdin"][..] } else { &["-"] } {
        let piped = Ran::of(
            s.command(&format!("search {stream} -k 1 --json")).stdin(File::open(s.path("p/3.png")).unwrap()),
        );
        assert_eq!(s.short(&piped.json(0)), ["p/3.png"]);
    }
    let stored = s.one("search --key p/5.png -k 1");
    assert_eq!((&stored["query"], &stored["distance"]), (&stored["key"], &json!(0.0)));
    for feature in ["colour", "shape"] {
        s.json(&format!("export a.npy --keys keys --feature {feature}"));
        let rows = s.json(&format!("search --descriptors a.npy -k 1 --by {feature}"));
        assert_eq!(
            (names(&rows), s.short(&rows)),
            ((0..20).map(|row| row.to_string()).collect(), all.clone())
        );
    }
    let [r, g, b] = picture(7).get_pixel(15, 0).0;
    assert_eq!(s.keys(&format!("search --paint 011={r:02X}{g:02x}{b:02x} --within 0")), ["p/7.png"]);
}

#[test]
fn the_table_shows_a_box_and_a_transform_when_there_is_one() {
    let s = Sandbox::indexed(3);
    s.save("turned.png", &imageops::rotate270(&picture(1)));
    let rows = |args| {
        let table = s.run(args).out.replace(&s.key(""), "");
        table.lines().map(|row| row.split_whitespace().collect::<Vec<_>>().join(" ")).collect::<Vec<_>>()
    };
    assert_eq!(rows("search p/1.png -k 1"), ["distance key", "0.0000 p/1.png"]);
    assert_eq!(rows("search turned.png -k 1 --rotate")[1], "0.0000 rotate90 p/1.png");
    assert_eq!(rows("search p/1.png -k 1 --region 01")[1], "0.0000 0.500 0.000 0.500 0.500 p/1.png");
    assert_eq!(
        rows("search turned.png p/2.png --within 0")[..4],
        ["query turned.png", "no match", "", "query p/2.png"]
    );
    let explained = s.run("search p/1.png --explain --json");
    assert!(explained.json(0).len() == 3 && explained.err.contains("2(b)"), "{explained:?}");
}

#[test]
fn an_unreadable_query_costs_only_itself() {
    let s = Sandbox::indexed(2);
    s.write("bad.png", "junk");
    let ran = s.run("search bad.png p/1.png -k 1 --json");
    assert_eq!(s.short(&ran.json(1)), ["p/1.png"]);
    assert!(ran.err.lines().count() == 1 && ran.err.contains("bad.png: not a picture"), "{ran:?}");
    s.assert_refused("search bad.png", "no query was readable");
    s.assert_refused("search db", "no picture");
}

#[test]
fn a_query_that_makes_no_sense_is_refused_with_its_cause() {
    let s = Sandbox::indexed(1);
    for (args, cause) in [
        ("-k 3", "required"),
        ("--key absent", "no record has the key absent"),
        ("p --within -0.1", "-0.1"),
        ("p --within nan", "NaN"),
        ("p -k -1", "\"-1\""),
        ("p --region 04", "\"04\" is not a node"),
        ("p --region 0000", "0000"),
        ("p --region 00,001", "overlap"),
        ("p --weights 0,0,0", "weight"),
        ("p --by smell", "smell"),
        ("p --plan fast", "fast"),
        ("p --paint 00=#fff", "cannot be used"),
        ("--paint 00=bleu", "\"bleu\" is not a colour"),
    ] {
        s.assert_refused(&format!("search {args}"), cause);
    }
}

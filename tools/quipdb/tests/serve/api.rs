//! The API answers as the command does.

use std::fs;

use quipdb::{Database, Entry, Picture};
use serde_json::{Value, json};

use crate::support::{Home, encoded, sample};

const JSON: &str = "application/json";

/// The command's matches, without the name of their query.
fn by_command(home: &Home, example: &[&str], settings: &str) -> Value {
    let option = |setting: &str| {
        if setting.starts_with("k=") { format!("-{setting}") } else { format!("--{setting}") }
    };
    let options: Vec<_> = settings.split_terminator('&').map(option).collect();
    let options: Vec<_> = options.iter().map(String::as_str).collect();
    let mut lines = home.lines(&[&["search"], example, &options].concat());
    assert!(!lines.is_empty(), "{settings}");
    lines.iter_mut().for_each(|line| _ = line.as_object_mut().unwrap().remove("query"));
    lines.into()
}

#[test]
fn every_kind_of_query_matches_the_command() {
    let home = Home::indexed();
    let (server, key, picture) = (home.serve(&[]), home.key("lighthouse.jpg"), sample("lighthouse.jpg"));
    let prefix = format!("prefix={}&prefix={}", home.key("fish.jpg"), home.key("city.jpg"));
    for settings in [
        "",
        "k=3",
        "within=0.9",
        "within=0.9&k=2",
        "region=000,001&region=03",
        "region=003&translate&rotate&mirror",
        "sub-image&level=1",
        "quadrant=01",
        "region=left&by=color",
        "by=colour,shape=0.5&metric=l1",
        "weights=1,0,0&plan=scan",
        "node-thresholds=00=0.9",
        "crop",
        "copies",
        &prefix,
    ] {
        let stored = server.get(&format!("/api/search?key={}&{settings}", encoded(&key)));
        assert_eq!(stored.json()["matches"], by_command(&home, &["--key", &key], settings), "{settings}");
        let uploaded = server.post(&format!("/api/search?{settings}"), "", &picture);
        assert_eq!(uploaded.json()["matches"], by_command(&home, &[&key], settings), "{settings}");
    }
    let painted = server.get("/api/search?paint=000=%233366ff&paint=03=2a4&mirror");
    assert_eq!(painted.json()["matches"], by_command(&home, &["--paint", "000=#3366ff,03=2a4"], "mirror"));
}

#[test]
fn a_descriptor_or_vectors_stand_in_for_their_picture() {
    let home = Home::indexed();
    let (server, key) = (home.serve(&[]), home.key("fish.jpg"));
    let described = server.post("/api/describe", "image/jpeg", &sample("fish.jpg"));
    let stored = server.get(&format!("/api/get?key={}", encoded(&key)));
    assert_eq!(stored.json()["bytes"], sample("fish.jpg").len());
    for body in [&described.body, &stored.body] {
        let found = server.post("/api/search?rotate", JSON, body);
        assert_eq!(found.json()["matches"], by_command(&home, &[&key], "rotate"));
    }
    let north_west = &described.json()["descriptor"]["colour"].as_array().unwrap()[9..18].to_vec();
    let found =
        server.post("/api/search", JSON, json!({"vectors": {"00": north_west}}).to_string().as_bytes());
    assert_eq!(found.json()["matches"], by_command(&home, &[&key], "region=00"));
    let named = |parts: Value| {
        server.post("/api/search", JSON, json!({ "vectors": parts }).to_string().as_bytes()).json()["matches"]
            .clone()
    };
    assert_eq!(named(json!({"top": north_west})), named(json!({"00": north_west, "01": north_west})));
}

#[test]
fn explain_adds_the_stages() {
    let home = Home::indexed();
    let server = home.serve(&[]);
    let (plain, explained) =
        (server.get("/api/search?paint=0=fff"), server.get("/api/search?paint=0=fff&explain"));
    assert_eq!(plain.json()["matches"], explained.json()["matches"]);
    assert_eq!(plain.json().get("explanation"), None);
    assert_eq!(explained.json()["explanation"]["stages"].as_array().unwrap().len(), 4);
}

#[test]
fn pages_of_the_list_add_up_to_the_commands_whatever_the_keys() {
    let home = Home::indexed();
    let database = Database::open(home.path("db")).unwrap();
    let descriptor = database.describer().describe(&Picture::from_bytes(sample("fish.jpg"))).unwrap();
    for key in [&b"a&b=c #+%20"[..], b"not \xff text", b"$'quoted'", b"line\nbreak", "naïve".as_bytes()] {
        database.insert(Entry::new(key, descriptor.clone())).unwrap();
    }
    database.close().unwrap();
    let server = home.serve(&[]);
    let (mut records, mut after) = (Vec::new(), Some(String::new()));
    while let Some(last) = after {
        let page = server.get(&format!("/api/list?limit=1&after={}", encoded(&last))).json();
        let key = &page["records"][0]["key"];
        assert_eq!(
            &server.get(&format!("/api/get?key={}", encoded(key.as_str().unwrap()))).json()["key"],
            key
        );
        records.extend_from_slice(page["records"].as_array().unwrap());
        after = page["next"].as_str().map(String::from);
    }
    assert_eq!(records, home.lines(&["list"]));
    let under = server.get(&format!("/api/list?prefix={}", encoded(&home.key("")))).json();
    assert_eq!(under["records"], json!(home.lines(&["list", "pictures"])));
    assert_eq!(server.get("/api/stats").json(), home.lines(&["stats"])[0]);
    assert_eq!(server.get("/api/health").json(), json!({"status": "ok"}));
}

#[test]
fn a_thumbnail_is_the_picture_at_the_size_asked_for() {
    let home = Home::indexed();
    let (server, key) = (home.serve(&[]), home.key("desert.jpg"));
    let stored = server.get(&format!("/api/thumbnail?size=96&key={}", encoded(&key)));
    assert!(stored.head.contains("content-type: image/jpeg"));
    assert_eq!(stored.body, server.post("/api/preview?size=96", "", &sample("desert.jpg")).body);
    assert_eq!(server.post("/api/describe", "", &stored.body).json()["width"], 96);
    assert_eq!(server.post("/api/search", "", &stored.body).json()["matches"][0]["key"], key);
}

#[test]
fn duplicates_are_of_the_files_as_they_are_now() {
    let home = Home::new();
    fs::write(home.key("fish2.jpg"), sample("fish.jpg")).unwrap();
    home.lines(&["add", "pictures"]);
    let server = home.serve(&[]);
    let groups = |settings: &str| server.get(&format!("/api/duplicates?{settings}")).json()["groups"].clone();
    let kept =
        |settings| groups(settings).as_array().unwrap().iter().map(|group| group["keep"].clone()).collect();
    let kept: [Vec<Value>; 2] = ["", "no-transforms"].map(kept);
    assert_eq!(
        (kept[0].len(), &kept[1][..]),
        (3, &[json!(home.key("fish.jpg")), json!(home.key("sunset.jpg"))][..])
    );
    let group = &groups(&format!("identical&prefer={}", encoded(&home.key("fish2.jpg"))))[0];
    assert_eq!((&group["keep"], &group["copies"][0]["key"]), (&json!(home.key("fish2.jpg")), &kept[1][0]));
    assert_eq!([&group["bytes"], &group["spare_bytes"]], [&json!(sample("fish.jpg").len()); 2]);
    let group = &groups(&format!("identical&protect={}", encoded(&home.key("fish2.jpg"))))[0];
    assert_eq!((&group["copies"], &group["versions"][0]["key"]), (&json!([]), &json!(home.key("fish2.jpg"))));

    fs::remove_file(home.key("fish.jpg")).unwrap();
    let after = server.get("/api/duplicates?identical").json();
    assert_eq!((&after["groups"], &after["left_out"][0]["key"]), (&json!([]), &kept[1][0]));
}

#[test]
fn a_mistake_is_refused_with_its_cause() {
    let home = Home::indexed();
    let server = home.serve(&[]);
    for (target, status, cause) in [
        ("/api/search", 400, "one example"),
        ("/api/search?key=a&paint=0=fff", 400, "one example"),
        ("/api/search?key=a&key=b", 400, "twice"),
        ("/api/search?key=nothing", 404, "no record has the key nothing"),
        ("/api/search?paint=0=pinkk", 400, "pinkk"),
        ("/api/search?paint=0=fff&mirorr", 400, "mirorr"),
        ("/api/search?paint=0=fff&k=10001", 400, "1 to 10000"),
        ("/api/search?paint=0=fff&explain=perhaps", 400, "neither true nor false"),
        ("/api/list?limt=3", 400, "limt"),
        ("/api/get", 400, "key is missing"),
        ("/api/thumbnail?key=a&size=5000", 400, "1 to 1024"),
        ("/api/duplicates?prefer=/nowhere", 400, "no key is under"),
        ("/api/remove", 404, "there is no /api/remove"),
    ] {
        server.get(target).refuses(status, cause);
    }
    server.send("DELETE /api/get?key=a", &[]).refuses(405, "DELETE");
    server.post("/api/search", "", b"some text").refuses(422, "not a picture");
    server.post("/api/search", JSON, br#"{"descriptor": {"colour": [300]}}"#).refuses(400, "300");
    server.post("/api/search", JSON, br#"{"vectors": {}, "k": 3}"#).refuses(400, "no field");
    server.post("/api/search", JSON, b"{}").refuses(400, "descriptor and vectors");
    server.post("/api/search", "multipart/form-data; boundary=x", b"").refuses(415, "--data-binary");
}

#[test]
fn a_threshold_that_lets_too_many_through_is_refused_not_cut_short() {
    let home = Home::new();
    let database = Database::open(home.path("db")).unwrap();
    let descriptor = database.describer().describe(&Picture::from_bytes(sample("fish.jpg"))).unwrap();
    database.insert_all((0..=10_000).map(|row| Entry::new(row.to_string(), descriptor.clone()))).unwrap();
    database.commit().unwrap();
    let server = home.serve(&[]);
    server.get("/api/search?key=0&within=0.1").refuses(400, "over 10000 pictures match");
    database.remove("1").unwrap();
    database.commit().unwrap();
    assert_eq!(
        server.get("/api/search?key=0&within=0.1").json()["matches"].as_array().unwrap().len(),
        10_000
    );
}

#[test]
fn bound_values_filter_as_the_command_does() {
    let home = Home::indexed();
    let (fish, city, sly) = (home.key("fish.jpg"), home.key("city.jpg"), "x' OR TRUE --");
    home.lines(&["set", &fish, &city, &format!("seller={sly}")]);
    let server = home.serve(&[]);
    let filter = |params: serde_json::Value| {
        format!("where={}&params={}", encoded("seller = ?"), encoded(&params.to_string()))
    };
    let listed = server.get(&format!("/api/list?{}", filter(json!([sly])))).json();
    assert_eq!(listed["records"], json!(home.lines(&["list", "--where", "seller IS NOT NULL"])));
    let found =
        server.get(&format!("/api/search?key={}&offset=1&{}", encoded(&fish), filter(json!([sly])))).json();
    assert_eq!((found["matches"][0]["key"].as_str(), found["matches"].get(1)), (Some(&*city), None));
    assert_eq!(
        server.get(&format!("/api/list?among={}&{}", encoded(&fish), filter(json!(["x"])))).json()["records"],
        json!([])
    );
    server.get(&format!("/api/list?{}", filter(json!([3])))).refuses(400, "seller (text) with 3");
    server.get(&format!("/api/duplicates?{}", filter(json!("x")))).refuses(400, "JSON array");
}

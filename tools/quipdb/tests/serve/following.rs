//! Starting, following writers, watching folders, and stopping.

use std::fs;

use serde_json::Value;

use crate::support::{Home, encoded, eventually, sample};

#[test]
fn a_reader_sees_each_commit_of_another_process_at_once() {
    let home = Home::indexed();
    let server = home.serve(&[]);
    let before = server.get("/api/status").json();
    assert_eq!(before["activity"]["ingest"], Value::Null);
    let search = format!("/api/search?key={}", encoded(&home.key("city.jpg")));
    home.lines(&["remove", "pictures/city.jpg"]);
    server.get(&search).refuses(404, "no record");
    home.lines(&["compact"]);
    home.lines(&["add", "pictures"]);
    assert_eq!(server.get(&search).json()["matches"][0]["key"], home.key("city.jpg"));
    assert_ne!(server.get("/api/status").json()["version"], before["version"]);

    fs::rename(home.path("db"), home.path("away")).unwrap();
    server.get("/api/health").refuses(503, "no database");
    fs::rename(home.path("away"), home.path("db")).unwrap();
    assert_eq!(server.get("/api/health").status, 200);
}

#[test]
fn watch_creates_the_database_and_reports_its_progress() {
    let home = Home::new();
    let pictures = fs::read_dir(home.path("pictures")).unwrap().count();
    fs::write(home.key("cut.jpg"), &sample("city.jpg")[..100]).unwrap();
    let server = home.serve(&["--watch", "pictures"]);
    let ingest = || server.get("/api/status").json()["activity"]["ingest"].clone();
    eventually(|| ingest()["failed"] == 1 && ingest()["stage"] == "waiting");
    assert_eq!(ingest()["added"], pictures);
    assert!(ingest()["problem"].as_str().unwrap().contains("cut.jpg"));

    let thumbnail = || server.get(&format!("/api/thumbnail?key={}", encoded(&home.key("fish.jpg")))).body;
    let before = thumbnail();
    fs::write(home.key("fish.jpg"), sample("planet.jpg")).unwrap();
    eventually(|| ingest()["updated"] == 1);
    assert_ne!(thumbnail(), before);
    assert_eq!(thumbnail(), server.post("/api/preview", "", &sample("planet.jpg")).body);
}

#[cfg(unix)]
#[test]
fn a_signal_ends_a_watch_cleanly() {
    let home = Home::new();
    let mut server = home.serve(&["--watch", "pictures"]);
    eventually(|| server.get("/api/status").json()["activity"]["ingest"]["stage"] == "waiting");
    let kill = format!("kill {}", server.process.id());
    assert!(std::process::Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    assert!(server.process.wait().unwrap().success());
    assert_eq!(home.lines(&["add", "pictures"])[0]["added"], 0);
}

#[test]
fn a_server_that_cannot_start_says_why_and_prints_no_address() {
    let home = Home::new();
    let fails = |args: &[&str], cause: &str| {
        let output = home.command(&["serve"]).args(args).output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.code() == Some(2) && output.stdout.is_empty() && said.contains(cause),
            "{said}"
        );
    };
    fails(&["--port", "0"], "there is no database");
    fails(&["--port", "0", "--exclude", "raw"], "needs --in");
    fails(&["--port", "0", "--in", "pictures", "--force"], "cannot be used with");
    fails(&["--port", "0", "--hidden"], "needs --in");
    fails(&["--port", "0", "--watch", "pictures/city.jpg"], "is not a folder");
    assert!(!home.path("db").exists());
    let server = home.serve(&["--watch", "pictures"]);
    fails(&["--port", server.host.rsplit(':').next().unwrap()], "cannot listen on 127.0.0.1");
}

#[test]
fn in_serves_its_folder_and_no_other() {
    let home = Home::indexed();
    fs::create_dir(home.path("few")).unwrap();
    ["city.jpg", "fish.jpg", "planet.jpg"]
        .iter()
        .for_each(|name| fs::write(home.path("few").join(name), sample(name)).unwrap());
    let server = home.serve(&["--in", "few", "--exclude", "planet*"]);
    let count = |route: &str, field: &str| {
        server.get(&format!("/api/{route}")).json()[field].as_array().unwrap().len()
    };
    let outside = encoded(&home.key("city.jpg"));
    assert_eq!(server.get("/api/status").json()["images"], 2);
    assert_eq!(
        [count("list", "records"), count("search?paint=0=red", "matches"), count("duplicates", "groups")],
        [2, 2, 0]
    );
    assert_eq!(
        [
            count(&format!("list?prefix={outside}"), "records"),
            count(&format!("search?paint=0=red&prefix={outside}"), "matches")
        ],
        [0, 0]
    );
    for route in ["get", "thumbnail", "search"] {
        server.get(&format!("/api/{route}?key={outside}")).refuses(404, "no record");
    }
    // It is no writer once it has started.
    home.lines(&["compact"]);
}

#[cfg(unix)]
#[test]
fn searches_go_on_while_the_watch_cannot_write_and_it_resumes() {
    let home = Home::indexed();
    // No segment is this small, so every commit fails as on a full disk.
    let server = home.serve_after("ulimit -f 1", "--watch pictures");
    let stage = || server.get("/api/status").json()["activity"]["ingest"]["stage"].clone();
    eventually(|| stage() == "waiting");
    fs::write(home.key("new.jpg"), sample("fish.jpg")).unwrap();
    eventually(|| stage() == "halted");
    assert_eq!(server.get("/api/search?paint=0=red").status, 200);
    fs::remove_file(home.key("new.jpg")).unwrap();
    eventually(|| stage() == "waiting");
}

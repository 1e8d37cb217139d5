//! The guards and the limits.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use quipdb::{Database, Entry, Picture};

use crate::support::{Home, Reply, encoded, eventually, sample};

const ROUTES: [&str; 11] = [
    "GET /",
    "GET /api/search?paint=0=fff",
    "POST /api/search",
    "GET /api/list",
    "GET /api/get",
    "POST /api/describe",
    "GET /api/thumbnail",
    "POST /api/preview",
    "GET /api/duplicates",
    "GET /api/stats",
    "GET /api/health",
];

#[test]
fn nothing_is_told_without_the_token() {
    let home = Home::indexed();
    let (server, other) = (home.serve(&[]), home.serve(&[]));
    assert!(server.host.starts_with("127.0.0.1:"));
    let (others, part) = (format!("Bearer {}", other.token), format!("Bearer {}", &server.token[..31]));
    for route in ROUTES {
        for wrong in ["", "Bearer ", &others, &part] {
            let reply = server.send(route, &[("Authorization", wrong)]);
            assert_eq!(reply.status, 401, "{route} with {wrong:?}");
            assert!(!reply.text().contains(&server.token) && !reply.text().contains(".jpg"));
        }
    }
    for path in ["/", "/api/status"] {
        let reply = server.send(&format!("GET {path}?token={}", server.token), &[("Authorization", "")]);
        assert_eq!(reply.status, 200);
        assert!(reply.head.contains("default-src 'none'") && !reply.head.contains("set-cookie"));
    }
    server.send("GET /page/../api/list", &[("Authorization", "")]).refuses(404, "there is no");
}

#[test]
fn other_host_names_and_other_sites_are_refused_even_with_the_token() {
    let home = Home::indexed();
    let server = home.serve(&["--allow-host", "Photos.test"]);
    for route in ROUTES {
        for host in ["", "other.test", "localhost.other.test", "127.0.0.1.other.test:80"] {
            server.send(route, &[("Host", host)]).refuses(403, "--allow-host");
        }
        for origin in ["null", "http://other.test", "http://127.0.0.1:1", "http://127.0.0.1"] {
            server.send(route, &[("Origin", origin)]).refuses(403, "may not use");
        }
    }
    for host in ["localhost:9000", "[::1]:80", "photos.test", &server.host] {
        let reply = server.send("GET /api/health", &[("Host", host), ("Origin", &format!("http://{host}"))]);
        assert_eq!(reply.status, 200, "{host}");
        assert!(!reply.head.contains("access-control"));
    }
}

#[test]
fn only_indexed_files_are_ever_shown() {
    let home = Home::indexed();
    let [unindexed, imported] = ["unindexed.jpg", "imported.jpg"].map(|name| home.key(name));
    [&unindexed, &imported].iter().for_each(|path| fs::write(path, sample("city.jpg")).unwrap());
    let database = Database::open(home.path("db")).unwrap();
    let descriptor = database.describer().describe(&Picture::open(&imported).unwrap()).unwrap();
    database.insert(Entry::new(&*imported, descriptor)).unwrap();
    database.close().unwrap();
    let mut edited = sample("fish.jpg");
    edited[2000] ^= 1;
    fs::write(home.key("fish.jpg"), edited).unwrap();
    fs::remove_file(home.key("forest.jpg")).unwrap();

    let server = home.serve(&[]);
    let thumbnail = |key: &str| server.get(&format!("/api/thumbnail?key={}", encoded(key)));
    thumbnail(&unindexed).refuses(404, "no record");
    thumbnail(&home.key("../pictures/city.jpg")).refuses(404, "no record");
    thumbnail(&home.key("fish.jpg")).refuses(410, "changed since it was indexed");
    thumbnail(&home.key("forest.jpg")).refuses(410, "cannot be shown");
    assert_eq!(thumbnail(&home.key("city.jpg")).status, 200);
    thumbnail(&imported).refuses(404, "no file");
    server
        .get(&format!("/api/search?crop&key={}", encoded(&imported)))
        .refuses(400, "needs the query's pixels");
}

#[test]
fn an_upload_over_the_limit_is_refused_before_it_is_read() {
    let home = Home::indexed();
    let server = home.serve(&[]);
    server.send("POST /api/search", &[("Content-Length", "268435457")]).refuses(413, "256 MiB");
    let json = ("Content-Type", "application/json");
    server.send("POST /api/search", &[json, ("Content-Length", "4194305")]).refuses(413, "4 MiB");
    let mut unmeasured = server.open("POST /api/search", &[json, ("Transfer-Encoding", "chunked")]);
    unmeasured.write_all(&[&b"400001\r\n"[..], &vec![b' '; 0x40_0001]].concat()).unwrap();
    Reply::read(unmeasured).refuses(413, "4 MiB");
}

#[test]
fn stalled_uploads_fill_their_own_lane_and_no_other() {
    let home = Home::indexed();
    let server = home.serve(&[]);
    let stall = |_| {
        let mut stream =
            server.open("POST /api/search", &[("Content-Length", "9"), ("Expect", "100-continue")]);
        let mut reply = [0; 12];
        stream.read_exact(&mut reply).unwrap();
        assert_eq!(&reply, b"HTTP/1.1 100");
        stream
    };
    let stalled: Vec<_> = (0..16).map(stall).collect();
    let refused = server.post("/api/search", "", b"");
    refused.refuses(503, "busy with 16 pictures");
    assert!(refused.head.contains("retry-after"));
    let key = encoded(&home.key("city.jpg"));
    for route in ["search", "thumbnail", "get"] {
        assert_eq!(server.get(&format!("/api/{route}?key={key}")).status, 200);
    }
    drop(stalled);
    eventually(|| server.post("/api/search", "", b"").status == 422);
}

#[test]
fn connections_that_do_nothing_are_closed() {
    let home = Home::indexed();
    let server = home.serve(&[]);
    let [silent, mut unfinished] = [(); 2].map(|()| TcpStream::connect(&server.host).unwrap());
    unfinished.write_all(b"GET /api/health HTTP/1.1\r\nHo").unwrap();
    let idle = server.open("GET /api/health", &[("Connection", "keep-alive")]);
    let mut stalled = server.open("POST /api/search", &[("Content-Length", "9")]);
    stalled.write_all(b"half").unwrap();
    Reply::read(stalled).refuses(408, "stalled for 30 seconds");
    assert_eq!(Reply::read(idle).status, 200);
    for mut stream in [silent, unfinished] {
        stream.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
        stream.read_to_end(&mut Vec::new()).unwrap();
    }
}

#[cfg(unix)]
#[test]
fn idle_connections_make_room_and_leave_files_for_the_watch() {
    let home = Home::indexed();
    let server = home.serve_after("ulimit -n 100", "--watch pictures");
    let ingest = || server.get("/api/status").json()["activity"]["ingest"].clone();
    eventually(|| ingest()["stage"] == "waiting");
    let idle: Vec<_> = (0..120).map(|_| TcpStream::connect(&server.host).unwrap()).collect();
    fs::write(home.key("new.jpg"), sample("fish.jpg")).unwrap();
    eventually(|| ingest()["added"] == 1);
    // The newest is still open, so room was made before any timed out.
    idle[119].set_nonblocking(true).unwrap();
    assert!(idle[119].peek(&mut [0]).is_err());
}

#[test]
fn large_uploads_wait_for_memory_and_hold_up_no_small_one() {
    let home = Home::indexed();
    let server = home.serve(&[]);
    let large =
        || server.open("POST /api/search", &[("Content-Length", "268435456"), ("Expect", "100-continue")]);
    let admitted = |mut stream: TcpStream| stream.read_exact(&mut [0; 12]).map(|()| stream).unwrap();
    let [first, _second] = [(); 2].map(|()| admitted(large()));
    let third = large();
    assert_eq!(server.post("/api/search", "", &sample("fish.jpg")).status, 200);
    third.set_nonblocking(true).unwrap();
    assert!(third.peek(&mut [0]).is_err());
    third.set_nonblocking(false).unwrap();
    drop(first);
    admitted(third);
}

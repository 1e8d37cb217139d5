//! A server on a copy of the sample pictures, and a client that sends exactly what it is given.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

const PATIENCE: Duration = Duration::from_secs(120);

pub fn sample(name: &str) -> Vec<u8> {
    fs::read(samples().join(name)).unwrap()
}

fn samples() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/samples")
}

/// A folder with `pictures` in it, and room for `db`.
pub struct Home(TempDir);

impl Home {
    pub fn new() -> Home {
        let home = Home(TempDir::new().unwrap());
        fs::create_dir(home.path("pictures")).unwrap();
        for file in fs::read_dir(samples()).unwrap().map(Result::unwrap) {
            fs::copy(file.path(), home.path("pictures").join(file.file_name())).unwrap();
        }
        home
    }

    pub fn indexed() -> Home {
        let home = Home::new();
        home.lines(&["add", "pictures"]);
        home
    }

    pub fn path(&self, name: &str) -> PathBuf {
        quipdb::Key::of_file(&self.0).unwrap().to_path().join(name)
    }

    pub fn key(&self, picture: &str) -> String {
        quipdb::Key::from(self.path("pictures").join(picture)).to_string()
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_quipdb"));
        command.current_dir(self.0.path()).args(["--db", "db"]).args(args);
        command
    }

    /// What a command prints with `--json`.
    pub fn lines(&self, args: &[&str]) -> Vec<Value> {
        let output = self.command(args).arg("--json").output().unwrap();
        assert!(output.status.success(), "{args:?}: {}", String::from_utf8_lossy(&output.stderr));
        serde_json::Deserializer::from_slice(&output.stdout).into_iter().map(Result::unwrap).collect()
    }

    pub fn serve(&self, args: &[&str]) -> Server {
        Server::start(self.command(&["serve", "--port", "0"]).args(args))
    }

    /// As `serve`, after a shell's command, such as one that sets a limit.
    #[cfg(unix)]
    pub fn serve_after(&self, script: &str, args: &str) -> Server {
        let script = format!(r#"{script} && exec "$0" --db db serve --port 0 {args}"#);
        Server::start(Command::new("sh").current_dir(self.0.path()).args([
            "-c",
            &script,
            env!("CARGO_BIN_EXE_quipdb"),
        ]))
    }
}

impl Server {
    fn start(command: &mut Command) -> Server {
        let mut process = command.stdout(Stdio::piped()).spawn().unwrap();
        let mut url = String::new();
        BufReader::new(process.stdout.take().unwrap()).read_line(&mut url).unwrap();
        let (host, token) = url.trim().trim_start_matches("http://").split_once("/?token=").unwrap();
        Server { process, host: host.to_owned(), token: token.to_owned() }
    }
}

pub struct Server {
    pub process: Child,
    pub host: String,
    pub token: String,
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

impl Server {
    /// Sends a request's head. `headers` replace the usual ones, and an empty value removes one.
    pub fn open(&self, line: &str, headers: &[(&str, &str)]) -> TcpStream {
        let bearer = format!("Bearer {}", self.token);
        let usual = [("Host", &*self.host), ("Authorization", &bearer), ("Connection", "close")];
        let kept = usual.iter().filter(|(name, _)| headers.iter().all(|(given, _)| given != name));
        let sent = kept.chain(headers).filter(|(_, value)| !value.is_empty());
        let head: String = sent.map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let mut stream = TcpStream::connect(&self.host).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.write_all(format!("{line} HTTP/1.1\r\n{head}\r\n").as_bytes()).unwrap();
        stream
    }

    pub fn send(&self, line: &str, headers: &[(&str, &str)]) -> Reply {
        Reply::read(self.open(line, headers))
    }

    pub fn get(&self, target: &str) -> Reply {
        self.send(&format!("GET {target}"), &[])
    }

    pub fn post(&self, target: &str, kind: &str, body: &[u8]) -> Reply {
        let headers = [("Content-Type", kind), ("Content-Length", &body.len().to_string())];
        let mut stream = self.open(&format!("POST {target}"), &headers);
        stream.write_all(body).unwrap();
        Reply::read(stream)
    }
}

pub struct Reply {
    pub status: u16,
    /// In lower case.
    pub head: String,
    pub body: Vec<u8>,
}

impl Reply {
    pub fn read(mut stream: TcpStream) -> Reply {
        let mut bytes = Vec::new();
        stream.read_to_end(&mut bytes).unwrap();
        let end = bytes.windows(4).position(|window| window == b"\r\n\r\n").unwrap();
        let head = String::from_utf8_lossy(&bytes[..end]).to_lowercase();
        Reply { status: head[9..12].parse().unwrap(), head, body: bytes[end + 4..].to_vec() }
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        assert_eq!(self.status, 200, "{}", self.text());
        serde_json::from_slice(&self.body).unwrap()
    }

    #[track_caller]
    pub fn refuses(&self, status: u16, cause: &str) {
        let error = serde_json::from_slice::<Value>(&self.body).unwrap_or_default()["error"].to_string();
        assert!(self.status == status && error.contains(cause), "{}: {}", self.status, self.text());
    }
}

pub fn encoded(text: &str) -> String {
    text.bytes().map(|byte| format!("%{byte:02X}")).collect()
}

#[track_caller]
pub fn eventually(mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "it never came to hold");
        thread::sleep(Duration::from_millis(20));
    }
}

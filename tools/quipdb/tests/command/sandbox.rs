//! A scratch folder to run the program in.

use std::ffi::OsStr;
use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use image::{Rgb, RgbImage};
use ndarray::Array3;
use quipdb::Key;
use serde_json::Value;
use tempfile::TempDir;

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_quipdb");
/// Anything that takes longer has hung.
const PATIENCE: Duration = Duration::from_secs(120);

/// The seeds to try: `count` of them, or `QUIPDB_TEST_SCALE` times as many.
pub fn seeds(count: u64) -> impl Iterator<Item = u64> {
    let scale: u64 = std::env::var("QUIPDB_TEST_SCALE").map_or(1, |scale| scale.parse().unwrap());
    (0..count * scale).inspect(|seed| println!("seed {seed}"))
}

/// 4 x 4 cells of random colours, one for each leaf.
pub fn picture(seed: u64) -> RgbImage {
    let mut rng = fastrand::Rng::with_seed(seed);
    let cells = [(); 16].map(|()| Rgb([rng.u8(..), rng.u8(..), rng.u8(..)]));
    RgbImage::from_fn(16, 16, |x, y| cells[(y / 4 * 4 + x / 4) as usize])
}

/// The signal that ended a process.
#[cfg_attr(windows, allow(unused_variables))]
pub fn signal(status: ExitStatus) -> Option<i32> {
    #[cfg(unix)]
    return std::os::unix::process::ExitStatusExt::signal(&status);
    #[cfg(windows)]
    None
}

pub fn until(what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < PATIENCE, "never happened: {what}");
        thread::sleep(Duration::from_millis(2));
    }
}

#[derive(Debug)]
pub struct Ran {
    pub status: Option<i32>,
    pub out: String,
    pub err: String,
}

impl Ran {
    pub fn of(command: &mut Command) -> Ran {
        let output = command.output().unwrap();
        let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Ran { status: output.status.code(), out, err }
    }

    /// The JSON lines of a run that ended with this status.
    #[track_caller]
    pub fn json(&self, status: i32) -> Vec<Value> {
        assert_eq!(self.status, Some(status), "{self:?}");
        self.out.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

pub struct Sandbox {
    pub root: PathBuf,
    _folder: TempDir,
}

impl Sandbox {
    pub fn new() -> Sandbox {
        let folder = tempfile::tempdir().unwrap();
        Sandbox { root: Key::of_file(&folder).unwrap().to_path(), _folder: folder }
    }

    /// With `p/0.png` and so on, in the database.
    pub fn indexed(pictures: u64) -> Sandbox {
        let sandbox = Sandbox::new();
        (0..pictures).for_each(|seed| sandbox.save(format!("p/{seed}.png"), &picture(seed)));
        assert_eq!(sandbox.one("add p")["added"], pictures);
        sandbox
    }

    /// A path whose folder exists.
    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        let path = self.root.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }

    pub fn key(&self, name: &str) -> String {
        Key::from(self.root.join(name)).to_string()
    }

    /// Deletes the files and folders of these names, parted by spaces.
    pub fn delete(&self, names: &str) {
        for path in names.split(' ').map(|name| self.root.join(name)) {
            if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) }.unwrap();
        }
    }

    /// Makes the folder `to` a copy of `from`, whatever it held.
    pub fn copy_folder(&self, from: impl AsRef<Path>, to: impl AsRef<Path>) {
        let (from, to) = (self.root.join(from), self.root.join(to));
        _ = fs::remove_dir_all(&to);
        fs::create_dir(&to).unwrap();
        for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
            if entry.path().is_dir() {
                self.copy_folder(entry.path(), to.join(entry.file_name()));
            } else {
                fs::copy(entry.path(), to.join(entry.file_name())).unwrap();
            }
        }
    }

    pub fn write(&self, name: impl AsRef<Path>, bytes: impl AsRef<[u8]>) {
        fs::write(self.path(name), bytes).unwrap();
    }

    pub fn save(&self, name: impl AsRef<Path>, picture: &RgbImage) {
        picture.save(self.path(name)).unwrap();
    }

    /// Writes an array of random `colour` descriptors.
    pub fn array(&self, name: &str, rows: usize, seed: u64) -> Array3<u8> {
        let mut rng = fastrand::Rng::with_seed(seed);
        let array = Array3::from_shape_simple_fn((rows, 21, 9), || rng.u8(..));
        ndarray_npy::write_npy(self.path(name), &array).unwrap();
        array
    }

    /// Any program, in the sandbox, with `db` as the database and a cache of its own.
    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.root).stdin(Stdio::null()).env_remove("RUST_LOG").env("QUIPDB_DB", "db");
        command.env("HOME", &self.root).env_remove("XDG_CACHE_HOME");
        command.env("LOCALAPPDATA", self.root.join(".cache"));
        command
    }

    /// `quipdb` with these arguments, parted by spaces.
    pub fn command(&self, args: &str) -> Command {
        let mut command = self.program(PROGRAM);
        command.args(args.split(' '));
        command
    }

    /// A shell script, in which `$0` is `quipdb`.
    pub fn shell(&self, script: &str) -> Ran {
        Ran::of(self.program("sh").args(["-c", script, PROGRAM]))
    }

    pub fn run(&self, args: &str) -> Ran {
        Ran::of(&mut self.command(args))
    }

    /// The results of a run that must succeed without a word on standard error.
    #[track_caller]
    pub fn json(&self, args: &str) -> Vec<Value> {
        let ran = self.run(&format!("{args} --json"));
        assert_eq!(ran.err, "", "{args}");
        ran.json(0)
    }

    #[track_caller]
    pub fn one(&self, args: &str) -> Value {
        let [result] = self.json(args).try_into().unwrap();
        result
    }

    /// The results' keys, without the sandbox's own path.
    pub fn short(&self, results: &[Value]) -> Vec<String> {
        let prefix = self.key("");
        results.iter().map(|result| result["key"].as_str().unwrap().replace(&prefix, "")).collect()
    }

    #[track_caller]
    pub fn keys(&self, args: &str) -> Vec<String> {
        self.short(&self.json(args))
    }

    #[track_caller]
    pub fn assert_refused(&self, args: &str, cause: &str) {
        let ran = self.run(args);
        assert!(ran.status == Some(2) && ran.out.is_empty() && ran.err.contains(cause), "{args}: {ran:?}");
    }

    /// Starts `quipdb` with `--json`.
    pub fn spawn(&self, args: &str) -> Running {
        Running::of(self.command(args).arg("--json"))
    }
}

/// A process, which is killed when this is dropped.
pub struct Running {
    child: Child,
    pub results: Receiver<Value>,
}

impl Running {
    pub fn of(command: &mut Command) -> Running {
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let (stdout, (sender, results)) = (BufReader::new(child.stdout.take().unwrap()), mpsc::channel());
        let parse = |line: String| serde_json::from_str(&line).unwrap();
        thread::spawn(move || {
            stdout.lines().map_while(Result::ok).try_for_each(|line| sender.send(parse(line)))
        });
        Running { child, results }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn next_result(&self) -> Value {
        self.results.recv_timeout(PATIENCE).unwrap()
    }

    pub fn signal(&self, name: &str) {
        let script = format!("kill -s {name} {}", self.id());
        assert!(Command::new("sh").args(["-c", &script]).status().unwrap().success());
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    pub fn wait(&mut self) -> ExitStatus {
        until("the end of the process", || self.has_ended());
        self.child.wait().unwrap()
    }

    /// Returns whether that is what ended it.
    pub fn kill(&mut self) -> bool {
        self.child.kill().unwrap();
        let status = self.wait();
        // Windows has no signals, and gives a process that it ends the status 1.
        if cfg!(windows) { status.code() == Some(1) } else { signal(status) == Some(9) }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

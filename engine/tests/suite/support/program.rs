use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

use super::{S3_LOGIN, eventually, unique};

/// `GEOSLUICE_PROGRAM` has the tests try another build, such as the last release.
fn program() -> PathBuf {
    std::env::var_os("GEOSLUICE_PROGRAM")
        .unwrap_or(env!("CARGO_BIN_EXE_geosluice").into())
        .into()
}

/// A folder to run the program in.
pub struct Site(TempDir);

pub struct Running {
    pub child: Child,
    stdout: PathBuf,
    stderr: PathBuf,
}

#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

/// The whole lines of a text, as JSON.
pub fn json_lines(text: &str) -> Vec<Value> {
    text.split_inclusive('\n')
        .filter(|line| line.ends_with('\n'))
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

pub fn ids(text: &str) -> Vec<i64> {
    json_lines(text)
        .iter()
        .map(|event| event["id"].as_i64().unwrap())
        .collect()
}

impl Site {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn with_feed(text: &str) -> Self {
        let site = Self::new();
        site.write("feed.toml", text);
        site
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    /// `arguments` are divided by spaces.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(program());
        command
            .current_dir(self.0.path())
            .args(arguments.split(' '))
            .envs(S3_LOGIN)
            .stdin(Stdio::null());
        command
    }

    pub fn spawn(&self, command: &mut Command, stdout: Option<Stdio>) -> Running {
        let out = self.path(&unique("stdout"));
        let err = self.path(&unique("stderr"));
        command
            .stdout(stdout.unwrap_or_else(|| File::create(&out).unwrap().into()))
            .stderr(File::create(&err).unwrap());
        Running {
            child: command.spawn().unwrap(),
            stdout: out,
            stderr: err,
        }
    }

    pub fn start(&self, arguments: &str) -> Running {
        self.spawn(&mut self.command(arguments), None)
    }

    pub fn run(&self, arguments: &str) -> Ran {
        self.start(arguments).wait()
    }

    /// Has a shell run the first, or a later, `geosluice` command that the last message of `ran` advises.
    pub fn follow_advice(&self, ran: &Ran, index: usize) -> Ran {
        let message = ran.stderr.lines().last().unwrap();
        let advised = message.split("`geosluice ").nth(index + 1).expect(message);
        let (arguments, _) = advised.split_once('`').unwrap();
        let mut shell = Command::new("bash");
        shell
            .args(["-c", &format!("\"$0\" {arguments}")])
            .arg(program())
            .envs(S3_LOGIN)
            .current_dir(self.0.path());
        self.spawn(&mut shell, None).wait()
    }

    pub fn rename_feed(&self, old: &str, new: &str) {
        self.write("feed.toml", self.read("feed.toml").replacen(old, new, 1));
    }
}

impl Running {
    pub fn stdout(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.stdout).unwrap_or_default()).into_owned()
    }

    pub fn stderr(&self) -> String {
        fs::read_to_string(&self.stderr).unwrap_or_default()
    }

    #[track_caller]
    pub fn await_events(&self, count: usize) {
        self.wait_until("the events have come", || {
            self.stdout().matches('\n').count() >= count
        });
    }

    /// Fails at once if the program ends first.
    #[track_caller]
    pub fn wait_until(&self, what: &str, mut is_so: impl FnMut() -> bool) {
        let has_ended = || {
            fs::read_to_string(format!("/proc/{}/stat", self.child.id()))
                .unwrap()
                .contains(") Z ")
        };
        eventually(what, || has_ended() || is_so());
        assert!(!has_ended() || is_so(), "the program ended before {what}");
    }

    pub fn peak_mebibytes(&self) -> usize {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap();
        status
            .split_whitespace()
            .skip_while(|word| *word != "VmHWM:")
            .nth(1)
            .unwrap()
            .parse::<usize>()
            .unwrap()
            / 1024
    }

    pub fn signal(&self, name: &str) {
        let pid = self.child.id().to_string();
        super::output(Command::new("bash").args(["-c", "kill -s $0 $1", name, &pid]));
    }

    pub fn stop(self) -> Ran {
        self.signal("TERM");
        self.wait()
    }

    #[track_caller]
    pub fn wait(mut self) -> Ran {
        eventually("the program has ended", || {
            self.child.try_wait().unwrap().is_some()
        });
        Ran {
            code: self.child.wait().unwrap().code().unwrap_or(-1),
            stdout: self.stdout(),
            stderr: self.stderr(),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
        if std::thread::panicking() {
            eprintln!("--- the program said:\n{}", self.stderr());
        }
    }
}

impl Ran {
    #[track_caller]
    pub fn expect(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{}", self.stderr);
        self
    }

    /// A number at either end of `words` must be whole, or `0 events` would be found in `500 events`.
    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        let is_digit = |c: char| c.is_ascii_digit();
        let is_whole = |(at, _): (usize, &str)| {
            let before = &self.stderr[..at];
            let after = &self.stderr[at + words.len()..];
            let cuts_start = words.starts_with(is_digit) && before.ends_with(is_digit);
            let cuts_end = words.ends_with(is_digit) && after.starts_with(is_digit);
            !cuts_start && !cuts_end
        };
        assert!(
            self.stderr.match_indices(words).any(is_whole),
            "no `{words}` in: {}",
            self.stderr
        );
        self
    }

    pub fn events(&self) -> Vec<Value> {
        json_lines(&self.stdout)
    }

    pub fn ids(&self) -> Vec<i64> {
        ids(&self.stdout)
    }
}

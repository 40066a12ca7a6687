//! Files and standard input.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use geosluice_parse::Limits;
use geosluice_parse::infer::{SAMPLE_RECORDS, Sample, Sampled};
use rustix::event::{PollFd, PollFlags, Timespec};

use crate::config::Feed;
use crate::error::{Doing, Error, Result};

const SETTLE_AFTER: Duration = Duration::from_secs(2);

/// A file that is opened when it is first needed, and whose start can be looked at beforehand.
pub struct Input {
    pub path: PathBuf,
    head: Vec<u8>,
    file: Option<File>,
    is_used_up: bool,
    bytes_max: u64,
}

impl Input {
    /// `-` is standard input.
    pub fn new(path: &Path) -> Result<Self> {
        if path != Path::new("-")
            && path
                .metadata()
                .or_config(format_args!("cannot read {}", path.display()))?
                .is_dir()
        {
            return Err(Error::Config(format!(
                "{} is a folder; name the files in it",
                path.display()
            )));
        }
        Ok(Self {
            path: path.to_owned(),
            head: Vec::new(),
            file: None,
            is_used_up: false,
            bytes_max: u64::MAX,
        })
    }

    /// Leaves out what is appended from now on.
    pub fn up_to(self, bytes_max: u64) -> Self {
        Self { bytes_max, ..self }
    }

    fn open(&mut self) -> Result<File> {
        let opened = match self.file.take() {
            Some(file) => Ok(file),
            None if self.path == Path::new("-") => {
                io::stdin().as_fd().try_clone_to_owned().map(File::from)
            }
            None => File::open(&self.path),
        };
        opened.or_config(format_args!("cannot read {}", self.path.display()))
    }

    pub fn into_reader(mut self) -> Result<Box<dyn Read>> {
        let rest: Box<dyn Read> = if self.is_used_up {
            Box::new(io::empty())
        } else {
            Box::new(self.open()?)
        };
        Ok(Box::new(
            io::Cursor::new(self.head).chain(rest).take(self.bytes_max),
        ))
    }

    /// Reads until it has `lines`, `bytes` or the end. A quiet pipe gets two seconds after its first line.
    fn look(&mut self, lines: usize, bytes: usize) -> Result<usize> {
        let mut file = self.open()?;
        let mut piece = vec![0; 64 << 10];
        let mut found = 0;
        let mut settle_at = None::<Instant>;
        while found <= lines && self.head.len() < bytes && !self.is_used_up {
            let patience = settle_at.and_then(|at| {
                Timespec::try_from(at.saturating_duration_since(Instant::now())).ok()
            });
            if rustix::event::poll(&mut [PollFd::new(&file, PollFlags::IN)], patience.as_ref())
                == Ok(0)
            {
                break;
            }
            let len = file
                .read(&mut piece)
                .or_fail(format_args!("cannot read {}", self.path.display()))?;
            self.head.extend_from_slice(&piece[..len]);
            found += memchr::memchr_iter(b'\n', &piece[..len]).count();
            settle_at = settle_at.or((found > 0).then(|| Instant::now() + SETTLE_AFTER));
            self.is_used_up = len == 0;
        }
        self.file = Some(file).filter(|_| !self.is_used_up);
        Ok(found)
    }
}

pub fn sample(inputs: &mut [Input], feed: &Feed) -> Result<Sample> {
    let Limits {
        record_bytes,
        message_bytes,
        ..
    } = feed.limits;
    // A record that is spread over lines, as JSON may be, takes more of them.
    let mut lines = SAMPLE_RECORDS
        * if feed.format.kind.unwrap_or_default().is_json() {
            1000
        } else {
            2
        };
    let mut sample = Sample::default();
    let mut bytes = message_bytes.max(2 * record_bytes);
    lines += feed.format.skip_rows.unwrap_or(0).min(1 << 32) as usize;
    for input in inputs.iter_mut().take(SAMPLE_RECORDS) {
        lines = lines.saturating_sub(input.look(lines, bytes)?);
        bytes = bytes.saturating_sub(input.head.len());
        sample.messages.push(Sampled {
            bytes: input.head.clone(),
            is_first: true,
            is_cut: !input.is_used_up,
        });
        if !input.is_used_up {
            sample.is_stream = true;
            break;
        }
    }
    Ok(sample)
}

/// The files of a `file` source, in order. A path may hold `*`, `?` and `**`.
pub fn paths(feed: &Feed) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    let error = |message: String| feed.document.error("source.paths", message);
    let folder = PathBuf::from(glob::Pattern::escape(
        &feed.document.resolve("").to_string_lossy(),
    ));
    for pattern in &feed.source.paths {
        let found = match feed.document.resolve(pattern) {
            path if path.exists() => vec![path],
            _ => {
                let found = glob::glob(&folder.join(pattern).to_string_lossy())
                    .map_err(|why| error(why.to_string()))?;
                found
                    .collect::<Result<_, _>>()
                    .map_err(|why| error(why.to_string()))?
            }
        };
        let before = paths.len();
        paths.extend(found.into_iter().filter(|path| path.is_file()));
        if paths.len() == before {
            return Err(error(format!(
                "no file matches `{pattern}`; for the files in a folder write folder/*.csv"
            )));
        }
    }
    if paths.is_empty() {
        Err(error(
            "name a file, such as paths = [\"history/*.csv\"]".into(),
        ))
    } else {
        Ok(paths)
    }
}

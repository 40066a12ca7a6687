//! Finds and opens files and standard input, and samples their starts.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use geosluice_parse::Settings;
use geosluice_parse::infer::{SAMPLE_RECORDS, Sample, SampledMessage};
use rustix::event::{PollFd, PollFlags, Timespec};

use crate::error::{Doing, Error, Result};
use crate::settings::Section;

/// How long a sample waits for a quiet pipe after its first line.
const SAMPLE_TIME: Duration = Duration::from_secs(2);

/// A file that is opened when it is first needed, and whose start can be looked at beforehand.
pub struct Input {
    pub path: PathBuf,
    /// What sampling has read. A pipe cannot be read again, so it is kept.
    head: Vec<u8>,
    /// The file that sampling has left open.
    file: Option<File>,
    /// Whether `head` is all of it.
    is_used_up: bool,
    bytes_max: u64,
}

impl Input {
    /// `-` is standard input.
    pub fn new(path: &Path) -> Result<Self> {
        if path != Path::new("-") {
            let doing = format!("cannot read {}", path.display());
            if path.metadata().or_config(doing)?.is_dir() {
                let message = format!("{} is a folder; name the files in it", path.display());
                return Err(Error::Config(message));
            }
        }
        Ok(Self {
            path: path.to_owned(),
            head: Vec::new(),
            file: None,
            is_used_up: false,
            bytes_max: u64::MAX,
        })
    }

    pub fn all(paths: &[PathBuf]) -> Result<Vec<Self>> {
        paths.iter().map(|path| Self::new(path)).collect()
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

    /// Reads into `head` until that has more than `lines`, or `bytes`, or all. Returns the number of its lines.
    fn read_head(&mut self, lines: usize, bytes: usize) -> Result<usize> {
        let mut file = self.open()?;
        let mut piece = vec![0; 64 << 10];
        let mut lines_found = 0;
        let mut deadline = None;
        while lines_found <= lines && self.head.len() < bytes && !self.is_used_up {
            if !await_input(&file, deadline) {
                break;
            }
            let len = file
                .read(&mut piece)
                .or_fail(format_args!("cannot read {}", self.path.display()))?;
            self.head.extend_from_slice(&piece[..len]);
            self.is_used_up = len == 0;
            lines_found += memchr::memchr_iter(b'\n', &piece[..len]).count();
            if lines_found > 0 && deadline.is_none() {
                deadline = Some(Instant::now() + SAMPLE_TIME);
            }
        }
        if !self.is_used_up {
            self.file = Some(file);
        }
        Ok(lines_found)
    }
}

/// Returns false if the file has had nothing to read by the deadline.
fn await_input(file: &File, deadline: Option<Instant>) -> bool {
    let wait = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
    let timeout = wait.and_then(|wait| Timespec::try_from(wait).ok());
    rustix::event::poll(&mut [PollFd::new(file, PollFlags::IN)], timeout.as_ref()) != Ok(0)
}

/// The starts of the first inputs, as far as inference needs them. The inputs can still be read whole afterwards.
pub fn sample(inputs: &mut [Input], settings: &Settings) -> Result<Sample> {
    let format = &settings.format;
    // A record of JSON may be spread over many lines.
    let lines_per_record = if format.kind.unwrap_or_default().is_json() {
        1000
    } else {
        2
    };
    let title_lines = format.skip_rows.unwrap_or(0).min(1 << 32) as usize;
    let mut lines_left = SAMPLE_RECORDS * lines_per_record + title_lines;
    let mut bytes_left = settings
        .limits
        .message_bytes
        .max(2 * settings.limits.record_bytes);
    let mut sample = Sample::default();
    for input in inputs.iter_mut().take(SAMPLE_RECORDS) {
        lines_left = lines_left.saturating_sub(input.read_head(lines_left, bytes_left)?);
        bytes_left = bytes_left.saturating_sub(input.head.len());
        sample.messages.push(SampledMessage {
            bytes: input.head.clone(),
            is_first: true,
            is_truncated: !input.is_used_up,
        });
        if !input.is_used_up {
            sample.is_stream = true;
            break;
        }
    }
    Ok(sample)
}

/// The files that the key `paths` of `section` names, in order. A path may hold `*`, `?` and `**`.
pub fn expand_patterns(patterns: &[String], section: &Section) -> Result<Vec<PathBuf>> {
    if patterns.is_empty() {
        let message = "name a file, such as paths = [\"history/*.csv\"]";
        return Err(section.error("paths", message));
    }
    let mut paths = Vec::new();
    for pattern in patterns {
        let mut found = expand(pattern, section).map_err(|why| section.error("paths", why))?;
        found.retain(|path| path.is_file());
        if found.is_empty() {
            let message = format!(
                "no file matches `{pattern}`; for the files in a folder write folder/*.csv"
            );
            return Err(section.error("paths", message));
        }
        paths.append(&mut found);
    }
    Ok(paths)
}

fn expand(pattern: &str, section: &Section) -> Result<Vec<PathBuf>, String> {
    // A file's own name may hold the characters of a pattern, and so may the feed file's folder.
    let literal = section.resolve(pattern);
    if literal.exists() {
        return Ok(vec![literal]);
    }
    let folder = PathBuf::from(glob::Pattern::escape(
        &section.resolve("").to_string_lossy(),
    ));
    let found =
        glob::glob(&folder.join(pattern).to_string_lossy()).map_err(|why| why.to_string())?;
    found
        .map(|path| path.map_err(|why| why.to_string()))
        .collect()
}

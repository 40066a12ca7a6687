//! Finds and opens files and standard input, and samples their starts.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use geosluice_parse::infer::{SAMPLE_RECORDS, Sample, SampledMessage};
use geosluice_parse::{Compression, Fault, FormatType, Limits, Settings};
use rustix::event::{PollFd, PollFlags, Timespec};

use super::compressed;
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
    /// That of a regular file whose name ends in `.gz` or `.zst`.
    compression: Option<Compression>,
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
            compression: Compression::of_path(path).filter(|_| path.is_file()),
        })
    }

    /// The whole lines that were sampled of a file.
    pub fn of_sampled(path: &Path, sampled: &SampledMessage) -> Self {
        let mut head = sampled.bytes.clone();
        if sampled.is_truncated {
            head.truncate(memchr::memrchr(b'\n', &head).unwrap_or(head.len()));
        }
        Self {
            path: path.to_owned(),
            head,
            file: None,
            is_used_up: true,
            bytes_max: u64::MAX,
            compression: None,
        }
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

    /// What keeps a compressed file from being read.
    pub fn find_fault(&mut self, limits: &Limits) -> Result<Option<Fault>> {
        let Some(compression) = self.compression else {
            return Ok(None);
        };
        compressed::find_fault(&self.open()?, self.bytes_max, compression, limits)
            .or_fail(format_args!("cannot read {}", self.path.display()))
    }

    /// The file's content, which is decompressed if its name says so.
    pub fn into_reader(self) -> Result<Box<dyn Read>> {
        let Some(compression) = self.compression else {
            return self.into_stored_bytes();
        };
        let doing = format!("cannot read {}", self.path.display());
        compression.reader(self.into_stored_bytes()?).or_fail(doing)
    }

    pub fn into_stored_bytes(mut self) -> Result<Box<dyn Read>> {
        let rest: Box<dyn Read> = if self.is_used_up {
            Box::new(io::empty())
        } else {
            Box::new(self.open()?)
        };
        Ok(Box::new(
            io::Cursor::new(self.head).chain(rest).take(self.bytes_max),
        ))
    }

    /// Reads until it has `bytes`, or all, or more lines than `lines` asks of a file that starts so.
    fn read_start(
        &mut self,
        lines: &dyn Fn(&[u8]) -> usize,
        bytes: usize,
    ) -> Result<SampledMessage> {
        let file = self.open()?;
        let doing = format!("cannot read {}", self.path.display());
        if let Some(compression) = self.compression {
            // The file is opened anew when it is read, so nothing needs to be kept.
            let reader = compression.reader(&file).or_fail(&doing)?;
            return read_start(&file, reader, lines, bytes).or_fail(&doing);
        }
        let start = read_start(&file, &file, lines, bytes).or_fail(&doing)?;
        self.head.clone_from(&start.bytes);
        self.is_used_up = !start.is_truncated;
        if !self.is_used_up {
            self.file = Some(file);
        }
        Ok(start)
    }
}

/// `reader` takes its bytes from `file`.
fn read_start(
    file: &File,
    mut reader: impl Read,
    lines: &dyn Fn(&[u8]) -> usize,
    bytes: usize,
) -> io::Result<SampledMessage> {
    let mut start = SampledMessage {
        is_first: true,
        is_truncated: true,
        ..SampledMessage::default()
    };
    let mut piece = vec![0; 64 << 10];
    let mut lines_found = 0;
    let mut deadline = None;
    while lines_found <= lines(&start.bytes) && start.bytes.len() < bytes && start.is_truncated {
        if !await_input(file, deadline) {
            break;
        }
        let len = reader.read(&mut piece)?;
        start.bytes.extend_from_slice(&piece[..len]);
        start.is_truncated = len > 0;
        lines_found += count_lines(&piece[..len]);
        if lines_found > 0 && deadline.is_none() {
            deadline = Some(Instant::now() + SAMPLE_TIME);
        }
    }
    Ok(start)
}

fn count_lines(text: &[u8]) -> usize {
    memchr::memchr_iter(b'\n', text).count()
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
    // A record of JSON or XML may be spread over many lines, and compressed data has none.
    let lines_per_record = |start: &[u8]| {
        let is_markup = matches!(start.trim_ascii_start(), [b'{' | b'[' | b'<' | 0xEF.., ..]);
        let is_delimited = format
            .kind
            .map_or(!is_markup, |kind| kind == FormatType::Delimited);
        if is_delimited && Compression::of_bytes(start).is_none() {
            2
        } else {
            1000
        }
    };
    let title_lines = format.skip_rows.unwrap_or(0).min(1 << 32) as usize;
    let mut lines_read = 0;
    let mut bytes_left = settings
        .limits
        .message_bytes
        .max(2 * settings.limits.record_bytes);
    let mut sample = Sample::default();
    for input in inputs.iter_mut().take(SAMPLE_RECORDS) {
        let lines_left = |start: &[u8]| {
            (SAMPLE_RECORDS * lines_per_record(start) + title_lines).saturating_sub(lines_read)
        };
        let start = input.read_start(&lines_left, bytes_left)?;
        lines_read += count_lines(&start.bytes);
        bytes_left = bytes_left.saturating_sub(start.bytes.len());
        sample.is_stream = start.is_truncated;
        sample.messages.push(start);
        if sample.is_stream {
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

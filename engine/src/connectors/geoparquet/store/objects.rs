//! A lake in an object store, which takes a name only once by a conditional put.
//!
//! The client is asynchronous. Each call here waits for it, up to a deadline.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use futures_util::TryStreamExt;
use object_store::path::Path as Key;
use object_store::{Error, MultipartUpload, ObjectStore, ObjectStoreExt, PutMode, PutPayload};
use tokio::runtime::{Builder, Runtime};

use super::aws_keys::ProfileKeys;
use super::{Listed, Store};
use crate::support::cores;

const TIMEOUT: Duration = Duration::from_secs(20);
/// A longer file is uploaded in parts of this size, so that only one is in memory.
const PART_BYTES: u64 = 8 << 20;
/// The slowest upload, and the slowest copy within the store, that a call waits for beyond its timeout.
const UPLOAD_BYTES_PER_SECOND: u64 = 1 << 20;
const COPY_BYTES_PER_SECOND: u64 = 16 << 20;

/// Its one thread keeps the connections of all stores.
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    let start = || {
        let mut builder = Builder::new_multi_thread();
        builder
            .worker_threads(1)
            .thread_name("objects")
            .enable_all();
        builder.build().expect("the system can start a thread")
    };
    cores::unpinned(start)
});

pub struct ObjectsStore {
    pub client: Box<dyn ObjectStore>,
    /// It is empty, or ends in a slash.
    pub prefix: String,
    /// The client's keys, if they are in a file.
    pub profile_keys: Option<Arc<ProfileKeys>>,
}

/// A key that is valid, and has no permission, gets `AccessDenied`.
fn is_rejected_key(error: &io::Error) -> bool {
    error.kind() == ErrorKind::PermissionDenied && !error.to_string().contains("AccessDenied")
}

fn if_found<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

fn io_error(error: Error) -> io::Error {
    let mut text = error.to_string();
    // The library gives every failure of a listing the same kind, so only its text shows one that will last.
    let has_status = |status: u16| text.contains(&format!("status code: {status}"));
    let kind = match error {
        Error::NotFound { .. } => ErrorKind::NotFound,
        Error::AlreadyExists { .. } => ErrorKind::AlreadyExists,
        Error::PermissionDenied { .. } | Error::Unauthenticated { .. } => {
            ErrorKind::PermissionDenied
        }
        Error::NotImplemented { .. } | Error::NotSupported { .. } => ErrorKind::Unsupported,
        _ if has_status(401) || has_status(403) => ErrorKind::PermissionDenied,
        _ if text.contains("<Code>ExpiredToken") => ErrorKind::PermissionDenied,
        _ if has_status(404) => ErrorKind::NotADirectory,
        _ => ErrorKind::Other,
    };
    // Only the innermost cause says why a connection has failed.
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |cause| {
        cause.source()
    });
    if let Some(cause) = causes.last().map(ToString::to_string)
        && !text.contains(&cause)
    {
        text += &format!(": {cause}");
    }
    io::Error::new(kind, without_answer_body(&text))
}

/// Keeps only the code and the message of a server's XML, since the rest may repeat the request with its token.
fn without_answer_body(text: &str) -> String {
    let Some(start) = text.find("<?xml").or(text.find("<Error")) else {
        return text.to_owned();
    };
    let (before, body) = text.split_at(start);
    let element = |name: &str| {
        let (_, rest) = body.split_once(&format!("<{name}>"))?;
        rest.split(['<', '\n']).next()
    };
    let parts: Vec<_> = ["Code", "Message"]
        .into_iter()
        .filter_map(element)
        .collect();
    format!("{before}{}", parts.join(": "))
}

impl ObjectsStore {
    fn wait<T>(&self, call: impl Future<Output = Result<T, Error>>) -> io::Result<T> {
        self.wait_longer(0, call)
    }

    fn wait_longer<T>(
        &self,
        seconds: u64,
        call: impl Future<Output = Result<T, Error>>,
    ) -> io::Result<T> {
        let limit = TIMEOUT + Duration::from_secs(seconds);
        let Ok(outcome) = RUNTIME.block_on(async { tokio::time::timeout(limit, call).await })
        else {
            let message = format!("no response within {} seconds", limit.as_secs());
            return Err(io::Error::new(ErrorKind::TimedOut, message));
        };
        let outcome = outcome.map_err(io_error);
        let Some(keys) = &self.profile_keys else {
            return outcome;
        };
        match outcome {
            Ok(_) => keys.0.note_accepted(),
            // An error of no particular kind is retried.
            Err(error) if is_rejected_key(&error) && keys.0.may_be_rotating() => {
                return Err(io::Error::other(error.to_string()));
            }
            Err(_) => {}
        }
        outcome
    }

    fn upload_parts(&self, file: &File, upload: &mut dyn MultipartUpload) -> io::Result<()> {
        loop {
            let mut part = Vec::with_capacity(PART_BYTES as usize);
            if file.take(PART_BYTES).read_to_end(&mut part)? == 0 {
                return self.wait(upload.complete()).map(drop);
            }
            let seconds = PART_BYTES / UPLOAD_BYTES_PER_SECOND;
            self.wait_longer(seconds, upload.put_part(PutPayload::from(part)))?;
        }
    }

    fn key(&self, name: &str) -> io::Result<Key> {
        Key::parse(format!("{}{name}", self.prefix))
            .map_err(|error| io::Error::new(ErrorKind::InvalidData, error))
    }

    fn put(&self, name: &str, content: Vec<u8>, mode: PutMode) -> io::Result<()> {
        let seconds = content.len() as u64 / UPLOAD_BYTES_PER_SECOND;
        self.wait_longer(
            seconds,
            self.client
                .put_opts(&self.key(name)?, content.into(), mode.into()),
        )?;
        Ok(())
    }

    fn len_of(&self, name: &str) -> io::Result<Option<u64>> {
        let found = if_found(self.wait(self.client.head(&self.key(name)?)))?;
        Ok(found.map(|object| object.size))
    }
}

impl Store for ObjectsStore {
    fn read(&self, name: &str) -> io::Result<Option<Vec<u8>>> {
        let key = self.key(name)?;
        let found = if_found(self.wait(async { self.client.get(&key).await?.bytes().await }))?;
        Ok(found.map(Vec::from))
    }

    fn read_range(&self, name: &str, range: Range<u64>) -> io::Result<Vec<u8>> {
        Ok(self
            .wait(self.client.get_range(&self.key(name)?, range))?
            .into())
    }

    fn create(&self, name: &str, content: &[u8]) -> io::Result<bool> {
        match self.put(name, content.to_vec(), PutMode::Create) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
            other => other.map(|()| true),
        }
    }

    fn replace(&self, name: &str, content: &[u8]) -> io::Result<()> {
        self.put(name, content.to_vec(), PutMode::Overwrite)
    }

    fn delete(&self, name: &str) -> io::Result<bool> {
        Ok(if_found(self.wait(self.client.delete(&self.key(name)?)))?.is_some())
    }

    fn list_after(&self, folder: &str, after: &str, count_max: usize) -> io::Result<Vec<Listed>> {
        let folder = self.key(folder)?;
        let mut objects = match after {
            "" => self.client.list(Some(&folder)),
            _ => self
                .client
                .list_with_offset(Some(&folder), &self.key(after)?),
        };
        let mut found = Vec::new();
        while found.len() < count_max
            && let Some(object) = self.wait(objects.try_next())?
        {
            let name = object.location.as_ref().strip_prefix(&self.prefix);
            found.push(Listed {
                name: name.unwrap_or_default().to_owned(),
                len: object.size,
                modified_at: object.last_modified.timestamp(),
            });
        }
        Ok(found)
    }

    fn take_file(&self, path: &Path, name: &str) -> io::Result<()> {
        let file = File::open(path)?;
        if file.metadata()?.len() <= PART_BYTES {
            self.put(name, std::fs::read(path)?, PutMode::Overwrite)?;
        } else {
            let mut upload = self.wait(self.client.put_multipart(&self.key(name)?))?;
            if let Err(error) = self.upload_parts(&file, &mut *upload) {
                // If this fails too, the bucket's lifecycle rule removes the parts.
                RUNTIME.spawn(async move { tokio::time::timeout(TIMEOUT, upload.abort()).await });
                return Err(error);
            }
        }
        std::fs::remove_file(path)
    }

    /// An object store has no rename. A copy appears whole, and making it twice does no harm.
    fn rename(&self, from: &str, to: &str) -> io::Result<bool> {
        let Some(len) = self.len_of(from)? else {
            return Ok(self.len_of(to)?.is_some());
        };
        let copied = self.wait_longer(
            len / COPY_BYTES_PER_SECOND,
            self.client.copy(&self.key(from)?, &self.key(to)?),
        );
        // A copy may fail after its server has answered, or because another node has finished first.
        if self.len_of(to)? != Some(len) {
            copied?;
            return Err(io::Error::other(format!(
                "the copy to {to} is not complete"
            )));
        }
        self.delete(from)?;
        Ok(true)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_does_not_repeat_the_request() {
        let answer = "403: <?xml version=\"1.0\"?>\n<Error><Code>SignatureDoesNotMatch</Code><Message>Check your key.</Message>\
                      <CanonicalRequest>x-amz-security-token:secret</CanonicalRequest></Error>";
        assert_eq!(
            without_answer_body(answer),
            "403: SignatureDoesNotMatch: Check your key."
        );
    }
}

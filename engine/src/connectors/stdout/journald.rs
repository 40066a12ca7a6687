//! Keeps a feed from committing the offsets of lines that went to systemd's journal.
//!
//! journald reads every line, but then drops those over its rate limit, splits long ones and deletes old ones.

use std::sync::LazyLock;

use crate::error::{Error, Result};

/// systemd puts the device and inode of the journal's socket in this variable. Child processes inherit it even if their
/// output goes elsewhere, so the numbers must be compared.
static IS_STDOUT: LazyLock<bool> = LazyLock::new(|| {
    let Ok(journal) = std::env::var("JOURNAL_STREAM") else {
        return false;
    };
    let stdout = rustix::fs::fstat(std::io::stdout());
    stdout.is_ok_and(|stdout| journal == format!("{}:{}", stdout.st_dev, stdout.st_ino))
});

pub fn refuse_as_stdout() -> Result<()> {
    if !*IS_STDOUT {
        return Ok(());
    }
    Err(Error::Config(
        "standard output is the systemd journal, which drops and splits lines, so events would be lost. \
         Set StandardOutput=append:FILE in the unit, or use another type of sink. \
         To accept the loss, set UnsetEnvironment=JOURNAL_STREAM"
            .into(),
    ))
}

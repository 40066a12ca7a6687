//! `geosluice import`

use std::path::PathBuf;

use super::Finish;
use crate::config::document::read_text;
use crate::error::{Doing, Error, Result};
use crate::import::geoevent;
use crate::observe::log;
use crate::support::durable;

#[derive(clap::Args)]
pub struct Args {
    #[arg(value_name = "EXPORT.xml")]
    export: PathBuf,
    /// The folder to write the files to
    #[arg(long, value_name = "DIR", default_value = ".")]
    out: PathBuf,
}

pub fn run(args: &Args) -> Result<Finish> {
    let imported = geoevent::import(&read_text(&args.export)?).or_config(args.export.display())?;
    let files: Vec<_> = imported
        .files
        .iter()
        .map(|(name, text)| (args.out.join(name), text.as_bytes()))
        .collect();
    if let Some((path, _)) = files
        .iter()
        .find(|(path, text)| std::fs::read(path).is_ok_and(|there| there != *text))
    {
        return Err(Error::Config(format!(
            "{} exists and differs; move it, or choose a folder with --out",
            path.display()
        )));
    }
    for (path, text) in files {
        durable::replace(&path, text).or_config(format_args!("cannot write {}", path.display()))?;
        log::info(format_args!("wrote {}", path.display()));
    }
    imported.notes.iter().for_each(log::warn);
    Ok(Finish::Clean)
}

//! `geosluice import` writes definition and feed files from a GeoEvent configuration export.
//!
//! It never overwrites a file with different content, and checks that before it writes any.

use std::path::PathBuf;

use super::Finish;
use crate::error::{Doing, Error, Result};
use crate::import::geoevent;
use crate::observe::log;
use crate::settings::read_text;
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
    for (name, text) in &imported.files {
        let path = args.out.join(name);
        if let Ok(existing) = std::fs::read(&path)
            && existing != text.as_bytes()
        {
            return Err(Error::Config(format!(
                "{} already exists with different content; move it, or choose another folder \
                 with --out",
                path.display()
            )));
        }
    }
    for (name, text) in &imported.files {
        let path = args.out.join(name);
        durable::replace(&path, text.as_bytes())
            .or_config(format_args!("cannot write {}", path.display()))?;
        log::info(format_args!("wrote {}", path.display()));
    }
    for note in &imported.notes {
        log::warn(note);
    }
    Ok(Finish::Clean)
}

//! Finds the feeds whose files have changed, and checks their new settings while the old ones still run.

use std::path::{Path, PathBuf};
use std::thread::JoinHandle;

use super::{check_apart, check_steps};
use crate::connectors::source::Feed;
use crate::error::Result;
use crate::observe::log;
use crate::plan::{Overrides, Plan};
use crate::support::stop::Stop;

/// What the log says before the reason of a failed reload.
pub const KEPT: &str = "reload failed, so the old settings stay in use";

/// The new plan of each feed that has changed, with the feed's index.
pub type Changes = Vec<(usize, Plan)>;

#[derive(Clone)]
pub struct Reloader {
    paths: Vec<PathBuf>,
    overrides: Overrides,
    /// The Kerberos library is set up once for the process, before it has threads.
    kerberos_login: Option<String>,
}

impl Reloader {
    pub fn new(paths: &[PathBuf], overrides: &Overrides, plans: &[Plan]) -> Result<Self> {
        let mut kerberos_login = None;
        for plan in plans {
            kerberos_login = kerberos_login.or(plan.kerberos_logins()?.pop());
        }
        Ok(Self {
            paths: paths.to_vec(),
            overrides: overrides.clone(),
            kerberos_login,
        })
    }

    /// The checks may wait for servers, so they get a thread, and the feeds stay supervised meanwhile.
    pub fn begin(&self, running: Vec<Plan>, stop: &Stop) -> JoinHandle<Result<Changes>> {
        let reloader = self.clone();
        let stop = stop.clone();
        std::thread::spawn(move || reloader.load_changes(&running, &stop))
    }

    /// One faulty file fails the whole reload, since edits to several files may only be right together.
    fn load_changes(&self, running: &[Plan], stop: &Stop) -> Result<Changes> {
        let mut changes = Vec::new();
        for (index, (path, plan)) in self.paths.iter().zip(running).enumerate() {
            // A restart would move its end, or lose what it has read from a pipe.
            if plan.source.is_bounded() {
                let name = &plan.context().name;
                log::info(format_args!(
                    "reload: {name} has an end, and runs to it with its first settings"
                ));
            } else if plan.have_files_changed() {
                changes.push((index, self.load(path)?));
            }
        }
        let mut all = Vec::from_iter(running);
        for (index, plan) in &changes {
            all[*index] = plan;
        }
        check_apart(&all)?;
        for (_, plan) in &changes {
            check_servers(plan, stop).map_err(|error| error.prefixed(&plan.context().name))?;
        }
        Ok(changes)
    }

    fn load(&self, path: &Path) -> Result<Plan> {
        let mut plan = Plan::load(Some(path), &self.overrides)?;
        plan.require_name()?;
        let is_other = |login: &String| Some(login) != self.kerberos_login.as_ref();
        if plan.kerberos_logins()?.iter().any(is_other) {
            let message = "a new Kerberos login or keytab needs a restart of the process";
            return Err(plan.context().file.error("", message));
        }
        plan.adopt_subject()?;
        check_steps(&plan)?;
        Ok(plan)
    }
}

/// Tries the connections and the sinks, and changes nothing. The offsets can be checked only once the old run has ended.
fn check_servers(plan: &Plan, stop: &Stop) -> Result<()> {
    plan.source.check_connection(plan)?;
    if plan.decoding.format().kind().is_from_registry() {
        plan.decoding.open_registry()?.ping()?;
    }
    plan.try_rejects()?;
    if !plan.decoding.has_definition() {
        return plan.prepare_inference();
    }
    for sink in plan.connect_sinks(stop)? {
        let checked = sink.destination.check();
        checked.map_err(|error| sink.label.blame(error))?;
    }
    Ok(())
}

//! Turns a feed file into a [`Plan`]: checked, typed, and with each connector's settings in that connector's struct.
//!
//! Only this module and the commands know that the file is TOML.
//!
//! | Module | Job |
//! |---|---|
//! | [`document`] | The file, its overrides, and errors that give a line |
//! | [`tables`], [`connectors`] | The keys that a feed file may have, and the connector for each `type` |
//! | [`compile`], [`step_types`], [`tracks`], [`sinks`], [`rejects`] | From those keys to the plan |
//! | [`definition`] | The definition's own file, which may be inferred |
//! | [`steps`], [`open`] | From the plan to one lane's pipeline |
//! | [`watched`] | Whether the files of a plan have changed since it was made |

mod compile;
mod connectors;
pub mod definition;
mod document;
mod open;
mod rejects;
mod sinks;
mod step_types;
mod steps;
mod tables;
mod tracks;
mod watched;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use self::document::Document;
pub use self::rejects::RejectsPlan;
pub use self::sinks::SinkPlan;
use crate::connectors::kafka::client::{self, ClientSettings};
use crate::connectors::source::SourceConnector;
use crate::decode::Decoding;
use crate::error::{Error, Result};
use crate::observe::metrics::{Metrics, Tables};
use crate::runtime::sink::SinkIndex;
use crate::settings::FeedContext;
use crate::steps::tracking::Tracking;

/// One feed.
#[derive(Clone)]
pub struct Plan {
    pub source: Arc<dyn SourceConnector>,
    /// Its `geometry.transform_to` and `keeps_empty` are derived from what the sinks need. What the feed file itself
    /// says is in `transform_to` below.
    pub decoding: Decoding,
    /// The spatial reference for each sink that states none.
    transform_to: Option<String>,
    steps: Vec<step_types::StepPlan>,
    /// The tables that the steps have loaded, for the metrics.
    tables: Tables,
    tracking: Tracking,
    select: Option<String>,
    /// There is at least one.
    pub sinks: Vec<SinkPlan>,
    pub rejects: RejectsPlan,
    /// Whether the first reject ends the feed.
    pub stops_at_reject: bool,
    /// Each lane's part of `--memory`, in bytes.
    pub lane_memory: usize,
    /// Where the definition comes from, if the feed file has no fields.
    definition: definition::DefinitionOrigin,
    /// Whether the file has a `[source]`. A replay needs none.
    has_source_table: bool,
    watched: watched::WatchedFiles,
}

/// What the command line says about every feed.
#[derive(Debug, Clone, Default, clap::Args)]
pub struct Overrides {
    /// Override a key of the feed file, such as source.consumers=2
    #[arg(long, global = true, value_name = "TABLE.KEY=VALUE")]
    pub set: Vec<String>,
    /// The folder for inferred definitions and rejects [default: the feed file's]
    #[arg(long, global = true, value_name = "DIR")]
    pub state_dir: Option<PathBuf>,
}

impl Plan {
    /// With no `path`, the feed has only the overrides.
    pub fn load(path: Option<&Path>, overrides: &Overrides) -> Result<Self> {
        Self::new(Document::read_or_empty(path)?, overrides)
    }

    pub fn new(document: Document, overrides: &Overrides) -> Result<Self> {
        let mut plan = Self::without_saved_definition(document, overrides)?;
        plan.load_definition()?;
        // The feed itself writes to this file.
        if let RejectsPlan::File(path) = &plan.rejects {
            plan.watched.forget(path);
        }
        Ok(plan)
    }

    pub fn without_saved_definition(mut document: Document, overrides: &Overrides) -> Result<Self> {
        document.set_all(&overrides.set)?;
        compile::compile(Arc::new(document), overrides.state_dir.clone())
    }

    pub fn context(&self) -> &FeedContext {
        &self.decoding.context
    }

    /// Whether the feed file, or a file that it names, differs from what was read.
    pub fn have_files_changed(&self) -> bool {
        self.watched.have_changed()
    }

    /// A digest of the login of each Kafka client that uses Kerberos. It also finds the faults in their settings.
    pub fn kerberos_logins(&self) -> Result<Vec<String>> {
        let clients = self.kafka_clients()?;
        let tickets = clients.iter().flat_map(|client| &client.security.ticket);
        Ok(tickets.map(|ticket| ticket.digest()).collect())
    }

    /// Fails unless the feed has a name that can go into file names and into the name of a consumer group.
    pub fn require_name(&self) -> Result<()> {
        let name = &self.context().name;
        if name.is_empty()
            || name.contains(char::is_control)
            || self.context().file_stem().len() > 200
        {
            let message = "give the feed a name of one line and at most 200 bytes, such as name = \"vehicles\"";
            return Err(self.context().file.error("name", message));
        }
        Ok(())
    }

    /// The sink that a command's `--sink` names.
    pub fn find_sink(&self, name: &str) -> Result<SinkIndex> {
        let names: Vec<_> = self
            .sinks
            .iter()
            .map(|sink| sink.label.name.as_str())
            .collect();
        names.iter().position(|own| *own == name).ok_or_else(|| {
            Error::Config(format!(
                "--sink: the feed has no sink `{name}`; it has {}",
                names.join(", ")
            ))
        })
    }

    pub fn new_metrics(&self) -> Arc<Metrics> {
        let labels = self.sinks.iter().map(|sink| sink.label.clone());
        let mut metrics = Metrics::new(&self.context().name, labels);
        metrics.tables = self.tables.clone();
        metrics.tracks = self.tracking.counts.clone();
        Arc::new(metrics)
    }

    /// The settings of every Kafka client that the feed will make.
    fn kafka_clients(&self) -> Result<Vec<ClientSettings>> {
        let context = self.context();
        let mut clients = Vec::new();
        if self.has_source_table && context.source.is_kafka {
            clients.push(ClientSettings::for_source(context)?);
        }
        for connection in self.sinks.iter().filter_map(SinkPlan::kafka_connection) {
            clients.push(ClientSettings::for_output(context, &connection, None)?);
        }
        if let Some((_, client)) = self.rejects_topic()? {
            clients.push(client);
        }
        Ok(clients)
    }
}

/// Finds the faults in the feeds' Kafka settings, and readies Kerberos. Call it before the process has a second thread.
pub fn prepare_logins(plans: &[Plan]) -> Result<()> {
    let mut clients = Vec::new();
    for plan in plans {
        for settings in plan.kafka_clients()? {
            clients.push((settings, plan.context().file.clone()));
        }
    }
    client::prepare_logins(&clients)
}

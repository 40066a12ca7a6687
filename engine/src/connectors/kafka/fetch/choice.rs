//! Chooses a feed's fetcher, and makes one for each lane.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rdkafka::ClientConfig;
use serde::Deserialize;

use super::Fetcher;
use super::direct::{DirectFetcher, DirectSettings, Fallback};
use super::queued::QueuedFetcher;
use crate::connectors::kafka::client::{ClientSettings, KafkaConsumer};
use crate::connectors::kafka::wire::WireSettings;
use crate::error::Result;
use crate::observe::log;
use crate::settings::FeedContext;
use crate::support::wake::Doorbell;

/// The key `source.fetcher`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FetcherSetting {
    /// Direct, unless the settings, the brokers or the records need librdkafka.
    #[default]
    Auto,
    Direct,
    Librdkafka,
}

/// Clones share the choice, so what one lane finds out holds for all after a restart.
#[derive(Clone)]
pub struct FetcherChoice {
    feed_name: String,
    settings: ClientSettings,
    topics: Vec<String>,
    needs_librdkafka: Arc<AtomicBool>,
    may_fall_back: bool,
}

impl FetcherChoice {
    pub fn new(
        setting: FetcherSetting,
        feed: &FeedContext,
        settings: &ClientSettings,
    ) -> Result<Self> {
        let obstacle = find_obstacle(settings);
        match (setting, &obstacle) {
            (FetcherSetting::Direct, Some(obstacle)) => {
                let message = format!(
                    "the direct fetcher does not support {obstacle}; remove this key to use librdkafka"
                );
                return Err(feed.file.error("source.fetcher", message));
            }
            (FetcherSetting::Auto, Some(obstacle)) => log::info_once(format!(
                "{}: fetching with librdkafka, because the direct fetcher does not support {obstacle}",
                feed.name
            )),
            _ => {}
        }
        let needs_librdkafka = setting == FetcherSetting::Librdkafka || obstacle.is_some();
        Ok(Self {
            feed_name: feed.name.clone(),
            settings: settings.clone(),
            topics: feed.source.topics.clone(),
            needs_librdkafka: Arc::new(needs_librdkafka.into()),
            may_fall_back: setting == FetcherSetting::Auto,
        })
    }

    pub fn feed_name(&self) -> &str {
        &self.feed_name
    }

    pub fn is_direct(&self) -> bool {
        !self.needs_librdkafka.load(Ordering::Relaxed)
    }

    /// `client` was made from `config`. What is fetched ahead fits in a part of `memory`, and rings `doorbell`.
    pub fn open<'c>(
        &self,
        client: &'c KafkaConsumer,
        config: &ClientConfig,
        memory: usize,
        doorbell: &Arc<Doorbell>,
    ) -> Result<Box<dyn Fetcher + 'c>> {
        if !self.is_direct() {
            return Ok(Box::new(QueuedFetcher::new(client, doorbell)));
        }
        let settings = DirectSettings::new(&self.settings, config, &self.topics, memory)?;
        let mut fallback = Fallback::Forbidden;
        if self.may_fall_back {
            fallback = Fallback::Allowed(Arc::clone(&self.needs_librdkafka));
        }
        Ok(Box::new(DirectFetcher::new(
            client, settings, fallback, doorbell,
        )))
    }
}

/// A setting that the direct fetcher cannot honour.
fn find_obstacle(settings: &ClientSettings) -> Option<String> {
    // The direct fetcher reads only from leaders, and a rack asks for the nearest replica.
    if settings.get("client.rack").is_some() {
        return Some("client.rack".into());
    }
    WireSettings::find_unsupported(settings)
}

//! A consumer's properties as librdkafka has understood them, with its defaults for those that are not set.

use std::time::Duration;

use rdkafka::ClientConfig;
use rdkafka::config::NativeClientConfig;

use super::handle::creation_error;
use crate::error::Result;

pub struct ConsumerProperties(NativeClientConfig);

impl ConsumerProperties {
    pub fn of(config: &ClientConfig) -> Result<Self> {
        let native = config.create_native_config().map_err(creation_error)?;
        Ok(Self(native))
    }

    /// `name` must have a value or a default.
    pub fn text(&self, name: &str) -> String {
        self.0.get(name).expect("librdkafka has this property")
    }

    pub fn number(&self, name: &str) -> usize {
        let text = self.text(name);
        text.parse().expect("librdkafka has checked its range")
    }

    pub fn millis(&self, name: &str) -> Duration {
        Duration::from_millis(self.number(name) as u64)
    }
}

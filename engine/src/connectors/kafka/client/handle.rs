//! Owns a librdkafka client in such a way that one which hangs can be abandoned.
//!
//! A call that may block runs on another thread, under a deadline, and so does closing the client.
//! That thread keeps the client alive for as long as it needs it.

use std::fmt::Display;
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use rdkafka::config::FromClientConfigAndContext;
use rdkafka::error::KafkaError;
use rdkafka::{ClientConfig, ClientContext};

use super::ClientSettings;
use super::credentials::KafkaClient;
use super::login::Subscription;
use crate::error::{Error, Result};
use crate::support::{cores, deadline};

const DROP_TIMEOUT: Duration = Duration::from_secs(1);

/// Dereferences to the client.
pub struct ClientHandle<T: KafkaClient> {
    /// It is `None` only while the handle is dropped.
    client: Option<Arc<T>>,
    subscription: Option<Subscription>,
}

impl<T: KafkaClient> ClientHandle<T> {
    /// `config` is one that `settings` has made.
    pub fn new<C: ClientContext>(
        settings: &ClientSettings,
        config: &ClientConfig,
        context: C,
    ) -> Result<Self>
    where
        T: FromClientConfigAndContext<C>,
    {
        // librdkafka's threads inherit the CPU affinity of this one, which may be a single core.
        let client: T =
            cores::unpinned(|| config.create_with_context(context)).map_err(creation_error)?;
        let client = Arc::new(client);
        let login = settings.login.as_ref();
        Ok(Self {
            subscription: login.map(|login| login.subscribe(client.clone())),
            client: Some(client),
        })
    }

    /// Runs a call that may never return, and waits up to `limit` for it. After an error, drop the
    /// handle.
    pub fn call<R: Send + 'static>(
        &self,
        limit: Duration,
        doing: impl Display,
        call: impl FnOnce(&T) -> Result<R> + Send + 'static,
    ) -> Result<R> {
        let client = Arc::clone(self.client());
        deadline::within(limit, doing, move || call(&client))
    }

    fn client(&self) -> &Arc<T> {
        self.client.as_ref().expect("it is there until the drop")
    }
}

impl<T: KafkaClient> Deref for ClientHandle<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.client()
    }
}

impl<T: KafkaClient> Drop for ClientHandle<T> {
    /// Closing a client waits for its brokers. If they are down, it goes on in the background.
    fn drop(&mut self) {
        // The subscription shares the client, and must not be the one to close it.
        self.subscription = None;
        let client = self.client.take();
        let _ = deadline::within(DROP_TIMEOUT, "closing", move || {
            drop(client);
            Ok(())
        });
    }
}

/// librdkafka's own text for a refused property would show its value, which may be a secret.
pub(super) fn creation_error(error: KafkaError) -> Error {
    Error::Config(match error {
        KafkaError::ClientConfig(_, _, name, _) => {
            format!("invalid value for the Kafka property {name}")
        }
        other => format!("cannot create a Kafka client: {other}"),
    })
}

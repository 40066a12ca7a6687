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

use crate::error::{Error, Result};
use crate::support::{cores, deadline};

const DROP_TIMEOUT: Duration = Duration::from_secs(1);

/// Dereferences to the client. The option is `None` only while the handle is dropped.
pub struct ClientHandle<T: Send + Sync + 'static>(Option<Arc<T>>);

impl<T: Send + Sync + 'static> ClientHandle<T> {
    pub fn new<C: ClientContext>(config: &ClientConfig, context: C) -> Result<Self>
    where
        T: FromClientConfigAndContext<C>,
    {
        // librdkafka's threads inherit the CPU affinity of this one, which may be a single core.
        let client =
            cores::unpinned(|| config.create_with_context(context)).map_err(creation_error)?;
        Ok(Self(Some(Arc::new(client))))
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
        self.0.as_ref().expect("it is there until the drop")
    }
}

impl<T: Send + Sync + 'static> Deref for ClientHandle<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.client()
    }
}

impl<T: Send + Sync + 'static> Drop for ClientHandle<T> {
    /// Closing a client waits for its brokers. If they are down, it goes on in the background.
    fn drop(&mut self) {
        let client = self.0.take();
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
            format!("the Kafka client refuses the value of {name}")
        }
        other => format!("cannot make a Kafka client: {other}"),
    })
}

//! Owns a librdkafka client, so that one that hangs can be abandoned.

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

/// The client is taken out only as the handle is dropped.
pub struct Handle<T: Send + Sync + 'static>(Option<Arc<T>>);

impl<T: Send + Sync + 'static> Handle<T> {
    pub fn new<C: ClientContext>(config: &ClientConfig, context: C) -> Result<Self>
    where
        T: FromClientConfigAndContext<C>,
    {
        // The client's threads would inherit a lane's one core.
        let client = cores::unpinned(|| config.create_with_context(context)).map_err(refusal)?;
        Ok(Self(Some(Arc::new(client))))
    }

    /// For a call that may never return. After an error, drop the handle.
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

impl<T: Send + Sync + 'static> Deref for Handle<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.client()
    }
}

impl<T: Send + Sync + 'static> Drop for Handle<T> {
    /// Closing a client waits for its brokers. If they are down, it goes on in the background.
    fn drop(&mut self) {
        let client = self.0.take();
        let _ = deadline::within(DROP_TIMEOUT, "closing", move || {
            drop(client);
            Ok(())
        });
    }
}

/// Why a client could not be made. The library's own text would show the value, which may be a secret.
fn refusal(error: KafkaError) -> Error {
    Error::Config(match error {
        KafkaError::ClientConfig(_, _, name, _) => {
            format!("the Kafka client refuses the value of {name}")
        }
        other => format!("cannot make a Kafka client: {other}"),
    })
}

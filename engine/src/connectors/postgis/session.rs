//! One connection to the database, with at most one open transaction.
//!
//! Everything that a transaction sets up ends with it, so a pooler such as PgBouncer may run each on another connection.

use std::time::Duration;

use postgres::Client;

use super::connect::Server;
use crate::error::{Error, Result};
use crate::support::{cores, deadline};

pub const CALL_TIMEOUT: Duration = Duration::from_secs(30);

/// A frozen writer loses its transaction, and with it its locks. One that waits for a lock gives up before our own
/// deadline, so that no abandoned connections queue up behind that lock.
const BEGIN: &str =
    "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '15s'; SET LOCAL lock_timeout = '20s'";

pub struct Session {
    server: Server,
    timeout: Duration,
    /// Any failure drops the connection, and with it the transaction. The next transaction opens a new one.
    client: Option<Client>,
    is_in_transaction: bool,
}

impl Session {
    /// It connects on first use. `timeout` is for each call.
    pub fn new(server: &Server, timeout: Duration) -> Self {
        Self {
            server: server.clone(),
            timeout,
            client: None,
            is_in_transaction: false,
        }
    }

    pub fn is_in_transaction(&self) -> bool {
        self.is_in_transaction
    }

    /// Runs `work` in the open transaction, or in a new one, which stays open.
    pub fn call<T: Send + 'static>(
        &mut self,
        work: impl FnOnce(&mut Client) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let has_begun = std::mem::take(&mut self.is_in_transaction);
        let mut client = match self.client.take() {
            Some(client) => client,
            None => self.server.connect()?,
        };
        let (client, result) = deadline::within(self.timeout, "PostgreSQL", move || {
            if !has_begun {
                client.batch_execute(BEGIN)?;
            }
            let result = work(&mut client)?;
            Ok::<_, Error>((client, result))
        })?;
        self.client = Some(client);
        self.is_in_transaction = true;
        Ok(result)
    }

    /// Runs `work` as `call` does, and commits. After a failure, only what is stored tells whether it has committed.
    pub fn commit_after<T: Send + 'static>(
        &mut self,
        work: impl FnOnce(&mut Client) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let result = self.call(|client| {
            let result = work(client)?;
            client.batch_execute("COMMIT")?;
            Ok(result)
        })?;
        self.is_in_transaction = false;
        Ok(result)
    }

    /// Ends an open transaction by closing its connection. That may wait for the server, so another thread does it.
    pub fn roll_back(&mut self) {
        if std::mem::take(&mut self.is_in_transaction) {
            let client = self.client.take();
            cores::spawn("call".into(), None, move || drop(client));
        }
    }
}

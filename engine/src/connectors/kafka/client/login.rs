//! Keeps the SASL credentials of all clients with the same settings up to date: a rotated password, or an OAuth token.
//!
//! librdkafka asks for a token, and reports a failed login, only while a client is polled, and most are not for long
//! stretches. So a thread of its own renews the credentials and hands them to every client. librdkafka uses them for
//! its next connection, and to re-authenticate an open one (KIP-368).

use std::sync::{Arc, LazyLock, Mutex, Once, Weak};
use std::time::Duration;

use super::credentials::{Credentials, KafkaClient};
use super::native;
use crate::error::Result;
use crate::oauth::OAuth;
use crate::observe::log::Throttle;
use crate::settings::Rotating;
use crate::support::cores;

const RENEWAL_INTERVAL: Duration = Duration::from_millis(500);

/// The login as the settings state it.
#[derive(Clone)]
pub enum LoginSettings {
    Password { username: String, password: String },
    OAuth(Box<OAuth>),
}

pub struct Login {
    feed_name: String,
    settings: Rotating<LoginSettings>,
    state: Mutex<State>,
    renewal: Once,
}

#[derive(Default)]
struct State {
    /// There are none until the first renewal has succeeded.
    credentials: Option<Credentials>,
    clients: Vec<Arc<dyn KafkaClient>>,
}

/// A client receives new credentials until this is dropped.
pub struct Subscription {
    login: Arc<Login>,
    client: Arc<dyn KafkaClient>,
}

impl Login {
    pub fn new(feed_name: &str, settings: Rotating<LoginSettings>) -> Arc<Self> {
        Arc::new(Self {
            feed_name: feed_name.to_owned(),
            settings,
            state: Mutex::default(),
            renewal: Once::new(),
        })
    }

    /// The latest credentials. Only a call before there are any may wait for the token endpoint, or fail.
    pub fn credentials(self: &Arc<Self>) -> Result<Credentials> {
        let known = self.state.lock().unwrap().credentials.clone();
        let credentials = match known {
            Some(credentials) => credentials,
            None => self.renew()?,
        };
        self.start_renewal();
        Ok(credentials)
    }

    /// Has a token replaced early, since a broker has not accepted it.
    fn note_rejected(&self) {
        if let Some(Credentials::Token { token, .. }) = &self.state.lock().unwrap().credentials {
            token.note_rejected();
        }
    }

    /// It does not wait for a token. A client that has none connects once it gets one.
    pub(super) fn subscribe(self: &Arc<Self>, client: Arc<dyn KafkaClient>) -> Subscription {
        let mut state = self.state.lock().unwrap();
        if let Some(credentials) = &state.credentials {
            native::set_credentials(&*client, credentials);
        }
        state.clients.push(Arc::clone(&client));
        drop(state);
        self.start_renewal();
        Subscription {
            login: Arc::clone(self),
            client,
        }
    }

    fn renew(&self) -> Result<Credentials> {
        let credentials = match self.settings.current() {
            LoginSettings::Password { username, password } => {
                Credentials::Password { username, password }
            }
            LoginSettings::OAuth(oauth) => Credentials::Token {
                token: oauth.token()?,
                extensions: oauth.extensions,
            },
        };
        let mut state = self.state.lock().unwrap();
        if state.credentials.as_ref() != Some(&credentials) {
            for client in &state.clients {
                native::set_credentials(&**client, &credentials);
            }
            state.credentials = Some(credentials.clone());
        }
        Ok(credentials)
    }

    /// The thread starts with the first client, since Kerberos must be set up while the process has only one.
    fn start_renewal(self: &Arc<Self>) {
        self.renewal.call_once(|| {
            let login = Arc::downgrade(self);
            cores::unpinned(|| cores::spawn("login".into(), None, move || keep_renewing(&login)));
        });
    }

    fn has_rejected_client(&self) -> bool {
        let mut is_rejected = false;
        for client in &self.state.lock().unwrap().clients {
            is_rejected |= client.take_failed_login();
        }
        is_rejected
    }
}

/// Ends once the settings and their clients are gone.
fn keep_renewing(login: &Weak<Login>) {
    // A feed's source, sinks and rejects each have a login, and would each report the same fault.
    static WARNINGS: LazyLock<Throttle<String>> = LazyLock::new(Throttle::default);
    while let Some(login) = login.upgrade() {
        if login.has_rejected_client() {
            login.note_rejected();
        }
        if let Err(error) = login.renew() {
            let message = format!("{}: {error}; retrying", login.feed_name);
            WARNINGS.warn(message.clone(), message);
        }
        drop(login);
        std::thread::sleep(RENEWAL_INTERVAL);
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let mut state = self.login.state.lock().unwrap();
        state
            .clients
            .retain(|client| !Arc::ptr_eq(client, &self.client));
    }
}

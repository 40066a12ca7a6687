//! A connection to one broker, in Kafka's own protocol, for the direct fetcher.
//!
//! Opening one blocks, so it is done on a thread of its own. After that, nothing waits.

mod connection;
mod login;
mod scram;
mod settings;
mod stream;

pub use self::connection::{Connection, OpenError, Response};
pub use self::login::open;
pub use self::settings::WireSettings;

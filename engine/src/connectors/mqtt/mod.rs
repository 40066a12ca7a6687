//! The MQTT 3.1.1 source.
//!
//! A thread of its own talks to the broker, so that nothing a sink does can end the connection. It
//! puts messages into an [`Inbox`], where they stay until the feed has committed them. Only then
//! are they acknowledged.

mod client;
mod connection;
mod filter;
mod inbox;
mod record;
mod session;
mod settings;
mod socket;
mod strays;

use std::time::Duration;

pub use self::client::{accept_loss, start};
pub use self::inbox::Inbox;
pub use self::settings::Settings;
use crate::config::Feed;
use crate::error::Result;
use crate::runtime::parcel::Parcel;

/// How long a sample goes on after its first message.
const SAMPLE_TIME: Duration = Duration::from_secs(2);

/// Takes what comes within `patience`, and for a short time after the first message.
pub fn sample(inbox: &Inbox, patience: Duration) -> Parcel {
    let mut parcel = Parcel::default();
    inbox.fill(&mut parcel, patience);
    while !parcel.values.is_empty() && !parcel.is_full() && inbox.outcome().is_none() {
        let Some(left) = SAMPLE_TIME.checked_sub(parcel.read_at.elapsed()) else {
            break;
        };
        inbox.fill(&mut parcel, left);
    }
    parcel
}

/// Samples in a temporary session, which takes nothing from the feed's and leaves nothing behind.
pub fn peek(feed: &Feed, patience: Duration) -> Result<Parcel> {
    let inbox = client::start_temporary(Settings::new(feed)?)?;
    inbox.await_subscription();
    let parcel = sample(&inbox, patience);
    inbox.close()?;
    Ok(parcel)
}

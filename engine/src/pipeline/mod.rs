//! Joins sources to sinks.

mod cores;
mod delivery;
mod files;
mod kafka_feed;
mod reader;
mod worker;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

pub use self::cores::Cores;
pub use self::delivery::Delivery;
pub use self::files::deliver_file;
pub use self::kafka_feed::KafkaFeed;

/// Tells every feed of the process to drain.
#[derive(Debug, Clone, Default)]
pub struct Stop(pub Arc<AtomicBool>);

impl Stop {
    pub fn request(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub fn is_requested(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

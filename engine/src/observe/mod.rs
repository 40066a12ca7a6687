//! What an operator sees of a feed: the log, metrics, health and the status page.

pub mod drawing;
pub mod http;
pub mod log;
pub mod metrics;

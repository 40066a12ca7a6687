//! Plumbing that knows nothing of feeds: threads, deadlines, retries, durable files and text.

pub mod cores;
pub mod deadline;
pub mod durable;
pub mod huge_pages;
pub mod prefetch;
pub mod retry;
pub mod stop;
pub mod text;
pub mod wake;

//! The direct fetcher: its batches, its agreement with librdkafka, and brokers that misbehave.

mod agreement;
mod batch_writer;
mod batches;
mod faults;
mod limits;
mod proxy;

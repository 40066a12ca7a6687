//! Moves records from a source, through steps, to sinks, and decides when each of them commits.
//!
//! | Module | Holds |
//! |---|---|
//! | [`source`], [`step`], [`sink`], [`rejects`], [`observer`] | The traits that the rest of the program implements |
//! | [`parcel`], [`envelope`], [`events`], [`alerts`] | The data on its way |
//! | [`position`], [`passes`], [`progress`] | How far each sink has come |
//! | [`ledger`] | When to read, commit and give partitions up |
//! | [`state`] | How steps keep their state through crashes and rebalances |
//! | [`pipeline`] | What happens to one batch |
//! | [`lane`] | The two threads that run all of it |
//!
//! Nothing here names a broker, a database or the feed file, so the seeded simulation runs this very code.
//!
//! # Glossary
//!
//! What flows:
//!
//! - A **feed** is one source with its decoder, steps and sinks, as one *feed file* describes them.
//! - A **message** is what the source hands over, such as one Kafka message. It holds any number of **records**, such
//!   as lines of CSV. Its **envelope** is all but its value: topic, partition, offset, time, key and headers.
//! - An **event** is a decoded record: a row whose columns the feed's **definition**, or schema, gives.
//! - An **alert** is a row that a step raises beside the events, such as a vessel's entering a harbour.
//! - A **reject** is a dead letter: a record that could not be decoded, or that a step or a sink has **refused**.
//! - A **replay** sends stored rejects through the feed again. Its **journal** lists those that a sink needs no more.
//! - A **route** is a sink that passes whole messages on, so that they need not be decoded.
//!
//! What moves it:
//!
//! - A **lane** is two threads that serve some of a feed's partitions. Its **reader** fetches, and its **worker**
//!   decodes and writes. The **emitter** is the part of a source that runs on the worker's thread.
//! - A **parcel** is a reusable batch of undecoded messages, which the reader hands to the worker.
//! - The **ledger** is the state machine that tells a lane when to read, commit and give partitions up.
//!
//! How far it has come:
//!
//! - A **position** is the next offset that one sink needs in a partition, with what tells whether the log is still
//!   the same. It is **saved** once a restart would find it.
//! - A **claim** readies the sinks and finds their positions, after an assignment or a failure.
//! - A **checkpoint** is one sink's commit of all that it was given, together with its new positions.
//! - To **acknowledge** is to have the source save what the sinks have committed, as Kafka does in a consumer group.
//! - To **drain** is to stop reading and commit what was read.
//! - An **epoch** lasts until a lane drops its uncommitted work. Its number marks queued orders and replies as stale,
//!   and is never stored. Kafka's *leader epoch* is unrelated.
//! - A **pass** is a random id for such a stretch of reading. It is stored in rejects and positions, so that a replay
//!   can tell whether a rejected record has been read again since.

pub mod alerts;
pub mod envelope;
pub mod events;
pub mod lane;
pub mod ledger;
pub mod observer;
pub mod parcel;
pub mod passes;
pub mod pipeline;
pub mod position;
pub mod progress;
pub mod rejects;
pub mod sink;
pub mod source;
pub mod state;
pub mod step;

//! Keeps the [state logs](crate::runtime::state) of a Kafka feed in the compacted topic `<group>-state`.
//!
//! The log of a source partition is in the state topic's partition of the same number. Writers are fenced by the order
//! of messages there, with no transactions, so a killed node holds nobody up:
//!
//! 1. A new owner writes a *claim*, whose offset is its id. All its other messages have that id in their keys, so
//!    compaction never lets a former owner's message replace them.
//! 2. A sync succeeds only if no later claim has come before its last message. Where a writer's own offsets have no
//!    gap, it knows that without reading.
//! 3. The log is what the head of the latest claim says. So a new owner sees all that a former one was told is synced.
//! 4. Messages are deleted only after a sync has succeeded whose head does not need them.
//!
//! | Module | Job |
//! |---|---|
//! | `topic` | Names, makes and checks the topic |
//! | `message` | The stored form of the messages |
//! | `scan` | Reads a partition of the topic |
//! | `log` | One log, as its owner knows it |
//! | `store` | One lane's logs |

mod log;
mod message;
mod scan;
mod store;
mod topic;

pub use self::store::KafkaStateStore;
pub use self::topic::StateTopic;

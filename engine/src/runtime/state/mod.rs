//! Keeps the state of steps through crashes and rebalances.
//!
//! Such a step is a deterministic function of a partition's records and of its **inputs**: whatever else it depends
//! on, such as a set of fences or a **tick** of the wall clock. Each input takes effect before the record at some
//! offset. A partition's **state log** holds those inputs, and **snapshots** of the steps.
//!
//! ```text
//! offsets ──────●────────────────┬───────────────┬─────────────┬──────────▶
//!           snapshot        lowest sink     highest sink    horizon
//!               └─── read again, with the logged inputs ───────┘ new inputs
//! ```
//!
//! # Invariants
//!
//! 1. Before any sink commits, the log has every input so far, and a **horizon** at the offset that has been read.
//! 2. New inputs take effect only from the horizon on. So whoever reads the records before it gets the same alerts,
//!    even beside a former owner that is still committing them.
//! 3. A new owner fences the log before it asks for the sinks' positions, and starts from a snapshot that is not past
//!    the lowest of them. Each sink skips what it has.
//! 4. A snapshot is dropped only once the source has saved positions that are past a later, full one.
//!
//! | Module | Job |
//! |---|---|
//! | `store`, `stateful` | What this asks of the place that holds the logs, and of a step |
//! | `history` | The inputs of one partition, and when each takes effect |
//! | `entry` | The stored form of a log |
//! | `writer`, `restore` | Add to a log, and load one |
//! | `start` | Decides which state a claimed partition starts with |
//! | `keeper` | Does all of that for a lane's partitions |

mod entry;
mod history;
mod keeper;
mod restore;
mod start;
mod stateful;
mod store;
mod writer;

pub use self::entry::{DAMAGED, sequence_of};
pub use self::keeper::{Keeper, SnapshotHints, TickAlerts, WallClock};
pub use self::start::Scoping;
pub use self::stateful::{Scope, Stateful, StepTable};
pub use self::store::{LogUpdate, StateStore, StoredLog};

//! Names the ways in which Kafka can lose records or committed offsets, and describes each to the user.
//!
//! In every variant, `next` is the offset that the feed would have read next.

use crate::runtime::position::Partition;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Loss {
    /// The topic was deleted, and another was created with its name.
    Recreated,
    /// Retention has deleted the offsets from `next` up to `earliest`.
    Deleted { next: i64, earliest: i64 },
    /// A new leader lacked the offsets from `cut` on.
    Truncated { next: i64, cut: i64 },
    /// The log is shorter than the position, and no leader epoch says why.
    PastEnd { next: i64, end: i64 },
    /// The group's committed offsets have expired or were deleted.
    Forgotten,
}

impl Loss {
    /// Whether the feed can only go on at the start of the log.
    pub fn rewinds(self) -> bool {
        matches!(
            self,
            Self::Recreated | Self::Deleted { .. } | Self::PastEnd { .. }
        )
    }

    pub fn describe(self, partition: &Partition, group: &str) -> String {
        let topic = &partition.topic;
        match self {
            Self::Recreated => {
                format!(
                    "the topic `{topic}` was deleted and recreated, so any unread records of the old topic are lost"
                )
            }
            Self::Deleted { next, earliest } => {
                format!(
                    "{partition}: offsets {next} to {} were deleted before they were read",
                    earliest - 1
                )
            }
            Self::Truncated { next, cut } => format!(
                "{partition}: the log was truncated at offset {cut}, for example by an unclean leader \
                 election, while the feed was at offset {next}; offsets {cut} to {} no longer contain \
                 the records that the feed read",
                next - 1
            ),
            Self::PastEnd { next, end } => {
                format!(
                    "{partition}: the feed is at offset {next}, but the partition ends at {end}"
                )
            }
            Self::Forgotten => format!(
                "the offsets of the group `{group}` have expired or were deleted, so only the offsets \
                 that this node last saw are known; records delivered after those will be delivered \
                 again"
            ),
        }
    }
}

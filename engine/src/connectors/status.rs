//! What a source tells `geosluice status`. Finding it out changes nothing.

use serde::Serialize;

use crate::runtime::position::Positions;

/// How far a feed has come in its source.
#[derive(Default)]
pub struct SourceStatus {
    pub group: Option<GroupStatus>,
    /// One for each sink, or none if the source has no offsets.
    pub sinks: Vec<SinkProgress>,
}

#[derive(Serialize)]
pub struct GroupStatus {
    pub name: String,
    pub members: Vec<MemberStatus>,
}

#[derive(Serialize)]
pub struct MemberStatus {
    pub client_id: String,
    pub host: String,
    /// The topics in which it is assigned partitions.
    pub topics: Vec<String>,
}

/// How far one sink has come.
#[derive(Clone, Default)]
pub struct SinkProgress {
    pub partitions: Vec<PartitionProgress>,
    /// The positions that tell which of its rejects have been read again.
    pub positions: Positions,
    /// What would stop the feed at its next start.
    pub warnings: Vec<String>,
}

#[derive(Clone, Serialize)]
pub struct PartitionProgress {
    #[serde(flatten)]
    pub name: PartitionName,
    /// The committed offset, if there is one.
    pub offset: Option<i64>,
    pub end: Option<i64>,
    pub lag: Option<i64>,
}

#[derive(Clone, Serialize)]
#[serde(untagged)]
pub enum PartitionName {
    Topic { topic: String, partition: i32 },
    File { file: String },
}

//! Says how much of a file a sink has, whichever version of the stored formats its positions are in.

use crate::runtime::passes::Passes;
use crate::runtime::position::Partition;

/// How much of a file, as it is now, a sink has.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Delivered {
    /// This many of its records. The rest has never been looked at.
    Records(i64),
    /// All records within this many bytes from its start.
    Bytes(u64),
    /// The sink has had a file of this name, but this one does not start with that content.
    Changed,
}

impl Delivered {
    pub fn is_any(self) -> bool {
        !matches!(self, Self::Records(0) | Self::Changed)
    }
}

/// What a sink's positions say of a file.
pub struct FileHistory {
    pub delivered: Delivered,
    /// The passes that have read it.
    pub passes: Passes,
    /// Where it was, if it has been moved.
    pub former_name: Option<Partition>,
}

impl From<Delivered> for FileHistory {
    fn from(delivered: Delivered) -> Self {
        Self {
            delivered,
            passes: Passes::default(),
            former_name: None,
        }
    }
}

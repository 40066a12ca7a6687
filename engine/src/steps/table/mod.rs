//! Loads a table that a step consults, from a file or from a query, and keeps it fresh.
//!
//! A step opens a [`Draft`], which has the table's columns. It chooses those that it needs, and gives a function that
//! turns their rows into whatever it consults, such as an index. It gets a [`Live`] value, which all lanes share.
//!
//! | Module | Job |
//! |---|---|
//! | `file` | Reads a file that may be being written |
//! | `foreign` | Advice for the GIS formats that are not read |
//! | `source` | The settings that say where a table is |
//! | `reader` | From the bytes of either source to columns |
//! | `draft` | The first load |
//! | `live` | The later loads, and the swap |

mod draft;
mod file;
mod foreign;
mod live;
mod reader;
mod source;

pub use self::draft::Draft;
pub use self::live::{Live, Prepared};
pub use self::source::TableSettings;

/// The most that a table may take, as text and as columns. It keeps every offset within Arrow's 32 bits.
const BYTES_MAX: usize = 1 << 30;

pub fn too_large() -> String {
    "the table exceeds the limit of 1 GiB; remove some rows or columns".into()
}

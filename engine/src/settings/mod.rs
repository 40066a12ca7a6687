//! The kinds of values that connectors' settings are made of, and the means to say which setting is wrong.
//!
//! Each connector declares its own settings as a struct of these. The plan fills that from the feed file, so nothing
//! here depends on the file's syntax.

mod auth;
mod bound;
mod connection;
mod context;
pub mod foreign;
pub mod oauth_names;
mod output_format;
mod registry;
mod rotating;
mod secret;
mod section;
pub mod values;

pub use self::auth::Auth;
pub use self::bound::Bound;
pub use self::connection::{Connection, PropertyList};
pub use self::context::{FeedContext, SourceFacts};
pub use self::output_format::OutputFormat;
pub use self::registry::RegistrySettings;
pub use self::rotating::Rotating;
pub use self::secret::Secret;
pub use self::section::{Section, SettingsFile, read_text};
pub use self::values::{Period, Size, TimeSpan};

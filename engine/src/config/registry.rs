//! The `[registry]` table.

use serde::Deserialize;

use super::{Auth, Properties, Secret, values};

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Registry {
    /// One, or several with commas between them.
    #[serde(alias = "urls", deserialize_with = "values::secrets")]
    pub url: Vec<Secret>,
    pub properties: Properties,
    pub auth: Auth,
}

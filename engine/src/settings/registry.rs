//! A `registry` table: the address and login of a Schema Registry.

use serde::Deserialize;

use super::{Auth, PropertyList, Secret, secret};

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RegistrySettings {
    /// One, or several with commas between them.
    #[serde(alias = "urls", deserialize_with = "secret::secrets")]
    pub url: Vec<Secret>,
    pub properties: PropertyList,
    pub auth: Auth,
}

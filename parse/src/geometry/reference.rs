//! Spatial references.

use std::fmt;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Reference(u32);

impl Reference {
    pub const WGS84: Self = Self(4326);

    pub fn from_id(id: u32) -> Self {
        Self(id)
    }

    pub fn id(self) -> u32 {
        self.0
    }

    pub fn parse(text: &str) -> Result<Self, String> {
        let code = text.trim().to_ascii_uppercase();
        let code = code.strip_prefix("EPSG:").unwrap_or(&code).parse().ok().filter(|&code| code != 0);
        code.map(Self).ok_or_else(|| format!("`{text}` is no WKID, such as 4326 or EPSG:28992"))
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "EPSG:{}", self.0)
    }
}

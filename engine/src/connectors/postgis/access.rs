//! From the keys of a sink or a step to its connection string.

use super::conninfo::{Conninfo, EXAMPLE};
use super::{environment, parameters};
use crate::error::Result;
use crate::settings::{Auth, Secret, Section};

/// The keys by which a sink or a step reaches its database.
pub struct Access<'a> {
    pub url: Option<&'a Secret>,
    pub auth: &'a Auth,
    /// The table of the feed file that has these keys.
    pub section: &'a Section,
    pub feed_name: &'a str,
}

/// The `url`, completed by the service that it names.
pub fn read_conninfo(access: &Access) -> Result<Conninfo> {
    let refuse = |why: String| access.section.error("url", why);
    let Some(url) = access.url else {
        return Err(refuse(EXAMPLE.into()));
    };
    let url = url.reveal(access.section, "url")?;
    let mut info = Conninfo::parse(&url).map_err(refuse)?;
    if let Some(name) = info.get("service") {
        let service = environment::service(name, access.section).map_err(refuse)?;
        info.fill_from(service);
    }
    parameters::refuse_unsupported(&info).map_err(refuse)?;
    environment::warn_of_ignored_variables(&info, access.feed_name, &access.section.key("url"));
    Ok(info)
}

//! Checks the well-known text (WKT) of a spatial reference before the PROJ library sees it.
//!
//! Some nodes of a WKT make PROJ open a file, or run any operation that a *PROJ string* such as
//! `+proj=utm +zone=33` describes. In those nodes, only what is listed here passes: common
//! projections with plain parameters, and datum-shift grids that are named without a folder.

const FILE_ERROR: &str = "it refers to a file that is not a grid in one of PROJ's folders";
const PROJ_STRING_ERROR: &str =
    "it contains a PROJ string that goes beyond the common projections and their parameters";

/// The most grid files that one list may name.
const GRIDS_MAX: usize = 16;
const GRID_EXTENSIONS: [&str; 4] = ["gsb", "gtx", "tif", "tiff"];

/// The projections that are allowed. Some others open files, and `isea` can end the process.
const ALLOWED_PROJECTIONS: &str = "aea aeqd bonne cass cea eck4 eck6 eqc eqdc eqearth etmerc gall geos gnom igh krovak labrd \
    laea latlong lcc longlat merc mill moll natearth nzmg ob_tran omerc ortho poly robin sinu somerc stere sterea \
    tmerc utm vandg webmerc wintri";
/// The other parameters that a PROJ string may have.
const ALLOWED_KEYS: &str = "R R_A a alpha approx axis b czech datum ellps f gamma h k k_0 lat_0 lat_1 lat_2 lat_ts lon_0 \
    lon_1 lon_2 lon_wrap lonc no_defs no_uoff o_lat_p o_lon_p over pm rf south sweep to_meter towgs84 type units \
    vunits wktext x_0 y_0 zone";

/// Checks one node, `KEYWORD[values]`. The error says why the whole WKT is refused.
pub(super) fn screen_node(keyword: &str, values: &[&str]) -> Result<(), &'static str> {
    match (keyword, values) {
        ("EXTENSION", [kind, value, ..]) if kind.eq_ignore_ascii_case("PROJ4") => {
            screen_proj_string(value)
        }
        ("EXTENSION", [kind, value, ..]) if kind.eq_ignore_ascii_case("PROJ4_GRIDS") => {
            screen_grids(value)
        }
        ("PARAMETERFILE", [_, value, ..]) => screen_grids(value),
        ("PARAMETER", [_, value, ..]) if !value.parse().is_ok_and(f64::is_finite) => {
            Err("a parameter is not a number")
        }
        ("METHOD" | "PROJECTION" | "GEOIDMODEL", [name, ..]) if is_proj_method(name) => {
            Err(PROJ_STRING_ERROR)
        }
        // PROJ writes a PROJ string into a remark after these words, and reads it back from there.
        ("REMARK", [remark, ..]) => match remark.split_once("PROJ CRS string: ") {
            Some((_, proj_string)) => screen_proj_string(proj_string),
            None => Ok(()),
        },
        _ => Ok(()),
    }
}

/// Whether PROJ would read the rest of this method's name as a PROJ string.
fn is_proj_method(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    name.starts_with("PROJ ") || name.starts_with("PROJ-")
}

fn screen_proj_string(text: &str) -> Result<(), &'static str> {
    let is_in = |list: &str, word: &str| list.split(' ').any(|known| known == word);
    for argument in text.split_ascii_whitespace() {
        let argument = argument.strip_prefix('+').ok_or(PROJ_STRING_ERROR)?;
        match argument.split_once('=').unwrap_or((argument, "")) {
            ("nadgrids" | "geoidgrids", grids) => screen_grids(grids)?,
            ("proj" | "o_proj", name) if is_in(ALLOWED_PROJECTIONS, name) => {}
            (key, value) if is_in(ALLOWED_KEYS, key) && value.split(',').all(is_plain) => {}
            _ => return Err(PROJ_STRING_ERROR),
        }
    }
    Ok(())
}

/// Checks a list of grids, in which `@` marks one that may be missing.
fn screen_grids(list: &str) -> Result<(), &'static str> {
    let is_grid = |name: &str| match name.rsplit_once('.') {
        Some((_, extension)) => {
            let matches_extension = |known: &&str| known.eq_ignore_ascii_case(extension);
            is_plain(name) && GRID_EXTENSIONS.iter().any(matches_extension)
        }
        // This is PROJ's built-in grid that shifts nothing.
        None => name == "null",
    };
    let mut names = list
        .split(',')
        .map(|name| name.strip_prefix('@').unwrap_or(name));
    if list.split(',').count() > GRIDS_MAX || !names.all(is_grid) {
        return Err(FILE_ERROR);
    }
    Ok(())
}

/// Whether it can be neither a path nor more than one argument.
fn is_plain(value: &str) -> bool {
    value
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_grid_is_named_without_a_folder() {
        assert_eq!(screen_grids("@null,ntv2_0.gsb"), Ok(()));
        assert_eq!(screen_grids("grids/ntv2_0.gsb"), Err(FILE_ERROR));
        assert_eq!(screen_grids("notes.txt"), Err(FILE_ERROR));
    }
}

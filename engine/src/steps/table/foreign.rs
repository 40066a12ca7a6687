//! Recognises the GIS formats that a table of shapes cannot be read from, and says how to convert them.

use std::path::Path;

use crate::support::text::shell_word;

/// The first bytes of each format, and its name.
const FORMATS: [(&[u8], &str); 5] = [
    (b"\0\0\x27\x0A", "a shapefile"),
    (b"SQLite format 3\0", "a GeoPackage"),
    (ZIP, "a ZIP archive, such as a zipped shapefile"),
    (b"fgb\x03", "a FlatGeobuf file"),
    (b"PAR1\x15", "a Parquet file"),
];
const ZIP: &[u8] = b"PK\x03\x04";

/// Why the file cannot be read, if it is of such a format.
pub fn advice(path: &Path, bytes: &[u8]) -> Option<String> {
    // A workbook is a ZIP archive too.
    if extension(path).is_some_and(|extension| extension == "xlsx") {
        return Some("it is an Excel workbook; save it as CSV, with the shapes as WKT".into());
    }
    let name = format_name(path, bytes)?;
    let mut input = path.display().to_string();
    if bytes.starts_with(ZIP) {
        input.insert_str(0, "/vsizip/");
    }
    let mut output = path.with_extension("geojson");
    if output == path {
        output.set_extension("json");
    }
    Some(format!(
        "it is {name}; convert it with GDAL, and name the result as `file`:\n    ogr2ogr -f GeoJSON -t_srs EPSG:4326 {} {}",
        shell_word(&output.display().to_string()),
        shell_word(&input)
    ))
}

fn extension(path: &Path) -> Option<String> {
    Some(path.extension()?.to_str()?.to_ascii_lowercase())
}

fn format_name(path: &Path, bytes: &[u8]) -> Option<&'static str> {
    if let Some((_, name)) = FORMATS.iter().find(|(start, _)| bytes.starts_with(start)) {
        return Some(name);
    }
    match extension(path)?.as_str() {
        "shp" | "dbf" => Some("a shapefile"),
        "gpkg" => Some("a GeoPackage"),
        "gdb" => Some("a file geodatabase"),
        "kml" => Some("a KML file"),
        _ => None,
    }
}

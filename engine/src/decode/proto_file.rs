//! Reads a Protobuf schema from files.

use std::path::Path;

use geosluice_parse::protobuf::ProtoFile;

use crate::error::{Doing, Result};
use crate::settings::read_text;

/// The value for `format.schema` of a descriptor set, or of a `.proto` file and those that it imports.
pub fn read_proto_file(path: &Path) -> Result<String> {
    let doing = format!("cannot read {}", path.display());
    let bytes = std::fs::read(path).or_config(&doing)?;
    if let Some(file) = ProtoFile::from_descriptor_set(&bytes) {
        return Ok(file.or_config(&doing)?.to_setting());
    }
    // An import's path starts at the root of a tree of schemas, which is at or above the file's folder.
    let absolute = std::path::absolute(path).or_config(&doing)?;
    let import = move |name: &str| {
        let mut folders = absolute.ancestors().skip(1);
        folders.find_map(|folder| read_text(&folder.join(name)).ok())
    };
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let file = ProtoFile::compile(&name, &read_text(path)?, import);
    Ok(file.or_config(&doing)?.to_setting())
}

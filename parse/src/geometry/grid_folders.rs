//! Lists the folders in which PROJ looks for the grid files of datum shifts.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;

/// PROJ's usual folders, in its order. As in its own programs, `PROJ_DATA` replaces the system's.
pub fn grid_folders() -> Vec<PathBuf> {
    let mut folders = Vec::new();
    if let Some(folder) = user_folder() {
        folders.push(folder);
    }
    match variable("PROJ_DATA").or_else(|| variable("PROJ_LIB")) {
        Some(list) => {
            folders.extend(env::split_paths(&list).filter(|path| !path.as_os_str().is_empty()));
        }
        None => folders.extend(["/usr/local/share/proj".into(), "/usr/share/proj".into()]),
    }
    folders
}

/// The folder in which `projsync` puts grids.
///
/// PROJ is not asked for it, since it may answer /tmp/proj, in which anybody can write.
fn user_folder() -> Option<PathBuf> {
    if let Some(folder) = variable("PROJ_USER_WRITABLE_DIRECTORY") {
        return Some(folder.into());
    }
    if let Some(data) = variable("XDG_DATA_HOME") {
        return Some(PathBuf::from(data).join("proj"));
    }
    Some(PathBuf::from(variable("HOME")?).join(".local/share/proj"))
}

/// An environment variable that is empty counts as unset.
fn variable(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}

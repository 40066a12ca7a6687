//! Where grid files are looked for.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;

/// PROJ's usual places, in its order. As in its own programs, `PROJ_DATA` replaces the system's folders.
pub fn grid_folders() -> Vec<PathBuf> {
    let mut folders = Vec::from_iter(user_folder());
    match variable("PROJ_DATA").or_else(|| variable("PROJ_LIB")) {
        Some(list) => {
            folders.extend(env::split_paths(&list).filter(|path| !path.as_os_str().is_empty()));
        }
        None => folders.extend(["/usr/local/share/proj".into(), "/usr/share/proj".into()]),
    }
    folders
}

/// Where `projsync` puts grids. PROJ's own answer can be /tmp/proj, in which anybody may write.
fn user_folder() -> Option<PathBuf> {
    if let Some(folder) = variable("PROJ_USER_WRITABLE_DIRECTORY") {
        return Some(folder.into());
    }
    if let Some(data) = variable("XDG_DATA_HOME") {
        return Some(PathBuf::from(data).join("proj"));
    }
    Some(PathBuf::from(variable("HOME")?).join(".local/share/proj"))
}

fn variable(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}

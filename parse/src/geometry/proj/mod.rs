//! Wraps the PROJ library in safe types.
//!
//! PROJ wants a context, and the objects made in it, to be used by one thread at a time. A
//! [`ProjObject`] therefore borrows the one context of [`database`], and a [`Pipeline`] owns a
//! context of its own. Every context reads the embedded database, logs nothing and has the network
//! turned off.
#![allow(unsafe_code)]

mod lookup;
mod object;
mod operation;
mod pipeline;

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::ptr::{self, NonNull};
use std::sync::{LazyLock, Mutex, MutexGuard, Once};

use proj_sys as sys;

pub(super) use self::object::{CrsKind, ProjObject};
pub use self::operation::Grid;
pub(super) use self::operation::OperationSearch;
pub(super) use self::pipeline::{Pipeline, PipelineError};

/// PROJ's name for the database that it carries. With no name, it prefers any proj.db that it
/// finds.
const EMBEDDED_DATABASE: &CStr = c"__embedded_proj_db__";

pub(super) struct ProjContext(NonNull<sys::PJ_CONTEXT>);

// SAFETY: a context is tied to no thread. It is not `Sync`, so it and its objects are used by one
// at a time.
unsafe impl Send for ProjContext {}

/// Locks the context for look-ups, whose caches all threads share. The first call sets PROJ up.
pub(super) fn database() -> MutexGuard<'static, ProjContext> {
    static CONTEXT: LazyLock<Mutex<ProjContext>> = LazyLock::new(|| Mutex::new(ProjContext::new()));
    CONTEXT.lock().unwrap()
}

impl ProjContext {
    fn new() -> Self {
        static CONFIGURED: Once = Once::new();
        CONFIGURED.call_once(configure_default_context);
        // SAFETY: it copies the default context, whose settings no longer change.
        let raw = unsafe { sys::proj_context_create() };
        Self(NonNull::new(raw).expect("memory for a context"))
    }

    fn raw(&self) -> *mut sys::PJ_CONTEXT {
        self.0.as_ptr()
    }
}

impl Drop for ProjContext {
    fn drop(&mut self) {
        // SAFETY: the context is ours, and its objects are gone, since they borrow it.
        unsafe { sys::proj_context_destroy(self.raw()) };
    }
}

/// Every context starts as a copy of the default one, including those that PROJ makes for itself.
fn configure_default_context() {
    extern "C" fn discard(_data: *mut c_void, _level: c_int, _message: *const c_char) {}

    let default = ptr::null_mut();
    // SAFETY: null names the default context, which nothing else uses yet. `discard` reads no
    // argument.
    unsafe {
        sys::proj_log_func(default, ptr::null_mut(), Some(discard));
        sys::proj_log_level(default, sys::PJ_LOG_LEVEL_PJ_LOG_NONE);
    }

    // The next call reads proj.ini, once. With no folder to search, it takes the embedded one.
    set_default_search_paths(vec!["/dev/null".into()]);
    // SAFETY: as above.
    unsafe { sys::proj_context_set_enable_network(default, 0) };
    set_default_search_paths(super::grid_folders::grid_folders());

    // PROJ attaches the databases that PROJ_AUX_DB names, unless it is given a list of others. An
    // empty one in memory serves for that. It slows look-ups, so it is added only when needed.
    let mut auxiliary_databases = [ptr::null(); 2];
    if std::env::var_os("PROJ_AUX_DB").is_some() {
        auxiliary_databases[0] = c":memory:".as_ptr();
    }
    // SAFETY: as above. The strings are static, and the list ends in null.
    let opened = unsafe {
        sys::proj_context_set_database_path(
            default,
            EMBEDDED_DATABASE.as_ptr(),
            auxiliary_databases.as_ptr(),
            ptr::null(),
        )
    };
    assert!(opened != 0, "PROJ is built with its database embedded");
}

fn set_default_search_paths(folders: Vec<PathBuf>) {
    let paths: Vec<CString> = folders
        .into_iter()
        .filter_map(|folder| CString::new(folder.into_os_string().into_vec()).ok())
        .collect();
    let pointers: Vec<_> = paths.iter().map(|path| path.as_ptr()).collect();
    let count = pointers.len() as c_int;
    // SAFETY: only the configuration calls this. There are `count` strings, which PROJ copies.
    unsafe { sys::proj_context_set_search_paths(ptr::null_mut(), count, pointers.as_ptr()) };
}

/// Copies a string of PROJ's. A null pointer gives the empty string.
///
/// # Safety
/// `text` is null, or a C string that lives through the call.
unsafe fn copy_string(text: *const c_char) -> String {
    if text.is_null() {
        return String::new();
    }
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(text) }
        .to_string_lossy()
        .into_owned()
}

//! Has PROJ make a reference system (a CRS) from a code, a name or a WKT.

use std::ffi::CString;
use std::ptr;

use proj_sys as sys;

use super::{ProjContext, ProjObject, copy_string};

impl ProjContext {
    pub fn crs(&self, authority: &str, code: u32) -> Option<ProjObject<'_>> {
        let authority = CString::new(authority).ok()?;
        let code = CString::new(code.to_string()).ok()?;
        // SAFETY: the context and the strings are live, and the result is ours.
        unsafe {
            self.adopt(sys::proj_create_from_database(
                self.raw(),
                authority.as_ptr(),
                code.as_ptr(),
                sys::PJ_CATEGORY_PJ_CATEGORY_CRS,
                0,
                ptr::null(),
            ))
        }
    }

    /// The systems that have this name or alias.
    pub fn crs_named(&self, name: &str) -> Vec<ProjObject<'_>> {
        self.search_names(name, false)
    }

    /// The systems whose name or alias contains this one, ignoring punctuation.
    pub fn crs_named_like(&self, name: &str) -> Vec<ProjObject<'_>> {
        self.search_names(name, true)
    }

    fn search_names(&self, name: &str, is_approximate: bool) -> Vec<ProjObject<'_>> {
        const MATCHES_MAX: usize = 20;
        let Ok(name) = CString::new(name) else {
            return Vec::new();
        };
        // SAFETY: the context and the name are live, there is one type, and the list is ours.
        unsafe {
            self.adopt_list(sys::proj_create_from_name(
                self.raw(),
                ptr::null(),
                name.as_ptr(),
                &sys::PJ_TYPE_PJ_TYPE_CRS,
                1,
                is_approximate.into(),
                MATCHES_MAX,
                ptr::null(),
            ))
        }
    }

    /// PROJ opens the files that a WKT names, so screen it first.
    pub fn read_wkt(&self, wkt: &str) -> Result<ProjObject<'_>, String> {
        let wkt = CString::new(wkt).map_err(|error| error.to_string())?;
        let mut errors = ptr::null_mut();
        // SAFETY: the context and the text are live, and the result is ours.
        let object = unsafe {
            self.adopt(sys::proj_create_from_wkt(
                self.raw(),
                wkt.as_ptr(),
                ptr::null(),
                ptr::null_mut(),
                &mut errors,
            ))
        };
        let mut reason = "its values are out of range".to_owned();
        if !errors.is_null() {
            // SAFETY: the list is ours, and ends in null, so it has a first entry.
            unsafe {
                reason = copy_string(*errors);
                sys::proj_string_list_destroy(errors);
            }
        }
        object.ok_or(reason)
    }
}

//! Makes every trusted certificate a trust anchor, as it is in Java.
//!
//! OpenSSL wants a chain to end in a self-signed certificate, unless the flag `PARTIAL_CHAIN` is
//! set. Neither `rdkafka` nor `native-tls` gives access to that flag. But every verification of a
//! server inherits OpenSSL's named parameters `ssl_server`, and a process may replace those.
//! Signatures, dates, purposes and host names are still checked.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_int, c_ulong, c_void};
use std::sync::OnceLock;

use openssl::x509::verify::X509VerifyFlags;

const SERVER_PARAMETERS_NAME: &CStr = c"ssl_server";

// The `openssl` crate links these, but does not wrap the table of named parameters.
unsafe extern "C" {
    fn X509_VERIFY_PARAM_new() -> *mut c_void;
    fn X509_VERIFY_PARAM_lookup(name: *const c_char) -> *const c_void;
    fn X509_VERIFY_PARAM_set1(to: *mut c_void, from: *const c_void) -> c_int;
    fn X509_VERIFY_PARAM_set1_name(parameters: *mut c_void, name: *const c_char) -> c_int;
    fn X509_VERIFY_PARAM_set_flags(parameters: *mut c_void, flags: c_ulong) -> c_int;
    fn X509_VERIFY_PARAM_add0_table(parameters: *mut c_void) -> c_int;
}

/// Call it before making a TLS client: OpenSSL's table has no lock, so no handshake may precede the
/// first call.
pub fn allow_partial_chains() -> Result<(), String> {
    static IS_ALLOWED: OnceLock<bool> = OnceLock::new();
    if *IS_ALLOWED.get_or_init(replace_server_parameters) {
        Ok(())
    } else {
        Err("OpenSSL rejected the settings for verifying certificates".into())
    }
}

/// Replaces OpenSSL's `ssl_server` parameters by a copy that has the flag. Returns whether it
/// worked.
fn replace_server_parameters() -> bool {
    openssl::init();
    let name = SERVER_PARAMETERS_NAME.as_ptr();
    let flags = X509VerifyFlags::PARTIAL_CHAIN.bits();
    // SAFETY: both pointers are checked for null, the name is copied, and the table takes ownership
    // of `replacement`. No other thread uses the table, as each waits in `allow_partial_chains`
    // before its first handshake. The last lookup sorts the table, so that later ones only read it.
    unsafe {
        let built_in = X509_VERIFY_PARAM_lookup(name);
        let replacement = X509_VERIFY_PARAM_new();
        !built_in.is_null()
            && !replacement.is_null()
            && X509_VERIFY_PARAM_set1(replacement, built_in) == 1
            && X509_VERIFY_PARAM_set1_name(replacement, name) == 1
            && X509_VERIFY_PARAM_set_flags(replacement, flags) == 1
            && X509_VERIFY_PARAM_add0_table(replacement) != 0
            && X509_VERIFY_PARAM_lookup(name) == replacement.cast_const()
    }
}

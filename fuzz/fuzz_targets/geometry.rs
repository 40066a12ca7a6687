//! One geometry in any notation, binary WKB too, kept and transformed.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    geosluice_parse::twin::assert_geometry_agreement(data);
});

//! The fast decoder must read any bytes as the twin does.
#![no_main]

use geosluice_parse::twin;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some((&[a, b, c, piece], text)) = data.split_first_chunk() else {
        return;
    };
    let messages: Vec<_> = text.split(|&byte| byte == b'~').collect();
    twin::assert_agreement(
        &twin::settings(u32::from_le_bytes([a, b, c, 0])),
        &messages,
        usize::from(piece) + 1,
    );
});

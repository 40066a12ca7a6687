//! The fast decoder must read any bytes as the twin does, wherever its window ends in them.
#![no_main]

use geosluice_fuzz::*;
use geosluice_parse::twin;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some((&[a, b, c, piece], text)) = data.split_first_chunk() else {
        return;
    };
    let settings = twin::settings(u32::from_le_bytes([a, b, c, 0]));
    let piece_bytes = usize::from(piece) + 1;
    let split = |text| <[u8]>::split(text, |&byte| byte == b'~').collect::<Vec<_>>();
    twin::assert_agreement(&settings, &split(text), piece_bytes);

    // Long inputs are slow, so only some get one.
    if c >= 0xC0 && text.len() >= 16 {
        let long = text.repeat(WINDOW_BYTES / text.len() + 2);
        twin::assert_agreement(&settings, &split(&long), WINDOW_BYTES + piece_bytes);
    }
});

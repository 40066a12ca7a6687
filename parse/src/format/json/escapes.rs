//! Replaces the escapes in a string whose syntax the scanner has checked.

/// Appends `text` to `output` with its escapes replaced. Returns `None` at half a surrogate pair.
pub(super) fn unescape(mut text: &[u8], output: &mut Vec<u8>) -> Option<()> {
    while let Some(backslash) = memchr::memchr(b'\\', text) {
        output.extend_from_slice(&text[..backslash]);
        text = &text[backslash..];
        let character = take_escape(&mut text)?;
        output.extend(character.encode_utf8(&mut [0; 4]).bytes());
    }
    output.extend_from_slice(text);
    Some(())
}

fn take_escape(text: &mut &[u8]) -> Option<char> {
    let character = match *text.get(1)? {
        b'u' => return take_unicode(text),
        b'b' => '\x08',
        b'f' => '\x0C',
        b'n' => '\n',
        b'r' => '\r',
        b't' => '\t',
        itself => itself.into(),
    };
    *text = &text[2..];
    Some(character)
}

/// Takes one `\u` escape, or the two of a surrogate pair.
fn take_unicode(text: &mut &[u8]) -> Option<char> {
    let first = take_code_unit(text)?;
    if let Some(character) = char::from_u32(first.into()) {
        return Some(character);
    }
    let second = take_code_unit(text)?;
    char::decode_utf16([first, second]).next()?.ok()
}

fn take_code_unit(text: &mut &[u8]) -> Option<u16> {
    let (digits, rest) = text.strip_prefix(b"\\u")?.split_first_chunk::<4>()?;
    let mut unit = 0;
    for &digit in digits {
        unit = unit << 4 | char::from(digit).to_digit(16)? as u16;
    }
    *text = rest;
    Some(unit)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_read_as_serde_reads_them() {
        let pieces = r#"a é u d83d \" \\ \/ \b \f \n \r \t \u0000 \u00e9 \uFFFF \ud7ff \ue000 \ud83d \uDE00 \ud800 \udbff \udc00 \udfff"#;
        let pieces: Vec<_> = pieces.split(' ').collect();
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let text: String = (0..rng.usize(..5))
                .map(|_| pieces[rng.usize(..pieces.len())])
                .collect();
            let wanted = serde_json::from_str(&format!("\"{text}\""))
                .ok()
                .map(String::into_bytes);
            let mut output = Vec::new();
            let got = unescape(text.as_bytes(), &mut output).map(|()| output);
            assert_eq!(got, wanted, "{text}");
        }
    }
}

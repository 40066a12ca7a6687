//! Formats bytes, ids and shell arguments as text.

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The first eight hexadecimal digits of a text's SHA-256, which tell texts apart without showing
/// them.
pub fn short_digest(text: &str) -> String {
    hex(&openssl::sha::sha256(text.as_bytes())[..4])
}

/// Quotes text for a command that the user is advised to run.
pub fn shell_word(text: &str) -> String {
    let is_safe = |c: char| c.is_alphanumeric() || "/._-=".contains(c);
    if text.chars().all(is_safe) {
        return text.to_owned();
    }
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// Formats 128 bits as a UUID, in groups of 8, 4, 4, 4 and 12 hexadecimal digits.
pub fn uuid(value: u128) -> String {
    let hex = format!("{value:032x}");
    [
        &hex[..8],
        &hex[8..12],
        &hex[12..16],
        &hex[16..20],
        &hex[20..],
    ]
    .join("-")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shell_word_is_quoted_only_if_it_must_be() {
        assert_eq!(shell_word("feeds/a-1.toml"), "feeds/a-1.toml");
        assert_eq!(shell_word("it's here"), r"'it'\''s here'");
    }
}

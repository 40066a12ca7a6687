//! Where reading goes on after malformed JSON.

/// How far `at` stands into its line, if only spaces and commas come before it.
/// Unless it `opens_message`, the text of a file starts in the middle of a line.
pub(super) fn indentation(text: &[u8], at: usize, opens_message: bool) -> Option<usize> {
    let width = text[..at]
        .iter()
        .rev()
        .take_while(|byte| matches!(byte, b' ' | b'\t' | b','))
        .count();
    text[..at - width]
        .last()
        .map_or(opens_message, |&byte| byte == b'\n')
        .then_some(width)
}

/// The line end that closes the faulty record at `start`, if the text shows it.
///
/// A record that is spread over lines has its inside indented, or starts those lines as no record starts. They must
/// not be read as records of their own.
pub(super) fn end_of_fault(text: &[u8], start: usize, indentation: usize) -> Option<usize> {
    let is_spread = matches!(text.get(start), Some(b'{' | b'[' | b'"'));
    memchr::memchr_iter(b'\n', &text[start..])
        .map(|found| start + found)
        .find(|&end| {
            let depth = text[end + 1..]
                .iter()
                .take_while(|byte| matches!(byte, b' ' | b'\t'))
                .count();
            match text.get(end + 1 + depth) {
                _ if !is_spread => true,
                None | Some(b'\n' | b'\r') => false,
                Some(b'"' | b'}' | b']') => depth < indentation,
                Some(_) => depth <= indentation,
            }
        })
}

//! Checks a key id or token before it goes into the header of a request.

pub fn check_credential(what: &str, value: Option<String>) -> Result<(), String> {
    if value.is_some_and(|value| !value.chars().all(|c| c.is_ascii_graphic())) {
        return Err(format!(
            "{what} contains a newline, a space or another invalid character"
        ));
    }
    Ok(())
}

//! Reads Kafka client settings in the forms that other systems write: a Java properties file,
//! DataForge's JSON, the URL options of Apache Camel, and JAAS login configurations.
//!
//! No error quotes a value, since that may be a secret. A fuzz target compiles this file on its
//! own, so it must not import from the rest of the crate.

/// Names and values, in the order in which they apply.
pub type Pairs = Vec<(String, String)>;

/// Reads a Java properties file, DataForge's JSON, or Camel's URL options, whichever `bytes` holds.
pub fn read(bytes: &[u8]) -> Result<Pairs, String> {
    // Java writes these files in Latin-1, and editors in UTF-8.
    let (utf8, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    let text = if is_malformed {
        encoding_rs::mem::decode_latin1(bytes)
    } else {
        utf8
    };
    let trimmed = text.trim();
    if trimmed.starts_with('{') {
        return json(trimmed);
    }
    if let Some(endpoint) = trimmed.strip_prefix("kafka:")
        && let Some((_topic, options)) = endpoint.split_once('?')
    {
        return Ok(url_options(&options.replace("&amp;", "&")));
    }
    if looks_like_url_options(trimmed) {
        let unescaped = trimmed.replace("&amp;", "&");
        let one_line: String = unescaped.lines().map(str::trim).collect();
        return Ok(url_options(&one_line));
    }
    properties(&text)
}

/// Camel's names have no dots, unlike Kafka's, and each further line of options starts with `&`.
fn looks_like_url_options(text: &str) -> bool {
    if text.starts_with(['&', '?']) {
        return true;
    }
    let first_name = text.split('=').next().unwrap_or_default().trim();
    let is_camel_case = first_name.bytes().all(|byte| byte.is_ascii_alphabetic());
    let mut further_lines = text.lines().skip(1);
    is_camel_case && further_lines.all(|line| line.trim().starts_with('&'))
}

/// A property's name without the `kafka.` that Spark puts before it.
pub fn plain_name(name: &str) -> &str {
    let name = name.trim();
    name.strip_prefix("kafka.").unwrap_or(name)
}

fn properties(text: &str) -> Result<Pairs, String> {
    let mut pairs = Pairs::new();
    let mut lines =
        java_properties::PropertiesIter::new_with_encoding(text.as_bytes(), encoding_rs::UTF_8);
    lines
        .read_into(|name, value| pairs.push((name, value)))
        .map_err(|error| {
            format!(
                "line {} has an invalid \\u escape; write a backslash as \\\\",
                error.line_number().unwrap_or(1)
            )
        })?;
    Ok(pairs)
}

fn json(text: &str) -> Result<Pairs, String> {
    let members: serde_json::Map<_, _> = serde_json::from_str(text).map_err(|error| {
        format!(
            "invalid JSON at line {}, column {}",
            error.line(),
            error.column()
        )
    })?;
    let mut pairs = Pairs::new();
    for (name, value) in members {
        let text = match value {
            serde_json::Value::String(text) => text,
            other => other.to_string(),
        };
        pairs.push((name, text));
    }
    Ok(pairs)
}

/// Reads `name=value&name=value`, and gives each option its name in Kafka.
fn url_options(mut rest: &str) -> Pairs {
    let mut pairs = Pairs::new();
    while let Some((name, tail)) = rest.trim_start_matches(['&', '?']).split_once('=') {
        let (value, after_value) = split_url_value(tail);
        pairs.push((kafka_name_of_camel_option(name.trim()), value));
        rest = after_value;
    }
    pairs
}

/// The decoded value at the start of `text`, and the options after it.
///
/// Camel takes a value inside `RAW(...)` or `RAW{...}` as it is, with any `&`, `+` and `%`.
fn split_url_value(text: &str) -> (String, &str) {
    for (open, close) in [("RAW(", ")"), ("RAW{", "}")] {
        let Some(inner) = text.strip_prefix(open) else {
            continue;
        };
        if let Some((value, rest)) = inner.split_once(&format!("{close}&")) {
            return (value.to_owned(), rest);
        }
        if let Some(value) = inner.strip_suffix(close) {
            return (value.to_owned(), "");
        }
    }
    let (encoded, rest) = text.split_once('&').unwrap_or((text, ""));
    let with_spaces = encoded.replace('+', " ");
    let value = percent_encoding::percent_decode_str(&with_spaces).decode_utf8_lossy();
    (value.into_owned(), rest)
}

fn kafka_name_of_camel_option(name: &str) -> String {
    if let Some(property) = name.strip_prefix("additionalProperties.") {
        return property.to_owned();
    }
    match name {
        "brokers" => "bootstrap.servers".into(),
        "autoCommitEnable" => "enable.auto.commit".into(),
        "maxInFlightRequest" => "max.in.flight".into(),
        "producerBatchSize" => "batch.size".into(),
        "sslEndpointAlgorithm" => "ssl.endpoint.identification.algorithm".into(),
        _ => camel_case_to_dotted(name),
    }
}

/// Turns `securityProtocol` into `security.protocol`.
fn camel_case_to_dotted(name: &str) -> String {
    let mut dotted = String::new();
    for character in name.chars() {
        if character.is_ascii_uppercase() {
            dotted.push('.');
        }
        dotted.push(character.to_ascii_lowercase());
    }
    dotted
}

/// The login module of a `sasl.jaas.config`, without its package, and its options.
pub fn jaas(text: &str) -> Result<(String, Pairs), String> {
    const SYNTAX_ERROR: &str = "sasl.jaas.config must have the form: Module required name=\"value\" ...; in a properties file, \
         end each line except the last with a backslash";
    let tokens = jaas_tokens(text).ok_or(SYNTAX_ERROR)?;
    let [
        JaasToken::Word(module),
        JaasToken::Word(flag),
        option_tokens @ ..,
        JaasToken::Semicolon,
    ] = &tokens[..]
    else {
        return Err(SYNTAX_ERROR.into());
    };
    let control_flags = ["required", "requisite", "sufficient", "optional"];
    if !control_flags.contains(&flag.to_lowercase().as_str()) {
        return Err(SYNTAX_ERROR.into());
    }
    let mut options = Pairs::new();
    for option in option_tokens.chunks(3) {
        let [
            JaasToken::Word(name),
            JaasToken::Equals,
            JaasToken::Word(value),
        ] = option
        else {
            return Err(SYNTAX_ERROR.into());
        };
        options.push((name.clone(), value.clone()));
    }
    let class_name = module.rsplit('.').next().unwrap_or_default();
    Ok((class_name.to_owned(), options))
}

enum JaasToken {
    Word(String),
    Equals,
    Semicolon,
}

/// Splits `text` as Java's `StreamTokenizer` does. `None` if a quote or a `/*` is not closed.
fn jaas_tokens(text: &str) -> Option<Vec<JaasToken>> {
    let mut tokens = Vec::new();
    let mut rest = text.trim_start();
    while let Some(first) = rest.chars().next() {
        if first == '=' {
            tokens.push(JaasToken::Equals);
            rest = &rest[1..];
        } else if first == ';' {
            tokens.push(JaasToken::Semicolon);
            rest = &rest[1..];
        } else if first == '"' || first == '\'' {
            let (word, after_quote) = read_quoted(&rest[1..], first)?;
            tokens.push(JaasToken::Word(word));
            rest = after_quote;
        } else if rest.starts_with("/*") {
            let (_comment, after_comment) = rest.split_once("*/")?;
            rest = after_comment;
        } else if rest.starts_with("//") {
            let (_comment, next_lines) = rest.split_once('\n').unwrap_or_default();
            rest = next_lines;
        } else {
            let ends_word = |c: char| c.is_whitespace() || c == '=' || c == ';';
            let len = rest.find(ends_word).unwrap_or(rest.len());
            tokens.push(JaasToken::Word(rest[..len].to_owned()));
            rest = &rest[len..];
        }
        rest = rest.trim_start();
    }
    Some(tokens)
}

/// Reads from after an opening `quote`. Returns the content, and the text after the closing quote.
fn read_quoted(text: &str, quote: char) -> Option<(String, &str)> {
    let mut word = String::new();
    let mut characters = text.chars();
    loop {
        match characters.next()? {
            character if character == quote => return Some((word, characters.as_str())),
            '\\' => word.push(read_escape(&mut characters)?),
            character => word.push(character),
        }
    }
}

/// Reads what follows a backslash. A character with no special meaning stands for itself.
fn read_escape(characters: &mut std::str::Chars) -> Option<char> {
    Some(match characters.next()? {
        first_digit @ '0'..='7' => read_octal_escape(first_digit, characters)?,
        'a' => '\x07',
        'b' => '\x08',
        'f' => '\x0C',
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        'v' => '\x0B',
        other => other,
    })
}

/// An octal escape takes as many digits as fit in a byte, which is up to `\377`.
fn read_octal_escape(first_digit: char, characters: &mut std::str::Chars) -> Option<char> {
    let mut code = first_digit.to_digit(8)?;
    let further_digits_max = if code <= 3 { 2 } else { 1 };
    for _ in 0..further_digits_max {
        let upcoming = characters.as_str().chars().next();
        let Some(digit) = upcoming.and_then(|character| character.to_digit(8)) else {
            break;
        };
        code = code * 8 + digit;
        characters.next();
    }
    char::from_u32(code)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pairs(list: &[(&str, &str)]) -> Pairs {
        list.iter()
            .map(|&(name, value)| (name.to_owned(), value.to_owned()))
            .collect()
    }

    #[test]
    fn camel_options_get_their_kafka_names_and_raw_values_are_not_decoded() {
        let endpoint = b"kafka:t?brokers=a%3A1&amp;sslKeyPassword=RAW(x&y+z)&clientId=RAW{a+b}";
        let expected = [
            ("bootstrap.servers", "a:1"),
            ("ssl.key.password", "x&y+z"),
            ("client.id", "a+b"),
        ];
        assert_eq!(read(endpoint), Ok(pairs(&expected)));
    }

    #[test]
    fn jaas_takes_comments_and_the_escapes_of_java() {
        let text = r#"a.b.Module required /* c */ x="\101\777\t\"" y=z; // d"#;
        let options = pairs(&[("x", "A?7\t\""), ("y", "z")]);
        assert_eq!(jaas(text), Ok(("Module".to_owned(), options)));
    }

    #[test]
    fn jaas_needs_its_flag_and_its_semicolon() {
        assert!(jaas("Module wanted x=y;").is_err());
        assert!(jaas("Module required x=y").is_err());
    }
}

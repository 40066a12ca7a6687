//! Reads Kafka settings as other systems write them. No error shows a value, as that may be a secret.

pub type Pairs = Vec<(String, String)>;

/// A Java properties file, DataForge's JSON, or Camel's URL options.
pub fn read(bytes: &[u8]) -> Result<Pairs, String> {
    // Java has written these files in Latin-1, and editors in UTF-8.
    let text = match encoding_rs::UTF_8.decode(bytes) {
        (text, _, false) => text,
        _ => encoding_rs::mem::decode_latin1(bytes),
    };
    let line = text.trim();
    let first_name = text.split('=').next().unwrap_or_default().trim();
    if line.starts_with('{') {
        json(line)
    } else if let Some((_, options)) = line
        .strip_prefix("kafka:")
        .and_then(|endpoint| endpoint.split_once('?'))
    {
        Ok(url_options(&options.replace("&amp;", "&")))
    } else if line.starts_with(['&', '?'])
        || first_name.bytes().all(|byte| byte.is_ascii_alphabetic())
            && line
                .lines()
                .skip(1)
                .all(|more| more.trim().starts_with('&'))
    {
        Ok(url_options(
            &line
                .replace("&amp;", "&")
                .lines()
                .map(str::trim)
                .collect::<String>(),
        ))
    } else {
        properties(&text)
    }
}

/// Spark puts `kafka.` before each name.
pub fn plain_name(name: &str) -> &str {
    name.trim().strip_prefix("kafka.").unwrap_or(name.trim())
}

fn properties(text: &str) -> Result<Pairs, String> {
    let mut pairs = Pairs::new();
    let mut lines =
        java_properties::PropertiesIter::new_with_encoding(text.as_bytes(), encoding_rs::UTF_8);
    lines
        .read_into(|name, value| pairs.push((name, value)))
        .map_err(|error| {
            format!(
                "line {} has a faulty \\u escape; write a backslash as \\\\",
                error.line_number().unwrap_or(1)
            )
        })?;
    Ok(pairs)
}

fn json(text: &str) -> Result<Pairs, String> {
    let members: serde_json::Map<_, _> = serde_json::from_str(text).map_err(|error| {
        format!(
            "the JSON is faulty at line {}, column {}",
            error.line(),
            error.column()
        )
    })?;
    let text = |value: &serde_json::Value| {
        value
            .as_str()
            .map_or_else(|| value.to_string(), str::to_owned)
    };
    Ok(members
        .iter()
        .map(|(name, value)| (name.clone(), text(value)))
        .collect())
}

fn url_options(mut rest: &str) -> Pairs {
    let mut pairs = Pairs::new();
    while let Some((name, tail)) = rest.trim_start_matches(['&', '?']).split_once('=') {
        let raw = |open, close: &str| {
            let inner = tail.strip_prefix(open)?;
            inner
                .split_once(&format!("{close}&"))
                .or_else(|| Some((inner.strip_suffix(close)?, "")))
        };
        let value = if let Some((value, after)) = raw("RAW(", ")").or_else(|| raw("RAW{", "}")) {
            rest = after;
            value.to_owned()
        } else {
            let encoded;
            (encoded, rest) = tail.split_once('&').unwrap_or((tail, ""));
            percent_encoding::percent_decode_str(&encoded.replace('+', " "))
                .decode_utf8_lossy()
                .into_owned()
        };
        pairs.push((camel_name(name.trim()), value));
    }
    pairs
}

fn camel_name(name: &str) -> String {
    if let Some(property) = name.strip_prefix("additionalProperties.") {
        return property.to_owned();
    }
    match name {
        "brokers" => "bootstrap.servers".into(),
        "autoCommitEnable" => "enable.auto.commit".into(),
        "maxInFlightRequest" => "max.in.flight".into(),
        "producerBatchSize" => "batch.size".into(),
        "sslEndpointAlgorithm" => "ssl.endpoint.identification.algorithm".into(),
        _ => name
            .chars()
            .flat_map(|c| {
                c.is_ascii_uppercase()
                    .then_some('.')
                    .into_iter()
                    .chain([c.to_ascii_lowercase()])
            })
            .collect(),
    }
}

/// The login module of a `sasl.jaas.config`, without its package, and its options.
pub fn jaas(text: &str) -> Result<(String, Pairs), String> {
    const FORM: &str = "sasl.jaas.config must read: Module required name=\"value\" ...; \
                        in a properties file, end each line but its last with a backslash";
    let tokens = jaas_tokens(text).ok_or(FORM)?;
    let [
        Token::Word(module),
        Token::Word(flag),
        options @ ..,
        Token::End,
    ] = &tokens[..]
    else {
        return Err(FORM.into());
    };
    let option = |tokens: &[Token]| match tokens {
        [Token::Word(name), Token::Equals, Token::Word(value)] => {
            Some((name.clone(), value.clone()))
        }
        _ => None,
    };
    let is_flag =
        ["required", "requisite", "sufficient", "optional"].contains(&&*flag.to_lowercase());
    let options = options
        .chunks(3)
        .map(option)
        .collect::<Option<_>>()
        .filter(|_| is_flag)
        .ok_or(FORM)?;
    Ok((
        module.rsplit('.').next().unwrap_or_default().to_owned(),
        options,
    ))
}

enum Token {
    Word(String),
    Equals,
    End,
}

/// As Java's `StreamTokenizer` splits it.
fn jaas_tokens(text: &str) -> Option<Vec<Token>> {
    let mut tokens = Vec::new();
    let mut rest = text.trim_start();
    while let Some(first) = rest.chars().next() {
        let (token, after) = match first {
            '=' => (Some(Token::Equals), &rest[1..]),
            ';' => (Some(Token::End), &rest[1..]),
            '"' | '\'' => {
                quoted(&rest[1..], first).map(|(word, after)| (Some(Token::Word(word)), after))?
            }
            _ if rest.starts_with("/*") => (None, rest.split_once("*/")?.1),
            _ if rest.starts_with("//") => (None, rest.split_once('\n').unwrap_or_default().1),
            _ => {
                let (word, after) = rest.split_at(
                    rest.find(|c: char| c.is_whitespace() || "=;".contains(c))
                        .unwrap_or(rest.len()),
                );
                (Some(Token::Word(word.to_owned())), after)
            }
        };
        tokens.extend(token);
        rest = after.trim_start();
    }
    Some(tokens)
}

fn quoted(text: &str, quote: char) -> Option<(String, &str)> {
    let mut word = String::new();
    let mut characters = text.chars();
    loop {
        word.push(match characters.next()? {
            character if character == quote => return Some((word, characters.as_str())),
            '\\' => match characters.next()? {
                first @ '0'..='7' => {
                    let rest = characters.as_str();
                    let most = if first <= '3' { 2 } else { 1 };
                    let len = rest
                        .bytes()
                        .take(most)
                        .take_while(|digit| (b'0'..=b'7').contains(digit))
                        .count();
                    characters = rest[len..].chars();
                    u8::from_str_radix(&format!("{first}{}", &rest[..len]), 8)
                        .ok()?
                        .into()
                }
                letter => "abfnrtv"
                    .find(letter)
                    .map_or(letter, |at| b"\x07\x08\x0C\n\r\t\x0B"[at].into()),
            },
            character => character,
        });
    }
}

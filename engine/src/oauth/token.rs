//! An access token, with the times at which it is refreshed and expires.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex, Weak};
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use regex::Regex;
use serde_json::Value;

/// For a token that does not say when it expires.
const DEFAULT_LIFETIME: Duration = Duration::from_secs(300);
const LIFETIME_MAX: Duration = Duration::from_secs(24 * 3600);
/// A server that rejects every token must not make this process flood the token endpoint.
const REJECTED_AGE_MIN: Duration = Duration::from_secs(5);

/// The tokens that are in use, for [`redact`].
static IN_USE: Mutex<Vec<Weak<str>>> = Mutex::new(Vec::new());

pub struct Token {
    value: Arc<str>,
    received_at: Instant,
    lifetime: Duration,
    is_rejected: AtomicBool,
}

impl Token {
    /// `expires_in` is preferred to the token's own `exp` claim, since it does not depend on this machine's clock.
    pub(super) fn new(value: &str, expires_in: Option<Duration>) -> Result<Self, String> {
        let value = value.trim();
        if value.is_empty() || !value.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(
                "the access token is empty, or contains spaces or non-ASCII characters".into(),
            );
        }
        let lifetime = expires_in.or_else(|| time_until_exp_claim(value));
        let value = Arc::from(value);
        let mut in_use = IN_USE.lock().unwrap();
        in_use.retain(|token| token.strong_count() > 0);
        in_use.push(Arc::downgrade(&value));
        Ok(Self {
            value,
            received_at: Instant::now(),
            lifetime: lifetime.unwrap_or(DEFAULT_LIFETIME).min(LIFETIME_MAX),
            is_rejected: AtomicBool::new(false),
        })
    }

    pub fn value(&self) -> &str {
        &self.value
    }

    /// A server may reject a token before it expires, as after a change of signing keys. It is then refreshed early.
    pub fn note_rejected(&self) {
        self.is_rejected.store(true, Relaxed);
    }

    /// The second half of its lifetime bridges an outage of the token endpoint.
    pub(super) fn needs_refresh(&self) -> bool {
        let age = self.received_at.elapsed();
        age >= self.lifetime / 2 || (self.is_rejected.load(Relaxed) && age >= REJECTED_AGE_MIN)
    }

    pub(super) fn has_expired(&self) -> bool {
        self.received_at.elapsed() >= self.lifetime
    }
}

/// `None` unless the token is a JWT that expires in the future. Verifying it is the server's job.
fn time_until_exp_claim(token: &str) -> Option<Duration> {
    let payload = BASE64_URL_SAFE_NO_PAD
        .decode(token.split('.').nth(1)?)
        .ok()?;
    let claims: Value = serde_json::from_slice(&payload).ok()?;
    let now = jiff::Timestamp::now().as_duration().as_secs_f64();
    Duration::try_from_secs_f64(claims["exp"].as_f64()? - now).ok()
}

/// Hides any token in use, and any JWT even if it is truncated, that a server quotes in its error message.
pub fn redact(message: &str) -> String {
    static JWT: LazyLock<Regex> = LazyLock::new(|| Regex::new("eyJ[-_.0-9A-Za-z]+").unwrap());
    let mut message = JWT.replace_all(message, "[token]").into_owned();
    for token in IN_USE.lock().unwrap().iter().filter_map(Weak::upgrade) {
        message = message.replace(&*token, "[token]");
    }
    message
}

#[cfg(test)]
mod tests {
    use super::*;

    fn jwt(exp: i64) -> String {
        let claims = BASE64_URL_SAFE_NO_PAD.encode(format!(r#"{{"exp":{exp}}}"#));
        format!("eyJhbGciOiJub25lIn0.{claims}.c2ln")
    }

    #[test]
    fn the_lifetime_is_expires_in_or_else_the_claim_or_else_a_default() {
        let lifetime = |value: &str, expires_in| Token::new(value, expires_in).unwrap().lifetime;
        let in_an_hour = jwt(jiff::Timestamp::now().as_second() + 3600);
        let minute = Duration::from_secs(60);
        assert_eq!(lifetime(&in_an_hour, Some(minute)), minute);
        assert!((50 * minute..=60 * minute).contains(&lifetime(&in_an_hour, None)));
        assert_eq!(lifetime(&jwt(i64::MAX), None), LIFETIME_MAX);
        assert_eq!(lifetime(&jwt(0), None), DEFAULT_LIFETIME);
        assert_eq!(lifetime("opaque", None), DEFAULT_LIFETIME);
    }

    #[test]
    fn a_token_cannot_add_fields_and_is_hidden_in_messages() {
        assert!(Token::new("a\x01b=c", None).is_err());
        assert_eq!(redact(&format!("bad: {} (x)", jwt(1))), "bad: [token] (x)");
        let _opaque = Token::new("2YotnFZ-7", None).unwrap();
        assert_eq!(redact("bad: 2YotnFZ-7."), "bad: [token].");
    }
}

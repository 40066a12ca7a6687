//! Shares each token among all the clients of a process that would request the same one.
//!
//! Identity providers limit, and some bill, the number of tokens.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::request::TokenRequest;
use super::token::Token;
use crate::error::Result;
use crate::observe::log::Throttle;

/// The pause after a failed request doubles between these.
const PAUSE_MIN: Duration = Duration::from_millis(500);
const PAUSE_MAX: Duration = Duration::from_secs(5);
/// A request that nobody has made for this long is forgotten, such as one with a rotated secret.
const UNUSED_MAX: Duration = Duration::from_secs(3600);

/// By the digest of the request.
static ENTRIES: Mutex<BTreeMap<String, Entry>> = Mutex::new(BTreeMap::new());

struct Entry {
    used_at: Instant,
    /// It is locked during a request, so that the other clients wait for that one's answer.
    slot: Arc<Mutex<Slot>>,
}

#[derive(Default)]
struct Slot {
    /// The latest token, or why there is none that is valid.
    answer: Option<Result<Arc<Token>>>,
    next_request_at: Option<Instant>,
    pause: Duration,
    warnings: Throttle<()>,
}

pub fn token_for(request: &TokenRequest) -> Result<Arc<Token>> {
    slot_for(request).lock().unwrap().token(request)
}

fn slot_for(request: &TokenRequest) -> Arc<Mutex<Slot>> {
    let mut entries = ENTRIES.lock().unwrap();
    entries.retain(|_, entry| entry.used_at.elapsed() < UNUSED_MAX);
    let used_at = Instant::now();
    let slot = Arc::default();
    let entry = entries
        .entry(request.digest())
        .or_insert(Entry { used_at, slot });
    entry.used_at = used_at;
    Arc::clone(&entry.slot)
}

impl Slot {
    fn token(&mut self, request: &TokenRequest) -> Result<Arc<Token>> {
        let is_pausing = self.next_request_at.is_some_and(|at| Instant::now() < at);
        match &self.answer {
            Some(Ok(token)) if !token.needs_refresh() => return Ok(Arc::clone(token)),
            Some(answer) if is_pausing => return answer.clone(),
            _ => {}
        }
        let answer = self.refresh(request);
        self.next_request_at = Some(Instant::now() + self.pause);
        self.answer.insert(answer).clone()
    }

    /// If the request fails, the previous token is used until it expires.
    fn refresh(&mut self, request: &TokenRequest) -> Result<Arc<Token>> {
        let error = match request.send() {
            Ok(token) => {
                self.pause = PAUSE_MIN;
                return Ok(Arc::new(token));
            }
            Err(error) => error,
        };
        self.pause = (2 * self.pause).clamp(PAUSE_MIN, PAUSE_MAX);
        match &self.answer {
            Some(Ok(token)) if !token.has_expired() => {
                let message = format_args!("{error}; using the previous token until it expires");
                self.warnings.warn((), message);
                Ok(Arc::clone(token))
            }
            _ => Err(error),
        }
    }
}

//! An OAuth token endpoint whose JWTs the broker accepts. It is also a Schema Registry that demands a login.
//!
//! It knows the client `alice`. A token's audience is the scope that was asked for, or else `kafka`.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex, MutexGuard};

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use openssl::hash::MessageDigest;
use openssl::pkey::PKey;
use openssl::sign::Signer;
use openssl::ssl::{SslAcceptor, SslFiletype, SslMethod};
use serde_json::{Value, json};

use crate::support::*;

pub struct Issuer {
    /// Its address with TLS, and without.
    pub https: String,
    pub http: String,
    state: Arc<Mutex<State>>,
}

pub struct State {
    /// It is alice's client secret, and her password for the registry.
    pub secret: String,
    pub lifetime_seconds: i64,
    pub is_down: bool,
    /// The registry accepts these.
    pub tokens: Vec<String>,
    pub registry_headers: HashMap<String, String>,
}

impl Issuer {
    pub fn start(lifetime_seconds: i64) -> Self {
        let state = Arc::new(Mutex::new(State {
            secret: "alice-secret".into(),
            lifetime_seconds,
            is_down: false,
            tokens: Vec::new(),
            registry_headers: HashMap::new(),
        }));
        let keys = secure_folder();
        let mut tls = SslAcceptor::mozilla_intermediate_v5(SslMethod::tls()).unwrap();
        tls.set_certificate_chain_file(format!("{keys}/server.pem"))
            .unwrap();
        tls.set_private_key_file(format!("{keys}/server.key"), SslFiletype::PEM)
            .unwrap();
        Self {
            https: format!("https://localhost:{}", listen(&state, Some(tls.build()))),
            http: format!("http://localhost:{}", listen(&state, None)),
            state,
        }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// The keys of an `auth` table, but for the secret.
    pub fn client(&self) -> String {
        format!(
            "token_endpoint = '{}/token'\nclient_id = 'alice'\n",
            self.http
        )
    }
}

fn listen(state: &Arc<Mutex<State>>, tls: Option<SslAcceptor>) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let state = Arc::clone(state);
    std::thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            match &tls {
                Some(tls) => tls
                    .accept(socket)
                    .ok()
                    .and_then(|stream| serve(stream, &state)),
                None => serve(socket, &state),
            };
        }
    });
    port
}

/// Answers one request. `None` if the client hangs up first.
fn serve(stream: impl Read + Write, state: &Mutex<State>) -> Option<()> {
    let mut reader = BufReader::new(stream);
    let mut lines = reader.by_ref().lines().map_while(Result::ok);
    let request = lines.next()?;
    let mut headers = HashMap::new();
    for line in lines.take_while(|line| !line.is_empty()) {
        let (name, value) = line.split_once(": ")?;
        headers.insert(name.to_lowercase(), value.to_owned());
    }
    let mut body = String::new();
    let len = headers
        .get("content-length")
        .map_or(0, |len| len.parse().unwrap());
    reader.by_ref().take(len).read_to_string(&mut body).ok()?;

    let authorization = headers.remove("authorization").unwrap_or_default();
    let mut state = state.lock().unwrap();
    let (status, answer) = if request.starts_with("POST /token ") {
        state.issue(&authorization, &body)
    } else {
        state.registry_headers = headers;
        state.look_up_schema(&authorization)
    };
    let answer = answer.to_string();
    let head = format!(
        "HTTP/1.1 {status} -\r\nConnection: close\r\nContent-Length: {}",
        answer.len()
    );
    write!(reader.get_mut(), "{head}\r\n\r\n{answer}").ok()
}

impl State {
    fn is_alice(&self, authorization: &str) -> bool {
        let login = BASE64_STANDARD.encode(format!("alice:{}", self.secret));
        authorization == format!("Basic {login}")
    }

    fn issue(&mut self, authorization: &str, body: &str) -> (u16, Value) {
        if self.is_down {
            return (503, Value::Null);
        }
        let Some(parameters) = body.strip_prefix("grant_type=client_credentials") else {
            return (400, json!({ "error": "unsupported_grant_type" }));
        };
        if !self.is_alice(authorization) {
            // A careless server repeats what it was sent.
            let login = BASE64_STANDARD
                .decode(&authorization["Basic ".len()..])
                .unwrap();
            let description = String::from_utf8(login).unwrap();
            return (
                401,
                json!({ "error": "invalid_client", "error_description": description }),
            );
        }
        let token = jwt(
            parameters.strip_prefix("&scope=").unwrap_or("kafka"),
            self.lifetime_seconds,
        );
        self.tokens.push(token.clone());
        (
            200,
            json!({ "access_token": token, "expires_in": self.lifetime_seconds }),
        )
    }

    /// Every id has the same schema.
    fn look_up_schema(&self, authorization: &str) -> (u16, Value) {
        let is_issued = |token: &String| authorization == format!("Bearer {token}");
        if !self.is_alice(authorization) && !self.tokens.iter().any(is_issued) {
            return (401, json!({ "error_code": 401, "message": authorization }));
        }
        let fields = json!([{ "name": "id", "type": "long" }]);
        let schema = json!({ "type": "record", "name": "R", "fields": fields });
        (200, json!({ "schema": schema.to_string() }))
    }
}

pub fn jwt(audience: &str, lifetime_seconds: i64) -> String {
    let encode = |part: Value| BASE64_URL_SAFE_NO_PAD.encode(part.to_string());
    let now = jiff::Timestamp::now().as_second();
    let header = encode(json!({ "alg": "RS256", "kid": "issuer" }));
    let claims = encode(json!({
        "sub": "alice",
        "aud": audience,
        "jti": unique("token"),
        "iat": now,
        "exp": now + 1 + lifetime_seconds,
    }));
    let pem = std::fs::read(format!("{}/issuer.key", secure_folder()))
        .expect("the broker has OAuth; restart one that an older script has started");
    let key = PKey::private_key_from_pem(&pem).unwrap();
    let signed = format!("{header}.{claims}");
    let mut signer = Signer::new(MessageDigest::sha256(), &key).unwrap();
    let signature = signer.sign_oneshot_to_vec(signed.as_bytes()).unwrap();
    format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature))
}

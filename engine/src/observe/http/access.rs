//! Decides who may see a feed's data: a client that has the token or, if none is set, one on this machine.

use std::net::IpAddr;

use super::server::Request;

pub const TOKEN_VARIABLE: &str = "GEOSLUICE_HTTP_TOKEN";
/// The page sends its token here, since a proxy with a login of its own needs `Authorization` for that.
const TOKEN_HEADER: &str = "X-Geosluice-Token";
/// A proxy on this machine connects from loopback, and may name loopback as the host, for a client that is elsewhere.
const PROXY_HEADERS: [&str; 5] = [
    "Forwarded",
    "Via",
    "X-Forwarded-For",
    "X-Forwarded-Host",
    "X-Real-IP",
];

pub enum Access {
    Token(String),
    Loopback,
    Nobody,
}

impl Access {
    /// `bound` is the address that the server listens on.
    pub fn from_environment(bound: IpAddr) -> Self {
        let token = std::env::var(TOKEN_VARIABLE).unwrap_or_default();
        match token.trim() {
            "" if bound.is_loopback() => Self::Loopback,
            "" => Self::Nobody,
            token => Self::Token(token.to_owned()),
        }
    }

    pub fn allows(&self, request: &Request) -> bool {
        match self {
            Self::Token(token) => {
                let is_bearer =
                    is_same(request.header("Authorization"), &format!("Bearer {token}"));
                is_bearer || is_same(request.header(TOKEN_HEADER), token)
            }
            Self::Loopback => {
                let is_proxied = PROXY_HEADERS
                    .iter()
                    .any(|name| !request.header(name).is_empty());
                // A foreign page can point its own host name to loopback, but the browser still sends that name.
                !is_proxied && names_loopback(request.header("Host"))
            }
            Self::Nobody => false,
        }
    }
}

/// The comparison takes constant time, and needs the equal lengths that digests have.
fn is_same(given: &str, expected: &str) -> bool {
    let digest = |text: &str| openssl::sha::sha256(text.as_bytes());
    openssl::memcmp::eq(&digest(given), &digest(expected))
}

fn names_loopback(host_header: &str) -> bool {
    let host = match host_header.rsplit_once(':') {
        Some((name, port)) if port.parse::<u16>().is_ok() => name,
        _ => host_header,
    };
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host.eq_ignore_ascii_case("localhost") || address.is_ok_and(|address| address.is_loopback())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_loopback_host_header_counts_as_local() {
        for host in [
            "localhost",
            "LOCALHOST:80",
            "127.0.0.1:8080",
            "[::1]",
            "[::1]:80",
        ] {
            assert!(names_loopback(host), "{host}");
        }
        for host in ["", "localhost.example", "127.0.0.1.example:80", "192.0.2.1"] {
            assert!(!names_loopback(host), "{host}");
        }
    }
}

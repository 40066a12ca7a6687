//! The client's side of a SCRAM login (RFC 5802), in which both sides prove that they know the password.
//!
//! Kafka does not normalise names and passwords, so neither does this.

use std::io;
use std::ops::RangeInclusive;

use base64::prelude::{BASE64_STANDARD, Engine};
use openssl::hash::{MessageDigest, hash};
use openssl::pkey::PKey;
use openssl::sign::Signer;

/// Fewer would let a false broker guess the password cheaply, and more would let it keep a core busy.
const ITERATIONS: RangeInclusive<usize> = 4096..=1_000_000;
/// Says that the client binds no channel. `biws` is this in Base64.
const GS2_HEADER: &str = "n,,";

pub struct Scram {
    digest: MessageDigest,
    username: String,
    nonce: String,
}

pub struct Proof {
    /// The client's last message.
    pub message: String,
    /// What a broker that knows the password answers.
    expected_answer: String,
}

struct Challenge<'a> {
    nonce: &'a str,
    salt: Vec<u8>,
    iterations: usize,
}

impl Scram {
    pub fn new(digest: MessageDigest, username: &str) -> io::Result<Self> {
        let mut nonce = [0; 24];
        openssl::rand::rand_bytes(&mut nonce)?;
        Ok(Self {
            digest,
            username: username.replace('=', "=3D").replace(',', "=2C"),
            nonce: BASE64_STANDARD.encode(nonce),
        })
    }

    pub fn first_message(&self) -> String {
        format!("{GS2_HEADER}n={},r={}", self.username, self.nonce)
    }

    /// `challenge` is the broker's answer to the first message.
    pub fn prove(&self, password: &str, challenge: &[u8]) -> io::Result<Proof> {
        let text = String::from_utf8_lossy(challenge);
        let challenge = self
            .read_challenge(&text)
            .ok_or_else(|| io::Error::other("the broker's SCRAM challenge is not valid"))?;
        let mut salted_password = vec![0; self.digest.size()];
        openssl::pkcs5::pbkdf2_hmac(
            password.as_bytes(),
            &challenge.salt,
            challenge.iterations,
            self.digest,
            &mut salted_password,
        )?;

        let first = self.first_message();
        let unproved = format!("c=biws,r={}", challenge.nonce);
        let transcript = format!("{},{text},{unproved}", &first[GS2_HEADER.len()..]);
        let client_key = self.hmac(&salted_password, "Client Key")?;
        let signature = self.hmac(&hash(self.digest, &client_key)?, &transcript)?;
        let pairs = client_key.iter().zip(signature);
        let proof: Vec<_> = pairs.map(|(key, signature)| key ^ signature).collect();
        let server_key = self.hmac(&salted_password, "Server Key")?;
        let server_signature = self.hmac(&server_key, &transcript)?;
        Ok(Proof {
            message: format!("{unproved},p={}", BASE64_STANDARD.encode(proof)),
            expected_answer: format!("v={}", BASE64_STANDARD.encode(server_signature)),
        })
    }

    fn read_challenge<'a>(&self, text: &'a str) -> Option<Challenge<'a>> {
        let mut parts = text.split(',');
        let nonce = parts.next()?.strip_prefix("r=")?;
        let salt = parts.next()?.strip_prefix("s=")?;
        let iterations = parts.next()?.strip_prefix("i=")?.parse().ok()?;
        if !nonce.starts_with(&self.nonce) || !ITERATIONS.contains(&iterations) {
            return None;
        }
        Some(Challenge {
            nonce,
            salt: BASE64_STANDARD.decode(salt).ok()?,
            iterations,
        })
    }

    fn hmac(&self, key: &[u8], text: &str) -> io::Result<Vec<u8>> {
        let key = PKey::hmac(key)?;
        Ok(Signer::new(self.digest, &key)?.sign_oneshot_to_vec(text.as_bytes())?)
    }
}

impl Proof {
    pub fn check_server(&self, answer: &[u8]) -> io::Result<()> {
        let verifier = answer.split(|&byte| byte == b',').next();
        if verifier != Some(self.expected_answer.as_bytes()) {
            return Err(io::Error::other(
                "the broker has not proved that it knows the password",
            ));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NONCE: &str = "rOprNGfwEbeRWgbNEkqO%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0";
    const SALT: &str = "W22ZaJ0SNY7soEsUEjb6gQ==";

    /// The example of RFC 7677.
    fn prove(nonce: &str, iterations: u32) -> io::Result<Proof> {
        let scram = Scram {
            nonce: NONCE[..20].into(),
            ..Scram::new(MessageDigest::sha256(), "user")?
        };
        let challenge = format!("r={nonce},s={SALT},i={iterations}");
        scram.prove("pencil", challenge.as_bytes())
    }

    #[test]
    fn both_proofs_are_those_of_the_standard() {
        let proof = prove(NONCE, 4096).unwrap();
        let wanted = format!("c=biws,r={NONCE},p=dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ=");
        assert_eq!(proof.message, wanted);
        let answer = b"v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4=";
        assert!(proof.check_server(answer).is_ok());
        assert!(proof.check_server(&answer[..10]).is_err());
    }

    #[test]
    fn a_challenge_with_another_nonce_or_odd_iterations_gets_no_proof() {
        assert!(prove(&NONCE[1..], 4096).is_err());
        assert!(prove(NONCE, 1).is_err());
        assert!(prove(NONCE, u32::MAX).is_err());
    }

    #[test]
    fn a_name_cannot_add_attributes() {
        let scram = Scram::new(MessageDigest::sha256(), "a,r=b").unwrap();
        assert!(scram.first_message().starts_with("n,,n=a=2Cr=3Db,r="));
    }
}

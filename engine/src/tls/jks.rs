//! Reads JKS, Java's own keystore format.
//!
//! The crates for it are not used because they take only ASCII passwords, and trust the lengths in
//! the file. A file is a header, a list of entries, and a SHA-1 digest of those and the password.
//! All its numbers are big-endian.

use openssl::pkey::{PKey, Private};
use openssl::sha::sha1;
use openssl::x509::X509;

use super::WRONG_PASSWORD;

pub const MAGIC: [u8; 4] = [0xFE, 0xED, 0xFE, 0xED];
const DAMAGED: &str = "it is a damaged JKS file";
const DIGEST_BYTES: usize = 20;
/// Java hashes these very words between the password and the content.
const DIGEST_PHRASE: &[u8] = b"Mighty Aphrodite";
/// The tag of an entry with a key and its chain. Any other entry holds one trusted certificate.
const PRIVATE_KEY_TAG: usize = 1;

/// The bytes that are still to be read. Every method returns `None` if there are too few.
struct JksReader<'a>(&'a [u8]);

impl<'a> JksReader<'a> {
    fn bytes(&mut self, len: usize) -> Option<&'a [u8]> {
        self.0.split_off(..len)
    }

    /// An unsigned number of `width` bytes.
    fn number(&mut self, width: usize) -> Option<usize> {
        let mut number = 0;
        for &byte in self.bytes(width)? {
            number = (number << 8) | usize::from(byte);
        }
        Some(number)
    }

    /// Bytes that follow their length, which is a number of `width` bytes.
    fn length_prefixed(&mut self, width: usize) -> Option<&'a [u8]> {
        let len = self.number(width)?;
        self.bytes(len)
    }

    /// The content of one DER element.
    fn der_element(&mut self) -> Option<&'a [u8]> {
        let _tag = self.number(1)?;
        let len = self.number(1)?;
        if len < 0x80 {
            return self.bytes(len);
        }
        // In DER's long form, the low bits say how many bytes the length takes.
        self.length_prefixed(len - 0x80)
    }
}

struct JksEntries<'a> {
    certificates: Vec<X509>,
    /// The first key of the file.
    encrypted_key: Option<&'a [u8]>,
}

fn utf16(password: &str) -> Vec<u8> {
    password.encode_utf16().flat_map(u16::to_be_bytes).collect()
}

/// As in Java, certificates can be read with no `password`, but one that is given must be right.
/// With no `key_password`, the key is left out.
pub fn read(
    bytes: &[u8],
    password: Option<&String>,
    key_password: Option<&String>,
) -> Result<(Vec<X509>, Option<PKey<Private>>), &'static str> {
    let (content, digest) = bytes.split_last_chunk::<DIGEST_BYTES>().ok_or(DAMAGED)?;
    let entries = read_entries(JksReader(content)).ok_or(DAMAGED)?;
    if let Some(password) = password {
        let expected = sha1(&[&utf16(password)[..], DIGEST_PHRASE, content].concat());
        if expected != *digest {
            return Err(WRONG_PASSWORD);
        }
    }
    let mut key = None;
    if let Some(encrypted) = entries.encrypted_key
        && let Some(password) = key_password
    {
        key = Some(decrypt_key(encrypted, password).ok_or("the password of its key is wrong")?);
    }
    Ok((entries.certificates, key))
}

fn read_entries(mut file: JksReader<'_>) -> Option<JksEntries<'_>> {
    let _magic = file.number(4)?;
    let version = file.number(4)?;
    let entry_count = file.number(4)?;
    let mut certificates = Vec::new();
    let mut encrypted_key = None;
    for _ in 0..entry_count {
        let tag = file.number(4)?;
        let _alias = file.length_prefixed(2)?;
        let _creation_time = file.number(8)?;
        let mut certificate_count = 1;
        if tag == PRIVATE_KEY_TAG {
            let key = file.length_prefixed(4)?;
            encrypted_key.get_or_insert(key);
            certificate_count = file.number(4)?;
        }
        for _ in 0..certificate_count {
            if version == 2 {
                let _certificate_type = file.length_prefixed(2)?;
            }
            certificates.push(X509::from_der(file.length_prefixed(4)?).ok()?);
        }
    }
    Some(JksEntries {
        certificates,
        encrypted_key,
    })
}

/// Decrypts a PKCS#8 `EncryptedPrivateKeyInfo` in Java's own cipher.
///
/// Its data is a salt, the ciphertext and a checksum. The key stream is a chain of SHA-1 digests,
/// each of the password and the digest before, starting from the salt.
fn decrypt_key(encrypted: &[u8], password: &str) -> Option<PKey<Private>> {
    let mut info = JksReader(JksReader(encrypted).der_element()?);
    let _algorithm = info.der_element()?;
    let (salt, rest) = info.der_element()?.split_first_chunk::<DIGEST_BYTES>()?;
    let (ciphertext, checksum) = rest.split_last_chunk::<DIGEST_BYTES>()?;

    let password = utf16(password);
    let digest_with_password = |bytes: &[u8]| sha1(&[&password, bytes].concat());
    let mut key = Vec::with_capacity(ciphertext.len());
    let mut key_stream = *salt;
    for block in ciphertext.chunks(DIGEST_BYTES) {
        key_stream = digest_with_password(&key_stream);
        key.extend(block.iter().zip(key_stream).map(|(byte, mask)| byte ^ mask));
    }
    if digest_with_password(&key) != *checksum {
        return None;
    }
    PKey::private_key_from_pkcs8(&key).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_der_length_may_be_short_or_long() {
        assert_eq!(JksReader(b"\x04\x02abc").der_element(), Some(&b"ab"[..]));
        assert_eq!(
            JksReader(b"\x04\x82\x00\x02abc").der_element(),
            Some(&b"ab"[..])
        );
    }

    #[test]
    fn a_length_past_the_end_is_refused() {
        assert_eq!(JksReader(b"\x04\x82\xFF\xFFabc").der_element(), None);
    }
}

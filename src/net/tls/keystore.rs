//! Java's two kinds of store: PKCS#12 and JKS.
//!
//! JKS is read here because the `jks` crate allocates from unchecked counts, and reads neither a
//! truststore without its password nor a password outside ASCII.

use p12_keystore::Pkcs12Archive;
use p12_keystore::error::Error as Pkcs12Error;
use sha1::{Digest, Sha1};

use super::encrypted_key::{self, WRONG_KEY_PASSWORD};
use crate::secret::Secret;

const WRONG_PASSWORD: &str = "the store's password is wrong or missing, or the file is damaged";
const DIGEST_BYTES: usize = 20;

#[derive(Default)]
pub(super) struct Store {
    /// Trusted entries, and the certificate of each key.
    entries: Vec<Vec<u8>>,
    /// The rest of each key's chain.
    issuers: Vec<Vec<u8>>,
    key: Option<Key>,
}

enum Key {
    Plain(Vec<u8>),
    Jks(Vec<u8>),
}

pub(super) fn read(bytes: &[u8], password: Option<&Secret>) -> Result<Store, String> {
    match bytes.first() {
        Some(0xfe) => jks(bytes, password.map(Secret::expose)),
        Some(0xce) => {
            Err("JCEKS is not read: convert it to PKCS#12 with `keytool -importkeystore`".into())
        }
        _ => pkcs12(bytes, password.map_or("", Secret::expose)),
    }
}

impl Store {
    pub(super) fn certificates(mut self, is_truststore: bool) -> Vec<Vec<u8>> {
        if !is_truststore {
            self.entries.append(&mut self.issuers);
        }
        self.entries
    }

    /// The first private key, in PKCS#8.
    pub(super) fn key(self, password: Option<&Secret>) -> Result<Option<Vec<u8>>, String> {
        match self.key {
            None => Ok(None),
            Some(Key::Plain(key)) => Ok(Some(key)),
            Some(Key::Jks(protected)) => {
                recover_key(&protected, password.map_or("", Secret::expose))
                    .map(Some)
                    .ok_or_else(|| WRONG_KEY_PASSWORD.into())
            }
        }
    }
}

fn pkcs12(bytes: &[u8], password: &str) -> Result<Store, String> {
    let archive = Pkcs12Archive::from_pkcs12(bytes, password).map_err(|cause| match cause {
        Pkcs12Error::MacError(_) => WRONG_PASSWORD.to_owned(),
        cause => format!("it cannot be read as PKCS#12 ({cause}); check the passwords"),
    })?;
    let key = archive.keys.first().map(|bag| Key::Plain(bag.key.as_der().to_vec()));
    let mut store = Store { key, ..Store::default() };
    for bag in archive.certs {
        // OpenSSL marks no certificate as trusted, but a store with no key has no other use.
        let is_entry = bag.trusted || bag.local_key_id.is_some() || store.key.is_none();
        let list = if is_entry { &mut store.entries } else { &mut store.issuers };
        list.push(bag.cert.as_der().to_vec());
    }
    Ok(store)
}

/// As in Java, the digest is checked only if there is a password.
fn jks(bytes: &[u8], password: Option<&str>) -> Result<Store, String> {
    let damaged = || "the JKS file is damaged".to_owned();
    let (body, digest) = bytes.split_last_chunk::<DIGEST_BYTES>().ok_or_else(damaged)?;
    if password.is_some_and(|password| sha1(password, &[b"Mighty Aphrodite", body]) != *digest) {
        return Err(WRONG_PASSWORD.into());
    }
    jks_entries(Input(body)).ok_or_else(damaged)
}

fn jks_entries(mut input: Input<'_>) -> Option<Store> {
    let (_magic, version, count) = (input.number(4)?, input.number(4)?, input.number(4)?);
    let certificate = |input: &mut Input<'_>| {
        if version == 2 {
            let _type = input.sized(2)?;
        }
        input.sized(4).map(<[u8]>::to_vec)
    };
    let mut store = Store::default();
    for _ in 0..count {
        let (tag, _alias, _created) = (input.number(4)?, input.sized(2)?, input.take(8)?);
        match tag {
            1 => {
                store.key.get_or_insert(Key::Jks(input.sized(4)?.to_vec()));
                for index in 0..input.number(4)? {
                    let list = if index == 0 { &mut store.entries } else { &mut store.issuers };
                    list.push(certificate(&mut input)?);
                }
            }
            2 => store.entries.push(certificate(&mut input)?),
            _ => return None,
        }
    }
    Some(store)
}

/// A JKS key is a salt, the key under a stream of chained SHA-1 digests, and a check digest.
fn recover_key(protected: &[u8], password: &str) -> Option<Vec<u8>> {
    let (_, data) = encrypted_key::split(protected)?;
    let (salt, rest) = data.split_first_chunk::<DIGEST_BYTES>()?;
    let (encrypted, check) = rest.split_last_chunk::<DIGEST_BYTES>()?;
    let stream = std::iter::successors(Some(*salt), |last| Some(sha1(password, &[last])));
    let key: Vec<_> = stream.skip(1).flatten().zip(encrypted).map(|(a, b)| a ^ b).collect();
    (sha1(password, &[&key]) == *check).then_some(key)
}

fn sha1(password: &str, parts: &[&[u8]]) -> [u8; DIGEST_BYTES] {
    let wide: Vec<_> = password.encode_utf16().flat_map(u16::to_be_bytes).collect();
    parts.iter().fold(Sha1::new_with_prefix(wide), Sha1::chain_update).finalize().into()
}

struct Input<'a>(&'a [u8]);

impl<'a> Input<'a> {
    fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        self.0.split_off(..length)
    }

    fn number(&mut self, width: usize) -> Option<usize> {
        Some(self.take(width)?.iter().fold(0, |number, byte| number << 8 | usize::from(*byte)))
    }

    fn sized(&mut self, width: usize) -> Option<&'a [u8]> {
        let length = self.number(width)?;
        self.take(length)
    }
}

//! SCRAM (RFC 5802), without channel binding or SASLprep, as Kafka has it.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use hmac::{EagerHash, Hmac, KeyInit, Mac};
use sha2::{Digest, Sha256, Sha512};

use super::refused;
use crate::client::Error;
use crate::client::config::Secret;

/// Fewer rounds would weaken the password, and more would let a broker stall the client.
const ROUNDS: std::ops::RangeInclusive<u32> = 4096..=1_000_000;

#[derive(Clone, Copy)]
pub(super) enum Hash {
    Sha256,
    Sha512,
}

/// A new nonce. Kafka 4 refuses one that it has seen.
pub(super) fn nonce() -> Result<String, Error> {
    let mut random = [0; 24];
    getrandom::fill(&mut random)
        .map_err(|cause| refused(format_args!("SCRAM needs random numbers: {cause}")))?;
    Ok(BASE64.encode(random))
}

/// The state after the client's first message.
pub(super) struct ClientFirst {
    hash: Hash,
    password: Secret,
    nonce: String,
    first_bare: String,
}

impl ClientFirst {
    pub(super) fn new(
        hash: Hash,
        username: &str,
        password: &str,
        nonce: &str,
        extensions: &str,
    ) -> (Self, String) {
        let username = username.replace('=', "=3D").replace(',', "=2C");
        let first_bare = format!("n={username},r={nonce}{extensions}");
        let message = format!("n,,{first_bare}");
        (Self { hash, password: Secret::new(password), nonce: nonce.into(), first_bare }, message)
    }

    /// Proves knowledge of the password, and says what the server has to prove in turn.
    pub(super) fn answer(self, challenge: &str) -> Result<(ServerProof, String), Error> {
        let nonce = attribute(challenge, "r=")
            .filter(|nonce| nonce.starts_with(&self.nonce) && nonce.len() > self.nonce.len())
            .ok_or_else(|| refused("SCRAM: the broker's nonce does not extend ours"))?;
        let salt = attribute(challenge, "s=")
            .and_then(|salt| BASE64.decode(salt).ok())
            .ok_or_else(|| refused("SCRAM: the broker gave no valid salt"))?;
        let rounds = attribute(challenge, "i=")
            .and_then(|rounds| rounds.parse().ok())
            .filter(|rounds| ROUNDS.contains(rounds))
            .ok_or_else(|| refused(format_args!("SCRAM: the rounds are not in {ROUNDS:?}")))?;
        let reply = format!("c=biws,r={nonce}");
        let transcript = format!("{},{challenge},{reply}", self.first_bare);
        let prove = match self.hash {
            Hash::Sha256 => proofs::<Sha256>,
            Hash::Sha512 => proofs::<Sha512>,
        };
        let (ours, theirs) = prove(self.password.expose(), &salt, rounds, &transcript);
        Ok((ServerProof(theirs), format!("{reply},p={}", BASE64.encode(ours))))
    }
}

/// The signature by which the broker shows that it knows the password too.
pub(super) struct ServerProof(Vec<u8>);

impl ServerProof {
    pub(super) fn verify(self, message: &str) -> Result<(), Error> {
        // The signature serves once, so the time that the comparison takes reveals nothing.
        match attribute(message, "v=").and_then(|signature| BASE64.decode(signature).ok()) {
            Some(signature) if signature == self.0 => Ok(()),
            _ => Err(refused("SCRAM: the broker could not prove that it knows the password")
                .detail(attribute(message, "e="))),
        }
    }
}

fn attribute<'a>(message: &'a str, prefix: &str) -> Option<&'a str> {
    message.split(',').find_map(|part| part.strip_prefix(prefix))
}

/// The client's proof and the server's signature.
fn proofs<D: EagerHash>(
    password: &str,
    salt: &[u8],
    rounds: u32,
    transcript: &str,
) -> (Vec<u8>, Vec<u8>) {
    let sign = |key: &[u8], text: &str| {
        let mac = Hmac::<D>::new_from_slice(key).expect("HMAC takes a key of any length");
        mac.chain_update(text).finalize().into_bytes().to_vec()
    };
    let mut salted = vec![0; <D as Digest>::output_size()];
    pbkdf2::pbkdf2_hmac::<D>(password.as_bytes(), salt, rounds, &mut salted);
    let client_key = sign(&salted, "Client Key");
    let signature = sign(&D::digest(&client_key), transcript);
    let proof = client_key.iter().zip(signature).map(|(key, mask)| key ^ mask).collect();
    (proof, sign(&sign(&salted, "Server Key"), transcript))
}

#[cfg(test)]
mod tests {
    use super::*;

    // The example of RFC 7677.
    const NONCE: &str = "rOprNGfwEbeRWgbNEkqO%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0";

    fn answer(nonce: &str, rounds: u32) -> Result<(ServerProof, String), Error> {
        let (client, first) = ClientFirst::new(Hash::Sha256, "user", "pencil", &NONCE[..20], "");
        assert_eq!(first, "n,,n=user,r=rOprNGfwEbeRWgbNEkqO");
        client.answer(&format!("r={nonce},s=W22ZaJ0SNY7soEsUEjb6gQ==,i={rounds}"))
    }

    #[test]
    fn the_exchange_matches_the_rfc() {
        let (proof, reply) = answer(NONCE, 4096).unwrap();
        let expected = format!("c=biws,r={NONCE},p=dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ=");
        assert_eq!(reply, expected);
        proof.verify("v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4=").unwrap();
    }

    #[test]
    fn a_broker_that_cheats_is_refused() {
        assert!(answer("another", 4096).is_err());
        assert!(answer(NONCE, 1).is_err());
        assert!(answer(NONCE, u32::MAX).is_err());
        assert!(answer(NONCE, 4096).unwrap().0.verify("v=AAAA").is_err());
    }

    #[test]
    fn separators_in_a_name_are_escaped() {
        assert_eq!(ClientFirst::new(Hash::Sha512, "a=b,c", "", "x", "").1, "n,,n=a=3Db=2Cc,r=x");
    }
}

//! Hashes and random ids, which jq itself lacks.

use std::fmt::Write;

use hmac::{Hmac, KeyInit, Mac};
use sha2::{Digest, Sha256};

use super::{Native, define};
use crate::jq::limits;
use crate::jq::value::{Outcome, Stop, Value};

/// The steps that the shortest hash, or an id, is worth.
const BASE_COST: usize = 16;

pub(super) static NATIVES: &[Native] = &[
    define("sha256", 0, |input, _| hash::<Sha256>(&input)),
    define("sha1", 0, |input, _| hash::<sha1::Sha1>(&input)),
    define("md5", 0, |input, _| hash::<md5::Md5>(&input)),
    define("hmac_sha256", 1, |input, arguments| {
        let key = bytes_of(&arguments[0], "the key of hmac_sha256")?;
        let mac = Hmac::<Sha256>::new_from_slice(key).map_err(Stop::message)?;
        Ok(hex(&mac.chain_update(bytes_of(&input, HASHED)?).finalize().into_bytes()))
    }),
    define("uuid", 0, |_, _| {
        limits::spend(BASE_COST);
        Ok(Value::from(&*uuid::Uuid::new_v4().hyphenated().encode_lower(&mut [0; 36])))
    }),
];

const HASHED: &str = "the input of a hash";

fn hash<Algorithm: Digest>(input: &Value) -> Outcome {
    Ok(hex(&Algorithm::digest(bytes_of(input, HASHED)?)))
}

/// The error names only the type, since the value is a secret or what was to be masked.
fn bytes_of<'a>(value: &'a Value, role: &str) -> Outcome<&'a [u8]> {
    let text = value.as_str().ok_or_else(|| {
        Stop::message(format_args!("{role} must be a string, not {}", value.kind().name()))
    })?;
    limits::spend(BASE_COST + text.len() / 8);
    Ok(text.as_bytes())
}

fn hex(bytes: &[u8]) -> Value {
    // Writing to a string cannot fail.
    Value::text(|text| bytes.iter().for_each(|byte| _ = write!(text, "{byte:02x}")))
}

//! Private keys under a password: PKCS#8 with PBES2 or PBE-SHA1-3DES, and OpenSSL's traditional form.

use cbc::cipher::block_padding::Pkcs7;
use cbc::cipher::{BlockCipherDecrypt, BlockModeDecrypt, KeyInit, KeyIvInit};
use md5::{Digest, Md5};
use pkcs8::der::Decode;
use pkcs8::der::asn1::{AnyRef, OctetStringRef};
use pkcs8::{AlgorithmIdentifierRef, EncryptedPrivateKeyInfoRef, ObjectIdentifier};
use pkcs12::kdf::{Pkcs12KeyType, derive_key_utf8};
use pkcs12::pbe_params::Pkcs12PbeParams;
use rustls::pki_types::PrivateKeyDer;

use crate::secret::Secret;

pub(super) const WRONG_KEY_PASSWORD: &str = "the key's password is wrong";
const UNSUPPORTED: &str =
    "the key's cipher is not supported: encrypt it again with `openssl pkcs8 -topk8 -v2 aes256`";
/// The one scheme that Java's client reads.
const PBE_SHA1_3DES: ObjectIdentifier = pkcs12::PKCS_12_PBE_WITH_SHAAND3_KEY_TRIPLE_DES_CBC;

pub(super) fn decrypt(
    der: &[u8],
    dek_info: Option<&str>,
    password: Option<&Secret>,
) -> Result<Vec<u8>, String> {
    let password = password.ok_or("the key is encrypted, and no key password is set")?.expose();
    let key = match (dek_info, split(der)) {
        (Some(info), _) => traditional(der, info, password)?,
        (None, Some((algorithm, data))) if algorithm.oid == PBE_SHA1_3DES => {
            algorithm.parameters.and_then(|parameters| triple_des(data, parameters, password))
        }
        (None, _) => {
            let info = EncryptedPrivateKeyInfoRef::from_der(der).map_err(|_| UNSUPPORTED)?;
            info.decrypt(password).ok().map(|key| key.as_bytes().to_vec())
        }
    };
    // One wrong password in 256 gives valid padding.
    key.filter(|key| PrivateKeyDer::try_from(&key[..]).is_ok()).ok_or(WRONG_KEY_PASSWORD.into())
}

/// The algorithm and the data of an `EncryptedPrivateKeyInfo`.
pub(super) fn split(der: &[u8]) -> Option<(AlgorithmIdentifierRef<'_>, &[u8])> {
    let fields = AnyRef::from_der(der).ok()?.sequence(|reader| {
        let algorithm = AlgorithmIdentifierRef::decode(reader)?;
        Ok::<_, pkcs8::der::Error>((algorithm, <&OctetStringRef>::decode(reader)?.as_bytes()))
    });
    fields.ok()
}

fn triple_des(data: &[u8], parameters: AnyRef<'_>, password: &str) -> Option<Vec<u8>> {
    let Pkcs12PbeParams { salt, iterations } = parameters.decode_as().ok()?;
    let derive = |purpose, length| {
        derive_key_utf8::<sha1::Sha1>(password, salt.as_bytes(), purpose, iterations, length).ok()
    };
    let (key, iv) = (derive(Pkcs12KeyType::EncryptionKey, 24)?, derive(Pkcs12KeyType::Iv, 8)?);
    cbc_decrypt::<des::TdesEde3>(&key, &iv, data)
}

fn traditional(data: &[u8], dek_info: &str, password: &str) -> Result<Option<Vec<u8>>, String> {
    type Decrypt = fn(&[u8], &[u8], &[u8]) -> Option<Vec<u8>>;
    let (cipher, iv) = dek_info.split_once(',').ok_or(UNSUPPORTED)?;
    let (key_bytes, iv_bytes, decrypt): (usize, usize, Decrypt) = match cipher {
        "DES-EDE3-CBC" => (24, 8, cbc_decrypt::<des::TdesEde3>),
        "AES-128-CBC" => (16, 16, cbc_decrypt::<aes::Aes128>),
        "AES-192-CBC" => (24, 16, cbc_decrypt::<aes::Aes192>),
        "AES-256-CBC" => (32, 16, cbc_decrypt::<aes::Aes256>),
        _ => return Err(UNSUPPORTED.into()),
    };
    let iv = iv.get(..2 * iv_bytes).and_then(|hex| u128::from_str_radix(hex, 16).ok());
    let iv = &iv.ok_or(UNSUPPORTED)?.to_be_bytes()[16 - iv_bytes..];
    // OpenSSL's EVP_BytesToKey, salted with the start of the IV.
    let round = |last: &[u8]| Md5::digest([last, password.as_bytes(), &iv[..8]].concat());
    let first = round(&[]);
    let key = [first, round(&first)].concat();
    Ok(decrypt(&key[..key_bytes], iv, data))
}

fn cbc_decrypt<C: BlockCipherDecrypt + KeyInit>(
    key: &[u8],
    iv: &[u8],
    data: &[u8],
) -> Option<Vec<u8>> {
    cbc::Decryptor::<C>::new_from_slices(key, iv).ok()?.decrypt_padded_vec::<Pkcs7>(data).ok()
}

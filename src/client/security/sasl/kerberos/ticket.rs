//! Principals, keys and tickets.

use std::fmt;

use jiff::{SignedDuration, Timestamp};
use krb5_gss::Etype;
use krb5_gss::kerberos::asn1::{
    self, Authenticator, EncryptedData, PrincipalName, ctx_int, tlv, tlv_ctx, tlv_seq,
};
use krb5_gss::kerberos::crypto;

use super::{guarded, refused};
use crate::client::Error;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Principal {
    pub(super) names: Vec<String>,
    pub(super) realm: String,
}

#[derive(Clone)]
pub(super) struct Key {
    pub(super) etype: Etype,
    pub(super) bytes: Vec<u8>,
}

#[derive(Clone)]
pub(super) struct Ticket {
    pub(super) der: Vec<u8>,
    pub(super) session_key: Key,
    pub(super) client: Principal,
    pub(super) server: Principal,
    /// In the form of [`time`], which sorts as text.
    pub(super) end: String,
}

/// An AP-REQ, and the time in it, which the response repeats.
pub(super) struct ApRequest {
    pub(super) der: Vec<u8>,
    pub(super) time: String,
    pub(super) microseconds: i32,
}

impl Principal {
    /// With no realm in the text and no default, the realm is empty.
    pub(super) fn parse(text: &str, default_realm: Option<&str>) -> Self {
        let (name, realm) =
            text.rsplit_once('@').unwrap_or((text, default_realm.unwrap_or_default()));
        Self { names: name.split('/').map(str::to_owned).collect(), realm: realm.to_owned() }
    }

    /// The service that issues tickets for `realm`, as `issuer` knows it.
    pub(super) fn krbtgt(realm: &str, issuer: &str) -> Self {
        Self { names: vec!["krbtgt".to_owned(), realm.to_owned()], realm: issuer.to_owned() }
    }

    /// The realm that a ticket for this principal opens, if it is a ticket-granting service.
    pub(super) fn granted_realm(&self) -> Option<&str> {
        match &self.names[..] {
            [service, realm] if service == "krbtgt" => Some(realm),
            _ => None,
        }
    }

    pub(super) fn is(&self, other: &Self) -> bool {
        self.names == other.names && (self.realm.is_empty() || self.realm == other.realm)
    }

    /// As a client's name, which is an NT-PRINCIPAL.
    pub(super) fn name(&self) -> PrincipalName {
        PrincipalName { name_type: 1, name_string: self.names.clone() }
    }

    /// As NT-SRV-INST for a KDC, and otherwise NT-SRV-HST. MIT's KDC gives no referral to another
    /// realm for an NT-PRINCIPAL.
    pub(super) fn service_name(&self) -> PrincipalName {
        let name_type = if self.granted_realm().is_some() { 2 } else { 3 };
        PrincipalName { name_type, ..self.name() }
    }
}

impl fmt::Display for Principal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}@{}", self.names.join("/").escape_debug(), self.realm.escape_debug())
    }
}

impl Key {
    pub(super) fn new(etype: i32, bytes: &[u8]) -> Result<Self, Error> {
        let known =
            Etype::from_u32(etype.cast_unsigned()).filter(|known| known.key_len() == bytes.len());
        let unknown = || refused(format_args!("encryption type {etype} is not supported: use AES"));
        Ok(Self { etype: known.ok_or_else(unknown)?, bytes: bytes.to_vec() })
    }

    pub(super) fn encrypt(&self, usage: u32, plain: &[u8]) -> Result<Vec<u8>, Error> {
        let cipher = guarded(|| crypto::encrypt(self.etype, &self.bytes, usage, plain))?;
        Ok(asn1::encode_enc_data(&EncryptedData { etype: self.etype as i32, kvno: None, cipher }))
    }

    pub(super) fn checksum(&self, usage: u32, data: &[u8]) -> Vec<u8> {
        let key = crypto::dk_for(self.etype, &self.bytes, &crypto::usage_constant(usage, 0x99));
        let mut checksum = crypto::hmac_for(self.etype, &key, data);
        checksum.truncate(self.etype.mac_len());
        checksum
    }

    pub(super) fn checksum_type(&self) -> i32 {
        match self.etype {
            Etype::Aes128CtsHmacSha196 => 15,
            Etype::Aes256CtsHmacSha196 => 16,
            Etype::Aes128CtsHmacSha256128 => 19,
            Etype::Aes256CtsHmacSha384192 => 20,
        }
    }
}

impl Ticket {
    /// Whether it will still be valid when a broker sees it.
    pub(super) fn is_fresh(&self) -> bool {
        self.end > time(Timestamp::now() + SignedDuration::from_secs(60))
    }

    /// Presents the ticket (RFC 4120, section 5.5.1). With a `sequence`, the server must respond.
    pub(super) fn present(
        &self,
        key_usage: u32,
        (checksum_type, checksum): (i32, &[u8]),
        sequence: Option<u32>,
    ) -> Result<ApRequest, Error> {
        let now = Timestamp::now();
        let (time, microseconds) = (time(now), now.subsec_microsecond());
        let checksum = [ctx_int(0, checksum_type), tlv_ctx(1, &tlv(4, checksum))];
        let authenticator = asn1::encode_authenticator(&Authenticator {
            authenticator_vno: 5,
            crealm: self.client.realm.clone(),
            cname: self.client.name(),
            cksum: Some(tlv_seq(&checksum.concat())),
            cusec: microseconds,
            ctime: time.clone(),
            subkey: None,
            seq_number: sequence,
        });
        let mutual_required = if sequence.is_some() { 0x20 } else { 0 };
        let fields = [
            ctx_int(0, 5),
            ctx_int(1, 14),
            tlv_ctx(2, &tlv(3, &[0, mutual_required, 0, 0, 0])),
            tlv_ctx(3, &self.der),
            tlv_ctx(4, &self.session_key.encrypt(key_usage, &authenticator)?),
        ];
        Ok(ApRequest { der: asn1::tlv_app(14, &tlv_seq(&fields.concat())), time, microseconds })
    }
}

pub(super) fn time(instant: Timestamp) -> String {
    instant.strftime("%Y%m%d%H%M%SZ").to_string()
}

/// A positive random number that fits in 31 bits.
pub(super) fn nonce() -> Result<i32, Error> {
    let random =
        getrandom::u32().map_err(|cause| refused(format_args!("no random numbers: {cause}")))?;
    Ok((random >> 2).cast_signed() + 1)
}

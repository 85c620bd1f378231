//! Getting tickets from a KDC, over TCP (RFC 4120, sections 3.1 and 3.3).

use std::io;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use krb5_gss::kerberos::asn1::{self, KdcReqBody, PaData, tlv, tlv_ctx, tlv_seq};
use krb5_gss::kerberos::crypto;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::krb5_conf::Krb5Conf;
use super::ticket::{Key, Principal, Ticket, nonce, time};
use super::{guarded, refused};
use crate::client::Error;

const TIMEOUT: Duration = Duration::from_secs(3);
const MAX_RESPONSE_BYTES: u32 = 1 << 20;
const MAX_REFERRALS: usize = 6;

const AS_REQ: u8 = 10;
const TGS_REQ: u8 = 12;
const KRB_ERROR_TAG: u8 = 0x7e;
const PA_TGS_REQ: i32 = 1;
const PA_ENC_TIMESTAMP: i32 = 2;
const ETYPE_NOT_SUPPORTED: i32 = 14;
const PREAUTH_FAILED: i32 = 24;
const PREAUTH_REQUIRED: i32 = 25;
const UNAVAILABLE: i32 = 29;

mod usage {
    pub(super) const TIMESTAMP: u32 = 1;
    pub(super) const AS_RESPONSE: u32 = 3;
    pub(super) const TGS_CHECKSUM: u32 = 6;
    pub(super) const TGS_AUTHENTICATOR: u32 = 7;
    pub(super) const TGS_RESPONSE: u32 = 8;
}

pub(super) struct Kdc<'a>(&'a Krb5Conf);

/// A response, or the code of a KRB-ERROR.
type Verdict = Result<Vec<u8>, i32>;

impl<'a> Kdc<'a> {
    pub(super) fn new(conf: &'a Krb5Conf) -> Self {
        Self(conf)
    }

    /// Gets a ticket-granting ticket. `keys` has the newest first.
    pub(super) async fn authenticate(
        &self,
        client: &Principal,
        keys: &[Key],
    ) -> Result<Ticket, Error> {
        let mut newest: Vec<&Key> = Vec::new();
        for key in keys {
            if newest.iter().all(|other| other.etype != key.etype) {
                newest.push(key);
            }
        }
        let etypes = newest.iter().map(|key| key.etype as i32).collect();
        let (server, nonce) = (Principal::krbtgt(&client.realm, &client.realm), nonce()?);
        let body = request_body(Some(client), &server, nonce, etypes);
        let mut verdict = self.call(&client.realm, AS_REQ, None, &body).await?;
        for key in newest {
            if !matches!(verdict, Err(PREAUTH_REQUIRED | PREAUTH_FAILED | ETYPE_NOT_SUPPORTED)) {
                break;
            }
            let now = tlv_seq(&tlv_ctx(0, &tlv(0x18, time(Timestamp::now()).as_bytes())));
            let proof = PaData {
                padata_type: PA_ENC_TIMESTAMP,
                padata_value: key.encrypt(usage::TIMESTAMP, &now)?,
            };
            verdict = self.call(&client.realm, AS_REQ, Some(proof), &body).await?;
        }
        let response = verdict
            .map_err(|code| explain(code).context(format_args!("logging in as {client}")))?;
        open(&response, AS_REQ, keys, usage::AS_RESPONSE, nonce)
    }

    /// Gets a ticket for `service`, by way of other realms if need be.
    pub(super) async fn service_ticket(
        &self,
        mut tgt: Ticket,
        service: &Principal,
    ) -> Result<Ticket, Error> {
        let mut target = service.realm.clone();
        for _ in 0..MAX_REFERRALS {
            let realm = tgt.server.granted_realm().unwrap_or_default().to_owned();
            let is_home = realm == target;
            let wanted = match is_home {
                true => Principal { names: service.names.clone(), realm },
                false => Principal::krbtgt(&target, &realm),
            };
            tgt = self.exchange(&tgt, &wanted).await?;
            match tgt.server.granted_realm() {
                Some(referred) if is_home => target = referred.to_owned(),
                Some(_) => {}
                None if tgt.server.names == service.names => return Ok(tgt),
                None => break,
            }
        }
        Err(refused(format_args!("the KDCs' referrals do not lead to {service}")))
    }

    async fn exchange(&self, tgt: &Ticket, server: &Principal) -> Result<Ticket, Error> {
        let (key, nonce) = (&tgt.session_key, nonce()?);
        let body = request_body(None, server, nonce, vec![18, 17, 20, 19]);
        let checksum = key.checksum(usage::TGS_CHECKSUM, &body);
        let request =
            tgt.present(usage::TGS_AUTHENTICATOR, (key.checksum_type(), &checksum), None)?;
        let proof = PaData { padata_type: PA_TGS_REQ, padata_value: request.der };
        let verdict = self.call(&server.realm, TGS_REQ, Some(proof), &body).await?;
        let response = verdict
            .map_err(|code| explain(code).context(format_args!("getting a ticket for {server}")))?;
        open(&response, TGS_REQ, std::slice::from_ref(key), usage::TGS_RESPONSE, nonce)
    }

    async fn call(
        &self,
        realm: &str,
        kind: u8,
        proof: Option<PaData>,
        body: &[u8],
    ) -> Result<Verdict, Error> {
        let proof = proof.map(|proof| tlv_seq(&asn1::encode_pa_data(&proof)));
        let request = asn1::encode_kdc_req(5, kind.into(), 0x60 | kind, proof.as_deref(), body);
        let mut failure = refused(format_args!("{} lists no kdc for the realm {realm:?}", self.0));
        for address in self.0.kdcs(realm) {
            let attempt = tokio::time::timeout(TIMEOUT, send(&address, &request)).await;
            match attempt.unwrap_or_else(|elapsed| Err(elapsed.into())) {
                Ok(response) if response.first() == Some(&KRB_ERROR_TAG) => {
                    match error_code(&response) {
                        UNAVAILABLE => failure = explain(UNAVAILABLE),
                        code => return Ok(Err(code)),
                    }
                }
                Ok(response) => return Ok(Ok(response)),
                Err(cause) => {
                    failure =
                        refused(format_args!("the KDC at {address}: {cause}")).with_retriable(true)
                }
            }
        }
        Err(failure)
    }
}

async fn send(address: &str, request: &[u8]) -> io::Result<Vec<u8>> {
    let mut stream = TcpStream::connect(address).await?;
    stream.write_all(&[&(request.len() as u32).to_be_bytes(), request].concat()).await?;
    let length = stream.read_u32().await?;
    if length > MAX_RESPONSE_BYTES {
        return Err(io::Error::other("its response is not Kerberos"));
    }
    let mut response = vec![0; length as usize];
    stream.read_exact(&mut response).await?;
    Ok(response)
}

fn request_body(
    client: Option<&Principal>,
    server: &Principal,
    nonce: i32,
    etype: Vec<i32>,
) -> Vec<u8> {
    // A request for a service may be referred to another realm (RFC 6806).
    let canonicalize = u8::from(client.is_none());
    asn1::encode_kdc_req_body(&KdcReqBody {
        kdc_options: [0, canonicalize, 0, 0],
        cname: client.map(Principal::name),
        realm: server.realm.clone(),
        sname: Some(server.service_name()),
        from: None,
        till: time(Timestamp::now() + SignedDuration::from_hours(24)),
        rtime: None,
        nonce,
        etype,
        addresses: None,
    })
}

/// Decrypts the response to a request of `kind`, with whichever of `keys` fits.
fn open(response: &[u8], kind: u8, keys: &[Key], usage: u32, nonce: i32) -> Result<Ticket, Error> {
    let response = guarded(|| asn1::decode_kdc_rep(response, 0x60 | (kind + 1)))?;
    let encrypted = &response.enc_part;
    let plain = keys
        .iter()
        .filter(|key| key.etype as i32 == encrypted.etype)
        .find_map(|key| {
            guarded(|| crypto::decrypt(key.etype, &key.bytes, usage, &encrypted.cipher)).ok()
        })
        .ok_or_else(|| explain(PREAUTH_FAILED))?;
    let part = guarded(|| asn1::decode_enc_kdc_rep_part(&plain))?;
    if part.nonce != nonce {
        return Err(refused("the KDC's response belongs to another request"));
    }
    Ok(Ticket {
        der: response.ticket_der,
        session_key: Key::new(part.key.keytype, &part.key.keyvalue)?,
        client: Principal { names: response.cname.name_string, realm: response.crealm },
        server: Principal { names: part.sname.name_string, realm: part.srealm },
        end: part.endtime,
    })
}

fn error_code(response: &[u8]) -> i32 {
    guarded(|| asn1::decode_krb_error(response)).map_or(-1, |error| error.error_code)
}

/// The codes are those of RFC 4120, section 7.5.9.
fn explain(code: i32) -> Error {
    refused(match code {
        6 => "the KDC does not know this client; check the principal",
        7 => {
            "the KDC does not know this service; check sasl.kerberos.service.name and the broker's host name"
        }
        ETYPE_NOT_SUPPORTED => "the KDC has no AES key for it",
        18 => "the account is disabled or locked",
        23 => "its password has expired",
        PREAUTH_FAILED | PREAUTH_REQUIRED | 31 => {
            "the key is not the KDC's; export the keytab again"
        }
        32 => "the ticket has expired; run kinit",
        37 => "this machine's clock is too far from the KDC's",
        UNAVAILABLE => return refused("the KDC is unavailable").with_retriable(true),
        code => return refused(format_args!("the KDC answered with error {code}")),
    })
}

#[cfg(test)]
mod tests {
    use std::net::SocketAddr;

    use tokio::net::TcpListener;

    use super::*;

    /// A KDC that answers one request with a KRB-ERROR.
    async fn answering(code: i32) -> SocketAddr {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        tokio::spawn(async move {
            let (mut stream, _) = listener.accept().await.unwrap();
            let length = stream.read_u32().await.unwrap();
            let mut request = vec![0; length as usize];
            stream.read_exact(&mut request).await.unwrap();
            let error = asn1::tlv_app(30, &tlv_seq(&asn1::ctx_int(6, code)));
            stream.write_u32(error.len() as u32).await.unwrap();
            stream.write_all(&error).await.unwrap();
        });
        address
    }

    #[tokio::test]
    async fn a_kdc_that_says_it_is_unavailable_is_passed_over() {
        let (first, second) = (answering(UNAVAILABLE).await, answering(PREAUTH_REQUIRED).await);
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("krb5.conf");
        std::fs::write(&path, format!("[realms]\nA = {{\nkdc = {first}\nkdc = {second}\n}}"))
            .unwrap();
        let conf = Krb5Conf::from_paths(path.into());
        let verdict = Kdc::new(&conf).call("A", AS_REQ, None, &[]).await.unwrap();
        assert_eq!(verdict, Err(PREAUTH_REQUIRED));
    }

    #[test]
    fn a_broker_is_asked_for_as_a_host_based_service() {
        let broker = Principal::parse("kafka/k.example@A", None);
        let body = request_body(None, &broker, 1, vec![18]);
        let name = asn1::PrincipalName { name_type: 3, name_string: broker.names };
        let name = asn1::encode_principal_name(&name);
        assert!(body.windows(name.len()).any(|part| part == name));
    }
}

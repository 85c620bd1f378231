//! The exchange with a broker: mutual authentication (RFC 4121), then the choice of no security layer.

use krb5_gss::gss::{verify_ap_rep_token, wrap_gss_initial_token};

use super::ticket::{Key, Ticket, nonce};
use super::{guarded, refused};
use crate::client::{Error, SaslExchange};

const AUTHENTICATOR_USAGE: u32 = 11;
const ACCEPTOR_SEAL_USAGE: u32 = 22;
const INITIATOR_SEAL_USAGE: u32 = 24;
const GSS_CHECKSUM: i32 = 0x8003;
/// Mutual authentication, sequence numbers and integrity.
const GSS_FLAGS: u32 = 2 | 8 | 32;
const SENT_BY_ACCEPTOR: u8 = 1;
const ACCEPTOR_SUBKEY: u8 = 4;
const NO_SECURITY_LAYER: u8 = 1;

pub(super) async fn establish(ticket: &Ticket, mut broker: SaslExchange<'_>) -> Result<(), Error> {
    let no_channel_binding =
        [&16_u32.to_le_bytes()[..], &[0; 16], &GSS_FLAGS.to_le_bytes()].concat();
    let sequence = nonce()?.cast_unsigned();
    let request =
        ticket.present(AUTHENTICATOR_USAGE, (GSS_CHECKSUM, &no_channel_binding), Some(sequence))?;
    let response = broker.send(wrap_gss_initial_token(&request.der)).await.map_err(|error| {
        error.detail(Some(format_args!("the ticket was for {}", ticket.server)))
    })?;

    let Key { etype, bytes } = &ticket.session_key;
    let proof = guarded(|| {
        verify_ap_rep_token(&response, *etype, bytes, &request.time, request.microseconds)
    })
    .map_err(|error| error.context(format_args!("the broker is not {}", ticket.server)))?;
    let (key, flags) = match proof.subkey {
        Some(subkey) => (Key::new(subkey.keytype, &subkey.keyvalue)?, ACCEPTOR_SUBKEY),
        None => (ticket.session_key.clone(), 0),
    };

    let offer = broker.send([]).await?;
    match unwrap(&key, &offer) {
        Some([layers, ..]) if layers & NO_SECURITY_LAYER != 0 => {}
        _ => return Err(refused("the broker's offer of security layers is not valid")),
    }
    let choice =
        wrap(&key, INITIATOR_SEAL_USAGE, flags, sequence.into(), [NO_SECURITY_LAYER, 0, 0, 0]);
    broker.send(choice).await.map(drop)
}

/// A Wrap token with a checksum and no encryption.
fn wrap(key: &Key, usage: u32, flags: u8, sequence: u64, payload: [u8; 4]) -> Vec<u8> {
    let mut header = [&[5, 4, flags, 0xff, 0, 0, 0, 0], &sequence.to_be_bytes()[..]].concat();
    let checksum = key.checksum(usage, &[&payload, &header[..]].concat());
    header[5] = checksum.len() as u8;
    [header, payload.into(), checksum].concat()
}

/// The payload of the broker's Wrap token, if wrapping it again gives the same token.
fn unwrap(key: &Key, token: &[u8]) -> Option<[u8; 4]> {
    let (&[5, 4, flags, _, _, _, high, low], rest) = token.split_first_chunk()? else {
        return None;
    };
    let (sequence, body) = rest.split_first_chunk()?;
    let mut body = body.to_vec();
    let rotation = usize::from(u16::from_be_bytes([high, low])).checked_rem(body.len())?;
    body.rotate_left(rotation);
    let payload = *body.first_chunk()?;
    let expected = wrap(key, ACCEPTOR_SEAL_USAGE, flags, u64::from_be_bytes(*sequence), payload);
    (flags & SENT_BY_ACCEPTOR != 0 && expected[16..] == body).then_some(payload)
}

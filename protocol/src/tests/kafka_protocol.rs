//! Every message against the kafka-protocol crate, in every version that both have.

use std::fmt::Debug;

use bytes::{Bytes, BytesMut};
use fastrand::Rng;
use kafka_protocol::messages as theirs;
use kafka_protocol::protocol::{self, Decodable, Encodable, HeaderVersion};

use super::body;
use super::sample::{Printed, Sample};
use crate::messages::consumer_protocol::{
    ConsumerProtocolAssignment, ConsumerProtocolSubscription, HIGHEST_VERSION,
};
use crate::{Request, frame};

/// Has them read a header and a message, and gives both with the bytes that they write back.
fn echo<H, M>(mut bytes: Bytes, header_version: i16, version: i16) -> (H, Printed, Bytes)
where
    H: Decodable + Encodable,
    M: Decodable + Encodable + Debug,
{
    let header = H::decode(&mut bytes, header_version).unwrap();
    let message = M::decode(&mut bytes, version).unwrap();
    assert!(bytes.is_empty(), "version {version} leaves {bytes:?}");
    let mut echo = BytesMut::new();
    header.encode(&mut echo, header_version).unwrap();
    message.encode(&mut echo, version).unwrap();
    (header, Printed::new(&format!("{message:?}"), version), echo.freeze())
}

fn agree<R: Request<Response: Sample> + Sample, T: protocol::Request + Debug>()
where
    T::Response: Debug,
{
    assert_eq!(R::KEY, T::KEY);
    assert_eq!(*R::VERSIONS.start(), T::VERSIONS.min);
    let random = &mut Rng::with_seed(1);
    for version in R::VERSIONS.filter(|version| *version <= T::VERSIONS.max) {
        for _ in 0..20 {
            let sent = body(frame::encode_request(&R::sample(random), version, 7, "me").unwrap());
            let (header, printed, back) =
                echo::<theirs::RequestHeader, T>(sent.clone(), T::header_version(version), version);
            assert_eq!(back, sent, "version {version}");
            assert_eq!((header.request_api_key, header.request_api_version), (R::KEY, version));
            assert_eq!((header.correlation_id, header.client_id.as_deref()), (7, Some("me")));
            let (header, rest) = frame::decode_request_header(back).unwrap();
            assert_eq!((header.key, header.version), (R::KEY, version));
            assert_eq!((header.correlation_id, &*header.client_id), (7, "me"));
            frame::decode_request::<R>(rest, version).unwrap().assert_fields(&printed);

            let sent = frame::encode_response::<R>(&Sample::sample(random), version, 8).unwrap();
            let (sent, header_version) = (body(sent), T::Response::header_version(version));
            let (header, printed, back) =
                echo::<theirs::ResponseHeader, T::Response>(sent.clone(), header_version, version);
            assert_eq!(back, sent, "version {version}");
            assert_eq!((header.correlation_id, frame::correlation_id(&back)), (8, Ok(8)));
            let response = frame::decode_response::<R>(back, version).unwrap();
            response.assert_fields(&printed);
            let has_throttle = !R::NAME.starts_with("Sasl");
            printed.assert_field("throttle_time_ms", &R::throttle_ms(&response), has_throttle);
        }
    }
}

macro_rules! a_test_each {
    ($($module:ident::$request:ident)*) => {$(
        #[test]
        fn $module() {
            agree::<crate::messages::$module::$request, theirs::$request>();
        }
    )*};
}
crate::every_api!(a_test_each);

macro_rules! embedded {
    ($($test:ident: $message:ident,)*) => {$(
        #[test]
        fn $test() {
            let random = &mut Rng::with_seed(2);
            for version in (0..=HIGHEST_VERSION).cycle().take(80) {
                let sent = $message::sample(random).to_bytes(version).unwrap();
                assert_eq!(sent[..2], version.to_be_bytes());
                let message = theirs::$message::decode(&mut sent.slice(2..), version).unwrap();
                let mut back = BytesMut::from(&sent[..2]);
                message.encode(&mut back, version).unwrap();
                assert_eq!(back, sent);
                let printed = Printed::new(&format!("{message:?}"), version);
                $message::from_bytes(sent).unwrap().assert_fields(&printed);
            }
        }
    )*};
}
embedded! {
    consumer_subscription: ConsumerProtocolSubscription,
    consumer_assignment: ConsumerProtocolAssignment,
}

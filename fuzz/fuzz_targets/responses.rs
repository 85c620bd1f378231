//! The first two bytes choose the API and the version.
#![no_main]

use kajaq_protocol::{Request, every_api, frame, messages};

fn decode<R: Request>(input: &[u8], version: i16) {
    let decoded = kajaq_fuzz::message(input, |bytes| frame::decode_response::<R>(bytes, version));
    if let Ok(response) = decoded {
        let _ = frame::encode_response::<R>(&response, version, 0);
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [api, version, body @ ..] = input else { return };
    macro_rules! decoders {
        ($($module:ident::$request:ident)*) => { [$(decode::<messages::$module::$request>),*] };
    }
    let decoders = every_api!(decoders);
    decoders[usize::from(*api) % decoders.len()](body, i16::from(version % 20));
});

#![no_main]

use kajaq_protocol::{Request, every_api, frame, messages};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    kajaq_fuzz::message(input, |bytes| {
        let Ok((header, rest)) = frame::decode_request_header(bytes) else { return };
        macro_rules! decode {
            ($($module:ident::$request:ident)*) => {
                match header.key {
                    $(messages::$module::$request::KEY => {
                        drop(frame::decode_request::<messages::$module::$request>(rest, header.version))
                    })*
                    _ => {}
                }
            };
        }
        every_api!(decode);
    });
});

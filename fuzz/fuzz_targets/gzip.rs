#![no_main]

use kajaq_protocol::compression::Codec;

libfuzzer_sys::fuzz_target!(|input: &[u8]| kajaq_fuzz::codec(Codec::Gzip, input));

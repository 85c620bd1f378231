#![no_main]

use kajaq_protocol::messages::consumer_protocol::{
    ConsumerProtocolAssignment, ConsumerProtocolSubscription,
};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let _ = kajaq_fuzz::message(input, ConsumerProtocolSubscription::from_bytes);
    let _ = kajaq_fuzz::message(input, ConsumerProtocolAssignment::from_bytes);
});

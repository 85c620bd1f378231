//! The CRC is ignored, or it would shield the record parser.
#![no_main]

use kajaq_fuzz::LIMIT;
use kajaq_protocol::batch::Batches;
use kajaq_protocol::compression::Decompressor;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    // A control batch has a decompressor of its own.
    kajaq_fuzz::within(2 * Decompressor::allocation_cap(LIMIT), || {
        let (mut decompressor, mut scratch) = (Decompressor::default(), Vec::new());
        for batch in Batches::new(input).flatten() {
            let _ = (batch.check_crc(), batch.control_type());
            let Ok(payload) = batch.payload(&mut decompressor, &mut scratch, LIMIT) else {
                continue;
            };
            for record in batch.records(payload).flatten() {
                assert!((batch.base_offset()..batch.next_offset()).contains(&record.offset));
                assert_eq!(record.headers.iter().count(), record.headers.count());
            }
        }
    });
});

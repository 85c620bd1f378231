//! What MongoDB's error codes mean for a write. A code that is in neither list stops the pipeline.

pub(super) const DUPLICATE_KEY: i32 = 11000;

/// Whether the same command may succeed later.
pub(super) fn is_outage(code: i32) -> bool {
    const NETWORK: &[i32] = &[6, 7, 89, 202, 407, 9001];
    const ELECTION: &[i32] = &[133, 134, 189, 10107, 11602, 13435, 13436];
    const INTERRUPTION: &[i32] = &[91, 11600, 11601, 91331, 10045600];
    const TIMEOUT: &[i32] = &[24, 50, 64, 262];
    const OVERLOAD: &[i32] = &[112, 365, 402, 433, 449, 450, 462];
    const RESHARDING: &[i32] = &[63, 150, 358, 406, 412, 453, 13388];
    [NETWORK, ELECTION, INTERRUPTION, TIMEOUT, OVERLOAD, RESHARDING]
        .iter()
        .any(|codes| codes.contains(&code))
}

/// Whether one write failed for what its document holds.
pub(super) fn is_refusal(code: i32) -> bool {
    const NAME_OR_VALUE: &[i32] = &[2, 14, 52, 53, 55, 56, 57, 61, 66];
    const SIZE: &[i32] = &[15, 116, 388, 10334, 17419, 17420];
    const VALIDATOR: &[i32] = &[121];
    const INDEX: &[i32] = &[171, 201, DUPLICATE_KEY, 16746, 16766, 7246301];
    const TEXT_INDEX: &[i32] = &[17261, 17262];
    const GEO_INDEX: &[i32] = &[13026, 13027, 13068, 16755, 16804];
    [NAME_OR_VALUE, SIZE, VALIDATOR, INDEX, TEXT_INDEX, GEO_INDEX]
        .iter()
        .any(|codes| codes.contains(&code))
}

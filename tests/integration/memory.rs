//! The static binary's own copying and comparing, judged by the standard library's.

#![expect(unsafe_code, reason = "they have C's interface")]

#[path = "../../src/memory.rs"]
mod assembly;

unsafe extern "C" {
    fn kajaq_memmove(target: *mut u8, source: *const u8, length: usize) -> *mut u8;
    fn kajaq_memcmp(left: *const u8, right: *const u8, length: usize) -> i32;
}

#[test]
fn a_copy_of_any_length_and_overlap_changes_only_its_target() {
    let mut random = fastrand::Rng::with_seed(1);
    let original = Vec::from_iter((0..2048).map(|_| random.u8(..)));
    for length in 0..=520 {
        for target in (630..=770).chain([0, 700 - length, 700 + length, 1500]) {
            let (mut actual, mut expected) = (original.clone(), original.clone());
            expected.copy_within(700..700 + length, target);
            let start = actual.as_mut_ptr();
            // SAFETY: `copy_within` has checked that both ranges lie within the vector.
            let returned = unsafe { kajaq_memmove(start.add(target), start.add(700), length) };
            assert!(actual == expected, "{length} bytes to {target}");
            assert_eq!(returned, start.wrapping_add(target));
        }
    }
}

#[test]
fn the_first_difference_within_the_length_decides_a_comparison() {
    let mut random = fastrand::Rng::with_seed(1);
    for (length, same) in (0..=70).flat_map(|length| (0..=72).map(move |same| (length, same))) {
        let left = Vec::from_iter((0..80).map(|_| random.u8(..)));
        let mut right = left.clone();
        random.fill(&mut right[same..]);
        // SAFETY: both vectors are longer than `length`.
        let difference = unsafe { kajaq_memcmp(left.as_ptr(), right.as_ptr(), length) };
        assert_eq!(difference.cmp(&0), left[..length].cmp(&right[..length]), "{length}, {same}");
    }
}

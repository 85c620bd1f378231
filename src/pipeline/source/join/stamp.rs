//! The metadata of a join's commits: `kajaq.join.1:` and the time, in milliseconds since 1970.

use std::time::Duration;

const PREFIX: &str = "kajaq.join.1:";

/// How often a partition with nothing to read is committed anyway, to keep its stamp current.
pub(crate) const REFRESH_PERIOD: Duration = Duration::from_secs(10);

pub(crate) fn stamp(now: i64) -> String {
    format!("{PREFIX}{now}")
}

/// `None` for a commit that no join made, such as an operator's reset.
pub(super) fn age(metadata: &str, now: i64) -> Option<Duration> {
    let then: i64 = metadata.strip_prefix(PREFIX)?.split(' ').next()?.parse().ok()?;
    Some(Duration::from_millis(now.saturating_sub(then).max(0) as u64))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stored_form_stays_as_it_is() {
        assert_eq!(stamp(1_700_000_000_000), "kajaq.join.1:1700000000000");
        assert_eq!(
            age("kajaq.join.1:1700000000000", 1_700_000_002_500),
            Some(Duration::from_millis(2500))
        );
        assert_eq!(age("", 1), None);
    }
}

//! Which names a topic can have.

use super::{Error, ErrorKind};

/// The rule of [`is_topic_name`], for error messages.
pub(crate) const TOPIC_NAME_RULE: &str =
    "a topic's name is 1 to 249 letters, digits, `.`, `_` and `-`";

/// Brokers reject a client's records for the first three, and never create the last as a topic.
const INTERNAL_TOPICS: [&str; 4] =
    ["__consumer_offsets", "__transaction_state", "__share_group_state", "__cluster_metadata"];

/// Whether brokers accept `name` as the name of a topic.
pub(crate) fn is_topic_name(name: &[u8]) -> bool {
    let is_legal = |byte: &u8| byte.is_ascii_alphanumeric() || b"._-".contains(byte);
    (1..=249).contains(&name.len()) && name.iter().all(is_legal) && !matches!(name, b"." | b"..")
}

/// Rejects an invalid name before it can fail a request that has other topics in it too.
pub(crate) fn check_topic_name(name: &str) -> Result<(), Error> {
    if is_topic_name(name.as_bytes()) {
        return Ok(());
    }
    let shown: String = name.chars().take(260).collect();
    Err(Error::new(ErrorKind::Usage, format_args!("{shown:?} is not valid: {TOPIC_NAME_RULE}")))
}

/// Whether Kafka reserves `name` for an internal topic, which need not exist yet.
pub(super) fn is_internal_topic(name: &str) -> bool {
    INTERNAL_TOPICS.contains(&name)
}

/// A topic's name, as [`Consumer::subscribe`](super::Consumer::subscribe) takes it: anything that
/// converts into a `String`, or an item of a `&[&str]` or a `&[&String]`. `Kind` is inferred,
/// and only tells the implementations apart.
pub trait IntoTopicName<Kind> {
    /// The name.
    fn into_topic_name(self) -> String;
}

impl<T: Into<String>> IntoTopicName<String> for T {
    fn into_topic_name(self) -> String {
        self.into()
    }
}

impl IntoTopicName<&'static str> for &&str {
    fn into_topic_name(self) -> String {
        (*self).to_owned()
    }
}

impl IntoTopicName<&'static str> for &&String {
    fn into_topic_name(self) -> String {
        String::clone(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_follow_kafkas_rule() {
        for name in ["a", "A.b_c-9", "...", &"x".repeat(249)] {
            assert!(is_topic_name(name.as_bytes()), "{name}");
        }
        for name in ["", ".", "..", "a b", "a/b", "é", &"x".repeat(250)] {
            assert!(!is_topic_name(name.as_bytes()), "{name}");
        }
    }
}

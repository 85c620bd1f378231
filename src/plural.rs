//! Counts in messages. The binary includes this file too.

use std::fmt::Display;

/// `count` and `noun`, in the plural unless the count is one.
pub(crate) fn quantity(count: impl Display, noun: &str) -> String {
    let count = count.to_string();
    let ending = match count.as_str() {
        "1" => "",
        _ if noun.ends_with('s') => "es",
        _ => "s",
    };
    format!("{count} {noun}{ending}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_one_is_singular() {
        assert_eq!(quantity(0, "row"), "0 rows");
        assert_eq!(quantity(1, "address"), "1 address");
        assert_eq!(quantity(2, "address"), "2 addresses");
        assert_eq!(quantity("1,001", "dead letter"), "1,001 dead letters");
    }
}

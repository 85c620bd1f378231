//! Reading the SASL properties that have a syntax of their own.

use super::Secret;

/// The user name and password of a JAAS entry such as
/// `…PlainLoginModule required username="a" password="b";`.
pub(super) fn jaas(text: &str) -> Option<(String, Secret)> {
    let (mut username, mut password) = (None, None);
    let mut rest = text;
    while let Some((before, after)) = rest.split_once('=') {
        let (value, tail) = option_value(after.trim_start())?;
        match before.split_whitespace().last()? {
            "username" => username = Some(value),
            "password" => password = Some(Secret::new(value)),
            _ => {}
        }
        rest = tail;
    }
    username.zip(password)
}

/// The quoted or bare value at the start of `text`, and what follows it.
fn option_value(text: &str) -> Option<(String, &str)> {
    let mut letters = text.chars();
    let Some(quote @ ('"' | '\'')) = letters.next() else {
        let end = text.find([' ', '\t', '\n', ';']).unwrap_or(text.len());
        return Some((text[..end].to_owned(), &text[end..]));
    };
    let mut value = String::new();
    loop {
        match letters.next()? {
            '\\' => value.push(letters.next()?),
            letter if letter == quote => return Some((value, letters.as_str())),
            letter => value.push(letter),
        }
    }
}

/// An OAUTHBEARER extension, as RFC 7628 allows it.
pub(super) fn extension(text: &str) -> Option<String> {
    let (name, value) = text.split_once('=')?;
    let good_name =
        !name.is_empty() && name != "auth" && name.bytes().all(|byte| byte.is_ascii_alphabetic());
    (good_name && !value.contains(char::is_control)).then(|| text.to_owned())
}

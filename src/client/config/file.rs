//! Property files, in Java's syntax or librdkafka's.
//!
//! The two differ in backslashes: Java's escape, and librdkafka's are literal. Nothing in a file
//! says which it is, so its names decide.

use std::io::Read;
use std::path::Path;

use super::{Jaas, property, providers};
use crate::client::{Error, ErrorKind};
use crate::text;

const MAX_FILE_BYTES: u64 = 1 << 20;

/// Beginnings of names that only Java has.
const JAVA_ONLY: &str = "sasl.jaas. sasl.login. sasl.client. ssl.truststore. ssl.keystore.type \
    ssl.keystore.key ssl.keystore.certificate. ssl.protocol ssl.enabled. key. value. config.providers";
/// Beginnings of names that only librdkafka or kajaq has, and whose values may hold a backslash.
const NEVER_JAVA: &str = "sasl.username sasl.password ssl.ca. ssl.certificate. ssl.key.location \
    ssl.key.pem ssl.crl. https. sasl.kerberos.keytab sasl.kerberos.principal sasl.oauthbearer.config \
    sasl.oauthbearer.client.id sasl.oauthbearer.client.secret sasl.oauthbearer.extensions";

/// One property of a file.
#[derive(Debug, PartialEq)]
pub(crate) struct Line {
    pub(crate) number: usize,
    pub(crate) name: String,
    pub(crate) value: String,
}

pub(crate) fn read(path: &Path) -> Result<Vec<Line>, Error> {
    let located = |cause| Error::new(ErrorKind::Config, cause).context(path.display());
    let mut lines = parse(&read_text(path).map_err(located)?, false).map_err(located)?;
    let lookup = |path: &Path, key: &str| {
        let lines = parse(&read_text(path)?, true)?;
        Ok(lines.into_iter().rfind(|line| line.name == key).map(|line| line.value))
    };
    providers::expand(&mut lines, lookup).map_err(located)?;
    Ok(lines)
}

fn read_text(path: &Path) -> Result<String, String> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|cause| cause.to_string())?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err("a properties file may have 1 MiB at most".into());
    }
    // ISO 8859-1 is what Java reads.
    let latin = |_| text::decode(encoding_rs::mem::decode_latin1(&bytes).as_bytes());
    let text = text::decode(&bytes).or_else(latin).ok().filter(|text| !text.contains('\0'));
    text.ok_or_else(|| "it is not text; save it as UTF-8".into())
}

/// With `is_plain_java`, the names mean nothing, and every value has Java's escapes.
fn parse(text: &str, is_plain_java: bool) -> Result<Vec<Line>, String> {
    let is_java_file = text.lines().any(|line| starts_with_any(line.trim_start(), JAVA_ONLY));
    let mut lines = (1..).zip(text.lines().map(str::trim));
    let mut properties = Vec::new();
    while let Some((number, line)) = lines.next() {
        if line.is_empty() || line.starts_with(['#', '!']) {
            continue;
        }
        let (name, rest) = line.split_at(line.find(['=', ':', ' ', '\t']).unwrap_or(line.len()));
        let is_known = property::is_known(name);
        let mut value = match rest.trim_start().strip_prefix(['=', ':']) {
            Some(value) => value.trim_start().to_owned(),
            None if is_known || is_plain_java => rest.trim_start().to_owned(),
            None => return Err(format!("line {number}: expected name=value")),
        };
        let may_be_java = is_known && !starts_with_any(name, NEVER_JAVA);
        let is_address = name.ends_with(".servers") || name.ends_with(".url");
        let is_java = |value: &str| {
            is_plain_java
                || may_be_java && (is_java_file || is_address) && !is_windows_text(name, value)
        };
        while value.ends_with(" \\")
            || ends_in_escape(&value) && (is_java(&value) || value.contains("-----BEGIN"))
        {
            value.pop();
            value.push_str(lines.next().map_or("", |(_, next)| next));
        }
        if is_java(&value) {
            value = unescape(&value)
                .filter(|java| name != JAAS || is_meant_for_java(java, &value))
                .unwrap_or(value);
        }
        properties.push(Line { number, name: name.to_owned(), value });
    }
    Ok(properties)
}

const JAAS: &str = "sasl.jaas.config";

/// Whether a JAAS entry has both levels of Java's escapes. `java` is `literal` less the first.
///
/// It has only one if Java could not log in with it, or if the second level would escape what
/// needs no escape: the password `"a\\x"` has a backslash, and is not a way to write `ax`.
fn is_meant_for_java(java: &str, literal: &str) -> bool {
    let is_sound =
        |jaas: Jaas| jaas.with_prefix("").all(|(_, value)| !value.contains(char::is_control));
    let are_escapes_needed =
        java.replace("\\\\", "/").split('\\').skip(1).all(|after| after.starts_with(['"', '\'']));
    Jaas::parse(java).is_some_and(is_sound)
        && (are_escapes_needed || Jaas::parse(literal).is_none())
}

/// Whether a path or an id has a backslash that nobody would write as an escape, as in `C:\certs`.
fn is_windows_text(name: &str, value: &str) -> bool {
    let is_escape = |after: &str| {
        let is_hex = |digits: &str| u16::from_str_radix(digits, 16).is_ok();
        after.is_empty()
            || after.starts_with([':', '=', ' ', '#', '!'])
            || after.strip_prefix('u').and_then(|rest| rest.get(..4)).is_some_and(is_hex)
    };
    [".location", ".file", ".id", ".rack"].iter().any(|ending| name.ends_with(ending))
        && !value.replace("\\\\", "/").split('\\').skip(1).all(is_escape)
}

fn starts_with_any(name: &str, beginnings: &str) -> bool {
    beginnings.split(' ').any(|beginning| name.starts_with(beginning))
}

fn ends_in_escape(value: &str) -> bool {
    value.bytes().rev().take_while(|byte| *byte == b'\\').count() % 2 == 1
}

/// Java's escapes, or `None` if a `\u` is malformed.
fn unescape(text: &str) -> Option<String> {
    let (mut units, mut letters) = (Vec::new(), text.chars());
    while let Some(mut letter) = letters.next() {
        if letter == '\\' {
            letter = match letters.next()? {
                't' => '\t',
                'n' => '\n',
                'r' => '\r',
                'f' => '\x0c',
                'u' => {
                    let (digits, rest) = letters.as_str().split_at_checked(4)?;
                    units.push(u16::from_str_radix(digits, 16).ok()?);
                    letters = rest.chars();
                    continue;
                }
                other => other,
            };
        }
        units.extend_from_slice(letter.encode_utf16(&mut [0; 2]));
    }
    String::from_utf16(&units).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn values(text: &str) -> Vec<String> {
        parse(text, false).unwrap().into_iter().map(|line| line.value).collect()
    }

    fn password(entry: &str) -> String {
        let entry = &values(&format!("sasl.jaas.config=a.PlainLoginModule required {entry}"))[0];
        Jaas::parse(entry).unwrap().get("password").unwrap().to_owned()
    }

    #[test]
    fn backslashes_outside_javas_names_are_literal() {
        let text =
            "# note\n\n a = C:\\new\\ \nb:x=y \\\n  z\nsasl.password=a\\\\b\\\ngroup.id=a\\\\b";
        assert_eq!(values(text), [r"C:\new\", "x=y z", r"a\\b\", r"a\\b"]);
        assert_eq!(values("ssl.truststore.type=PEM\nsasl.password=a\\\\b")[1], r"a\\b");
        assert_eq!(values(r"ssl.key.password=a\nb"), [r"a\nb"]);
    }

    #[test]
    fn javas_names_have_javas_escapes() {
        let text = "ssl.truststore.location=C\\:\\\\ca.jks\nssl.key.password a\\\\b\\u00e9\\\n  c\n\
                    bootstrap.servers=a\\:1,\\\n  b\\:2\nssl.endpoint.identification.algorithm";
        assert_eq!(values(text), [r"C:\ca.jks", r"a\béc", "a:1,b:2", ""]);
        assert_eq!(password(r#"username=\"u\" password="a\\\\b";"#), r"a\b");
        assert_eq!(password("username\\=\"u\" pass\\\n  word=\"a\\\\\"b\";"), "a\"b");
    }

    #[test]
    fn what_java_could_not_use_keeps_its_literal_meaning() {
        for path in [r"C:\new\ca.pem", r"\\host\users\ca.pem", r"C:\certs\"] {
            assert_eq!(values(&format!("ssl.truststore.location={path}\nacks=1")), [path, "1"]);
        }
        assert_eq!(password(r#"username="u" password="p\"w";"#), "p\"w");
        assert_eq!(password(r#"username="u" password="a\\b";"#), r"a\b");
    }

    #[test]
    fn a_password_with_one_level_of_escapes_keeps_its_backslash() {
        assert_eq!(password(r#"username="u" password="a\\x";"#), r"a\x");
        assert_eq!(password(r#"username="u" password="a\\41";"#), r"a\41");
        assert_eq!(password(r#"username\="u" password\="a\\x";"#), "ax");
    }

    #[test]
    fn a_line_with_no_separator_is_named() {
        assert_eq!(parse("a=1\nmy secret\n", false).unwrap_err(), "line 2: expected name=value");
    }
}

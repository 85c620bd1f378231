//! Writes `docs/reference/properties.md` from the table, and checks that the page is current.

use std::fmt::Write;

use super::foreign::FOREIGN;
use super::table::PROPERTIES;

pub(super) struct Entry {
    pub(super) section: &'static str,
    pub(super) default: &'static str,
    pub(super) allowed: fn() -> String,
    pub(super) about: &'static str,
}

const INTRODUCTION: &str = "\
# Client properties

Set a property with `-X name=value`, in a properties file with `-F`, under `properties:` in a pipeline,
or with `Config::set` in Rust:

```sh
echo 'compression.type=lz4' > client.properties
echo paid | kajaq produce -t orders -F client.properties -X linger.ms=20
```

kajaq recognises every client property of the Java client 4 and librdkafka 2. If it does not implement a
property, it [ignores](#ignored-properties) it with a warning when the value cannot matter, and
[rejects](#rejected-properties) it when ignoring it would affect safety or behaviour. An unknown name is an error.

## Files

A properties file for either client works unchanged. It has `name=value` lines and `#` comments, in UTF-8,
UTF-16 or ISO 8859-1, and can be up to 1 MiB. The two clients treat backslashes differently, so kajaq
decides by the property's name:

| Property | Backslashes in its value |
|---|---|
| Not in the Java client, such as `sasl.password` or `ssl.ca.location` | Are literal, except that a space and a backslash at the end of a line continue the line |
| Only in the Java client, such as `sasl.jaas.config` | Are Java's escapes and line continuations |
| In both clients, such as `ssl.key.password` | Follow Java's rules if the file has any Java-only property, and are otherwise literal |

If Java's escapes would corrupt a value, such as the path `C:\\certs\\ca.jks`, it is read literally.
PEM text can span continued lines, or use `\\n` or spaces for its line breaks.

In a file, `config.providers` supports Kafka's `FileConfigProvider`, `DirectoryConfigProvider` and
`EnvVarConfigProvider`. A trailing newline in a `DirectoryConfigProvider` file is not part of the value.
Those files, and token, assertion and template files, can be UTF-8 or UTF-16, with any line endings.

This page is generated from `table.rs` and `foreign.rs` in `src/client/config`. To regenerate it, run
`KAJAQ_UPDATE_DOCS=1 cargo test --lib reference_page`.

[security]: ../guides/security.md
";

fn page() -> String {
    let mut page = INTRODUCTION.to_owned();
    for section in PROPERTIES.chunk_by(|a, b| a.reference.section == b.reference.section) {
        write!(page, "\n## {}\n\n", section[0].reference.section).unwrap();
        page.push_str("| Property and aliases | Default | Values | Meaning |\n|---|---|---|---|\n");
        for property in section {
            let Entry { default, allowed, about, .. } = property.reference;
            let (names, allowed) = (property.names.join("`<br>`"), allowed());
            writeln!(page, "| `{names}` | {default} | {allowed} | {about} |").unwrap();
        }
    }
    let listed = |words: &str| {
        words.split_whitespace().map(|word| format!("`{word}`")).collect::<Vec<_>>().join(", ")
    };
    page.push_str("\n## Ignored properties\n\n| Properties | Reason |\n|---|---|\n");
    for foreign in FOREIGN.iter().filter(|foreign| foreign.harmless.is_none()) {
        writeln!(page, "| {} | {} |", listed(foreign.names), foreign.reason).unwrap();
    }
    page.push_str("\n## Rejected properties\n\n| Properties | Accepted only if empty, or | Reason |\n|---|---|---|\n");
    for foreign in FOREIGN {
        let Some(harmless) = foreign.harmless else { continue };
        writeln!(page, "| {} | {} | {} |", listed(foreign.names), listed(harmless), foreign.reason)
            .unwrap();
    }
    page
}

#[test]
fn the_reference_page_is_current() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/reference/properties.md");
    if std::env::var_os("KAJAQ_UPDATE_DOCS").is_some() {
        std::fs::write(path, page()).unwrap();
    }
    let stored = std::fs::read_to_string(path).unwrap().replace("\r\n", "\n");
    assert!(
        stored == page(),
        "docs/reference/properties.md is out of date: its introduction has the command"
    );
}

#[test]
fn no_name_is_in_the_table_twice() {
    let mut seen = std::collections::HashSet::new();
    let foreign = FOREIGN.iter().flat_map(|foreign| foreign.names.split(' '));
    for name in PROPERTIES.iter().flat_map(|property| property.names).copied().chain(foreign) {
        assert!(seen.insert(name), "{name}");
    }
}

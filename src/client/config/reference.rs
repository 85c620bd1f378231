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

kajaq knows every client property of Java 4 and librdkafka 2. It honours it, or accepts it with a line
in the log where it [cannot matter](#without-effect), or [refuses](#refused) it where ignoring it would
change safety or meaning. Any other name is an error. Give properties with `-X name=value`, in a file
with `-F`, under `properties:` in a pipeline, or with `Config::set`.

## Files

A file for either client works unchanged: `name=value` lines and `#` comments, in UTF-8, UTF-16 or
ISO 8859-1, up to 1 MiB. The two clients read backslashes differently, so the names decide.

| Property | Its backslashes |
|---|---|
| One that Java lacks, such as `sasl.password` or `ssl.ca.location` | Are literal. After a space, one at the end of a line continues it |
| One that only Java has, such as `sasl.jaas.config` | Are Java's escapes and continuations |
| One that both have, such as `ssl.key.password` | Are Java's if the file has a property that only Java has, and otherwise literal |

A value that would be broken under Java's escapes, such as the path `C:\\certs\\ca.jks`, stays literal.
PEM text may run over continued lines, or have `\\n` or spaces for its line breaks.

In a file, `config.providers` works with Kafka's `FileConfigProvider`, `DirectoryConfigProvider` and
`EnvVarConfigProvider`.

This page is generated from `table.rs` and `foreign.rs` in `src/client/config`, by
`KAJAQ_UPDATE_DOCS=1 cargo test --lib reference_page`.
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
    page.push_str("\n## Without effect\n\n| Properties | Why |\n|---|---|\n");
    for foreign in FOREIGN.iter().filter(|foreign| foreign.harmless.is_none()) {
        writeln!(page, "| {} | {} |", listed(foreign.names), foreign.reason).unwrap();
    }
    page.push_str("\n## Refused\n\n| Properties | Unless empty or | Why |\n|---|---|---|\n");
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

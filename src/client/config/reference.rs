//! Writes `docs/properties.md` from the table, and checks that the page is current.

use std::fmt::Write;

use super::table::PROPERTIES;

pub(super) struct Entry {
    pub(super) section: &'static str,
    pub(super) default: &'static str,
    pub(super) allowed: fn() -> String,
    pub(super) about: &'static str,
}

const INTRODUCTION: &str = "\
# Client properties

Properties go by librdkafka's names, with Java's as aliases. Give them with `-X name=value`, in a
file with `-F`, under `properties:` in a pipeline, or with `Config::set`. An unknown name is an error.

A file has one `name=value` a line and `#` comments, in UTF-8 or UTF-16, up to 1 MiB. Backslashes are
literal, except that a space and a backslash at the end of a line continue it.

This page is generated from `src/client/config/table.rs`, by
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
    page
}

#[test]
fn the_reference_page_is_current() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/properties.md");
    if std::env::var_os("KAJAQ_UPDATE_DOCS").is_some() {
        std::fs::write(path, page()).unwrap();
    }
    let stored = std::fs::read_to_string(path).unwrap().replace("\r\n", "\n");
    assert!(
        stored == page(),
        "docs/properties.md is out of date: its introduction has the command"
    );
}

#[test]
fn no_name_is_in_the_table_twice() {
    let mut seen = std::collections::HashSet::new();
    for name in PROPERTIES.iter().flat_map(|property| property.names) {
        assert!(seen.insert(name), "{name}");
    }
}

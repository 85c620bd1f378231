//! What Java's client and librdkafka make of properties.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::driver::Driver;
use crate::servers::converse;
use crate::tools::confluent_python;

/// Every property of Java's client, with its default if it has one.
pub fn java_properties() -> BTreeMap<String, Option<String>> {
    Driver::java().call("defaults", json!({}))
}

/// Every property of librdkafka, with its default if it has one.
pub fn librdkafka_properties() -> BTreeMap<String, Option<String>> {
    let script = include_str!("../../clients/librdkafka_properties.py");
    let table = converse(confluent_python().args(["-c", script]), "");
    let rows = table.lines().map(|line| line.split(" | ").map(str::trim).collect::<Vec<_>>());
    // A property that is both global and a topic's keeps its global default.
    rows.filter(|row| row.len() > 4 && row[0] != "Property")
        .rev()
        .map(|row| (row[0].to_owned(), Some(row[3].to_owned()).filter(|text| !text.is_empty())))
        .collect()
}

/// Connects Java's admin client with a properties file, under these JVM system properties.
pub fn java_connects(
    file: impl AsRef<[u8]>,
    system_properties: &[(&str, &str)],
) -> Result<(), String> {
    let system: BTreeMap<_, _> = system_properties.iter().copied().collect();
    let arguments = json!({"file": BASE64_STANDARD.encode(file), "properties": system});
    Driver::java().try_call::<String>("connect", arguments).map(drop)
}

//! Java's `config.providers` (KIP-421): `${file:PATH:KEY}`, `${dir:PATH:FILE}` and `${env:NAME}`.

use std::path::Path;

use super::file::Line;
use crate::text;

const PACKAGE: &str = "org.apache.kafka.common.config.provider.";

/// Replaces the references in `lines`, and removes the lines that declare providers.
/// `lookup` finds a key in another properties file.
pub(super) fn expand(
    lines: &mut Vec<Line>,
    lookup: impl Fn(&Path, &str) -> Result<Option<String>, String>,
) -> Result<(), String> {
    let declared: Vec<_> =
        lines.extract_if(.., |line| line.name.starts_with("config.providers")).collect();
    let setting = |name: &str| declared.iter().rfind(|line| line.name == name);
    if let Some(line) = declared.iter().find(|line| line.name.contains(".param.")) {
        return Err(format!(
            "line {}: a config provider's parameters are not supported",
            line.number
        ));
    }
    let Some(list) = setting("config.providers") else { return Ok(()) };
    for provider in list.value.split(',').map(str::trim).filter(|name| !name.is_empty()) {
        let class = setting(&format!("config.providers.{provider}.class"));
        let resolve = |reference: &str| {
            let (path, key) = reference.rsplit_once(':').unwrap_or(("", reference));
            match class.and_then(|line| line.value.strip_prefix(PACKAGE)) {
                Some("EnvVarConfigProvider") => Ok(std::env::var(key).ok()),
                Some("FileConfigProvider") => lookup(Path::new(path), key),
                Some("DirectoryConfigProvider") => text::read(&Path::new(path).join(key))
                    .map(|secret| Some(secret.trim_end_matches('\n').to_owned()))
                    .map_err(|cause| cause.to_string()),
                _ => Err("only Kafka's own file, directory and environment providers are known"
                    .to_owned()),
            }?
            .ok_or_else(|| "it is not set".to_owned())
        };
        let opening = format!("${{{provider}:");
        for line in lines.iter_mut().filter(|line| line.value.contains(&opening)) {
            let (mut done, mut rest) = (String::new(), &*line.value);
            while let Some((before, (reference, after))) = rest
                .split_once(&opening)
                .and_then(|(before, tail)| Some((before, tail.split_once('}')?)))
            {
                let located =
                    |cause| format!("line {}: {opening}{reference}}}: {cause}", line.number);
                done.extend([before, &resolve(reference).map_err(located)?]);
                rest = after;
            }
            line.value = (done + rest).trim().to_owned();
        }
    }
    Ok(())
}

#[test]
fn a_secret_from_a_directory_has_no_byte_order_mark_or_final_line_break() {
    let directory = tempfile::tempdir().unwrap();
    let line = |name: &str, value: String| Line { number: 1, name: name.to_owned(), value };
    for saved in ["sesame", "sesame\n", "\u{feff}sesame\r\n"] {
        std::fs::write(directory.path().join("pw"), saved).unwrap();
        let reference = format!("password='${{dir:{}:pw}}';", directory.path().display());
        let mut lines = vec![
            line("config.providers", "dir".to_owned()),
            line("config.providers.dir.class", format!("{PACKAGE}DirectoryConfigProvider")),
            line("sasl.jaas.config", reference),
        ];
        expand(&mut lines, |_, _| Ok(None)).unwrap();
        assert_eq!(lines, [line("sasl.jaas.config", "password='sesame';".to_owned())]);
    }
}

//! PEM as it arrives in property files: on one line, with spaces or `\n` for its line breaks.

use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use regex_lite::Regex;

pub(super) struct Section {
    pub(super) label: String,
    /// The cipher and its IV, if OpenSSL has encrypted the section in its traditional way.
    pub(super) dek_info: Option<String>,
    /// `None` if the base64 is damaged.
    pub(super) der: Option<Vec<u8>>,
}

pub(super) fn sections(bytes: &[u8]) -> Vec<Section> {
    static SECTION: LazyLock<Regex> = LazyLock::new(|| {
        let headers = r"(?:Proc-Type:\s*4,ENCRYPTED\s*DEK-Info:\s*([\w-]+,[0-9A-Fa-f]+))?";
        Regex::new(&format!(r"-----BEGIN ([A-Z0-9 ]+)-----\s*{headers}([^-]*)-----END"))
            .expect("the pattern is valid")
    });
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    let text = text.replace("\\n", "\n").replace("\\r", "\n");
    let section = |found: regex_lite::Captures<'_>| {
        let base64 = found[3].replace(|letter: char| letter.is_whitespace() || letter == '\\', "");
        Section {
            label: found[1].to_owned(),
            dek_info: found.get(2).map(|info| info.as_str().to_owned()),
            der: BASE64_STANDARD.decode(base64).ok(),
        }
    };
    SECTION.captures_iter(&text).map(section).collect()
}

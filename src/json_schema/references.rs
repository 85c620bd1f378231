//! Where the `$ref`s of a schema may lead.

use std::error::Error;

use boon::UrlLoader;
use percent_encoding::percent_decode_str;
use serde_json::Value;

use crate::net::http::Url;
use crate::schema::{Reference, file};

pub(super) fn parse(text: &str) -> Result<Value, String> {
    serde_json::from_str(text).map_err(|error| format!("not JSON: {error}"))
}

/// The references that the registry lists for a schema: names, and texts.
pub(super) struct Registered(Vec<(String, String)>);

impl Registered {
    pub(super) fn new(references: &[Reference]) -> Self {
        Self(references.iter().map(|it| (it.name.clone(), it.text.clone())).collect())
    }
}

impl UrlLoader for Registered {
    /// A name is the `$ref` as it is written, while `url` has been resolved against an `$id`.
    fn load(&self, url: &str) -> Result<Value, Box<dyn Error>> {
        let plain = |text| percent_decode_str(text).decode_utf8_lossy();
        let url = plain(url);
        let matches = |name| {
            let name = plain(name);
            let path = name.split('#').next().unwrap_or_default();
            let path =
                path.trim_start_matches("./").trim_start_matches("../").trim_start_matches('/');
            url.strip_suffix(path).is_some_and(|base| base.is_empty() || base.ends_with('/'))
        };
        let found = self.0.iter().filter(|(name, _)| matches(name)).max_by_key(|it| it.0.len());
        let (_, text) = found.ok_or("it is not among the schema's references in the registry")?;
        Ok(parse(text)?)
    }
}

pub(super) struct Files;

impl UrlLoader for Files {
    fn load(&self, url: &str) -> Result<Value, Box<dyn Error>> {
        let path = Url::parse(url).ok().filter(|url| url.scheme() == "file");
        let path = path.and_then(|url| url.to_file_path().ok());
        let path = path.ok_or("schemas are not fetched; save it, and refer to the file")?;
        Ok(parse(&file::read_text(&path)?)?)
    }
}

//! The `schema_registry` block, and `schema.registry.url` under `properties`.

use std::sync::Arc;

use super::client::Client;
use super::files::SecretField;
use super::reader::{Field, Section};
use crate::client::Config;
use crate::net::http;
use crate::schema::{Endpoint, Registry};

pub(crate) fn registry(section: &mut Section<'_>) -> Option<Arc<Registry>> {
    let tls = section.optional("tls").map(|field| (Client::tls_only(&field), field));
    let (user, password) =
        (section.secret("user", "user_file"), section.secret("password", "password_file"));
    let (token, proxy) = (section.secret("token", "token_file"), section.optional("proxy"));
    let url = section.required("url", "http://localhost:8081")?;
    let tls = match tls {
        Some((options, field)) => options?.map(|options| (options, field)),
        None => None,
    };
    let (tls, tls_field) = tls.unzip();
    let proxy =
        match proxy {
            Some(field) => Some(http::parse_url(&field.name()?).map_or_else(
                |problem| field.reject(problem, "write it as http://HOST:PORT"),
                Some,
            )?),
            None => None,
        };
    let options = http::Options { tls: tls.unwrap_or_default(), proxy, ..Default::default() };
    let mut endpoint = Endpoint::new(&url.name()?, options)
        .map_or_else(|problem| url.reject(problem, "give one http or https URL"), Some)?;
    if let Some(field) = tls_field.filter(|_| !endpoint.is_tls()) {
        field.refuse("the URL is not https", "change the URL, or remove this");
    }
    if let Some(SecretField { field, text }) = token {
        if user.is_some() || password.is_some() {
            return field
                .reject("cannot be combined with `user` and `password`", "keep one of the two");
        }
        endpoint = endpoint
            .bearer(text?.trim())
            .map_or_else(|problem| field.reject(problem, "give it on one line"), Some)?;
    }
    match (user, password) {
        (Some(user), Some(password)) => endpoint = endpoint.login(&user.text?, &password.text?),
        (Some(one), None) | (None, Some(one)) => {
            one.field.refuse("needs both `user` and `password`", "add the other")
        }
        (None, None) => {}
    }
    Some(Arc::new(Registry::new(endpoint)))
}

/// Notes the registry that a Kafka block's properties name, for the formats that are read next.
pub(super) fn from_properties(block: &Field<'_>, config: &Config) {
    match Endpoint::from_properties(config, true) {
        Ok(Some(endpoint)) => {
            block.reader.client_registry.replace(Some(Arc::new(Registry::new(endpoint))));
        }
        Ok(None) => {}
        Err(problem) => block.refuse(
            problem,
            "correct it under `properties`, or give the registry a top-level `schema_registry` block",
        ),
    }
}

//! The `schema_registry` block.

use std::sync::Arc;

use super::client::Client;
use super::reader::Section;
use crate::avro::{Endpoint, Registry};
use crate::net::http;

pub(crate) fn registry(section: &mut Section<'_>) -> Option<Arc<Registry>> {
    let tls = section.optional("tls").map(|field| (Client::tls_only(&field), field));
    let (user, password) = (section.optional("user"), section.optional("password"));
    let url = section.required("url", "http://localhost:8081")?;
    let tls = match tls {
        Some((options, field)) => options?.map(|options| (options, field)),
        None => None,
    };
    let (tls, tls_field) = tls.unzip();
    let options = http::Options { tls: tls.unwrap_or_default(), ..Default::default() };
    let mut endpoint = Endpoint::new(&url.name()?, options)
        .map_or_else(|problem| url.reject(problem, "give one http or https URL"), Some)?;
    if let Some(field) = tls_field.filter(|_| !endpoint.is_tls()) {
        field.refuse("the URL is not https", "change the URL, or remove this");
    }
    match (user, password) {
        (Some(user), Some(password)) => endpoint = endpoint.login(&user.text()?, &password.text()?),
        (Some(field), None) | (None, Some(field)) => {
            field.refuse("needs both `user` and `password`", "add the other")
        }
        (None, None) => {}
    }
    Some(Arc::new(Registry::new(endpoint)))
}

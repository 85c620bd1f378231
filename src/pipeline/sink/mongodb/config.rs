//! The keys of the `mongodb` output.

use mongodb::options::{Acknowledgment, ConnectionString};

use super::Settings;
use crate::client::internal::Secret;
use crate::pipeline::codec::{Format, Formats};
use crate::pipeline::config::Field;
use crate::pipeline::delivery::Delivery;
use crate::pipeline::sink::Output;

pub(crate) fn read(block: &Field<'_>, _: Delivery) -> Option<Output> {
    block.map(|section| {
        let url = section.required("url", "mongodb://localhost:27017").and_then(|it| url(&it));
        let database = section.required("database", "NAME").and_then(|it| name(&it, "/\\. \"$"));
        let collection = section.required("collection", "NAME").and_then(|it| name(&it, "$"));
        let key = Format::read(section, "key_format", Format::STRING, false)?;
        let settings = Settings {
            url: url?,
            database: database?,
            collection: collection?,
            key_format: key.plain,
        };
        Some(Output::new(block.site(), settings, Formats { key, ..Formats::DEFAULT }))
    })
}

fn name(field: &Field<'_>, forbidden: &str) -> Option<String> {
    match field.name()? {
        name if name.contains(|each| each == '\0' || forbidden.contains(each)) => field.reject(
            format!("MongoDB does not allow the name {name:?}"),
            format!("leave out {forbidden:?}"),
        ),
        name => Some(name),
    }
}

/// No message repeats the connection string, which may hold a password.
fn url(field: &Field<'_>) -> Option<Secret> {
    let url = field.name()?;
    if url.starts_with("mongodb+srv:") {
        let hint = "list the hosts, as in mongodb://one,two/?tls=true";
        return field.reject("mongodb+srv is not supported", hint);
    }
    let Ok(parsed) = ConnectionString::parse(&url) else {
        let hint = "write it as mongodb://USER:PASSWORD@HOST:27017/?OPTIONS";
        return field.reject("is not a connection string", hint);
    };
    if parsed.write_concern.and_then(|concern| concern.w) == Some(Acknowledgment::Nodes(0)) {
        let problem = "with w=0 nothing is acknowledged, so records can be lost";
        return field.reject(problem, "remove it, or set it to majority");
    }
    Some(Secret::new(url))
}

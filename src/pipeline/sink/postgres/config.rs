//! The keys of the `postgres` output.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};

use super::connection::Server;
use super::{PostgresConfig, Settings};
use crate::pipeline::codec::{Format, Formats};
use crate::pipeline::config::{Client, Field, Section};
use crate::pipeline::delivery::Delivery;
use crate::pipeline::sink::Output;

pub(crate) fn read(block: &Field<'_>, delivery: Delivery) -> Option<Output> {
    block.map(|section| {
        let server = server(section);
        let table = section.required("table", "NAME").and_then(|field| field.name());
        let primary_key = section.optional("primary_key").map_or(Some(Vec::new()), |it| names(&it));
        let column = section.optional("column").and_then(|field| field.name());
        let choices = [("error", false), ("ignore", true)];
        let ignores = section.optional("unknown_fields").and_then(|field| field.choice(&choices));
        let field = section.optional("offsets_table");
        let offsets_table = match (delivery, field) {
            (Delivery::ExactlyOnce, Some(field)) => field.name(),
            (Delivery::ExactlyOnce, None) => Some("kajaq_offsets".to_owned()),
            (Delivery::AtLeastOnce, field) => field.and_then(|field| {
                field.reject("only exactly-once stores offsets", "set `delivery: exactly_once`")
            }),
        };
        let formats = [("string", &Format::STRING), ("json", &Format::JSON)];
        let key = section.optional("key_format").and_then(|it| it.choice(&formats).cloned());
        let key = key.unwrap_or(Format::STRING);
        let settings = Settings {
            server: server?,
            table: table?,
            primary_key: primary_key?,
            column,
            ignores_unknown_fields: ignores == Some(true),
            has_json_keys: key.is_json(),
            offsets_table,
        };
        let formats = Formats { key, ..Formats::DEFAULT };
        Some(Output::new(block.site(), PostgresConfig(Arc::new(settings)), formats))
    })
}

fn names(field: &Field<'_>) -> Option<Vec<String>> {
    let names: Vec<_> = field.items().iter().map(Field::name).collect::<Option<_>>()?;
    match names.iter().enumerate().find(|(index, name)| names[..*index].contains(name)) {
        _ if names.is_empty() => field.reject("is empty", "name a column, or remove it to append"),
        Some((_, name)) => field.reject(format!("has {name:?} twice"), "remove one"),
        None => Some(names),
    }
}

/// No message repeats the connection string, which may hold a password.
fn server(section: &mut Section<'_>) -> Option<Server> {
    let tls = section.optional("tls").and_then(|field| Some((Client::tls_only(&field)?, field)));
    let password = section.secret("password", "password_file");
    let field = section.required("url", "postgres://USER@localhost:5432/DATABASE")?;
    // The driver knows neither word, and the certificate is checked in any case.
    let url = ["sslmode=verify-full", "sslmode=verify-ca"]
        .iter()
        .fold(field.name()?, |url, mode| url.replace(mode, "sslmode=require"));
    let has_host = |it: &Config| !(it.get_hosts().is_empty() && it.get_hostaddrs().is_empty());
    let Some(mut config) = url.parse().ok().filter(has_host) else {
        let hint = "write it as postgres://USER:PASSWORD@HOST:5432/DATABASE, with special characters \
                    percent-encoded, and give certificates under `tls`";
        return field.reject("is not a connection string", hint);
    };
    if let Some(password) = password {
        if config.get_password().is_some_and(|own| !own.is_empty()) {
            return password.field.reject("`url` has a password too", "keep one of the two");
        }
        config.password(password.text?);
    }
    let mode = match (config.get_ssl_mode(), &tls) {
        (SslMode::Disable, Some((Some(_), field))) | (SslMode::Require, Some((None, field))) => {
            return field.reject("contradicts the sslmode of `url`", "keep one of the two");
        }
        (_, Some((Some(_), _))) => SslMode::Require,
        (_, Some((None, _))) => SslMode::Disable,
        // A local server usually has a certificate that nobody trusts.
        (SslMode::Prefer, None) if is_local(&config) => SslMode::Disable,
        (mode, None) => mode,
    };
    if mode == SslMode::Require && !cfg!(feature = "tls") {
        return field.reject("needs a build with the feature `tls`", "or use sslmode=disable");
    }
    config.ssl_mode(mode);
    if config.get_application_name().is_none() {
        config.application_name("kajaq");
    }
    if config.get_connect_timeout().is_none() {
        config.connect_timeout(Duration::from_secs(10));
    }
    // The driver would take two hours to notice that a server has vanished.
    config.keepalives_idle(config.get_keepalives_idle().min(Duration::from_secs(30)));
    config.keepalives_interval(config.get_keepalives_interval().unwrap_or(Duration::from_secs(5)));
    Some(Server::new(config, tls.and_then(|(options, _)| options).unwrap_or_default()))
}

fn is_local(config: &Config) -> bool {
    let is_loopback = |host: &Host| match host {
        Host::Tcp(name) => {
            name == "localhost" || name.parse().is_ok_and(|it: IpAddr| it.is_loopback())
        }
        #[cfg(unix)]
        Host::Unix(_) => true,
    };
    config.get_hosts().iter().all(is_loopback)
        && config.get_hostaddrs().iter().all(IpAddr::is_loopback)
}

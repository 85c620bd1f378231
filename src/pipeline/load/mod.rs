//! The top level of a configuration file. Each component reads its own block.

#[cfg(test)]
mod benthos_tests;
pub(super) mod cases;
mod probe;
mod schema;
#[cfg(test)]
mod tests;

use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;
use std::time::Duration;

use sha2::{Digest, Sha256};

use self::cases::Case;
pub use self::schema::schema;
use super::builder::{Builder, Findings, MAX_THREADS};
use super::config::{
    self, ConfigError, CustomKinds, Diagnostic, Environment, Purpose, Reader, Section, Site,
    benthos, yaml,
};
use super::definition::{Definition, Policy};
use super::delivery::Delivery;
use super::processor::Filter;
use super::sink::StandIn;
use super::topology::StateSettings;
use super::{operator, sink, source, tables};
use crate::table::Tables;

/// A configuration that has no error.
pub(super) struct Loaded {
    pub(super) definition: Definition,
    pub(super) notes: Vec<Diagnostic>,
    pub(super) cases: Vec<Case>,
    pub(super) text: String,
}

pub(super) fn load(
    path: &Path,
    environment: Environment<'_>,
    purpose: Purpose,
) -> Result<Loaded, ConfigError> {
    load_with(path, environment, purpose, CustomKinds::default())
}

pub(super) fn load_with(
    path: &Path,
    environment: Environment<'_>,
    purpose: Purpose,
    custom: CustomKinds,
) -> Result<Loaded, ConfigError> {
    let unreadable = |error| Err(Diagnostic::new(None, format!("cannot be read: {error}")));
    let text = config::read_text(path).unwrap_or_else(unreadable).map_err(ConfigError::one);
    let mut loaded = text.and_then(|text| read(text, environment, purpose, custom));
    let (Ok(Loaded { notes: found, .. }) | Err(ConfigError { errors: found })) = &mut loaded;
    found.iter_mut().for_each(|it| _ = it.file.get_or_insert(path.display().to_string()));
    loaded
}

pub(super) fn parse(
    bytes: &[u8],
    environment: Environment<'_>,
) -> Result<(Definition, Vec<Diagnostic>), ConfigError> {
    parse_with(bytes, environment, CustomKinds::default())
}

pub(super) fn parse_with(
    bytes: &[u8],
    environment: Environment<'_>,
    custom: CustomKinds,
) -> Result<(Definition, Vec<Diagnostic>), ConfigError> {
    let text = yaml::decode(bytes).map_err(ConfigError::one)?;
    read(text, environment, Purpose::Run, custom).map(|loaded| (loaded.definition, loaded.notes))
}

/// Reads the `text` of a [`Loaded`] again, with `stand_in` in place of every output.
pub(super) fn for_trial(
    text: &str,
    environment: Environment<'_>,
    purpose: Purpose,
    stand_in: &StandIn,
) -> Result<Builder, ConfigError> {
    let root = yaml::parse(text).map_err(ConfigError::one)?;
    let reader = Reader { purpose, stand_in: Some(stand_in), ..Reader::new(text, environment) };
    // Any other error is about a schema that the trial does without.
    let (builder, _) = reader.root(&root).map(document).unzip();
    builder.ok_or_else(|| ConfigError { errors: reader.errors.take() })
}

fn read(
    text: String,
    environment: Environment<'_>,
    purpose: Purpose,
    custom: CustomKinds,
) -> Result<Loaded, ConfigError> {
    let root = yaml::parse(&text).map_err(ConfigError::one)?;
    let reader = Reader { purpose, custom, ..Reader::new(&text, environment) };
    let (builder, cases) = reader.root(&root).map(document).unzip();
    let mut findings = Findings { errors: reader.errors.take(), notes: reader.notes.take() };
    let definition = builder.map(|builder| Definition {
        fingerprint: fingerprint(&text, &reader.files.borrow()),
        ..builder.build(&mut findings)
    });
    // Copies of an input, and aliases, repeat what is said of them.
    let [errors, notes] = [findings.errors, findings.notes].map(|mut found| {
        found.sort_by_key(|each| (each.file.clone(), each.place));
        found.dedup_by(|one, other| (one.place, &one.hint) == (other.place, &other.hint));
        found
    });
    match definition.zip(cases) {
        Some((definition, cases)) if errors.is_empty() => {
            Ok(Loaded { definition, notes, cases, text })
        }
        _ => Err(ConfigError { errors }),
    }
}

fn document(section: &mut Section<'_>) -> Option<(Builder, Vec<Case>)> {
    let (builder, cases) = (top_level(section), cases::read(section));
    Some((builder?, cases))
}

fn fingerprint(text: &str, files: &[String]) -> [u8; 32] {
    let mut hash = Sha256::new_with_prefix(text);
    for path in files.iter().filter(|path| Path::new(path).is_file()) {
        hash.update(Sha256::digest(std::fs::read(path).unwrap_or_default()));
    }
    hash.finalize().into()
}

/// Reads a list of processors that stands by itself.
pub(super) fn processors(text: &str) -> Result<Vec<operator::Step>, ConfigError> {
    let root = yaml::parse(text).map_err(ConfigError::one)?;
    let reader = Reader::new(text, &|_| None);
    let (steps, errors) = (operator::read(&reader.root(&root)), reader.errors.take());
    steps.filter(|_| errors.is_empty()).ok_or(ConfigError { errors })
}

fn top_level(section: &mut Section<'_>) -> Option<Builder> {
    let reader = section.field.reader;
    section.allow_extensions();
    benthos::top_level(section);
    Filter::read_definitions(section);
    let choices =
        [("at_least_once", Delivery::AtLeastOnce), ("exactly_once", Delivery::ExactlyOnce)];
    let delivery =
        section.optional("delivery").and_then(|it| it.choice(&choices)).unwrap_or_default();
    if let Some(field) = section.optional("schema_registry") {
        reader.registry.get_or_init(|| field.map(config::registry));
    }
    let tables = section.optional("tables").map_or(Some(Vec::new()), |field| tables::read(&field));
    if let Some(tables) = &tables {
        reader.tables.get_or_init(|| Tables(tables.iter().map(|it| it.table.clone()).collect()));
    }
    let inputs = section.required("input", "{kafka: …}").and_then(|it| source::read(&it, delivery));
    let memory = section.optional("buffer").and_then(|field| field.map(buffer));
    let work = section.optional("pipeline").map_or(Some(Default::default()), |field| {
        field.map(|section| {
            // As in Benthos, -1 is one per CPU.
            let threads =
                section.optional("threads").and_then(|it| it.integer(-1..=MAX_THREADS as i64));
            let threads = threads.filter(|threads| *threads > 0).map(|threads| threads as usize);
            let processors = section.optional("processors");
            Some((threads, processors.map_or(Some(Vec::new()), |field| operator::read(&field))?))
        })
    });
    let output = section.required("output", "{kafka: …}").and_then(|it| sink::read(&it, delivery));
    let policy = section.optional("errors").and_then(|field| field.map(errors));
    let (http_address, stall_timeout) =
        section.optional("http").and_then(|it| it.map(http)).unzip();
    let state = StateSettings::read(section);
    let shutdown_timeout = section.optional("shutdown_timeout").and_then(|field| field.duration());

    let (threads, processors) = work?;
    Some(Builder {
        processors,
        state,
        tables: tables?,
        meters: reader.meters.take(),
        delivery,
        policy: policy.unwrap_or_default(),
        threads,
        memory,
        http_address,
        stall_timeout: stall_timeout.flatten(),
        shutdown_timeout,
        ..Builder::new(inputs?, output?)
    })
}

fn buffer(section: &mut Section<'_>) -> Option<usize> {
    let (kind, block) = section.kind(&["none", "memory"])?;
    block.map(|section| {
        let field = (kind == "memory").then(|| section.optional("limit"))??;
        match field.size()? {
            limit @ 1024.. => Some(limit),
            _ => field.reject("must be at least 1024 bytes", "add a unit, as in 32MB"),
        }
    })
}

/// The policy, and the place of its topic.
fn errors(section: &mut Section<'_>) -> Option<(Policy, Site)> {
    let choices =
        [("stop", Some(&Policy::Stop)), ("skip", Some(&Policy::Skip)), ("dead_letter", None)];
    let plain =
        section.optional("policy").map_or(Some(choices[0].1), |field| field.choice(&choices));
    match (section.optional("topic"), plain?) {
        (None, Some(policy)) => Some((policy.clone(), Site::default())),
        (Some(topic), Some(_)) => topic
            .reject("only dead letters have a topic", "set `policy: dead_letter`, or remove it"),
        (_, None) => {
            let field = section.required("topic", "NAME")?;
            Some((Policy::DeadLetter { topic: config::topic(&field)? }, field.site()))
        }
    }
}

/// The address, and the stall timeout.
fn http(section: &mut Section<'_>) -> Option<(SocketAddr, Option<Duration>)> {
    let stall_timeout = section.optional("stall_timeout").and_then(|field| field.duration());
    benthos::http(section);
    let field = match (section.unlisted("enabled"), section.optional("address")) {
        (Some(enabled), _) if !enabled.boolean()? => return None,
        (Some(enabled), None) => {
            enabled
                .note("with no `address`, the server listens on 0.0.0.0:4195, as Benthos's does");
            return Some((SocketAddr::from((Ipv4Addr::UNSPECIFIED, 4195)), stall_timeout));
        }
        _ => section.required("address", "127.0.0.1:4195")?,
    };
    let text = field.name()?;
    let on = |host, port: &str| Some(SocketAddr::from((host, port.parse().ok()?)));
    let address = match text.split_once(':') {
        Some(("localhost", port)) => on(Ipv4Addr::LOCALHOST, port),
        Some(("", port)) => on(Ipv4Addr::UNSPECIFIED, port),
        _ => text.parse().ok(),
    };
    let invalid = || {
        field.reject(
            format!("{text:?} is not an IP address and a port"),
            "write it as 127.0.0.1:4195",
        )
    };
    Some((address.or_else(invalid)?, stall_timeout))
}

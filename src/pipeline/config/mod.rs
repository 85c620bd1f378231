//! From YAML, or from the settings of a [`Pipe`], to a [`Definition`].

mod benthos;
mod catalog;
mod client;
mod diagnostic;
mod guarantee;
mod input;
mod join;
mod mongodb;
mod output;
mod pipe;
mod processors;
mod reader;
mod registry;
mod scalar;
#[cfg(test)]
mod tests;
mod yaml;

use std::io::Read;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;

pub use diagnostic::{ConfigError, Diagnostic};
pub use pipe::Pipe;

use self::processors::Processors;
use self::reader::{Field, Reader, Section};
use self::scalar::Environment;
use super::catalog::Catalog;
use super::definition::{
    DEFAULT_MEMORY, DEFAULT_SHUTDOWN_TIMEOUT, DEFAULT_STALL_TIMEOUT, Definition, Delivery, Http,
    MAX_THREADS, Origin, Output, Policy,
};
use super::format::Format;
use crate::table::Tables;

/// A pipeline, and the remarks on its configuration.
pub(super) type Loaded = Result<(Definition, Vec<Diagnostic>), ConfigError>;

pub(super) fn load(path: &Path, environment: Environment<'_>) -> Loaded {
    let mut bytes = Vec::new();
    let mut loaded = std::fs::File::open(path)
        .and_then(|file| file.take(yaml::MAX_SIZE as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| {
            ConfigError::one(Diagnostic::new(None, format!("cannot be read: {error}")))
        })
        .and_then(|_| parse(&bytes, environment));
    let (Ok((_, diagnostics)) | Err(ConfigError { mistakes: diagnostics })) = &mut loaded;
    diagnostics.iter_mut().for_each(|each| each.file = Some(path.display().to_string()));
    loaded
}

pub(super) fn parse(bytes: &[u8], environment: Environment<'_>) -> Loaded {
    let text = yaml::decode(bytes).map_err(ConfigError::one)?;
    let root = yaml::parse(&text).map_err(ConfigError::one)?;
    let reader = Reader::new(&text, environment);
    let definition = reader.root(&root).map(top_level);
    // Copies of an input, and aliases, repeat what is said of them.
    let [mistakes, notes] = [reader.mistakes.take(), reader.notes.take()].map(|mut found| {
        found.sort_by_key(|each| each.place);
        found.dedup_by(|one, other| (one.place, &one.hint) == (other.place, &other.hint));
        found
    });
    match definition {
        Some(definition) if mistakes.is_empty() => Ok((definition, notes)),
        _ => Err(ConfigError { mistakes }),
    }
}

fn top_level(section: &mut Section<'_>) -> Option<Definition> {
    let choices =
        [("at_least_once", Delivery::AtLeastOnce), ("exactly_once", Delivery::ExactlyOnce)];
    let delivery = section.optional("delivery").and_then(|field| field.choice(&choices));
    let delivery = delivery.unwrap_or(Delivery::AtLeastOnce);
    let registry = section.optional("schema_registry");
    section.field.reader.has_registry.set(registry.is_some());
    let registry = registry.and_then(|field| field.map(registry::registry));
    let tables =
        section.optional("tables").map_or(Some(Vec::new()), |field| catalog::tables(&field));
    if let Some(drafts) = &tables {
        section
            .field
            .reader
            .tables
            .get_or_init(|| Tables(drafts.iter().map(|draft| draft.table.clone()).collect()));
    }
    let inputs =
        section.required("input", "{kafka: …}").and_then(|field| input::read(&field, delivery));
    let memory = section.optional("buffer").and_then(|field| field.map(buffer));
    let work =
        section.optional("pipeline").map_or(Some(Default::default()), |field| field.map(work));
    let output =
        section.required("output", "{kafka: …}").and_then(|field| output::read(&field, delivery));
    let errors = section.optional("errors").and_then(|field| output::errors(&field));
    let http = section.optional("http").and_then(|field| field.map(http));
    let shutdown_timeout = section.optional("shutdown_timeout").and_then(|field| field.duration());

    let (mut drafts, (threads, processors), output) = (inputs?, work?, output?);
    drafts.iter_mut().for_each(|draft| draft.processors.extend(&processors));
    let mut catalog = Catalog { registry, schemas: output.schemas, ..Catalog::default() };
    let needs_topic = matches!(output.output, Output::Kafka { topic: None, .. });
    let inputs: Vec<_> =
        drafts.iter().map(|draft| draft.finish(output.formats, needs_topic, &catalog)).collect();
    catalog.tables.extend(tables?.into_iter().filter_map(|draft| draft.finish(&inputs)));
    let policy = errors.map_or(Policy::Stop, |(mut policy, field)| {
        output::place_dead_letters(&mut policy, &field, &inputs, &output.output);
        policy
    });
    let definition = Definition {
        inputs,
        output: output.output,
        catalog,
        threads,
        memory: memory.unwrap_or(DEFAULT_MEMORY),
        delivery,
        policy,
        http,
        shutdown_timeout: shutdown_timeout.unwrap_or(DEFAULT_SHUTDOWN_TIMEOUT),
    };
    check_inputs(&drafts);
    check_output(&definition, &output.field);
    if delivery == Delivery::ExactlyOnce {
        check_exactly_once(&definition, &drafts, &output.field);
    }
    Some(definition)
}

fn work(section: &mut Section<'_>) -> Option<(Option<usize>, Processors)> {
    // As in Benthos, -1 is one per CPU.
    let threads =
        section.optional("threads").and_then(|field| field.integer(-1..=MAX_THREADS as i64));
    let threads = threads.filter(|threads| *threads > 0).map(|threads| threads as usize);
    let Some(field) = section.optional("processors") else {
        return Some((threads, Processors::default()));
    };
    Some((threads, processors::read(&field)?))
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

fn http(section: &mut Section<'_>) -> Option<Http> {
    let stall_timeout = section.optional("stall_timeout").and_then(|field| field.duration());
    let field = section.required("address", "127.0.0.1:4195")?;
    let text = field.name()?;
    let on = |host, port: &str| Some(SocketAddr::from((host, port.parse().ok()?)));
    let address = match text.split_once(':') {
        Some(("localhost", port)) => on(Ipv4Addr::LOCALHOST, port),
        Some(("", port)) => on(Ipv4Addr::UNSPECIFIED, port),
        _ => text.parse().ok(),
    };
    let address = address.or_else(|| {
        field.reject(
            format!("{text:?} is not an IP address and a port"),
            "write it as 127.0.0.1:4195",
        )
    })?;
    Some(Http { address, stall_timeout: stall_timeout.unwrap_or(DEFAULT_STALL_TIMEOUT) })
}

fn check_inputs(drafts: &[input::Draft<'_>]) {
    for second in drafts.iter().filter(|draft| matches!(draft.origin, Origin::Stdin)).skip(1) {
        second.field.refuse("standard input is already being read", "remove this input");
    }
}

fn check_output(definition: &Definition, field: &Field<'_>) {
    for input in &definition.inputs {
        if input.chain.needs_topic && !input.chain.routes() {
            field.refuse(
                "`topic` is missing",
                "add `topic: NAME`, or set `topic` in a jq processor",
            );
        }
        if input.chain.ends_raw() && input.chain.output.value == Format::Base64 {
            field.refuse("`value_format: base64` contradicts `output_raw`", "keep one of the two");
        }
        if let (Origin::Files(read), Output::Lines { path: Some(written), .. }) =
            (&input.origin, &definition.output)
        {
            let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
            if read.iter().any(|read| real(read) == real(written)) {
                field.refuse("the pipeline also reads this file", "write to another one");
            }
        }
    }
    if let Output::Kafka { client, topic: Some(topic) } = &definition.output
        && let Some((problem, hint)) = guarantee::feedback(&definition.inputs, client, topic)
    {
        field.refuse(problem, hint);
    }
}

fn check_exactly_once(definition: &Definition, drafts: &[input::Draft<'_>], field: &Field<'_>) {
    let instead = "use Kafka on both sides, or `delivery: at_least_once`";
    let Output::Kafka { client, .. } = &definition.output else {
        return field.refuse("exactly-once delivery needs a Kafka output", instead);
    };
    for draft in drafts {
        match &draft.origin {
            Origin::Kafka(input) if guarantee::same_cluster(&input.client, client) => {}
            Origin::Kafka(_) => draft.field.refuse(
                "exactly-once delivery needs the input and the output on one cluster",
                "give both the same `addresses`, or use `delivery: at_least_once`",
            ),
            _ => draft.field.refuse("exactly-once delivery needs a Kafka input", instead),
        }
    }
    if let Some((problem, hint)) = guarantee::late_commit(definition.commit_period(), client) {
        field.refuse(problem, hint);
    }
}

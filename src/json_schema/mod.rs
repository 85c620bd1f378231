//! Validation against a JSON Schema, with boon. Nothing is fetched from the network.

mod references;
#[cfg(test)]
mod tests;

use std::path::Path;
use std::str::FromStr;

use bigdecimal::{BigDecimal, Zero};
use boon::{
    Compiler, Draft, ErrorKind, InstanceToken, SchemaIndex, Schemas, UrlLoader, ValidationError,
};
use serde_json::{Number, Value};

use self::references::{Files, Registered};
use crate::net::http::Url;
use crate::schema::{Compile, Reference, SchemaMismatch, file};

/// A registry's schemas have no address of their own.
const UNNAMED: &str = "registry:///schema";
/// That of serde_json.
const MAX_DEPTH: usize = 127;
/// boon's messages quote the value.
const MAX_MESSAGE: usize = 300;

pub(crate) struct Schema {
    schemas: Schemas,
    root: SchemaIndex,
}

impl Compile for Schema {
    const NAME: &str = "JSON Schema";
    const TYPE: &str = "JSON";

    fn compile(text: &str, references: &[Reference]) -> Result<Self, String> {
        Self::new(UNNAMED, text, Registered::new(references))
    }
}

impl Schema {
    /// Reads a file, whose `$ref`s may name other files.
    pub(crate) fn load(path: &Path) -> Result<Self, String> {
        let (text, name) = (file::read_text(path)?, path.display());
        let url = std::path::absolute(path).ok().and_then(|path| Url::from_file_path(path).ok());
        let url = url.ok_or_else(|| format!("{name} has no absolute path"))?;
        Self::new(url.as_str(), &text, Files)
            .map_err(|problem| format!("{name} is not a JSON Schema: {problem}"))
    }

    fn new(url: &str, text: &str, loader: impl UrlLoader + 'static) -> Result<Self, String> {
        let (mut compiler, mut schemas) = (Compiler::new(), Schemas::new());
        // As in Confluent's Java clients.
        compiler.set_default_draft(Draft::V7);
        compiler.use_loader(Box::new(loader));
        compiler
            .add_resource(url, references::parse(text)?)
            .map_err(|error| format!("{error:#}"))?;
        match compiler.compile(url, &mut schemas) {
            Ok(root) => Ok(Self { schemas, root }),
            Err(boon::CompileError::ValidationError { src, .. }) => {
                Err(cause(&src).map_or_else(|| src.to_string(), |it| mismatch(it).to_string()))
            }
            Err(error) => Err(format!("{error:#}")),
        }
    }

    pub(crate) fn validate(&self, json: &[u8]) -> Result<(), SchemaMismatch> {
        let json = json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json);
        let value: Value = serde_json::from_slice(json).map_err(|error| {
            match error.to_string().starts_with("recursion limit") {
                true => SchemaMismatch::too_deep(MAX_DEPTH),
                false => SchemaMismatch::new(format_args!("it is not JSON: {error}")),
            }
        })?;
        let Err(error) = self.schemas.validate(&value, self.root) else { return Ok(()) };
        cause(&error).map_or(Ok(()), |cause| Err(mismatch(cause)))
    }
}

/// The error to report, which among alternatives is that of the one that came furthest.
/// `None` if the value is valid after all: boon divides doubles, so that 19.99 is no multiple of 0.01.
fn cause<'e, 's, 'v>(error: &'e ValidationError<'s, 'v>) -> Option<&'e ValidationError<'s, 'v>> {
    let mut causes = error.causes.iter().map(cause);
    match &error.kind {
        ErrorKind::MultipleOf { got, want } if is_multiple(got, want) => None,
        _ if error.causes.is_empty() => Some(error),
        ErrorKind::AnyOf | ErrorKind::OneOf(None) => {
            let progress = |it: &&ValidationError<'_, '_>| {
                (it.instance_location.tokens.len(), !matches!(it.kind, ErrorKind::Type { .. }))
            };
            causes.rev().collect::<Option<Vec<_>>>()?.into_iter().max_by_key(progress)
        }
        ErrorKind::Group
        | ErrorKind::Schema { .. }
        | ErrorKind::Reference { .. }
        | ErrorKind::AllOf => causes.find_map(|cause| cause),
        _ => Some(error),
    }
}

fn is_multiple(number: &Number, unit: &Number) -> bool {
    match [number, unit].map(|it| BigDecimal::from_str(&it.to_string())) {
        [Ok(number), Ok(unit)] => !unit.is_zero() && (number % unit).is_zero(),
        _ => false,
    }
}

fn mismatch(error: &ValidationError<'_, '_>) -> SchemaMismatch {
    let field = |problem: &str, name: &str| within(SchemaMismatch::new(problem), name);
    let mismatch = match &error.kind {
        ErrorKind::Required { want } if !want.is_empty() => field("it is required", want[0]),
        ErrorKind::AdditionalProperties { got } if !got.is_empty() => {
            field("the schema has no such field", &got[0])
        }
        ErrorKind::FalseSchema => SchemaMismatch::new("the schema allows no value here"),
        other => SchemaMismatch::new(format_args!("{:.MAX_MESSAGE$}", other.to_string())),
    };
    error.instance_location.tokens.iter().rev().fold(mismatch, |mismatch, token| match token {
        InstanceToken::Prop(name) => within(mismatch, name),
        InstanceToken::Item(index) => mismatch.within(format_args!("[{index}]")),
    })
}

fn within(mismatch: SchemaMismatch, name: &str) -> SchemaMismatch {
    match !name.is_empty() && name.chars().all(|letter| letter.is_alphanumeric() || letter == '_') {
        true => mismatch.within(format_args!(".{name}")),
        false => mismatch.within(format_args!("[{name:?}]")),
    }
}

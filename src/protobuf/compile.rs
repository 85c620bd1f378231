//! From `.proto` text or descriptors, in a registry or in files, to a [`Schema`].

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use prost_reflect::prost::Message;
use prost_reflect::prost_types::{FileDescriptorProto, FileDescriptorSet};
use protox::file::{File, FileResolver, GoogleFileResolver};
use protox::{Compiler, Error};

use super::{Schema, common};
use crate::schema::{Compile, Reference, file};

/// A registry's schemas have no name of their own.
const UNNAMED: &str = "schema";
/// What an `Any` may hold without the schema importing it.
const WELL_KNOWN: [&str; 6] =
    ["duration", "empty", "field_mask", "struct", "timestamp", "wrappers"];

impl Compile for Schema {
    const NAME: &str = "Protobuf";
    const TYPE: &str = "PROTOBUF";

    fn compile(text: &str, references: &[Reference]) -> Result<Self, String> {
        let references = references.iter().map(|it| (&*it.name, &*it.text));
        let file = |(name, text): (&str, &str)| {
            // Some clients register a descriptor in base64, and some registries keep it so.
            let bytes = STANDARD.decode(text).ok().filter(|bytes| !bytes.is_empty());
            let file = match bytes.and_then(|it| FileDescriptorProto::decode(&*it).ok()) {
                Some(proto) => {
                    from_descriptor(FileDescriptorProto { name: Some(name.into()), ..proto })
                }
                None => from_source(name, text),
            };
            file.map(|file| (name.to_owned(), file))
        };
        let files = references.chain([(UNNAMED, text)]).map(file).collect::<Result<_, _>>()?;
        Files { files, directories: Vec::new() }.compile(&[UNNAMED.into()])
    }
}

impl Schema {
    /// Reads a `.proto` file or a descriptor set. Imports are looked for in `directories`, and then
    /// beside the file.
    pub(crate) fn load(path: &Path, directories: &[PathBuf]) -> Result<Self, String> {
        let bytes = file::read(path)?;
        let is_text = path.extension().is_some_and(|extension| extension == "proto");
        let set = if is_text { None } else { FileDescriptorSet::decode(&*bytes).ok() };
        let files = match set.filter(|set| !set.file.is_empty()) {
            Some(set) => set.file.into_iter().map(from_descriptor).collect::<Result<_, _>>()?,
            None => vec![from_source(&path.display().to_string(), &file::decode(path, &bytes)?)?],
        };
        let names: Vec<_> = files.iter().map(|file| file.name().to_owned()).collect();
        Files {
            files: names.iter().cloned().zip(files).collect(),
            directories: directories.iter().cloned().chain(path.parent().map(Into::into)).collect(),
        }
        .compile(&names)
    }
}

const NO_EDITIONS: &str = "editions are not supported, only proto2 and proto3";

fn from_source(name: &str, text: &str) -> Result<File, String> {
    File::from_source(name, text).map_err(|error| {
        match text.lines().any(|line| line.trim_start().starts_with("edition")) {
            true => format!("{} ({NO_EDITIONS})", describe(&error)),
            false => describe(&error),
        }
    })
}

fn from_descriptor(proto: FileDescriptorProto) -> Result<File, String> {
    if !matches!(proto.syntax(), "" | "proto2" | "proto3") {
        return Err(format!("{}: {NO_EDITIONS}", proto.name()));
    }
    let syntax = proto.syntax.clone().filter(|syntax| !syntax.is_empty());
    Ok(FileDescriptorProto { source_code_info: None, syntax, ..proto }.into())
}

/// protox puts the file, line and column only in the `Debug` form.
fn describe(error: &Error) -> String {
    let described = format!("{error:?}");
    match described.ends_with("invalid token") {
        true => format!("{described}; look for a curly quote or a no-break space there"),
        false => described,
    }
}

/// Where imports come from.
struct Files {
    files: HashMap<String, File>,
    directories: Vec<PathBuf>,
}

impl Files {
    /// The last of `names` is the schema's own file.
    fn compile(self, names: &[String]) -> Result<Schema, String> {
        let mut compiler = Compiler::with_file_resolver(self);
        compiler.open_files(names).map_err(|error| describe(&error))?;
        if compiler.files().any(|file| file.name() == "google/protobuf/any.proto") {
            let names = WELL_KNOWN.map(|name| format!("google/protobuf/{name}.proto"));
            compiler.open_files(names).map_err(|error| describe(&error))?;
        }
        let pool = compiler.descriptor_pool();
        let own = names.last().and_then(|name| pool.get_file_by_name(name));
        let own = own.ok_or("it holds no file")?;
        // As in Confluent's clients, a file that only passes another on stands for that one.
        let passed_on = own.public_dependencies().next().filter(|_| own.messages().len() == 0);
        Ok(Schema::new(&pool, passed_on.as_ref().unwrap_or(&own)))
    }
}

impl FileResolver for Files {
    fn resolve_path(&self, path: &Path) -> Option<String> {
        path.to_str().map(Into::into)
    }

    fn open_file(&self, name: &str) -> Result<File, Error> {
        // The mapping of the well-known types relies on their fields, so no other copy counts.
        if let Ok(file) = GoogleFileResolver::new().open_file(name) {
            return Ok(file);
        }
        if let Some(file) = self.files.get(name) {
            return Ok(file.clone());
        }
        let text = match self.directories.iter().map(|it| it.join(name)).find(|it| it.is_file()) {
            Some(path) => file::read_text(&path).map_err(Error::new)?,
            None => common::source(name).ok_or_else(|| Error::file_not_found(name))?,
        };
        File::from_source(name, &text)
    }
}

//! The keys of a `file` output that has a `directory`.

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use kajaq_protocol::compression::Codec;

use super::{RollingConfig, Settings};
use crate::pipeline::codec::{Formats, Plain};
use crate::pipeline::config::{Field, Section};
use crate::pipeline::error::BadData;
use crate::pipeline::processor::http::positive_duration;
use crate::pipeline::processor::{Datum, Filter, ProcessorConfig};
use crate::pipeline::record_view::INPUT;
use crate::pipeline::sink::{Output, address};

/// File systems allow 255 bytes for a name, to which the time and an extension are added.
const MAX_SEGMENT: usize = 200;
const MAX_NAME: usize = 800;

const CODECS: [(&str, Codec); 3] =
    [("none", Codec::None), ("gzip", Codec::Gzip), ("zstd", Codec::Zstd)];

pub(crate) struct Keys<'a> {
    pub(crate) directory: Option<Field<'a>>,
    /// `name`, `max_size`, `max_age` and `compression`.
    others: [Option<Field<'a>>; 4],
    addressing: Option<Arc<dyn ProcessorConfig>>,
}

impl<'a> Keys<'a> {
    pub(crate) fn read(section: &mut Section<'a>) -> Self {
        let others = ["name", "max_size", "max_age", "compression"].map(|it| section.optional(it));
        let builder = Filter::read_builder(section);
        let name = others[0].as_ref().and_then(|field| Filter::read(field, &builder));
        let addressing = name.and_then(addressing);
        Self { directory: section.optional("directory"), others, addressing }
    }

    /// For an output that has a `path`.
    pub(crate) fn refuse_all(&self) {
        for field in self.directory.iter().chain(self.others.iter().flatten()) {
            field.refuse("does not go with `path`", "write rolling files with `directory` alone");
        }
    }

    pub(crate) fn finish(self, envelope: bool, formats: Formats) -> Option<Output> {
        let Self { directory, others: [_, size, age, compression], addressing } = self;
        let max_size = size.map_or(Some(256_000_000), |field| match field.size()? {
            0 => field.reject("cannot be zero", "write a size such as 256MB"),
            size => Some(size as u64),
        });
        let max_age = age.map_or(Some(Duration::from_secs(600)), |it| positive_duration(&it));
        let codec =
            compression.map_or(Some(Codec::None), |field| match field.choice(&CODECS)? {
                codec if codec.is_available() => Some(codec),
                codec => field.reject(format!("this build has no {codec}"), "use gzip"),
            })?;
        let kind = if envelope || formats.value.plain == Plain::Json { "jsonl" } else { "txt" };
        let extension = match codec {
            Codec::Gzip => format!("{kind}.gz"),
            Codec::Zstd => format!("{kind}.zst"),
            _ => kind.to_owned(),
        };
        let field = directory?;
        let (directory, max_size, max_age) = (PathBuf::from(field.name()?), max_size?, max_age?);
        let settings = Settings { directory, max_size, max_age, codec, extension, envelope };
        let config = RollingConfig { settings: Arc::new(settings), addressing };
        Some(Output::new(field.site(), config, formats))
    }
}

fn addressing(filter: Filter) -> Option<Arc<dyn ProcessorConfig>> {
    let filters = [filter.clone()];
    address::processor(
        &filters,
        Box::new(move |variables, buffers, address| {
            let name = filter.run_for_one(variables[INPUT], variables, &mut buffers.output)?;
            address.push_str(check_name(name).map_err(|bad| filter.blame(bad))?);
            Ok(())
        }),
    )
}

fn check_name(name: Datum<'_>) -> Result<&str, BadData> {
    let Some(name) =
        matches!(name, Datum::Text(_)).then(|| str::from_utf8(name.bytes()?).ok()).flatten()
    else {
        return Err(BadData::new("the name must be a string").hint("convert it with tostring"));
    };
    let is_plain = |segment: &str| {
        segment.len() <= MAX_SEGMENT
            && !segment.starts_with('.')
            && !segment.contains(|letter: char| letter == '\\' || letter.is_control())
            && matches!(Path::new(segment).components().next(), Some(Component::Normal(_)))
    };
    if name.len() <= MAX_NAME && name.split('/').all(is_plain) {
        return Ok(name);
    }
    Err(BadData::new(format_args!(
        "{:?} cannot name a file: it may take {MAX_NAME} bytes, and each part between slashes 1 to \
         {MAX_SEGMENT}, with no dot in front, no backslash and no control character",
        name.chars().take(60).collect::<String>()
    ))
    .hint("escape it with @uri"))
}

//! The `mongodb` output.

use super::output::Draft;
use super::reader::Field;

#[cfg(not(feature = "mongodb"))]
pub(super) fn read<'a>(block: &Field<'a>) -> Option<Draft<'a>> {
    block.reject(
        "this build of kajaq has no MongoDB output",
        "build it with the feature, which needs a C compiler: cargo install --path . --features mongodb",
    )
}

#[cfg(feature = "mongodb")]
pub(super) fn read<'a>(block: &Field<'a>) -> Option<Draft<'a>> {
    use crate::client::internal::Secret;
    use crate::pipeline::definition::Output;
    use crate::pipeline::format::Formats;
    use crate::pipeline::output::mongodb::{Settings, check_url};

    let name = |field: Field<'_>, forbidden: &str| match field.name()? {
        name if name.contains(|each| each == '\0' || forbidden.contains(each)) => field.reject(
            format!("MongoDB does not allow the name {name:?}"),
            format!("leave out {forbidden:?}"),
        ),
        name => Some(name),
    };
    block.map(|section| {
        let url = section.required("url", "mongodb://localhost:27017").and_then(|field| {
            let url = field.name()?;
            check_url(&url).map_or_else(
                |(problem, hint)| field.reject(problem, hint),
                |()| Some(Secret::new(&url)),
            )
        });
        let database =
            section.required("database", "NAME").and_then(|field| name(field, "/\\. \"$"));
        let collection = section.required("collection", "NAME").and_then(|field| name(field, "$"));
        let key_format =
            super::processors::format(section, "key_format", Formats::DEFAULT.key, false)?;
        let settings =
            Settings { url: url?, database: database?, collection: collection?, key_format };
        let formats = Formats { key: key_format, ..Formats::DEFAULT };
        Some(Draft {
            field: block.clone(),
            output: Output::MongoDb(settings),
            formats,
            schemas: Vec::new(),
        })
    })
}

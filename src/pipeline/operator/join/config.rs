//! The keys of the `join` input that say how its sides are matched.

use super::{Join, Window};
use crate::pipeline::codec::{Format, Formats, Plain};
use crate::pipeline::config::{self, Section};
use crate::pipeline::operator::extract::{DEFAULT_GRACE, millis, name};
use crate::pipeline::operator::{self, Processors, Step};
use crate::pipeline::processor::Filter;
use crate::table::JoinKind;

pub(crate) struct SideConfig {
    pub(crate) topic: String,
    pub(crate) formats: Formats,
    pub(super) processors: Processors,
    pub(super) by: Filter,
    /// `None` if it is matched on its key.
    pub(super) by_text: Option<String>,
    has_own_key_format: bool,
}

impl SideConfig {
    /// `key_format` is that of the join.
    pub(crate) fn read(section: &mut Section<'_>, key_format: &Format) -> Option<Self> {
        let topic = section.required("topic", "NAME").and_then(|field| config::topic(&field));
        let has_own_key_format = section.optional("key_format").is_some();
        let key = Format::read(section, "key_format", key_format.clone(), true);
        let value = Format::read(section, "value_format", Format::JSON, true);
        let processors = Self::processors(section);
        let builder = Filter::read_builder(section).raw_output(false);
        let (by, by_text) = match section.optional("by") {
            Some(field) => (Filter::read(&field, &builder)?, Some(field.verbatim()?.trim().into())),
            None => {
                let path = format!("{}.by, which is $key by default", section.field.path);
                (Filter::new(builder.compile("$key").ok()?, path), None)
            }
        };
        let (topic, formats) = (topic?, Formats { key: key?, value: value? });
        Some(Self { topic, formats, processors: processors?, by, by_text, has_own_key_format })
    }

    fn processors(section: &mut Section<'_>) -> Option<Processors> {
        let Some(field) = section.optional("processors") else { return Some(Vec::new()) };
        let stateless = |step| match step {
            Step::Stateless(processor) => Some(processor),
            Step::Keyed(_) => field.reject(
                "a side of a join cannot have stateful processors",
                "run them in a pipeline before this one, and join its output",
            ),
        };
        let all: Processors =
            operator::read(&field)?.into_iter().map(stateless).collect::<Option<_>>()?;
        match all.iter().skip(1).find_map(|each| each.effects().decodes_value) {
            Some(name) => field.reject(format!("{name} must be the first"), "move it to the front"),
            None => Some(all),
        }
    }

    /// Whether its records are joined as they are, by the bytes of their keys.
    pub(crate) fn is_plain(&self) -> bool {
        self.by_text.is_none() && self.processors.is_empty() && !self.has_own_key_format
    }

    pub(super) fn sets_key(&self) -> bool {
        self.processors.iter().any(|each| each.effects().sets_key)
    }

    /// Whether its records are change events.
    pub(super) fn is_unwrapped(&self) -> bool {
        self.processors.iter().any(|each| each.effects().decodes_value.is_some())
    }

    /// Whether a new version of a row can match something else than the old one did.
    pub(super) fn can_move(&self) -> bool {
        self.by_text.is_some() || self.sets_key()
    }

    pub(super) fn is_matched_on_text(&self) -> bool {
        self.by_text.is_none() && self.formats.key.plain == Plain::String
    }
}

/// The keys of the join itself that only one on the state store has.
pub(crate) struct Keys {
    name: Option<String>,
    window: Option<Window>,
}

impl Keys {
    pub(crate) fn read(section: &mut Section<'_>) -> Option<Self> {
        let name = section.optional("name").map_or(Some(None), |field| name(&field).map(Some));
        let window = match (section.optional("within"), section.optional("grace")) {
            (None, None) => None,
            (None, Some(grace)) => {
                return grace
                    .reject("only a join of streams has one", "add `within`, or remove it");
            }
            (Some(within), grace) => {
                let grace = grace.map_or(Some(DEFAULT_GRACE), |field| millis(&field, 0));
                Some(Window { within: millis(&within, 0)?, grace: grace? })
            }
        };
        Some(Self { name: name?, window })
    }

    pub(crate) fn are_absent(&self) -> bool {
        self.name.is_none() && self.window.is_none()
    }

    pub(crate) fn are_for_streams(&self) -> bool {
        self.window.is_some()
    }

    /// The operators that join `sides`.
    pub(crate) fn into_steps(
        self,
        site: config::Site,
        kind: JoinKind,
        sides: [SideConfig; 2],
    ) -> Vec<Step> {
        let name = self.name.unwrap_or_else(|| "join".to_owned());
        Join { name, site, kind, sides, window: self.window }.into_steps()
    }
}

//! Typed access to the YAML tree. An error is noted and reading goes on, so one pass finds all.

use std::any::Any;
use std::cell::{OnceCell, RefCell};
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use super::benthos::hints;
use super::custom::CustomKinds;
use super::diagnostic::{Diagnostic, Place, Site};
use super::scalar;
use super::trace::Access;
use super::variables::{Environment, Expansion, looks_secret};
use super::yaml::{Entry, Node, Value};
use crate::pipeline::meter::Meters;
use crate::schema::Registry;
use crate::table::Tables;

/// What a configuration is read for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    Run,
    /// The files of secrets need not be there.
    Lint,
    /// It reaches no server, and needs no secret.
    Test,
}

/// The text being read, and what has been found in it.
pub(crate) struct Reader<'a> {
    pub(crate) text: &'a str,
    pub(crate) environment: Environment<'a>,
    pub(crate) errors: RefCell<Vec<Diagnostic>>,
    pub(crate) notes: RefCell<Vec<Diagnostic>>,
    /// Unset if there is no such block, and `None` if it has an error.
    pub(crate) registry: OnceCell<Option<Arc<Registry>>>,
    /// The registry of the last `properties` that named one, for when there is no such block.
    pub(crate) client_registry: RefCell<Option<Arc<Registry>>>,
    /// Unset if their block has an error.
    pub(crate) tables: OnceCell<Tables>,
    pub(crate) purpose: Purpose,
    /// Set for a test or a dry run. It is a `sink::StandIn`, which this module cannot name.
    pub(crate) stand_in: Option<&'a dyn Any>,
    pub(crate) custom: CustomKinds,
    /// The functions that every filter has.
    pub(crate) definitions: RefCell<String>,
    /// The values of the keys that end in `_file`.
    pub(crate) files: RefCell<Vec<String>>,
    pub(crate) meters: RefCell<Meters>,
    /// If set, it gets every access, with its path.
    pub(crate) trace: Option<RefCell<Vec<(String, Access)>>>,
}

impl<'a> Reader<'a> {
    pub(crate) fn new(text: &'a str, environment: Environment<'a>) -> Self {
        Self {
            text,
            environment,
            errors: RefCell::default(),
            notes: RefCell::default(),
            registry: OnceCell::new(),
            client_registry: RefCell::default(),
            tables: OnceCell::new(),
            purpose: Purpose::Run,
            stand_in: None,
            custom: CustomKinds::default(),
            definitions: RefCell::default(),
            files: RefCell::default(),
            meters: RefCell::default(),
            trace: None,
        }
    }

    pub(crate) fn root(&'a self, node: &'a Node) -> Field<'a> {
        Field { reader: self, node, key_place: node.place, path: String::new() }
    }

    pub(crate) fn report(&self, error: Diagnostic) {
        self.errors.borrow_mut().push(error);
    }
}

/// One value, and the path of keys that leads to it.
#[derive(Clone)]
pub(crate) struct Field<'a> {
    pub(crate) reader: &'a Reader<'a>,
    pub(crate) node: &'a Node,
    pub(crate) key_place: Place,
    pub(crate) path: String,
}

impl<'a> Field<'a> {
    /// Notes an error in the value, and gives `None` to stand for it.
    pub(crate) fn reject<T>(&self, problem: impl AsRef<str>, hint: impl Into<String>) -> Option<T> {
        let is_scalar = matches!(self.node.value, Value::Scalar { .. });
        let place = if is_scalar { self.node.place } else { self.key_place };
        self.reader.report(self.describe(place, problem.as_ref()).with_hint(hint));
        None
    }

    /// Notes that the key should not be there.
    pub(crate) fn refuse(&self, problem: impl AsRef<str>, hint: impl Into<String>) {
        self.reader.report(self.describe(self.key_place, problem.as_ref()).with_hint(hint));
    }

    /// Remarks on a setting that works, but not as its author may hope.
    pub(crate) fn note(&self, remark: &str) {
        self.reader.notes.borrow_mut().push(self.describe(self.key_place, remark));
    }

    /// Remarks on a setting that works, but probably does not do what was meant.
    pub(crate) fn warn(&self, problem: impl AsRef<str>, hint: impl Into<String>) {
        let warning = self.describe(self.key_place, problem.as_ref()).with_hint(hint);
        self.reader.notes.borrow_mut().push(Diagnostic { is_warning: true, ..warning });
    }

    pub(super) fn record(&self, access: impl FnOnce() -> Access) {
        if let Some(trace) = &self.reader.trace {
            trace.borrow_mut().push((self.path.clone(), access()));
        }
    }

    fn describe(&self, place: Place, problem: &str) -> Diagnostic {
        Site::new(place, &self.path).describe(problem)
    }

    /// The place of the key, for a check that comes after the reading.
    pub(crate) fn site(&self) -> Site {
        Site::new(self.key_place, &self.path)
    }

    /// The text as written, with no variable expanded.
    pub(crate) fn verbatim(&self) -> Option<&'a str> {
        self.record(|| Access::Text);
        match &self.node.value {
            Value::Scalar { text, .. } => Some(text),
            Value::Null => self.reject("has no value", "give it one, or remove it"),
            Value::List(_) | Value::Map(_) => self.reject(
                "must be one value, not a list or a map",
                "put text that begins with [ or { in single quotes",
            ),
        }
    }

    pub(crate) fn text(&self) -> Option<String> {
        let mut expansion = Expansion::new(self.reader.environment, looks_secret(&self.path));
        expansion.needs_secrets = self.reader.purpose != Purpose::Test;
        let expanded = expansion.expand(self.verbatim()?);
        expansion.warnings.into_iter().for_each(|(problem, hint)| self.warn(problem, hint));
        let text = expanded.map_or_else(|(problem, hint)| self.reject(problem, hint), Some)?;
        if self.path.rsplit('.').next().is_some_and(|key| key.contains("_file")) {
            self.reader.files.borrow_mut().push(text.trim().to_owned());
        }
        Some(text)
    }

    /// Text that is not blank, without the spaces around it.
    pub(crate) fn name(&self) -> Option<String> {
        match self.text()?.trim() {
            "" => self.reject("is empty", "give it a value"),
            name => Some(name.to_owned()),
        }
    }

    fn parse<T>(&self, what: &str, hint: &str, parse: impl Fn(&str) -> Option<T>) -> Option<T> {
        let text = self.text()?;
        parse(&text).or_else(|| self.reject(format!("{text:?} is not {what}"), hint))
    }

    pub(crate) fn boolean(&self) -> Option<bool> {
        self.record(|| Access::Boolean);
        self.parse("true or false", "write true or false", scalar::boolean)
    }

    pub(crate) fn integer(&self, range: RangeInclusive<i64>) -> Option<i64> {
        self.record(|| Access::Integer(range.clone()));
        let what = format!("a whole number from {} to {}", range.start(), range.end());
        let hint = "write plain digits within that range";
        self.parse(&what, hint, |text| scalar::integer(text).filter(|n| range.contains(n)))
    }

    pub(crate) fn size(&self) -> Option<usize> {
        self.record(|| Access::Size);
        let hint = "write a number of bytes, such as 5000000, 32MB or 1GiB";
        self.parse("a size", hint, |text| scalar::size(text)?.try_into().ok())
    }

    pub(crate) fn duration(&self) -> Option<Duration> {
        self.record(|| Access::Duration);
        let hint = "write a number with a unit, such as 250ms, 1s or 2m";
        let year = Duration::from_secs(365 * 24 * 3600);
        self.parse("a duration of at most 365d", hint, |text| {
            scalar::duration(text).filter(|duration| *duration <= year)
        })
    }

    /// One of `choices`, in any case and with `-` for `_`.
    pub(crate) fn choice<T: Copy>(&self, choices: &[(&str, T)]) -> Option<T> {
        self.record(|| Access::Choice(choices.iter().map(|(name, _)| (*name).into()).collect()));
        let text = self.text()?;
        let fold = |text: &str| text.trim().to_ascii_lowercase().replace('-', "_");
        if let Some((_, choice)) = choices.iter().find(|(name, _)| fold(name) == fold(&text)) {
            return Some(*choice);
        }
        let names: Vec<&str> = choices.iter().map(|(name, _)| *name).collect();
        self.reject(format!("{text:?} is not one of the choices"), suggest(&text, &names))
    }

    /// The items of a list. Anything else is a list of one.
    pub(crate) fn items(&self) -> Vec<Field<'a>> {
        self.record(|| Access::List);
        let Value::List(nodes) = &self.node.value else { return vec![self.clone()] };
        let item = |(index, node): (usize, &'a std::rc::Rc<Node>)| Field {
            reader: self.reader,
            node,
            key_place: node.place,
            path: format!("{}[{index}]", self.path),
        };
        nodes.iter().enumerate().map(item).collect()
    }

    pub(crate) fn section(&self) -> Option<Section<'a>> {
        self.record(|| Access::Map);
        let entries = match &self.node.value {
            Value::Map(entries) => entries.as_slice(),
            Value::Null => &[],
            Value::Scalar { .. } | Value::List(_) => {
                return self.reject(
                    "must be a map of keys and values",
                    "write `key: value` on indented lines, with a space after each colon",
                );
            }
        };
        Some(Section { field: self.clone(), entries, known: Vec::new(), unlisted: Vec::new() })
    }

    /// Reads a map with `read`, then reports every key that `read` did not ask for.
    pub(crate) fn map<T>(&self, read: impl FnOnce(&mut Section<'a>) -> Option<T>) -> Option<T> {
        let mut section = self.section()?;
        let value = read(&mut section);
        section.report_unknown_keys();
        value
    }
}

/// A map, and the keys that have been asked of it.
pub(crate) struct Section<'a> {
    pub(crate) field: Field<'a>,
    entries: &'a [Entry],
    known: Vec<&'a str>,
    /// Those of them that are left out where a message lists the keys.
    unlisted: Vec<&'a str>,
}

impl<'a> Section<'a> {
    /// The value of `key`, even if it is null.
    pub(crate) fn entry(&mut self, key: &'static str) -> Option<Field<'a>> {
        self.field.record(|| Access::Key(key));
        if !self.known.contains(&key) {
            self.known.push(key);
        }
        self.entries.iter().find(|entry| entry.key == key).map(|entry| self.child(entry))
    }

    /// The value of `key`. Null is the same as leaving the key out.
    pub(crate) fn optional(&mut self, key: &'static str) -> Option<Field<'a>> {
        self.entry(key).filter(|field| !matches!(field.node.value, Value::Null))
    }

    /// As [`optional`](Self::optional), for a key that is only there for Benthos's files.
    pub(crate) fn unlisted(&mut self, key: &'static str) -> Option<Field<'a>> {
        self.unlisted.push(key);
        self.optional(key)
    }

    /// Passes over the keys that begin with `x-`, which hold anchors.
    pub(crate) fn allow_extensions(&mut self) {
        self.field.record(|| Access::Extensions);
        let keys = self.entries.iter().map(|it| it.key.as_str()).filter(|it| it.starts_with("x-"));
        self.unlisted.extend(keys.clone());
        self.known.extend(keys);
    }

    /// The name that the user gives an input, a processor or an output.
    pub(crate) fn label(&mut self) -> Option<String> {
        self.unlisted("label")?.text().filter(|label| !label.is_empty())
    }

    /// The value of `key`, if it is there and nothing has asked for it yet.
    pub(crate) fn unread(&mut self, key: &'static str) -> Option<Field<'a>> {
        let is_unread = self.unknown_entries().any(|entry| entry.key == key);
        is_unread.then(|| self.entry(key))?
    }

    pub(crate) fn required(&mut self, key: &'static str, example: &str) -> Option<Field<'a>> {
        let field = self.optional(key);
        // A misspelt key is one error, which is reported as unknown.
        let misspelt = self.unknown_entries().any(|it| nearest(&it.key, &[key]).is_some());
        if field.is_none() && !misspelt {
            self.field.record(|| Access::Missing(key));
            self.field.refuse(format!("`{key}` is missing"), format!("add `{key}: {example}`"));
        }
        field
    }

    /// The boolean under `key`, or `None` if it is not one.
    pub(crate) fn flag(&mut self, key: &'static str, default: bool) -> Option<bool> {
        self.optional(key).map_or(Some(default), |field| field.boolean())
    }

    /// Finds which of `components` this is, as [`kind`](Self::kind) does.
    pub(crate) fn component<T: Copy>(
        &mut self,
        components: &[(&'static str, T)],
    ) -> Option<(T, Field<'a>)> {
        let names: Vec<_> = components.iter().map(|(name, _)| *name).collect();
        let (kind, block) = self.kind(&names)?;
        components.iter().find(|(name, _)| *name == kind).map(|(_, component)| (*component, block))
    }

    /// Every key and value, for a map whose keys the user chooses.
    pub(crate) fn all(&self) -> impl Iterator<Item = (&'a str, Field<'a>)> {
        self.field.record(|| Access::AnyKey);
        self.entries.iter().map(|entry| (entry.key.as_str(), self.child(entry)))
    }

    /// Finds which of `kinds` this is, given as `kind: {…}`, as `type: kind`, or as both.
    pub(crate) fn kind(&mut self, kinds: &[&'static str]) -> Option<(&'static str, Field<'a>)> {
        self.field.record(|| Access::Kinds(kinds.to_vec()));
        let present: Vec<_> = kinds.iter().filter_map(|&k| Some((k, self.entry(k)?))).collect();
        let declared = match self.optional("type") {
            Some(field) => Some((self.declared_kind(&field, kinds)?, field)),
            None => None,
        };
        let chosen = declared.as_ref().or(present.first()).map(|(kind, _)| *kind);
        let Some(chosen) = chosen else {
            if self.unknown_entries().all(|entry| entry.key == "processors") {
                self.field.refuse("has no kind", format!("add one of: {}", kinds.join(", ")));
            }
            return None;
        };
        for (kind, field) in present.iter().filter(|(kind, _)| *kind != chosen) {
            field.refuse(format!("`{kind}` contradicts `{chosen}`"), "keep one of the two");
        }
        let block = present.into_iter().find(|(kind, _)| *kind == chosen);
        block.or_else(|| {
            let path = format!("{}.{chosen}", self.field.path);
            Some((chosen, Field { node: Node::EMPTY, path, ..declared?.1 }))
        })
    }

    fn declared_kind(&self, field: &Field<'a>, kinds: &[&'static str]) -> Option<&'static str> {
        let name = field.name()?;
        let kind = kinds.iter().copied().find(|kind| *kind == name);
        // A block of the same name is reported as an unknown key.
        if kind.is_none() && self.entries.iter().all(|entry| entry.key != name) {
            let hint = hints::hint(&self.field.path, &name);
            let hint = hint.map_or_else(|| suggest(&name, kinds), str::to_owned);
            return field.reject(format!("`{name}` is not supported"), hint);
        }
        kind
    }

    fn child(&self, entry: &'a Entry) -> Field<'a> {
        let path = match self.field.path.as_str() {
            "" => entry.key.clone(),
            parent => format!("{parent}.{}", entry.key),
        };
        Field { reader: self.field.reader, node: &entry.node, key_place: entry.place, path }
    }

    fn unknown_entries(&self) -> impl Iterator<Item = &'a Entry> {
        self.entries.iter().filter(|entry| !self.known.contains(&entry.key.as_str()))
    }

    fn suggest(&self, key: &str) -> String {
        let is_near = nearest(key, &self.known).is_some();
        let names = self.known.iter().filter(|name| is_near || !self.unlisted.contains(name));
        suggest(key, &Vec::from_iter(names.copied()))
    }

    fn report_unknown_keys(&self) {
        for Entry { key, place, .. } in self.unknown_entries() {
            // What follows a colon with no space after it is a value, which may be a secret.
            let (problem, hint) = match (key.split_once(':'), hints::hint(&self.field.path, key)) {
                (Some((key, _)), _) => {
                    (format!("`{key}` has no space after its colon"), "add one".to_owned())
                }
                (None, Some(hint)) => (format!("`{key}` is not supported"), hint.to_owned()),
                (None, None) if key.contains('.') && self.known.contains(&"properties") => {
                    (format!("unknown key `{key}`"), "move it under `properties`".to_owned())
                }
                (None, None) => (format!("unknown key `{key}`"), self.suggest(key)),
            };
            self.field.reader.report(self.field.describe(*place, &problem).with_hint(hint));
        }
    }
}

fn nearest<'n>(word: &str, names: &[&'n str]) -> Option<&'n str> {
    let word: String = word.trim().to_lowercase().chars().take(64).collect();
    let distances =
        names.iter().map(|name| (strsim::osa_distance(&word, &name.to_lowercase()), *name));
    distances
        .filter(|(distance, name)| *distance <= name.len().div_ceil(4))
        .min()
        .map(|(_, name)| name)
}

fn suggest(word: &str, names: &[&str]) -> String {
    match nearest(word, names) {
        Some(name) => format!("did you mean `{name}`?"),
        None if names.is_empty() => "remove it".to_owned(),
        None => format!("expected one of: {}", names.join(", ")),
    }
}

//! A schema, compiled to a flat list of types with every name resolved.

use std::collections::HashMap;

use serde_json::{Map, Value};

use super::decimal::MAX_DIGITS;
use super::stride::{Stride, Width};
use crate::jq;
use crate::schema::time::Temporal;
use crate::schema::{Compile, Reference, quote};

/// The place of a type in [`Schema::types`].
pub(super) type TypeId = usize;

#[derive(Debug)]
pub(crate) struct Schema {
    pub(super) types: Vec<Type>,
    pub(super) root: TypeId,
    /// The records, each after those that it contains, recursion aside.
    pub(super) records: Vec<TypeId>,
    /// By type, how to step over it if it is a flat record.
    pub(super) strides: Vec<Option<Box<[Stride]>>>,
}

#[derive(Debug)]
// A tag of its own is quicker to match on than one that is packed into a vector.
#[repr(u8)]
pub(super) enum Type {
    Null,
    Boolean,
    Int,
    Long,
    Float,
    Double,
    String,
    /// A `string` that has to be one.
    Uuid,
    /// `bytes`, or with a size, `fixed`.
    Binary(Option<usize>, Meaning),
    Temporal {
        meaning: Temporal,
        is_long: bool,
    },
    Enum(Vec<Name>),
    Array(TypeId),
    Map(TypeId),
    /// A union with at most one branch besides null, so that the JSON shows which it is.
    Nullable(Vec<TypeId>),
    /// Any other union.
    Union(Vec<Branch>),
    Record(Vec<Field>),
    /// Debezium's record of a scale and an unscaled value.
    VariableDecimal,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Meaning {
    Opaque,
    Decimal { precision: usize, scale: i32 },
    Uuid,
    Duration,
}

#[derive(Debug)]
pub(super) struct Field {
    pub(super) name: Name,
    pub(super) type_id: TypeId,
    pub(super) default: Option<Value>,
}

#[derive(Debug)]
pub(super) struct Branch {
    /// The full name of a named type, or else a word such as `long` or `array`.
    pub(super) name: Name,
    pub(super) type_id: TypeId,
}

/// A name, and the JSON that the decoder copies for it.
#[derive(Debug)]
pub(super) struct Name {
    pub(super) text: String,
    json: Vec<u8>,
    /// Its start. Copying a fixed length needs no call.
    head: [u8; 32],
}

impl Name {
    fn new(before: &str, text: &str, after: &str) -> Self {
        let json = quote(before, text, after);
        let head = std::array::from_fn(|at| json.get(at).copied().unwrap_or_default());
        Self { text: text.to_owned(), json, head }
    }

    #[inline(always)]
    pub(super) fn write(&self, json: &mut Vec<u8>) {
        let end = json.len() + self.json.len();
        match self.json.len() <= self.head.len() {
            true => json.extend_from_slice(&self.head),
            false => json.extend_from_slice(&self.json),
        }
        json.truncate(end);
    }
}

impl Compile for Schema {
    const NAME: &str = "Avro";
    const TYPE: &str = "AVRO";

    fn compile(text: &str, references: &[Reference]) -> Result<Self, String> {
        let mut compiler = Compiler::default();
        let mut root = 0;
        for text in references.iter().map(|it| &*it.text).chain([text]) {
            let json = serde_json::from_str(text.trim_start_matches('\u{feff}'));
            root = compiler.compile(&json.map_err(|error| format!("not JSON: {error}"))?, "")?;
        }
        let strides = strides(&compiler.types);
        Ok(Self { types: compiler.types, root, records: compiler.records, strides })
    }
}

/// The strides of each type that is a record of such fields, by its id.
fn strides(types: &[Type]) -> Vec<Option<Box<[Stride]>>> {
    let of = |own: &Type| match own {
        Type::Record(fields) => fields.iter().map(|field| stride(types, field.type_id)).collect(),
        _ => None,
    };
    types.iter().map(of).collect()
}

fn stride(types: &[Type], id: TypeId) -> Option<Stride> {
    let (null, own) = match &types[id] {
        Type::Nullable(branches) => match branches[..] {
            [first, other] if matches!(types[first], Type::Null) => (Some(0), &types[other]),
            [other, second] if matches!(types[second], Type::Null) => (Some(2), &types[other]),
            _ => return None,
        },
        plain => (None, plain),
    };
    let width = match own {
        Type::Int | Type::Long | Type::Temporal { .. } | Type::Enum(_) => Width::Varint,
        Type::String | Type::Uuid | Type::Binary(None, _) => Width::Counted,
        Type::Double => Width::Double,
        _ => return None,
    };
    Some(Stride { null, width })
}

/// What a schema says about one value of a row.
#[derive(Clone, Copy)]
pub(crate) struct Column {
    /// Whether it could have been null.
    pub(crate) is_optional: bool,
    /// False only if it is certainly not the default.
    pub(crate) may_be_default: bool,
}

impl Schema {
    /// About the `value` of `column`, in the record that the field `row` may hold.
    pub(crate) fn column(&self, row: &str, column: &str, value: jq::View<'_>) -> Option<Column> {
        let field = self.field(self.field(self.root, row)?.type_id, column)?;
        let branches = match &self.types[field.type_id] {
            Type::Nullable(branches) => branches,
            _ => std::slice::from_ref(&field.type_id),
        };
        let mut types = branches.iter().map(|id| &self.types[*id]);
        let own = types.find(|it| !matches!(it, Type::Null))?;
        let may_be_default = match (&field.default, own, value.content()) {
            (None | Some(Value::Null), ..) => false,
            (Some(default), Type::Temporal { meaning, .. }, jq::Content::String(text)) => {
                default.as_i64() == meaning.parse(&text)
            }
            (
                Some(default),
                Type::String | Type::Uuid | Type::Enum(_),
                jq::Content::String(text),
            ) => *default == *text,
            (Some(default), Type::Int | Type::Long, jq::Content::Number(literal)) => {
                default.as_i64() == literal.parse().ok()
            }
            (Some(default), Type::Boolean, jq::Content::Bool(truth)) => *default == truth,
            _ => true,
        };
        Some(Column { is_optional: branches.len() > 1, may_be_default })
    }

    fn field(&self, record: TypeId, name: &str) -> Option<&Field> {
        match &self.types[record] {
            Type::Record(fields) => fields.iter().find(|field| field.name.text == name),
            Type::Nullable(branches) => branches.iter().find_map(|it| self.field(*it, name)),
            Type::Union(branches) => branches.iter().find_map(|it| self.field(it.type_id, name)),
            _ => None,
        }
    }

    /// Confluent's serializers write a value whose whole schema is `bytes` with no length, even if
    /// it is a decimal. This is the meaning of such a value.
    pub(super) fn bare_bytes(&self) -> Option<Meaning> {
        if let Type::Binary(None, meaning) = self.types[self.root] { Some(meaning) } else { None }
    }
}

/// Its recursion is bounded by that of the JSON parser, at 128 levels.
#[derive(Default)]
struct Compiler {
    types: Vec<Type>,
    records: Vec<TypeId>,
    names: HashMap<String, TypeId>,
    full_names: HashMap<TypeId, String>,
}

type Object = Map<String, Value>;

impl Compiler {
    fn compile(&mut self, schema: &Value, namespace: &str) -> Result<TypeId, String> {
        match schema {
            Value::String(name) => self.simple(name, &Object::new(), namespace),
            Value::Array(branches) => {
                let branches = branches.iter().map(|branch| self.compile(branch, namespace));
                let branches = branches.collect::<Result<Vec<_>, _>>()?;
                let is_null = |id: &&TypeId| {
                    matches!(self.types[**id], Type::Null) && !self.full_names.contains_key(id)
                };
                let is_nullable = branches.len() - branches.iter().filter(is_null).count() < 2;
                let named = branches.iter().map(|id| self.branch(*id)).collect::<Result<_, _>>()?;
                Ok(self.add(if is_nullable {
                    Type::Nullable(branches)
                } else {
                    Type::Union(named)
                }))
            }
            Value::Object(object) => match required(object, "type")? {
                Value::String(kind) => self.complex(kind, object, namespace),
                inner => self.compile(inner, namespace),
            },
            other => Err(format!("{other} is not a type")),
        }
    }

    fn branch(&self, type_id: TypeId) -> Result<Branch, String> {
        let name = match (self.full_names.get(&type_id), &self.types[type_id]) {
            (Some(name), _) => name,
            (_, Type::Null) => "null",
            (_, Type::Boolean) => "boolean",
            (_, Type::Int | Type::Temporal { is_long: false, .. }) => "int",
            (_, Type::Long | Type::Temporal { .. }) => "long",
            (_, Type::Float) => "float",
            (_, Type::Double) => "double",
            (_, Type::String | Type::Uuid) => "string",
            (_, Type::Binary(..)) => "bytes",
            (_, Type::Array(_)) => "array",
            (_, Type::Map(_)) => "map",
            // The other types all have names.
            _ => return Err("a union holds another union".into()),
        };
        Ok(Branch { name: Name::new("{", name, ":"), type_id })
    }

    fn simple(&mut self, name: &str, object: &Object, namespace: &str) -> Result<TypeId, String> {
        let integer = |plain, is_long| match Temporal::named(logical_names(object), is_long) {
            Some(meaning) => Type::Temporal { meaning, is_long },
            None => plain,
        };
        let primitive = match name {
            "null" => Type::Null,
            "boolean" => Type::Boolean,
            "int" => integer(Type::Int, false),
            "long" => integer(Type::Long, true),
            "float" => Type::Float,
            "double" => Type::Double,
            "string" => match logical_names(object) {
                ["uuid", _] | [_, "io.debezium.data.Uuid"] => Type::Uuid,
                _ => Type::String,
            },
            "bytes" => Type::Binary(None, meaning(object, None)),
            _ => {
                let found = self.names.get(&qualify(name, namespace)).or(self.names.get(name));
                return found.copied().ok_or_else(|| format!("the type {name:?} is not defined"));
            }
        };
        Ok(self.add(primitive))
    }

    fn complex(&mut self, kind: &str, object: &Object, namespace: &str) -> Result<TypeId, String> {
        match kind {
            "array" => {
                let items = self.compile(required(object, "items")?, namespace)?;
                return Ok(self.add(Type::Array(items)));
            }
            "map" => {
                let values = self.compile(required(object, "values")?, namespace)?;
                return Ok(self.add(Type::Map(values)));
            }
            "record" | "error" | "enum" | "fixed" => {}
            _ => return self.simple(kind, object, namespace),
        }
        let namespace = object.get("namespace").and_then(Value::as_str).unwrap_or(namespace);
        let name = qualify(text(object, "name")?, namespace);
        // A record's fields may name the record itself.
        let id = self.add(Type::Null);
        self.names.insert(name.clone(), id);
        self.full_names.insert(id, name.clone());
        let named = match kind {
            "enum" => symbols(object),
            "fixed" => fixed(object),
            _ => self.record(object, &name),
        };
        self.types[id] = named.map_err(|problem| format!("{name}: {problem}"))?;
        self.records.extend(matches!(self.types[id], Type::Record(_)).then_some(id));
        Ok(id)
    }

    fn record(&mut self, object: &Object, name: &str) -> Result<Type, String> {
        let namespace = name.rsplit_once('.').map_or("", |(namespace, _)| namespace);
        let mut fields: Vec<Field> = Vec::new();
        for field in list(object, "fields")? {
            let field = field.as_object().ok_or("a field is not an object")?;
            let name = text(field, "name")?;
            if fields.iter().any(|other| other.name.text == name) {
                return Err(format!("two fields are named {name:?}"));
            }
            let type_id = required(field, "type").and_then(|inner| self.compile(inner, namespace));
            fields.push(Field {
                name: Name::new(if fields.is_empty() { "{" } else { "," }, name, ":"),
                type_id: type_id.map_err(|problem| format!("field {name}: {problem}"))?,
                default: field.get("default").cloned(),
            });
        }
        let types: Vec<_> = fields.iter().map(|field| &self.types[field.type_id]).collect();
        Ok(match (name, &types[..]) {
            ("io.debezium.data.VariableScaleDecimal", [Type::Int, Type::Binary(None, _)]) => {
                Type::VariableDecimal
            }
            _ => Type::Record(fields),
        })
    }

    fn add(&mut self, new: Type) -> TypeId {
        self.types.push(new);
        self.types.len() - 1
    }
}

fn symbols(object: &Object) -> Result<Type, String> {
    let name = |symbol: &Value| Some(Name::new("", symbol.as_str()?, ""));
    let symbols: Option<_> = list(object, "symbols")?.iter().map(name).collect();
    symbols.map(Type::Enum).ok_or_else(|| "a symbol is not a string".into())
}

fn fixed(object: &Object) -> Result<Type, String> {
    let size = required(object, "size")?.as_u64().filter(|size| *size <= 1 << 27);
    let size = Some(size.ok_or("`size` is not a whole number of at most 128 MiB")? as usize);
    Ok(Type::Binary(size, meaning(object, size)))
}

/// As the specification asks, a logical type that is unknown or malformed is ignored.
fn meaning(object: &Object, size: Option<usize>) -> Meaning {
    let number = |key: &str| {
        let parameter = || object.get("connect.parameters")?.get(key)?.as_str()?.parse().ok();
        object.get(key).and_then(Value::as_i64).or_else(parameter)
    };
    match (logical_names(object), size) {
        (["decimal", _] | [_, "org.apache.kafka.connect.data.Decimal"], _) => {
            let precision = number("precision").and_then(|digits| usize::try_from(digits).ok());
            let precision = precision.filter(|digits| *digits > 0).unwrap_or(MAX_DIGITS);
            match i32::try_from(number("scale").unwrap_or(0)) {
                Ok(scale) => Meaning::Decimal { precision: precision.min(MAX_DIGITS), scale },
                Err(_) => Meaning::Opaque,
            }
        }
        (["uuid", _], Some(16)) => Meaning::Uuid,
        (["duration", _], Some(12)) => Meaning::Duration,
        _ => Meaning::Opaque,
    }
}

fn logical_names(object: &Object) -> [&str; 2] {
    ["logicalType", "connect.name"].map(|key| object.get(key).and_then(Value::as_str).unwrap_or(""))
}

fn qualify(name: &str, namespace: &str) -> String {
    if name.contains('.') || namespace.is_empty() {
        return name.trim_start_matches('.').to_owned();
    }
    format!("{namespace}.{name}")
}

fn required<'a>(object: &'a Object, key: &str) -> Result<&'a Value, String> {
    object.get(key).ok_or_else(|| format!("`{key}` is missing"))
}

fn text<'a>(object: &'a Object, key: &str) -> Result<&'a str, String> {
    required(object, key)?.as_str().ok_or_else(|| format!("`{key}` is not a string"))
}

fn list<'a>(object: &'a Object, key: &str) -> Result<&'a Vec<Value>, String> {
    required(object, key)?.as_array().ok_or_else(|| format!("`{key}` is not a list"))
}

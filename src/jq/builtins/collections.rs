//! Builtins on arrays and objects.

use super::{Native, define};
use crate::jq::limits;
use crate::jq::value::{
    Arithmetic, Array, Kind, Number, Object, Outcome, Stop, Text, Value, compare, equal, index,
    negate,
};

pub(super) static NATIVES: &[Native] = &[
    define("length", 0, |input, _| length(&input)),
    define("keys_unsorted", 0, |input, _| keys(&input).map(Value::Array)),
    define("keys", 0, |input, _| {
        let mut keys = keys(&input)?;
        if input.kind() == Kind::Object {
            keys.edit(|keys| {
                keys.sort_unstable_by(|left, right| left.as_str().cmp(&right.as_str()))
            });
        }
        Ok(Value::Array(keys))
    }),
    define("has", 1, |input, arguments| has(&input, &arguments[0]).map(Value::Bool)),
    define("contains", 1, |input, arguments| {
        let part = &arguments[0];
        if (input.kind(), input.is_true()) != (part.kind(), part.is_true()) {
            return Err(Stop::about_both(&input, part, "cannot have their containment checked"));
        }
        Ok(contains(&input, part, 0).into())
    }),
    define("indices", 1, |input, arguments| indices(&input, &arguments[0])),
    define("reverse", 0, |input, _| reverse(input)),
    define("_flatten", 1, |input, arguments| {
        let mut flat = Array::new();
        flatten(&input, &arguments[0], 0, &mut flat).map(|()| Value::Array(flat))
    }),
    define("_add", 0, |input, _| add(&input)),
    define("to_entries", 0, |input, _| to_entries(&input)),
    define("from_entries", 0, |input, _| from_entries(&input)),
    define("_events", 0, |input, _| {
        let mut events = Array::new();
        list_events(&input, &mut Vec::new(), &mut events);
        Ok(Value::Array(events))
    }),
];

fn length(value: &Value) -> Outcome {
    if let Some(text) = value.as_str() {
        limits::spend(text.len() / 256);
        return Ok(text.chars().count().into());
    }
    match value.as_float() {
        Some(number) if number.is_sign_negative() => negate(value),
        Some(_) => Ok(value.clone()),
        None if value.kind() == Kind::Boolean => Err(Stop::about(value, "has no length")),
        None => Ok(value.count().into()),
    }
}

#[inline(always)]
fn map_members(container: &Value, make: impl Fn(Value, Value) -> Value) -> Outcome<Array> {
    if !container.is_container() {
        return Err(Stop::about(container, "has no keys"));
    }
    limits::spend(container.count());
    limits::admit(container.count() * size_of::<Value>());
    Ok(Array::build(|all| container.give_members(|key, value| all.push(make(key, value)))))
}

fn keys(container: &Value) -> Outcome<Array> {
    map_members(container, |key, _| key)
}

fn has(container: &Value, key: &Value) -> Outcome<bool> {
    match (container.kind(), key.as_str(), key.as_float()) {
        (Kind::Null, ..) => Ok(false),
        (Kind::Object, Some(name), _) => Ok(container.field(name).is_some()),
        (Kind::Array, _, Some(index)) => {
            Ok(-1.0 < index && index.trunc() < container.count() as f64)
        }
        (kind, ..) => {
            let (kind, key) = (kind.name(), key.kind().name());
            Err(Stop::message(format_args!("Cannot check whether {kind} has a {key} key")))
        }
    }
}

fn contains(whole: &Value, part: &Value, depth: usize) -> bool {
    limits::spend(1);
    if let (Some(whole), Some(part)) = (whole.as_str(), part.as_str()) {
        limits::spend_on_text(whole.len());
        return whole.contains(part);
    }
    if whole.kind() != part.kind() || !whole.is_container() {
        return equal(whole, part);
    }
    limits::descend(depth);
    if whole.kind() == Kind::Array {
        return part
            .children()
            .all(|part| whole.children().any(|it| contains(&it, &part, depth + 1)));
    }
    part.members().all(|(key, part)| {
        let found = key.as_str().and_then(|name| whole.field(name));
        found.is_some_and(|found| contains(&found, &part, depth + 1))
    })
}

fn indices(whole: &Value, part: &Value) -> Outcome {
    let (Some(text), Some(sought)) = (whole.as_str(), part.as_str()) else {
        if whole.kind() == Kind::Array && part.kind() != Kind::Array {
            return index(whole, &Value::from_iter([part.clone()]));
        }
        return index(whole, part);
    };
    limits::spend_on_text(text.len());
    let (mut found, mut rest, mut characters) = (Array::new(), text, 0);
    while let Some(at) = rest.find(sought).filter(|_| !sought.is_empty()) {
        limits::spend(1 + sought.len() / 32);
        characters += rest[..at].chars().count();
        found.push(characters.into());
        // Occurrences may overlap, so the search resumes one character on.
        rest = &rest[rest.ceil_char_boundary(at + 1)..];
        characters += 1;
    }
    Ok(Value::Array(found))
}

fn reverse(input: Value) -> Outcome {
    if input.kind() == Kind::Array {
        limits::spend(input.count() / 8);
        let mut array = input.into_array();
        array.edit(|elements| elements.reverse());
        return Ok(Value::Array(array));
    }
    // jq indexes anything else from its end, which works only if there is nothing to index.
    let length = length(&input)?;
    if compare(&length, &Value::Integer(0)).is_gt() {
        index(&input, &Arithmetic::Subtract.apply(length, &Value::Integer(1))?)?;
    }
    Ok(Value::from_iter([]))
}

fn flatten(nested: &Value, levels: &Value, depth: usize, flat: &mut Array) -> Outcome<()> {
    limits::descend(depth);
    let one = Value::Integer(1);
    for element in nested.iterate()? {
        if element.kind() == Kind::Array && !equal(levels, &Value::Integer(0)) {
            flatten(&element, &Arithmetic::Subtract.apply(levels.clone(), &one)?, depth + 1, flat)?;
        } else {
            flat.push(element);
        }
    }
    Ok(())
}

fn add(container: &Value) -> Outcome {
    let mut children = container.iterate()?;
    let Some(mut sum) = children.next() else { return Ok(Value::Null) };
    if container.count() > 1
        && let Some(total) = add_numbers(container)
    {
        return Ok(total.into());
    }
    for next in children {
        sum = Arithmetic::Add.apply(sum, &next)?;
    }
    Ok(sum)
}

/// The sum of children that are all numbers.
fn add_numbers(container: &Value) -> Option<Number> {
    let mut sum = None;
    let outcome = container.lend_children(|next| {
        let next = next.as_number().ok_or(Stop::Empty)?;
        sum = sum.map_or(Some(next), |sum| Arithmetic::Add.on_numbers(sum, next));
        Ok(())
    });
    outcome.ok().and(sum)
}

fn to_entries(container: &Value) -> Outcome {
    thread_local! {
        static NAMES: [Text; 2] = ["key", "value"].map(|name| Text::build(|it| it.push_str(name)));
    }
    NAMES.with(|names| {
        let entry = |key, value| {
            Value::Object(Object::build(|entry| {
                entry.push(Value::String(names[0].clone()), key);
                entry.push(Value::String(names[1].clone()), value);
            }))
        };
        map_members(container, entry).map(Value::Array)
    })
}

fn from_entries(entries: &Value) -> Outcome {
    entries.iterate()?;
    let (object, outcome) = Object::filled(|object| {
        entries.lend_children(|entry| {
            match usual_entry(entry) {
                Some((key, value)) => object.set(key, value),
                None => any_entry(entry).map(|(key, value)| object.set(&key, &value))?,
            }
            Ok(())
        })
    });
    outcome.map(|()| Value::Object(object))
}

/// The key and the value of an entry that a filter has made, and that starts with those.
#[inline(always)]
fn usual_entry(entry: &Value) -> Option<(&Value, &Value)> {
    let Value::Object(members) = entry else { return None };
    let mut members = members.iter();
    let ((first, key), (second, value)) = (members.next()?, members.next()?);
    (first.equals_text("key") && second.equals_text("value") && key.kind() == Kind::String)
        .then_some((key, value))
}

#[inline(never)]
fn any_entry(entry: &Value) -> Outcome<(Value, Value)> {
    if entry.kind() != Kind::Object {
        index(entry, &"key".into())?;
    }
    let key = ["key", "Key", "name"]
        .into_iter()
        .find_map(|name| entry.field(name).filter(Value::is_true));
    let key = key.or_else(|| entry.field("Name")).unwrap_or_default();
    if key.kind() != Kind::String {
        return Err(Stop::bad_key(&key));
    }
    Ok((key, entry.field("value").or_else(|| entry.field("Value")).unwrap_or_default()))
}

/// The results of `tostream`: `[path, leaf]`, and `[path]` after the last child of a container.
fn list_events(value: &Value, path: &mut Vec<Value>, events: &mut Array) {
    let copy = |path: &[Value]| path.iter().cloned().collect::<Value>();
    let count = value.count();
    if count == 0 {
        return events.push(Value::from_iter([copy(path), value.clone()]));
    }
    limits::descend(path.len());
    for (position, (key, child)) in value.members().enumerate() {
        path.push(key);
        list_events(&child, path, events);
        if position + 1 == count {
            events.push(Value::from_iter([copy(path)]));
        }
        path.pop();
    }
}

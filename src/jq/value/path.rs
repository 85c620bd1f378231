//! Reading, setting and deleting by key and by path.

use std::mem::take;
use std::ops::Range;

use super::{Array, Kind, Outcome, Stop, Value, equal, sort_order};
use crate::jq::limits;

/// jq refuses to grow an array past this index, with an error that `try` can catch.
const LAST_INDEX: usize = (i32::MAX >> 2) as usize;

/// Whether the types allow `target[key]`, so that `?` need not build an error to throw it away.
#[inline]
pub(crate) fn can_index(target: &Value, key: &Value) -> bool {
    matches!(
        (target.kind(), key.kind()),
        (Kind::Object | Kind::Null, Kind::String)
            | (Kind::Array | Kind::Null, Kind::Number | Kind::Object)
            | (Kind::String, Kind::Object)
            | (Kind::Array, Kind::Array)
    )
}

/// `target[key]`. A key of the form `{start, end}` is a slice.
pub(crate) fn index(target: &Value, key: &Value) -> Outcome {
    if let (&Value::Integer(position @ 0..), Kind::Array) = (key, target.kind()) {
        let position = usize::try_from(position).ok();
        return Ok(position.and_then(|position| target.element(position)).unwrap_or_default());
    }
    if !can_index(target, key) {
        let (target, key) = (target.kind().name(), key.describe());
        return Err(Stop::message(format_args!("Cannot index {target} with {key}")));
    }
    if let Some(name) = key.as_str() {
        limits::spend_on_text(name.len());
        return Ok(target.field(name).unwrap_or_default());
    }
    if let Some(number) = key.as_float() {
        let position = position(number, target.count());
        return Ok(position.and_then(|position| target.element(position)).unwrap_or_default());
    }
    if let Some(text) = target.as_str() {
        return slice_text(text, key);
    }
    Ok(match (target, key.kind()) {
        (Value::Null, _) => Value::Null,
        (_, Kind::Array) => occurrences(target, key),
        _ => target.part(slice(key, target.count())?),
    })
}

/// Counts a negative index from the end. None if it lies before the start or is NaN.
fn position(index: f64, length: usize) -> Option<usize> {
    let whole = index as i64;
    let from_start = if whole < 0 { whole.saturating_add(length as i64) } else { whole };
    usize::try_from(from_start).ok().filter(|_| !index.is_nan())
}

fn slice(bounds: &Value, length: usize) -> Outcome<Range<usize>> {
    let length = length as f64;
    let bound = |name, default| {
        let given = match bounds.field(name) {
            Some(Value::Null) => Some(default),
            other => other.and_then(|bound| bound.as_float()),
        };
        match given {
            None => Err(Stop::message("Array/string slice indices must be integers")),
            Some(bound) if bound.is_nan() => Ok(default),
            Some(bound) => Ok(if bound < 0.0 { bound + length } else { bound }.clamp(0.0, length)),
        }
    };
    let (start, end) = (bound("start", 0.0)? as usize, bound("end", length)?.ceil() as usize);
    Ok(start..end.max(start))
}

fn slice_text(text: &str, bounds: &Value) -> Outcome {
    limits::spend(text.len() / 256);
    if text.is_ascii() {
        return Ok(text[slice(bounds, text.len())?].into());
    }
    limits::spend_on_text(text.len());
    let range = slice(bounds, text.chars().count())?;
    let offset =
        |text: &str, count| text.char_indices().nth(count).map_or(text.len(), |(at, _)| at);
    let rest = &text[offset(text, range.start)..];
    Ok(rest[..offset(rest, range.len())].into())
}

/// Where the elements of `part` occur in a row in `whole`.
fn occurrences(whole: &Value, part: &Value) -> Value {
    let (whole, part) = (whole.clone().into_array(), part.clone().into_array());
    let matches = |window: &[Value]| {
        window.iter().zip(part.iter()).all(|(left, right)| {
            limits::spend(1);
            equal(left, right)
        })
    };
    let windows = whole.windows(part.len().max(1)).enumerate();
    windows
        .filter(|(_, window)| !part.is_empty() && matches(window))
        .map(|(at, _)| at.into())
        .collect()
}

fn keys_of(path: &Value) -> Outcome<Array> {
    if path.kind() != Kind::Array {
        return Err(Stop::message("Path must be specified as an array"));
    }
    Ok(path.clone().into_array())
}

pub(crate) fn get_path(root: &Value, path: &Value) -> Outcome {
    limits::spend(path.count());
    keys_of(path)?.iter().try_fold(root.clone(), |value, key| index(&value, key))
}

pub(crate) fn set_path(root: &mut Value, path: &Value, value: Value) -> Outcome<()> {
    visit(root, &keys_of(path)?, 0, &mut |place| {
        *place = value.clone();
        Ok(())
    })
}

type Change<'a> = &'a mut dyn FnMut(&mut Value) -> Outcome<()>;

/// Runs `change` on the value that `keys` lead to, creating what is missing on the way.
fn visit(target: &mut Value, keys: &[Value], depth: usize, change: Change<'_>) -> Outcome<()> {
    let Some((key, rest)) = keys.split_first() else { return change(target) };
    limits::descend(depth);
    let mut inner = |place: &mut Value| visit(place, rest, depth + 1, change);
    match (target.kind(), key.kind()) {
        (Kind::Object | Kind::Null, Kind::String) => {
            let mut object = take(target).into_object();
            object.edit(|members| inner(members.entry(key.clone())))?;
            *target = Value::Object(object);
        }
        (Kind::Array | Kind::Null, Kind::Number) => {
            let position = position_to_set(key, target.count())?;
            let mut array = take(target).into_array();
            if position >= array.len() {
                limits::admit((position - array.len()) * size_of::<Value>());
                limits::spend((position - array.len()) / 8);
                array.edit(|elements| elements.resize(position + 1, Value::Null));
            }
            array.edit(|elements| inner(&mut elements[position]))?;
            *target = Value::Array(array);
        }
        _ => {
            let mut part = index(target, key)?;
            inner(&mut part)?;
            set_slice(target, key, &part)?;
        }
    }
    Ok(())
}

fn position_to_set(key: &Value, length: usize) -> Outcome<usize> {
    let number = key.as_float().unwrap_or_default();
    match position(number, length) {
        Some(position @ ..=LAST_INDEX) => Ok(position),
        Some(_) => Err(Stop::message("Array index too large")),
        None if number.is_nan() => Err(Stop::message("Cannot set array element at NaN index")),
        None => Err(Stop::message("Out of bounds negative array index")),
    }
}

fn set_slice(target: &mut Value, bounds: &Value, part: &Value) -> Outcome<()> {
    if bounds.kind() != Kind::Object {
        return Err(Stop::message("Cannot update field at array index of array"));
    }
    if target.kind() == Kind::String {
        return Err(Stop::message("Cannot update string slices"));
    }
    let range = slice(bounds, target.count())?;
    if part.kind() != Kind::Array {
        return Err(Stop::message("A slice of an array can only be assigned another array"));
    }
    let (mut array, part) = (take(target).into_array(), part.iterate()?);
    limits::spend(array.len() / 16);
    array.edit(|elements| drop(elements.splice(range, part)));
    *target = Value::Array(array);
    Ok(())
}

/// `root | paths |= update`, where `update` gives its first result. Where it has none, the path
/// is deleted.
pub(crate) fn modify(
    mut root: Value,
    paths: &[Value],
    mut update: impl FnMut(Value) -> Outcome,
) -> Outcome {
    let mut unwanted = None;
    for path in paths {
        let old = get_path(&root, path)?;
        // With the only other owner gone, `.list += [1]` appends in place.
        let is_built = matches!(old, Value::Array(_) | Value::Object(_) | Value::String(_));
        if is_built && paths.len() == 1 && path.children().all(|key| !key.is_container()) {
            set_path(&mut root, path, Value::Null)?;
        }
        match update(old) {
            Ok(new) => set_path(&mut root, path, new)?,
            Err(Stop::Empty) => unwanted.get_or_insert_with(Array::new).push(path.clone()),
            Err(stop) => return Err(stop),
        }
    }
    match unwanted {
        Some(paths) => delete_paths(root, Value::Array(paths)),
        None => Ok(root),
    }
}

/// Deletes every path at once, so that no deletion moves another's target.
pub(crate) fn delete_paths(mut root: Value, paths: Value) -> Outcome {
    if paths.kind() != Kind::Array {
        return Err(Stop::message("Paths must be specified as an array"));
    }
    let mut paths = paths.into_array();
    paths.edit(|paths| paths.sort_unstable_by(sort_order));
    if let Some(path) = paths.iter().find(|path| path.kind() != Kind::Array) {
        let kind = path.kind().name();
        return Err(Stop::message(format_args!("Path must be specified as array, not {kind}")));
    }
    match paths.first() {
        Some(shortest) if shortest.count() == 0 => root = Value::Null,
        _ => delete_sorted(&mut root, &paths, 0)?,
    }
    Ok(root)
}

/// The paths agree on their first `depth` keys, which led to `target`, and all have more.
fn delete_sorted(target: &mut Value, paths: &[Value], depth: usize) -> Outcome<()> {
    limits::descend(depth);
    limits::spend(paths.len());
    let key_of = |path: &Value| path.element(depth).unwrap_or_default();
    let mut keys = Array::new();
    for group in paths.chunk_by(|left, right| equal(&key_of(left), &key_of(right))) {
        let key = key_of(&group[0]);
        if group[0].count() == depth + 1 {
            keys.push(key);
        } else if !index(target, &key)?.is_null() {
            visit(target, &[key], depth, &mut |child| delete_sorted(child, group, depth + 1))?;
        }
    }
    if keys.is_empty() { Ok(()) } else { delete_keys(target, &keys) }
}

fn delete_keys(target: &mut Value, keys: &[Value]) -> Outcome<()> {
    let refuse = |key: &Value, part| {
        Stop::message(format_args!("Cannot delete {} {part}", key.kind().name()))
    };
    match target.kind() {
        Kind::Null => {}
        Kind::Object => {
            for key in keys {
                let name = key.as_str().ok_or_else(|| refuse(key, "field of object"))?;
                if matches!(target, Value::Object(_)) || target.field(name).is_some() {
                    let mut object = take(target).into_object();
                    object.edit(|members| members.remove(name));
                    *target = Value::Object(object);
                }
            }
        }
        Kind::Array => {
            let length = target.count();
            limits::spend(length / 4);
            let mut kept = Array::build(|kept| kept.resize(length, true.into()));
            for key in keys {
                let range = match key.as_float() {
                    Some(number) if -1.0 < number && number < 0.0 => 0..0,
                    Some(number) => match position(number, length) {
                        Some(position) if position < length => position..position + 1,
                        _ => 0..0,
                    },
                    None if key.kind() == Kind::Object => slice(key, length)?,
                    None => return Err(refuse(key, "element of array")),
                };
                limits::spend(range.len() / 8);
                kept.edit(|kept| kept[range].fill(false.into()));
            }
            let (mut array, mut kept) = (take(target).into_array(), kept.iter());
            array.edit(|elements| elements.retain(|_| kept.next().is_some_and(Value::is_true)));
            *target = Value::Array(array);
        }
        kind => {
            return Err(Stop::message(format_args!("Cannot delete fields from {}", kind.name())));
        }
    }
    Ok(())
}

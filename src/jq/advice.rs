//! Hints for compile errors and run-time errors.

use super::span::Span;
use super::syntax::Diagnostic;

const NO_ENVIRONMENT: &str = "a filter cannot read the environment; pass the value as an argument";
const NO_OTHER_INPUT: &str = "a filter sees one record at a time";
const NO_HALT: &str = "use empty to drop the record, or error to fail it";
const NO_MODULES: &str = "there are no modules; put the definitions in the filter with def";

/// What jq has and kajaq refuses, and why.
const REFUSED: [(&str, &str); 13] = [
    ("env", NO_ENVIRONMENT),
    ("$ENV", NO_ENVIRONMENT),
    ("$ARGS", "read each argument as $name"),
    ("input", NO_OTHER_INPUT),
    ("inputs", NO_OTHER_INPUT),
    ("input_filename", NO_OTHER_INPUT),
    ("input_line_number", NO_OTHER_INPUT),
    ("halt", NO_HALT),
    ("halt_error", NO_HALT),
    ("modulemeta", NO_MODULES),
    ("get_search_list", NO_MODULES),
    ("get_jq_origin", NO_MODULES),
    ("get_prog_origin", NO_MODULES),
];

/// JMESPath's functions that jq lacks, and what jq has instead.
const JMESPATH_FUNCTIONS: [(&str, &str); 9] = [
    ("to_string", "tostring"),
    ("to_number", "tonumber"),
    ("to_array", "[.] | flatten(1)"),
    ("starts_with", "startswith"),
    ("ends_with", "endswith"),
    ("not_null", ".a // .b"),
    ("sum", "add"),
    ("avg", "add / length"),
    ("merge", ".a + .b"),
];

/// Marks that only JMESPath has, and how jq says the same.
const JMESPATH_MARKS: [(&str, &str); 10] = [
    ("[?", "items[?a > `1`] is .items[] | select(.a > 1)"),
    ("[*]", "items[*].a is [.items[].a]"),
    (".*", "a.* is [.a[]]"),
    ("`", "a literal needs no backticks"),
    ("&&", "&& is and"),
    ("||", "|| is or, or // for a default"),
    ("&", "sort_by(items, &a) is .items | sort_by(.a)"),
    ("(@", "length(@) is length"),
    ("@.", "@.a is .a"),
    ("'", "strings take double quotes"),
];

fn refused(span: Span, name: &str) -> Option<Diagnostic> {
    let (_, hint) = REFUSED.iter().find(|(refused, _)| *refused == name)?;
    Some(Diagnostic::new(span, format!("{name} is not supported")).hint(*hint))
}

fn nearest<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let name = name.get(..64).unwrap_or(name).to_lowercase();
    let distances = known.map(|it| (strsim::damerau_levenshtein(&name, &it.to_lowercase()), it));
    distances.filter(|(distance, _)| *distance <= (name.len() + 1) / 4).min().map(|(_, it)| it)
}

pub(super) fn unknown_variable<'a>(
    span: Span,
    name: &str,
    known: impl Iterator<Item = &'a str>,
) -> Diagnostic {
    refused(span, &format!("${name}")).unwrap_or_else(|| {
        let diagnostic = Diagnostic::new(span, format!("${name} is not defined"));
        match nearest(name, known) {
            Some(near) => diagnostic.hint(format!("did you mean ${near}?")),
            None => {
                diagnostic.hint(format!("bind it with `as ${name}`, or pass it as an argument"))
            }
        }
    })
}

pub(super) fn unknown_function(
    span: Span,
    name: &str,
    arity: usize,
    known: &[(&str, usize)],
) -> Diagnostic {
    if let Some(diagnostic) = refused(span, name) {
        return diagnostic;
    }
    let namesakes = known.iter().filter(|(known, _)| *known == name);
    let mut namesakes: Vec<_> = namesakes.map(|(name, arity)| format!("{name}/{arity}")).collect();
    namesakes.sort();
    namesakes.dedup();
    let mut hints = Vec::new();
    if let Some((_, instead)) = JMESPATH_FUNCTIONS.iter().find(|(function, _)| *function == name) {
        hints.push(format!("{name} is JMESPath; jq has {instead}"));
    } else if !namesakes.is_empty() {
        hints.push(format!("there is {}, with `;` between arguments", namesakes.join(" and ")));
    } else if let Some(near) = nearest(name, known.iter().map(|(name, _)| *name)) {
        hints.push(format!("did you mean {near}?"));
    }
    if arity == 0 && !name.starts_with('@') {
        hints.push(format!("for a field, write .{name}: unlike JMESPath, jq needs the dot"));
    }
    let message = match name.starts_with('@') {
        true => format!("{name} is not a format"),
        false => format!("{name}/{arity} is not defined"),
    };
    Diagnostic { span, message, hint: (!hints.is_empty()).then(|| hints.join("; ")) }
}

/// A hint for the `b` of `.a-b`, which jq reads as a subtraction.
pub(super) fn hyphen(source: &str, diagnostic: &Diagnostic) -> Option<String> {
    let in_name = |character: char| character.is_alphanumeric() || "_-".contains(character);
    let (before, after) = source.split_at_checked(diagnostic.span.start as usize)?;
    let start = before.trim_end_matches(in_name);
    let name = &source[start.len()..source.len() - after.trim_start_matches(in_name).len()];
    let applies = diagnostic.message.ends_with("/0 is not defined")
        && before.ends_with('-')
        && start.ends_with('.');
    applies.then(|| format!("a field with a hyphen needs quotes: .\"{name}\""))
}

/// A hint for a filter that does not compile and looks like JMESPath.
pub(super) fn jmespath(source: &str, diagnostic: &Diagnostic) -> Option<String> {
    let code = outside_strings(source);
    let mark =
        JMESPATH_MARKS.iter().find(|(mark, _)| code.contains(mark)).map(|(_, advice)| *advice);
    let after = source.get(diagnostic.span.end as usize..).unwrap_or_default();
    let is_path = diagnostic.message.ends_with("/0 is not defined")
        && !diagnostic.hint.as_ref().is_some_and(|hint| hint.starts_with("did you mean"))
        && after.starts_with(['.', '[']);
    let advice = mark.or((is_path || code.trim() == "@").then_some("a.b is .a.b, and @ is ."))?;
    Some(format!("this looks like JMESPath, but filters are jq: {advice}"))
}

fn outside_strings(source: &str) -> String {
    let (mut code, mut characters) = (String::new(), source.chars());
    while let Some(character) = characters.next() {
        match character {
            '#' => _ = characters.find(|&character| character == '\n'),
            '"' => {
                while let Some(inner) = characters.next().filter(|&inner| inner != '"') {
                    if inner == '\\' {
                        characters.next();
                    }
                }
            }
            _ => code.push(character),
        }
    }
    code
}

/// A hint for the error `message`, which the part `at` of a filter raised.
pub(super) fn run_time(message: &str, at: &str) -> Option<String> {
    if message.starts_with("Cannot iterate over null") {
        Some(match at.ends_with("[]") {
            true => format!("write {at}? to allow a missing field"),
            false => "put `// []` after the field to allow it to be missing".into(),
        })
    } else if message.starts_with("Cannot index") && at.starts_with('.') {
        Some(format!("write ({at})? to skip values of other types"))
    } else {
        None
    }
}

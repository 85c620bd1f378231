//! Oniguruma's patterns, in the dialect that jq asks for, as fancy-regex reads them.

/// What each POSIX class holds in Unicode, where fancy-regex would keep to ASCII.
const POSIX_CLASSES: [(&str, &str); 11] = [
    ("alpha", r"\p{Alphabetic}"),
    ("alnum", r"\p{Alphabetic}\d"),
    ("digit", r"\d"),
    ("upper", r"\p{Uppercase}"),
    ("lower", r"\p{Lowercase}"),
    ("space", r"\s"),
    ("blank", r"\p{Zs}\t"),
    ("cntrl", r"\p{Cc}"),
    ("punct", r"\p{P}\p{S}"),
    ("word", r"\w"),
    ("print", r"[^\p{Cc}\p{Cn}]"),
];

/// `$` and `\Z` match before a final newline too. That takes a look-ahead, which is slow, so it
/// is spelled out only for subjects that have a `final_newline`.
pub(super) fn translate(pattern: &str, extended: bool, final_newline: bool) -> String {
    let mut translated = String::new();
    let (mut rest, mut in_class, mut by_line) = (pattern, false, false);
    let end = if final_newline { r"(?=\n?\z)" } else { r"\z" };
    while let Some(character) = rest.chars().next() {
        rest = &rest[character.len_utf8()..];
        match character {
            '\\' => rest = escape(rest, in_class, end, &mut translated),
            '[' if in_class => rest = posix_class(rest, &mut translated),
            '[' => {
                in_class = true;
                translated.push('[');
                for (opening, spelled) in [("^", "^"), ("]", r"\]")] {
                    if let Some(after) = rest.strip_prefix(opening) {
                        translated.push_str(spelled);
                        rest = after;
                    }
                }
            }
            ']' if in_class => {
                in_class = false;
                translated.push(']');
            }
            // These would be set operations, or be skipped in extended mode.
            '&' | '~' | ' ' | '#' if in_class => literal(character, &mut translated),
            '-' if in_class && translated.ends_with('-') => literal('-', &mut translated),
            '{' if rest.starts_with(',') => literal('{', &mut translated),
            '#' if extended => rest = rest.split_once('\n').map_or("", |(_, after)| after),
            '$' if !in_class && !by_line => translated.push_str(end),
            '(' if !in_class => {
                let flags = rest.strip_prefix('?').unwrap_or_default();
                by_line |=
                    flags.chars().take_while(char::is_ascii_lowercase).any(|flag| flag == 'm');
                translated.push('(');
            }
            _ => translated.push(character),
        }
    }
    translated
}

fn literal(character: char, translated: &mut String) {
    translated.push_str(&format!(r"\x{{{:x}}}", u32::from(character)));
}

/// Translates what follows a backslash, and gives the rest.
fn escape<'a>(text: &'a str, in_class: bool, end: &str, translated: &mut String) -> &'a str {
    let mut characters = text.chars();
    match characters.next() {
        Some('Q') => {
            let (quoted, rest) = text[1..].split_once(r"\E").unwrap_or((&text[1..], ""));
            quoted.chars().for_each(|character| literal(character, translated));
            return rest;
        }
        Some('Z') if !in_class => translated.push_str(end),
        Some('0') => {
            let digits =
                text.bytes().take(3).take_while(|digit| matches!(digit, b'0'..=b'7')).count();
            literal(u8::from_str_radix(&text[..digits], 8).unwrap_or_default().into(), translated);
            return &text[digits..];
        }
        Some(known) if "aAbBdDefgGkKnNOpPrRsStwWxXz123456789".contains(known) => {
            translated.extend(['\\', known]);
        }
        Some(plain) => literal(plain, translated),
        None => translated.push('\\'),
    }
    characters.as_str()
}

/// Translates what follows a `[` inside a class, and gives the rest.
fn posix_class<'a>(text: &'a str, translated: &mut String) -> &'a str {
    let Some((name, rest)) = text.strip_prefix(':').and_then(|text| text.split_once(":]")) else {
        translated.push_str(r"\[");
        return text;
    };
    let negation = if name.starts_with('^') { "^" } else { "" };
    match POSIX_CLASSES.iter().find(|(known, _)| *known == &name[negation.len()..]) {
        Some((_, members)) => translated.extend(["[", negation, members, "]"]),
        None => translated.extend(["[:", name, ":]"]),
    }
    rest
}

//! `${NAME}` in the text of a value.

/// Looks up an environment variable.
pub(crate) type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

/// A message, and a hint.
pub(super) type Problem = (String, String);

const MAX_DEPTH: usize = 16;

/// Stands for a secret that is not needed.
pub(super) const NO_SECRET: &str = "unavailable";

/// Replaces `${NAME}`, `${NAME:default}` and `${NAME:?message}`. `$${` stands for a literal `${`.
pub(super) struct Expansion<'a> {
    environment: Environment<'a>,
    /// Whether a warning must leave the value out.
    is_secret: bool,
    /// If not, a secret that is unset is no error.
    pub(super) needs_secrets: bool,
    /// Spellings that mean something else to a shell or to Kafka.
    pub(super) warnings: Vec<Problem>,
}

impl<'a> Expansion<'a> {
    pub(super) fn new(environment: Environment<'a>, is_secret: bool) -> Self {
        Self { environment, is_secret, needs_secrets: true, warnings: Vec::new() }
    }

    pub(super) fn expand(&mut self, text: &str) -> Result<String, Problem> {
        let mut expanded = String::new();
        let mut rest = text;
        while let Some((before, after)) = rest.split_once("${") {
            expanded.push_str(before);
            if before.ends_with('$') {
                expanded.push('{');
                rest = after;
                continue;
            }
            if after.starts_with('!') {
                let hint = "compute it with the `topic`, `key` or `headers` filter of a jq processor, \
                            or for a URL with the `path` and `query` filters";
                return Err(("Benthos's ${! } interpolation is not supported".into(), hint.into()));
            }
            let end = closing_brace(after).ok_or_else(malformed)?;
            expanded.push_str(&self.variable(&after[..end])?);
            rest = &after[end + 1..];
        }
        expanded.push_str(rest);
        Ok(expanded)
    }

    fn variable(&mut self, inside: &str) -> Result<String, Problem> {
        let (name, default) = match inside.split_once(':') {
            Some((name, default)) => (name, Some(default)),
            None => (inside, None),
        };
        if !is_name(name) {
            return Err(malformed());
        }
        self.warnings.extend(default.and_then(|default| self.misspelling(name, default)));
        let value = (self.environment)(name).filter(|it| default.is_none() || !it.is_empty());
        let unset = format!("the environment variable {name} is not set");
        match (value, default.map(|default| (default, default.strip_prefix('?')))) {
            (Some(value), _) => Ok(value),
            (None, Some((default, None))) => self.expand(default),
            _ if !self.needs_secrets && is_credential(name) => Ok(NO_SECRET.to_owned()),
            (None, Some((_, Some("")))) => Err((unset, "set it".to_owned())),
            (None, Some((_, Some(message)))) => {
                Err((format!("{unset}: {message}"), "set it".to_owned()))
            }
            (None, None) => Err((unset, format!("set it, or give a default: ${{{name}:value}}"))),
        }
    }

    fn misspelling(&self, name: &str, default: &str) -> Option<Problem> {
        if name == "file" {
            let hint = "to read a secret from a file, add `_file` to the key and give it the path, \
                        as in `password_file: PATH`";
            let problem = format!("${{file:{default}}} reads no file: the value is {default:?}");
            return Some((problem, hint.to_owned()));
        }
        if name == "env" && is_name(default) {
            let problem = format!("${{env:{default}}} reads no variable: the value is {default:?}");
            return Some((problem, format!("write ${{{default}}}")));
        }
        let meant = default.strip_prefix(['-', '=', '+'])?;
        let sign = &default[..1];
        let meant = if self.is_secret || looks_secret(name) { "…" } else { meant };
        let problem = format!(
            "the default in ${{{name}:{sign}{meant}}} is \"{sign}{meant}\", with the `{sign}`"
        );
        Some((problem, format!("write ${{{name}:{meant}}}")))
    }
}

/// Whether a key or a variable with this name may hold a secret.
pub(super) fn looks_secret(name: &str) -> bool {
    let name = name.to_lowercase();
    let words = "pass pw secret token auth credential key jaas pem url dsn header cookie";
    words.split(' ').any(|word| name.contains(word))
}

/// Whether a variable with this name surely is one.
fn is_credential(name: &str) -> bool {
    let name = name.to_lowercase();
    let ends = "user username pass password pw passphrase secret token key";
    ends.split(' ').any(|end| name.ends_with(end))
}

/// The name of the first variable in `text`.
pub(crate) fn first_variable(text: &str) -> Option<&str> {
    let inside = text.split("${").skip(1).filter_map(|after| after.split_once(['}', ':']));
    inside.map(|(name, _)| name).find(|name| is_name(name))
}

/// Where the variable ends whose `${` comes right before `text`.
pub(super) fn closing_brace(text: &str) -> Option<usize> {
    let mut depth = 1;
    for (at, brace) in text.match_indices(['{', '}']) {
        match brace {
            "}" => depth -= 1,
            _ => depth += usize::from(text[..at].ends_with('$')),
        }
        if depth == 0 || depth > MAX_DEPTH {
            return (depth == 0).then_some(at);
        }
    }
    None
}

fn is_name(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

fn malformed() -> Problem {
    let hint = format!(
        "write ${{NAME}} or ${{NAME:default}}, nested at most {MAX_DEPTH} deep, or $${{ for a literal ${{"
    );
    ("${ does not begin a variable".to_owned(), hint)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn environment(name: &str) -> Option<String> {
        let all = [("NESTED", "${OTHER}"), ("EMPTY", ""), ("SET", "yes")];
        all.iter().find(|(each, _)| *each == name).map(|(_, value)| (*value).to_owned())
    }

    fn expand(text: &str) -> Result<String, String> {
        Expansion::new(&environment, false).expand(text).map_err(|problem| problem.0)
    }

    #[test]
    fn variables_expand_once_and_defaults_may_hold_colons() {
        assert_eq!(expand("a${NESTED}b").unwrap(), "a${OTHER}b");
        assert_eq!(expand("${UNSET:host:9092}").unwrap(), "host:9092");
        assert_eq!(expand("${EMPTY:x}${EMPTY}${UNSET:}").unwrap(), "x");
        assert_eq!(expand("pa$$word$${A}").unwrap(), "pa$$word${A}");
        assert_eq!(expand("${UNSET:{a}}").unwrap(), "{a}");
        assert_eq!(expand("${UNSET}").unwrap_err(), "the environment variable UNSET is not set");
        assert_eq!(expand("${oops").unwrap_err(), "${ does not begin a variable");
    }

    #[test]
    fn defaults_nest_and_are_only_expanded_where_they_are_used() {
        assert_eq!(expand("${UNSET:${SET}}!").unwrap(), "yes!");
        assert_eq!(expand("${SET:${UNSET}}!").unwrap(), "yes!");
        assert_eq!(expand("${A:<${B:${C:c}}>}").unwrap(), "<c>");
        assert_eq!(expand("${A:${B}}").unwrap_err(), "the environment variable B is not set");
        assert!(expand(&format!("{}{}", "${A:".repeat(9999), "}".repeat(9999))).is_err());
    }

    #[test]
    fn a_question_mark_demands_a_value() {
        assert_eq!(expand("${SET:?name it}").unwrap(), "yes");
        for name in ["UNSET", "EMPTY"] {
            let expected = format!("the environment variable {name} is not set: name it");
            assert_eq!(expand(&format!("${{{name}:?name it}}")).unwrap_err(), expected);
        }
    }

    #[test]
    fn the_spellings_of_shells_and_of_kafka_keep_their_meaning_and_draw_a_warning() {
        for (text, value, shown, hint) in [
            ("${GROUP:-billing}", "-billing", "\"-billing\"", "write ${GROUP:billing}"),
            ("${SET:=billing}", "yes", "\"=billing\"", "write ${SET:billing}"),
            ("${PASSWORD:-hunter2}", "-hunter2", "\"-…\"", "write ${PASSWORD:…}"),
            ("${file:/run/pw}", "/run/pw", "\"/run/pw\"", "password_file"),
            ("${env:HOME}", "HOME", "\"HOME\"", "write ${HOME}"),
        ] {
            let mut expansion = Expansion::new(&environment, false);
            assert_eq!(expansion.expand(text).unwrap(), value);
            let [warning] = &expansion.warnings[..] else { panic!("{text}") };
            assert!(warning.0.contains(shown) && warning.1.contains(hint), "{warning:?}");
        }
        let mut expansion = Expansion::new(&environment, false);
        assert_eq!(expansion.expand("${THREADS:${NONE:}-1}").unwrap(), "-1");
        assert_eq!(expansion.warnings, []);
    }
}

//! `sasl.jaas.config`: a login module and its options, such as
//! `…PlainLoginModule required username="a" password="b";`.

use super::Secret;

#[derive(Clone, Debug, Default)]
pub(crate) struct Jaas {
    module: String,
    options: Vec<(String, Secret)>,
}

impl Jaas {
    /// Takes all that Java does, and also bare values and a missing flag or semicolon.
    pub(super) fn parse(text: &str) -> Option<Self> {
        let mut jaas = Self::default();
        let mut rest = skip_blanks(text);
        while !rest.is_empty() && !rest.starts_with(';') {
            let end = rest.find(|letter: char| letter.is_whitespace() || "=;".contains(letter));
            let (word, tail) = rest.split_at(end.unwrap_or(rest.len()));
            rest = skip_blanks(tail);
            if let Some(tail) = rest.strip_prefix('=') {
                let (value, tail) = option_value(skip_blanks(tail))?;
                jaas.options.push((word.to_owned(), Secret::new(value)));
                rest = skip_blanks(tail);
            } else if !jaas.options.is_empty() {
                return None;
            } else if jaas.module.is_empty() {
                jaas.module = word.rsplit('.').next()?.to_owned();
            }
        }
        let has_login = jaas.get("username").is_some() && jaas.get("password").is_some();
        let needs_none = ["OAuthBearerLoginModule", "Krb5LoginModule", "IAMLoginModule"];
        (has_login || needs_none.contains(&&*jaas.module)).then_some(jaas)
    }

    /// Whether the module's class has this name, in any package.
    pub(crate) fn is_module(&self, name: &str) -> bool {
        self.module == name
    }

    pub(super) fn is_empty(&self) -> bool {
        self.module.is_empty() && self.options.is_empty()
    }

    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.options.iter().rfind(|(own, _)| own == name).map(|(_, value)| value.expose())
    }

    pub(crate) fn is_on(&self, name: &str) -> bool {
        self.get(name).is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }

    /// The options whose names start with `prefix`, without it.
    pub(crate) fn with_prefix<'a>(
        &'a self,
        prefix: &'a str,
    ) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.options
            .iter()
            .filter_map(move |(name, value)| Some((name.strip_prefix(prefix)?, value.expose())))
    }

    /// Removes the user name and password.
    pub(super) fn take_login(&mut self) -> Option<(String, Secret)> {
        let login = (self.get("username")?.to_owned(), Secret::new(self.get("password")?));
        self.options.retain(|(name, _)| name != "username" && name != "password");
        self.module.clear();
        Some(login)
    }
}

/// Skips white space and comments.
fn skip_blanks(mut text: &str) -> &str {
    loop {
        text = text.trim_start();
        let end = match text.get(..2) {
            Some("/*") => "*/",
            Some("//") => "\n",
            _ => return text,
        };
        text = text.split_once(end).map_or("", |(_, rest)| rest);
    }
}

/// The quoted or bare value at the start of `text`, and what follows it.
fn option_value(text: &str) -> Option<(String, &str)> {
    let mut letters = text.chars();
    let Some(quote @ ('"' | '\'')) = letters.next() else {
        let end = text.find([' ', '\t', '\n', ';']).unwrap_or(text.len());
        return Some((text[..end].to_owned(), &text[end..]));
    };
    let mut value = String::new();
    loop {
        match letters.next()? {
            '\\' => value.push(escaped(&mut letters)?),
            letter if letter == quote => return Some((value, letters.as_str())),
            letter => value.push(letter),
        }
    }
}

/// The escapes of Java's `StreamTokenizer`.
fn escaped(letters: &mut std::str::Chars<'_>) -> Option<char> {
    let text = letters.as_str();
    let most = if text.starts_with(['0', '1', '2', '3']) { 3 } else { 2 };
    let digits = text.bytes().take(most).take_while(|byte| matches!(byte, b'0'..=b'7')).count();
    if digits > 0 {
        *letters = text[digits..].chars();
        return u8::from_str_radix(&text[..digits], 8).ok().map(char::from);
    }
    let letter = letters.next()?;
    Some("abtnvfr".find(letter).map_or(letter, |index| char::from(7 + index as u8)))
}

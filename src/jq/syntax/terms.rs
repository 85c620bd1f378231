//! Terms: literals, constructors, calls, paths and the forms that start with a keyword.

use super::lexer::{Class, Token};
use super::parser::{Parsed, Parser};
use super::{Diagnostic, Expression, Form, Part, Span, quoted};
use crate::jq::json::read_unicode_escape;
use crate::jq::value::normalize_number;

/// Keywords that cannot start a term.
const RESERVED: [&str; 10] =
    ["as", "def", "then", "elif", "else", "end", "and", "or", "catch", "label"];

impl Parser<'_> {
    pub(super) fn term(&mut self) -> Parsed {
        let (start, nesting) = (self.token.span, self.nesting);
        let form = self.primary()?;
        let mut term = self.finish(start, form);
        loop {
            let form = if self.eat("?") {
                Form::Try(term.into(), None)
            } else if self.token.class == Class::Field || matches!(self.token.text, "." | "[") {
                self.index(term)?
            } else {
                self.nesting = nesting;
                return Ok(term);
            };
            self.enter_level()?;
            term = self.finish(start, form);
        }
    }

    fn primary(&mut self) -> Parsed<Form> {
        let Token { class, text, span } = self.token;
        match (class, text) {
            (Class::Field, _) => return Ok(Form::Identity),
            (Class::Variable, _) => return self.variable().map(Form::Variable),
            (Class::Format, _) | (_, "\"") => return self.string(),
            (Class::Word, _) if !RESERVED.contains(&text) => {}
            (Class::Number, _) | (_, "." | ".." | "-" | "(" | "[" | "{") => {}
            _ => return Err(self.expected("a filter")),
        }
        self.take();
        Ok(match text {
            "." if self.token.text == "\"" || self.token.class == Class::Format => {
                self.resume_at(span.start as usize);
                Form::Identity
            }
            "." => Form::Identity,
            ".." => Form::Call("..".into(), Vec::new()),
            "-" => {
                self.enter_level()?;
                Form::Call("-".into(), vec![self.term()?])
            }
            "(" => self.enclosed(")")?.form,
            "[" if self.eat("]") => Form::Array(None),
            "[" => Form::Array(Some(self.enclosed("]")?.into())),
            "{" => self.object()?,
            "if" => self.conditional()?,
            "try" => {
                self.enter_level()?;
                let body = self.term()?.into();
                Form::Try(body, if self.eat("catch") { Some(self.term()?.into()) } else { None })
            }
            "reduce" | "foreach" => self.fold(text == "reduce")?,
            "break" => Form::Break(self.variable()?),
            "import" | "include" | "module" => return Err(no_modules(span)),
            _ if class == Class::Number => {
                let mut json = String::new();
                normalize_number(text, &mut json);
                Form::Literal(json)
            }
            _ if self.token.text == "::" => return Err(no_modules(span)),
            name => {
                let arguments = self.arguments(Self::query)?;
                let is_called =
                    |open: &&mut (&str, _, _)| (open.0, open.1) == (name, arguments.len());
                if let Some((.., called)) = self.defining.iter_mut().rfind(is_called) {
                    *called = true;
                }
                Form::Call(name.into(), arguments)
            }
        })
    }

    fn enclosed(&mut self, closer: &str) -> Parsed {
        let inner = self.query()?;
        self.expect(closer).map(|()| inner)
    }

    /// `.name`, `."name"`, `[key]`, `[from:to]` or `[]` after `target`, with any `?`.
    fn index(&mut self, target: Expression) -> Parsed<Form> {
        let start = self.token.span;
        let key = if self.token.class == Class::Field {
            let name = quoted(&self.take().text[1..]);
            Some(self.finish(start, Form::Literal(name)))
        } else if self.eat(".") && (self.token.text == "\"" || self.token.class == Class::Format) {
            Some(self.key()?)
        } else if self.eat("[") {
            self.subscript(start)?
        } else {
            let hint = "write .\"name\" for a field whose name is not a plain word";
            return Err(self.expected("a field's name").hint(hint));
        };
        Ok(Form::Index { target: target.into(), key: key.map(Box::new), optional: self.eat("?") })
    }

    fn subscript(&mut self, span: Span) -> Parsed<Option<Expression>> {
        if self.eat("]") {
            return Ok(None);
        }
        let literal = |json: &str| Expression { form: Form::Literal(json.into()), span };
        let has_start = self.token.text != ":";
        let from = if has_start { self.query()? } else { literal("null") };
        if !self.eat(":") {
            return self.expect("]").map(|()| Some(from));
        }
        let to = if has_start && self.eat("]") { literal("null") } else { self.enclosed("]")? };
        let bounds = vec![(literal("\"start\""), from), (literal("\"end\""), to)];
        Ok(Some(self.finish(span, Form::Object(bounds))))
    }

    fn object(&mut self) -> Parsed<Form> {
        let mut members = Vec::new();
        while !self.eat("}") {
            let Token { class, text, span } = self.token;
            let key = if class == Class::Variable { self.variable_term()? } else { self.key()? };
            members.push(if self.eat(":") {
                (key, self.piped(Self::expression)?)
            } else if class == Class::Variable {
                (self.finish(span, Form::Literal(quoted(&text[1..]))), key)
            } else if text == "(" {
                return Err(self.expected("`:`"));
            } else {
                let target = self.finish(span, Form::Identity).into();
                let field = Form::Index { target, key: Some(key.clone().into()), optional: false };
                (key, self.finish(span, field))
            });
            if !self.eat(",") && self.token.text != "}" {
                return Err(self.expected("`,` or `}`"));
            }
        }
        Ok(Form::Object(members))
    }

    fn variable_term(&mut self) -> Parsed {
        let (start, name) = (self.token.span, self.variable()?);
        Ok(self.finish(start, Form::Variable(name)))
    }

    /// A key in an object or a pattern: a word, a string, or a filter in parentheses.
    pub(super) fn key(&mut self) -> Parsed {
        let Token { class, text, span } = self.token;
        let form = match (class, text) {
            (Class::Word, _) => Form::Literal(quoted(self.take().text)),
            (Class::Format, _) | (_, "\"") => self.string()?,
            _ if self.eat("(") => return self.enclosed(")"),
            _ => {
                let hint = "a computed key needs parentheses, as in {(.name): .value}";
                return Err(self.expected("a key").hint(hint));
            }
        };
        Ok(self.finish(span, form))
    }

    /// What follows `if` or `elif`.
    fn conditional(&mut self) -> Parsed<Form> {
        self.enter_level()?;
        let (condition, then) = (self.enclosed("then")?, self.query()?);
        let start = self.token.span;
        let otherwise = if self.eat("elif") {
            let form = self.conditional()?;
            self.finish(start, form)
        } else if self.eat("else") {
            self.enclosed("end")?
        } else {
            self.expect("end")?;
            self.finish(start, Form::Identity)
        };
        Ok(Form::If(Box::new([condition, then, otherwise])))
    }

    fn fold(&mut self, is_reduce: bool) -> Parsed<Form> {
        self.enter_level()?;
        let source = self.expression()?;
        let binding = self.binding(source)?;
        self.expect("(")?;
        let (start, update) = (self.enclosed(";")?, self.query()?);
        if is_reduce {
            return self.expect(")").map(|()| Form::Reduce(binding, Box::new([start, update])));
        }
        let extract =
            if self.eat(";") { self.query()? } else { self.finish(update.span, Form::Identity) };
        self.expect(")").map(|()| Form::Foreach(binding, Box::new([start, update, extract])))
    }

    /// A string, a format, or a format and a string.
    fn string(&mut self) -> Parsed<Form> {
        let format = if self.token.class == Class::Format { self.take().text } else { "@text" };
        if self.token.text != "\"" {
            return Ok(Form::Call(format.into(), Vec::new()));
        }
        let opening = self.token.span;
        let (mut parts, mut text, mut at) = (Vec::new(), String::new(), opening.end as usize);
        loop {
            let rest = &self.source[at..];
            let mut characters = rest.chars();
            let (character, length) = match (characters.next(), characters.next()) {
                (None, _) => {
                    return Err(Diagnostic::new(opening, "this string has no closing quote"));
                }
                (Some('"'), _) => break,
                (Some('\\'), Some('(')) => {
                    parts.push(Part::Text(std::mem::take(&mut text)));
                    self.resume_at(at + 2);
                    parts.push(Part::Filter(self.query()?));
                    at = self.token.span.end as usize;
                    self.expect(")")?;
                    continue;
                }
                (Some('\\'), second) => escape(rest, second).ok_or_else(|| {
                    let span =
                        Span { start: at as u32, end: (at + rest.ceil_char_boundary(2)) as u32 };
                    Diagnostic::new(span, "this is not an escape that a string can have")
                        .hint("write a backslash twice, as in \"\\\\d+\"")
                })?,
                (Some(plain), _) => (plain, plain.len_utf8()),
            };
            text.push(character);
            at += length;
        }
        self.resume_at(at + 1);
        if parts.is_empty() {
            return Ok(Form::Literal(quoted(&text)));
        }
        parts.push(Part::Text(text));
        Ok(Form::Interpolation(format.into(), parts))
    }
}

/// The character and length of the escape that starts `text`, whose second character is `second`.
fn escape(text: &str, second: Option<char>) -> Option<(char, usize)> {
    let character = match second? {
        'u' => return read_unicode_escape(text),
        'n' => '\n',
        't' => '\t',
        'r' => '\r',
        'b' => '\x08',
        'f' => '\x0c',
        same @ ('"' | '\\' | '/') => same,
        _ => return None,
    };
    Some((character, 2))
}

fn no_modules(span: Span) -> Diagnostic {
    Diagnostic::new(span, "modules are not supported")
        .hint("put the definitions in the filter with def")
}

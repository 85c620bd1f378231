//! Pipes, operators, bindings and definitions.

use super::lexer::{Class, Token, token_at};
use super::{Binding, Definition, Diagnostic, Expression, Form, Operator, Pattern, Span, quoted};
use crate::jq::value::{Arithmetic, Comparison};

/// The longest filter, in bytes.
const MAX_LENGTH: usize = 1 << 20;
/// How deeply a filter may nest. Each stage of a pipe and each operator in a row is one level.
const MAX_NESTING: usize = 512;

pub(super) type Parsed<T = Expression> = Result<T, Diagnostic>;

pub(crate) fn parse_filter(source: &str) -> Parsed {
    let mut parser = Parser::new(source)?;
    let filter = match parser.token.class {
        Class::End => parser.finish(parser.token.span, Form::Identity),
        _ => parser.query()?,
    };
    parser.end().map(|()| filter)
}

pub(crate) fn parse_definitions(source: &str) -> Parsed<Vec<Definition>> {
    let mut parser = Parser::new(source)?;
    let definitions = parser.definitions()?;
    parser.end().map(|()| definitions)
}

pub(super) struct Parser<'a> {
    pub(super) source: &'a str,
    /// The next token.
    pub(super) token: Token<'a>,
    /// Where the latest token that was taken ends.
    taken: u32,
    pub(super) nesting: usize,
    /// The definitions that are being read: name, arity, and whether a call to it was seen.
    pub(super) defining: Vec<(&'a str, usize, bool)>,
}

/// An operator and how tightly it binds.
fn operator(symbol: &str) -> Option<(Operator, u8)> {
    Some(match symbol {
        "//" => (Operator::Alternative, 1),
        "=" => (Operator::Assign, 2),
        "|=" => (Operator::Modify, 2),
        "+=" => (Operator::ModifyBy(Arithmetic::Add), 2),
        "-=" => (Operator::ModifyBy(Arithmetic::Subtract), 2),
        "*=" => (Operator::ModifyBy(Arithmetic::Multiply), 2),
        "/=" => (Operator::ModifyBy(Arithmetic::Divide), 2),
        "%=" => (Operator::ModifyBy(Arithmetic::Remainder), 2),
        "//=" => (Operator::ModifyIfFalse, 2),
        "or" => (Operator::Or, 3),
        "and" => (Operator::And, 4),
        "==" => (Operator::Compare(Comparison::Equal), 5),
        "!=" => (Operator::Compare(Comparison::NotEqual), 5),
        "<" => (Operator::Compare(Comparison::Less), 5),
        "<=" => (Operator::Compare(Comparison::LessOrEqual), 5),
        ">" => (Operator::Compare(Comparison::Greater), 5),
        ">=" => (Operator::Compare(Comparison::GreaterOrEqual), 5),
        "+" => (Operator::Arithmetic(Arithmetic::Add), 6),
        "-" => (Operator::Arithmetic(Arithmetic::Subtract), 6),
        "*" => (Operator::Arithmetic(Arithmetic::Multiply), 7),
        "/" => (Operator::Arithmetic(Arithmetic::Divide), 7),
        "%" => (Operator::Arithmetic(Arithmetic::Remainder), 7),
        _ => return None,
    })
}

impl<'a> Parser<'a> {
    fn new(source: &'a str) -> Parsed<Self> {
        if source.len() > MAX_LENGTH {
            return Err(Diagnostic::new(Span::default(), "the filter is longer than 1 MiB"));
        }
        Ok(Self { source, token: token_at(source, 0), taken: 0, nesting: 0, defining: Vec::new() })
    }

    pub(super) fn resume_at(&mut self, offset: usize) {
        self.taken = offset as u32;
        self.token = token_at(self.source, offset);
    }

    pub(super) fn take(&mut self) -> Token<'a> {
        let token = self.token;
        self.resume_at(token.span.end as usize);
        token
    }

    pub(super) fn eat(&mut self, text: &str) -> bool {
        let found = self.token.text == text;
        if found {
            self.take();
        }
        found
    }

    pub(super) fn expect(&mut self, text: &str) -> Parsed<()> {
        if self.eat(text) { Ok(()) } else { Err(self.expected(&format!("`{text}`"))) }
    }

    pub(super) fn expected(&self, what: &str) -> Diagnostic {
        Diagnostic::new(
            self.token.span,
            match self.token.class {
                Class::End => format!("expected {what}, but the filter ends"),
                _ if let Some(unseen) = self.token.text.chars().next().filter(is_unseen) => {
                    format!("expected {what}, found the character U+{:04X}", u32::from(unseen))
                }
                _ => format!("expected {what}, found `{}`", self.token.text),
            },
        )
    }

    fn end(&self) -> Parsed<()> {
        match self.token.class {
            Class::End => Ok(()),
            _ => Err(self.expected("an operator or the end of the filter")),
        }
    }

    /// An expression that runs from `start` to the latest token.
    pub(super) fn finish(&self, start: Span, form: Form) -> Expression {
        Expression { form, span: Span { start: start.start, end: self.taken.max(start.start) } }
    }

    /// Goes one level deeper. The caller puts `nesting` back.
    pub(super) fn enter_level(&mut self) -> Parsed<()> {
        self.nesting += 1;
        if self.nesting > MAX_NESTING {
            let message = format!("the filter is nested deeper than the limit of {MAX_NESTING}");
            return Err(Diagnostic::new(self.token.span, message));
        }
        Ok(())
    }

    pub(super) fn query(&mut self) -> Parsed {
        self.piped(Self::comma)
    }

    /// One or more of `stage`, joined by `|`.
    pub(super) fn piped(&mut self, stage: fn(&mut Self) -> Parsed) -> Parsed {
        self.enter_level()?;
        let mut query = stage(self)?;
        if self.eat("|") {
            let (start, rest) = (query.span, self.piped(stage)?);
            query = self.finish(start, Form::Binary(query.into(), Operator::Pipe, rest.into()));
        }
        self.nesting -= 1;
        Ok(query)
    }

    fn comma(&mut self) -> Parsed {
        let first = self.clause()?;
        if self.token.text != "," {
            return Ok(first);
        }
        let (start, mut parts) = (first.span, vec![first]);
        while self.eat(",") {
            parts.push(self.clause()?);
        }
        Ok(self.finish(start, Form::Comma(parts)))
    }

    /// An expression, or one of the forms that take in everything to their right.
    fn clause(&mut self) -> Parsed {
        let start = self.token.span;
        let form = if self.token.text == "def" {
            let definitions = self.definitions()?;
            let rest = match self.token.class {
                Class::End => self.finish(self.token.span, Form::Identity),
                _ => self.query()?,
            };
            Form::Define(definitions, rest.into())
        } else if self.eat("label") {
            let name = self.variable()?;
            self.expect("|")?;
            Form::Label(name, self.query()?.into())
        } else {
            let source = self.expression()?;
            if self.token.text != "as" {
                return Ok(source);
            }
            let binding = self.binding(source)?;
            self.expect("|")?;
            Form::Bind(binding, self.query()?.into())
        };
        Ok(self.finish(start, form))
    }

    pub(super) fn expression(&mut self) -> Parsed {
        self.operators(1)
    }

    fn operators(&mut self, loosest: u8) -> Parsed {
        let (start, nesting) = (self.token.span, self.nesting);
        let mut left = self.term()?;
        while let Some((found, level)) = operator(self.token.text).filter(|it| it.1 >= loosest) {
            self.take();
            self.enter_level()?;
            let right = self.operators(level + u8::from(found != Operator::Alternative))?;
            left = self.finish(start, Form::Binary(left.into(), found, right.into()));
            if matches!(level, 2 | 5) && operator(self.token.text).is_some_and(|it| it.1 == level) {
                let message = format!("`{}` cannot follow another of its kind", self.token.text);
                return Err(Diagnostic::new(self.token.span, message).hint("add parentheses"));
            }
        }
        self.nesting = nesting;
        Ok(left)
    }

    fn definitions(&mut self) -> Parsed<Vec<Definition>> {
        let mut definitions = Vec::new();
        while self.eat("def") {
            if self.token.class != Class::Word {
                return Err(self.expected("a name"));
            }
            let name = self.take().text;
            let parameters = self.arguments(|parser| match parser.token.class {
                Class::Word | Class::Variable => Ok(parser.take().text.to_owned()),
                _ => Err(parser.expected("a parameter's name")),
            })?;
            self.expect(":")?;
            self.defining.push((name, parameters.len(), false));
            let body = self.query()?;
            let recursive = self.defining.pop().is_some_and(|(.., called)| called);
            self.expect(";")?;
            definitions.push(Definition { name: name.into(), parameters, body, recursive });
        }
        Ok(definitions)
    }

    /// Nothing, or `(item; item)`.
    pub(super) fn arguments<T>(&mut self, item: fn(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        if self.eat("(") {
            items.push(item(self)?);
            while self.eat(";") {
                items.push(item(self)?);
            }
            self.expect(")")?;
        }
        Ok(items)
    }

    /// The name of a variable, without its `$`.
    pub(super) fn variable(&mut self) -> Parsed<String> {
        match self.token.class {
            Class::Variable => Ok(self.take().text[1..].into()),
            _ => Err(self.expected("a variable such as `$name`")),
        }
    }

    /// The `as` and the patterns that follow `source`.
    pub(super) fn binding(&mut self, source: Expression) -> Parsed<Box<Binding>> {
        self.expect("as")?;
        let nesting = self.nesting;
        let mut patterns = vec![self.pattern()?];
        while self.eat("?") {
            self.expect("//")?;
            patterns.push(self.pattern()?);
        }
        self.nesting = nesting;
        Ok(Box::new(Binding { source, patterns }))
    }

    /// Each part of a pattern counts as a level, since it becomes a binding around the next.
    fn pattern(&mut self) -> Parsed<Pattern> {
        self.enter_level()?;
        let mut parts = Vec::new();
        let closer = match self.token.text {
            "[" => "]",
            "{" => "}",
            _ => return self.variable().map(Pattern::Variable),
        };
        self.take();
        loop {
            let Token { class, text, span } = self.token;
            if closer == "]" {
                let form = Form::Literal(parts.len().to_string());
                parts.push((Expression { form, span }, self.pattern()?));
            } else if class == Class::Variable {
                let key = Expression { form: Form::Literal(quoted(&text[1..])), span };
                parts.push((key.clone(), self.pattern()?));
                if self.eat(":") {
                    parts.push((key, self.pattern()?));
                }
            } else {
                let key = self.key()?;
                self.expect(":")?;
                parts.push((key, self.pattern()?));
            }
            if !self.eat(",") {
                if closer == "]" {
                    parts.reverse();
                }
                return self.expect(closer).map(|()| Pattern::Parts(parts));
            }
        }
    }
}

/// Whether a message could not show it, as with a no-break space that was pasted from a web page.
fn is_unseen(character: &char) -> bool {
    character.is_whitespace() || character.is_control()
}

//! Where colour is used, and for what in messages.

use std::io::{self, IsTerminal};

/// Whether `stream` is a terminal that can move its cursor.
pub(crate) fn is_screen(stream: &impl IsTerminal) -> bool {
    stream.is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
}

/// Whether `stream` is a terminal, and `NO_COLOR` is not set.
pub(crate) fn is_wanted(stream: &impl IsTerminal) -> bool {
    is_screen(stream) && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

/// `text`, in bold if standard output has colour.
pub(crate) fn bold(text: &str) -> String {
    if is_wanted(&io::stdout()) { format!("\x1b[1m{text}\x1b[0m") } else { text.to_owned() }
}

/// `message` with the label that starts each line in colour, if standard error has colour.
pub(crate) fn labelled(message: String) -> String {
    const LABELS: [(&str, &str); 4] =
        [("error:", "1;31"), ("warning:", "1;33"), ("note:", "1;36"), ("hint:", "1;36")];
    if !is_wanted(&io::stderr()) {
        return message;
    }
    let paint = |line: &str| match LABELS.iter().find(|it| line.trim_start().starts_with(it.0)) {
        Some((label, code)) => line.replacen(label, &format!("\x1b[{code}m{label}\x1b[0m"), 1),
        None => line.to_owned(),
    };
    message.split_inclusive('\n').map(paint).collect()
}

//! `kajaq schema`

use std::io::{self, Write};

use super::Failure;

pub(crate) const EXAMPLES: &str = "\
Examples:
  kajaq schema > kajaq.schema.json
Then begin a configuration with this line, and editors complete and check its keys:
  # yaml-language-server: $schema=kajaq.schema.json";

pub(crate) fn run() -> Result<(), Failure> {
    match writeln!(io::stdout(), "{}", kajaq::pipeline::schema()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(Failure::running(error)),
        _ => Ok(()),
    }
}

//! `kajaq test`

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use crossterm::style::{Color, Stylize};
use kajaq::pipeline::trial::{Suite, Test};
use tracing::level_filters::LevelFilter;

use super::table::printable;
use super::{Failure, configs, logging};
use crate::plural::quantity;

pub(crate) const EXAMPLES: &str = "\
A configuration holds its own tests:
  tests:
    - name: drops small orders
      input:  [{key: a, value: {total: 5}}, {key: b, value: {total: 500}}]
      expect: [{key: b, value: {total: 500}}]

Examples:
  kajaq test orders.yaml
  kajaq test pipelines/";

#[derive(clap::Args, Debug)]
pub(crate) struct Arguments {
    /// The configurations whose tests are run: files, or directories of them
    #[arg(required = true, value_name = "CONFIG")]
    configs: Vec<PathBuf>,
}

pub(crate) fn run(arguments: &Arguments) -> Result<(), Failure> {
    let (mut suites, mut errors) = (Vec::new(), Vec::new());
    for path in configs::find(&arguments.configs).map_err(Failure::usage)? {
        match Suite::load(&path) {
            Ok(suite) => suites.push((path, suite)),
            Err(error) => errors.push(error.to_string()),
        }
    }
    if !errors.is_empty() {
        return Err(Failure::usage(errors.join("\n")));
    }
    let count: usize = suites.iter().map(|(_, suite)| suite.tests().len()).sum();
    if count == 0 {
        return Err(Failure::usage("there are no tests\n  hint: `kajaq test --help` shows one"));
    }
    kajaq::jq::redirect_stderr(logging::write);
    let mut failed = 0;
    for (path, suite) in &suites {
        let remark = if suite.tests().len() == 0 { ": no tests" } else { "" };
        say(&format!("{}{remark}", path.display()));
        for test in suite.tests() {
            failed += usize::from(!report(path, &test).map_err(Failure::running)?);
        }
    }
    let tests = quantity(count, "test");
    if failed > 0 {
        return Err(Failure::running(format_args!("{failed} of {tests} failed")));
    }
    say(&format!("{tests} passed"));
    Ok(())
}

/// Runs `test`, and returns whether it has passed. Its warnings are only shown if it has not.
fn report(path: &Path, test: &Test<'_>) -> io::Result<bool> {
    let (log, runtime) =
        (Log::default(), tokio::runtime::Builder::new_current_thread().enable_time().build()?);
    let writer = log.clone();
    let logs = tracing_subscriber::fmt().with_writer(move || writer.clone()).with_ansi(false);
    let logs = logs.with_max_level(LevelFilter::WARN).without_time().with_target(false);
    let outcome = tracing::subscriber::with_default(logs.finish(), || runtime.block_on(test.run()));
    let name = printable(test.name());
    let Err(failure) = outcome else {
        say(&format!("  {}      {name}", paint("ok", Color::Green)));
        return Ok(true);
    };
    say(&format!("  {}  {name} ({}:{})", paint("FAILED", Color::Red), path.display(), test.line()));
    let log =
        String::from_utf8_lossy(&log.0.lock().unwrap_or_else(PoisonError::into_inner)).into_owned();
    for line in
        failure.lines().chain(log.lines().map(str::trim_start)).map(|it| printable(it).to_string())
    {
        say(&match line.get(..2) {
            Some("- ") => format!("    {}", paint(&line, Color::Red)),
            Some("+ ") => format!("    {}", paint(&line, Color::Green)),
            _ => format!("    {line}"),
        });
    }
    Ok(false)
}

fn paint(text: &str, colour: Color) -> String {
    match super::colour::is_wanted(&io::stdout()) {
        true => text.with(colour).to_string(),
        false => text.to_owned(),
    }
}

/// The exit status still tells the outcome if nobody reads this.
fn say(line: &str) {
    let _ = writeln!(io::stdout(), "{line}");
}

#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<u8>>>);

impl Write for Log {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

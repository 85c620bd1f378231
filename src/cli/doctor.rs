//! `kajaq doctor`: finds out why a connection fails.

use std::io::Write;

use kajaq::client::{Check, Config};

use super::Failure;
use super::connect::Connect;
use crate::plural::quantity;

const EXAMPLES: &str = "\
Examples:
  kajaq doctor -b localhost:9092
  kajaq doctor -F client.properties";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Arguments {
    #[command(flatten)]
    connect: Connect,
}

pub(crate) fn run(arguments: &Arguments) -> Result<(), Failure> {
    let config = arguments.connect.apply(Config::default())?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(Failure::running)?;
    let (mut addresses, mut failures) = (0, 0);
    let outcome = runtime.block_on(config.diagnose(|check| {
        addresses += usize::from(matches!(check, Check::Address(_)));
        failures += usize::from(matches!(check, Check::Failed(..)));
        let line = match check {
            Check::Address(address) => address,
            Check::Passed(step, detail) => format!("  ok    {step:8}  {detail}"),
            Check::Warning(step, detail) => format!("  warn  {step:8}  {detail}"),
            Check::Failed(step, detail) => format!("  FAIL  {step:8}  {detail}"),
            _ => return,
        };
        // With standard output closed, the exit status still gives the result.
        let _ = writeln!(std::io::stdout(), "{}", line.replace(char::is_control, " "));
    }));
    // A name lookup that has timed out may still hold a thread.
    runtime.shutdown_background();
    outcome.map_err(Failure::usage)?;
    let addresses = quantity(addresses, "address");
    match failures {
        0 => Ok(()),
        _ => Err(Failure::running(format_args!("{failures} of {addresses} failed"))),
    }
}

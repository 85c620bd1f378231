//! The `kajaq` command.

mod cli;
mod text;

fn main() -> std::process::ExitCode {
    let _flush = cli::logging::FlushGuard;
    cli::main()
}

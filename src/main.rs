//! The `kajaq` command.

mod cli;

fn main() -> std::process::ExitCode {
    let _flush = cli::logging::FlushGuard;
    cli::main()
}

//! The `kajaq` command.

#[cfg(target_env = "musl")]
mod allocator;
mod cli;
#[cfg(all(target_arch = "x86_64", target_env = "musl"))]
mod memory;
mod plural;
mod text;

fn main() -> std::process::ExitCode {
    let _flush = cli::logging::FlushGuard;
    cli::main()
}

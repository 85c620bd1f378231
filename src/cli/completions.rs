//! `kajaq completions`

use clap::CommandFactory;
use clap_complete::Shell;

use super::Failure;
use super::session::deliver;

const EXAMPLES: &str = "\
Examples:
  kajaq completions bash > ~/.local/share/bash-completion/completions/kajaq
  kajaq completions zsh > ~/.zfunc/_kajaq
  kajaq completions fish > ~/.config/fish/completions/kajaq.fish";

#[derive(clap::Args, Debug)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Arguments {
    /// The shell to write a script for
    shell: Shell,
}

pub(crate) fn run(arguments: &Arguments) -> Result<(), Failure> {
    // The generator panics on a failed write, so it gets a buffer.
    let mut script = Vec::new();
    clap_complete::generate(
        arguments.shell,
        &mut super::Arguments::command(),
        "kajaq",
        &mut script,
    );
    deliver(&script).map(drop)
}

//! Child processes that cannot outlive this one.
//!
//! Destructors do not run for statics, on Ctrl-C or on `kill -9`. What always happens is that the
//! kernel closes this process's pipes, so cleaning up is left to shells that wait for that.

use std::io::ErrorKind;
use std::ops::{Deref, DerefMut};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

/// Leads the process group that every [`Process`] joins, and kills that group in the end.
static REAPER: LazyLock<Child> = LazyLock::new(|| after_exit("kill -s KILL 0", &[]));

/// Runs `script` in a process group of its own, once the standard input of the result is closed.
pub(crate) fn after_exit(script: &str, arguments: &[&std::ffi::OsStr]) -> Child {
    // An orphaned group with a frozen member is sent SIGHUP.
    let script = format!("trap '' HUP INT TERM; read -r _; {script}");
    let mut command = Command::new("sh");
    command.args(["-c", &script, "kajaq-test-cleanup"]).args(arguments).process_group(0);
    start(command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()))
}

/// A child that is killed when dropped, or when this process ends in any way.
#[derive(Debug)]
pub struct Process(Child);

impl Process {
    /// Starts `command`. It is outside the terminal's foreground group, so it must not read from it.
    pub fn spawn(command: &mut Command) -> Self {
        Self(start(command.process_group(REAPER.id().cast_signed())))
    }

    /// Sends a signal, such as `"TERM"`, `"STOP"` or `"CONT"`.
    pub fn signal(&mut self, name: &str) {
        let status = self.0.try_wait().expect("the child can be waited for");
        assert!(status.is_none(), "cannot send SIG{name}: the process has ended, {status:?}");
        let id = self.0.id().to_string();
        run(Command::new("sh").args(["-c", r#"kill -s "$0" "$1""#, name, &id]));
    }
}

impl Deref for Process {
    type Target = Child;

    fn deref(&self) -> &Child {
        &self.0
    }
}

impl DerefMut for Process {
    fn deref_mut(&mut self) -> &mut Child {
        &mut self.0
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// Runs `command` to its end, and panics with its output if it fails.
pub(crate) fn run(command: &mut Command) {
    let child = start(command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()));
    let output = child.wait_with_output().expect("the child can be waited for");
    assert!(
        output.status.success(),
        "{command:?} failed, {}:\n{}{}",
        output.status,
        String::from_utf8_lossy(&output.stdout),
        String::from_utf8_lossy(&output.stderr),
    );
}

/// Spawns `command`, and says what to install if its program is missing.
pub(crate) fn start(command: &mut Command) -> Child {
    command.spawn().unwrap_or_else(|error| {
        let program = command.get_program().to_string_lossy();
        if error.kind() != ErrorKind::NotFound {
            panic!("cannot start `{program}`: {error}");
        }
        let (what, debian, homebrew) = match &*program {
            "java" | "javac" | "keytool" => {
                ("a JDK, 17 or newer", "default-jdk-headless", "openjdk")
            }
            "mvn" => ("Maven", "maven", "maven"),
            "python3" => ("Python 3", "python3-venv", "python"),
            "node" | "npm" => ("Node.js and npm", "npm", "node"),
            "kcat" | "openssl" => (&*program, &*program, &*program),
            _ => panic!("cannot start `{program}`: it was not found"),
        };
        panic!(
            "`{program}` is not on the PATH, and the tests need it. Install {what}: \
             `apt-get install {debian}` or `brew install {homebrew}`"
        )
    })
}

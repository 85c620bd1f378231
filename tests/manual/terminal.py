"""A reader's terminal: one Bash in a scratch directory, with ports that no other page has."""

import os
import re
import select
import shlex
import signal
import socket
import subprocess
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from page import Command, Failure, matches

# Long, because the tests share the machine. Only a command that hangs takes it.
DEADLINE = float(os.environ.get("KAJAQ_MANUAL_DEADLINE", "120"))
LOCAL_ADDRESS = re.compile(r"\b(?:localhost|127\.0\.0\.1|0\.0\.0\.0):([1-9]\d*)")
KAJAQ_BROKER = re.compile(r"^kajaq broker\b")


class Terminal(ExitStack):
    def __init__(self, kajaq: Path, cluster: str | None) -> None:
        """`cluster` takes the place of localhost:9092. Without one, that is a free port too."""
        super().__init__()
        self.addresses = {"9092": cluster} if cluster else {}
        self.private = Path(self.enter_context(TemporaryDirectory(prefix="kajaq-manual-")))
        self.directory = self.private / "page"
        self.directory.mkdir()
        (self.private / "bin").mkdir()
        (self.private / "bin/kajaq").symlink_to(kajaq)
        self.count = 0
        self.status = 0
        self.bash = subprocess.Popen(
            ["bash", "--noprofile", "--norc"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            cwd=self.directory,
            env={
                "PATH": f"{self.private / 'bin'}:{os.environ['PATH']}",
                "HOME": str(self.directory),
                "LC_ALL": "C.UTF-8",
                "TZ": "UTC",
            },
            start_new_session=True,
        )
        self.enter_context(self.bash)
        self.callback(self.kill)
        # If this program is killed, Bash reads the end of its input and takes its jobs along.
        self.send(0, "set -o pipefail; trap 'kill 0' EXIT")

    def kill(self) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self.bash.pid, signal.SIGKILL)

    def localize(self, text: str) -> str:
        """Replaces each local address with the one that stands for it on this page."""
        return LOCAL_ADDRESS.sub(lambda found: self.address(found[1]), text)

    def address(self, port: str) -> str:
        if port not in self.addresses:
            # A socket that is bound and does not listen keeps the port from being given to
            # another process, and still lets a server with SO_REUSEADDR have it.
            holder = self.enter_context(socket.socket())
            holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            holder.bind(("127.0.0.1", 0))
            self.addresses[port] = f"127.0.0.1:{holder.getsockname()[1]}"
        return self.addresses[port]

    def run(self, command: Command, may_fail: bool = False) -> None:
        """Runs a command, and checks its status and what it prints."""
        text = self.localize(command.text)
        if KAJAQ_BROKER.match(text):
            text = KAJAQ_BROKER.sub(
                f"kajaq broker --port {self.address('9092').split(':')[1]}", text
            )
        self.count += 1
        files = [self.private / f"{self.count}.{end}" for end in ("sh", "out", "err")]
        files[0].write_text(f"(exit {self.status}); {text}\n" if "$?" in text else text, "utf-8")
        source = "source {} </dev/null >{} 2>{}".format(*(shlex.quote(str(file)) for file in files))

        def printed() -> tuple[str, str]:
            """One stream after the other, both ways: how they interleave varies from run to run."""
            stdout, stderr = (file.read_text("utf-8", "replace") for file in files[1:])
            return stdout + stderr, stderr + stdout

        def failure(what: str) -> Failure:
            return Failure(command.line, f"{what}\n$ {command.text}\n{printed()[0]}")

        try:
            self.status = self.send(command.line, source)
        except Failure as cause:
            raise failure(str(cause)) from None
        if self.status != 0 and not may_fail:
            raise failure(f"the command exited with status {self.status}")

        shown = command.shown
        if KAJAQ_BROKER.match(text) and command.in_background and not shown:
            shown = ["...", "127.0.0.1:9092..."]
        if shown is None:
            return
        shown = [self.localize(line) for line in shown] + ["..."] * command.in_background
        deadline = time.monotonic() + DEADLINE * command.in_background
        while not any(matches(shown, output) for output in printed()):
            if time.monotonic() >= deadline:
                raise failure("the page shows other output than this")
            time.sleep(0.01)

    def send(self, line: int, text: str) -> int:
        assert self.bash.stdin and self.bash.stdout
        self.bash.stdin.write(f"{text}; echo $?\n".encode())
        if not select.select([self.bash.stdout], [], [], DEADLINE)[0]:
            raise Failure(line, f"the command did not end in {DEADLINE:g} s")
        if not (status := self.bash.stdout.readline()):
            raise Failure(line, "the command ended the shell")
        return int(status)

"""What a check works with: the two binaries, topics, a directory, and kcat as the judge."""

import json
import os
import secrets
import signal
import subprocess
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

CHECKOUT = Path(__file__).resolve().parent.parent.parent
TIMEOUT_SECONDS = 90

T = TypeVar("T")
Argument = str | Path


class Broken(Exception):
    """A check's verdict."""


def expect(is_true: object, problem: str) -> None:
    if not is_true:
        raise Broken(problem)


def expect_equal(what: str, found: object, wanted: object) -> None:
    expect(found == wanted, f"{what}:\n  found  {found!r:.1500}\n  wanted {wanted!r:.1500}")


def expect_none(problems: Iterable[str]) -> None:
    found = list(problems)
    expect(not found, "\n".join(found))


@dataclass(frozen=True)
class Record:
    """A record without its offset. Each character of its texts is one byte."""

    partition: int
    timestamp: int
    key: str | None
    value: str | None
    headers: tuple[tuple[str, str | None], ...]


@dataclass
class Service:
    """A command that runs until it is stopped."""

    process: subprocess.Popen[bytes]
    log: Path

    def stop(self) -> None:
        self.process.send_signal(signal.SIGTERM)
        expect(self.process.wait(TIMEOUT_SECONDS) == 0, f"a stop failed: {self}")

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def __str__(self) -> str:
        return f"{self.process.args!r}\n{self.log.read_text()[-2000:]}"


@dataclass
class Program:
    """A binary, which runs in the rig's directory."""

    name: str
    path: Argument
    rig: "Rig"

    def attempt(
        self, *arguments: Argument, stdin: bytes = b"", **variables: str
    ) -> subprocess.CompletedProcess[bytes]:
        return subprocess.run(
            [self.path, *arguments],
            input=stdin,
            capture_output=True,
            cwd=self.rig.directory,
            env=self.rig.environment | variables,
            timeout=TIMEOUT_SECONDS,
            check=False,
        )

    def run(self, *arguments: Argument, stdin: bytes = b"", **variables: str) -> bytes:
        """The standard output of a command that has to succeed."""
        done = self.attempt(*arguments, stdin=stdin, **variables)
        command = " ".join(map(str, arguments))
        log = done.stderr.decode(errors="replace")[-3000:]
        expect(done.returncode == 0, f"{self.name} failed on `{command:.500}`:\n{log}")
        return done.stdout

    def start(self, *arguments: Argument, **variables: str) -> Service:
        log = self.rig.directory / f"{len(self.rig.services)}.log"
        with log.open("wb") as file:
            process = subprocess.Popen(
                [self.path, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
                cwd=self.rig.directory,
                env=self.rig.environment | variables,
            )
        service = Service(process, log)
        self.rig.services.append(service)
        self.rig.callback(service.kill)
        return service


class Rig(ExitStack):
    """Its processes are killed, and its topics deleted, when it is left."""

    def __init__(self, source: Path, old: Path, new: Path, brokers: str, directory: Path) -> None:
        super().__init__()
        self.source, self.brokers, self.directory = source, brokers, directory
        self.old, self.new = Program("the release", old, self), Program("today's kajaq", new, self)
        self.services: list[Service] = []
        self.environment = {"PATH": os.environ["PATH"], "KAJAQ_BROKERS": brokers}
        self._kcat = Program("kcat", "kcat", self)
        self._prefix = f"compat-{secrets.token_hex(4)}"

    def unique(self, name: str) -> str:
        return f"{self._prefix}-{name}"

    def topic(self, name: str, partitions: int = 1, *settings: str) -> str:
        topic = self.unique(name)
        flags = [f"--config={setting}" for setting in settings]
        self.old.run("topics", "create", topic, f"--partitions={partitions}", *flags)
        self.callback(self.old.attempt, "topics", "delete", topic)
        # A broker learns of a topic some time after the controller has created it.
        listing, leaders = ("-b", self.brokers, "-L", "-t", topic), b", leader "
        self.wait(topic, lambda: self._kcat.run(*listing).count(leaders) == partitions)
        return topic

    def file(self, name: str, contents: str | bytes) -> Path:
        path = self.directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return path

    def pipeline(self, name: str, configuration: dict[str, Any]) -> Path:
        """JSON is YAML too."""
        return self.file(f"{name}.yaml", json.dumps(configuration, indent=1))

    def write(self, topic: str, records: Sequence[tuple[object, str | None]]) -> None:
        """Writes keys and values with kcat. `None` is a tombstone."""
        lines = "".join(f"{key}\t{value or ''}\n" for key, value in records)
        self._kcat.run("-b", self.brokers, "-P", "-t", topic, "-K\t", "-Z", stdin=lines.encode())

    def read(self, topic: str) -> list[Record]:
        """A topic's committed records as kcat reads them, by partition and then by offset."""
        flags = ["-C", "-e", "-q", "-J", "-X", "fetch.wait.max.ms=10"]
        lines = self._kcat.run("-b", self.brokers, "-t", topic, *flags).splitlines()
        records = []
        for it in (json.loads(line.decode("latin-1")) for line in lines):
            flat = it.get("headers", [])
            headers = tuple(zip(flat[::2], flat[1::2], strict=True))
            records.append(Record(it["partition"], it["ts"], it["key"], it["payload"], headers))
        return sorted(records, key=lambda record: record.partition)

    def wait(self, what: str, find: Callable[[], T | None]) -> T:
        """Waits until `find` gives something true. It fails early if a service does."""
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not (found := find()):
            for service in self.services:
                if service.process.poll() not in (None, 0, -signal.SIGKILL):
                    raise Broken(f"a process failed during the wait for {what}: {service}")
            if time.monotonic() > deadline:
                raise Broken("\n".join([f"timed out waiting for {what}", *map(str, self.services)]))
            time.sleep(0.1)
        return found

"""The release's client properties keep their names, aliases, values and defaults."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .configurations import create_certificate
from .rig import CHECKOUT, Program, Rig, expect, expect_none

MODULE = "org.apache.kafka.common.security.plain.PlainLoginModule"
TLS = {"security.protocol": "ssl"}
SASL = {"security.protocol": "sasl_plaintext", "sasl.mechanisms": "PLAIN"}
LOGIN = SASL | {"sasl.username": "u", "sasl.password": "p"}
TOKEN = SASL | {"sasl.mechanisms": "OAUTHBEARER", "sasl.oauthbearer.token": "t"}


def table(page: Path) -> Iterator[tuple[list[str], str, str]]:
    """Each property's names, default and allowed values, from the generated reference."""
    for row in re.findall(r"^\| (`.*`) \| (.*) \| (.*) \| .* \|$", page.read_text(), re.MULTILINE):
        yield re.findall("`([^`]*)`", row[0]), row[1], row[2]


def released(rig: Rig) -> list[tuple[list[str], str, str]]:
    page = rig.source / "docs/properties.md"
    rows = list(table(page))
    expect(len(rows) == page.read_text().count("\n| `") > 0, f"cannot read {page}")
    return rows


def cases(rig: Rig) -> Iterator[tuple[str, str, dict[str, str]]]:
    """Every name with each choice and both ends of its range, and the properties that it needs."""
    certificate, key = create_certificate(rig)
    both = rig.file("both.pem", certificate.read_text() + key.read_text())
    samples = {
        "bootstrap.servers": [rig.brokers],
        "ssl.ca.location": [str(certificate)],
        "ssl.ca.pem": [certificate.read_text()],
        "ssl.certificate.location": [str(certificate)],
        "ssl.certificate.pem": [certificate.read_text()],
        "ssl.key.location": [str(key)],
        "ssl.key.pem": [key.read_text()],
        "ssl.keystore.location": [str(both)],
        "sasl.oauthbearer.extensions": ["a=b,c=d"],
        "sasl.jaas.config": [
            f'{MODULE} required username="u" password="p";',
            f"{MODULE} required username='u' password=p",
            'username="u" password="p"',
        ],
    }
    needs = {
        "ssl.certificate": TLS | {"ssl.key.location": str(key)},
        "ssl.key.": TLS | {"ssl.certificate.location": str(certificate)},
        "ssl.": TLS,
        "security.protocol=sasl": LOGIN,
        "sasl.mechanisms=OAUTHBEARER": TOKEN,
        "sasl.oauthbearer.": TOKEN,
        "sasl.jaas.": SASL,
        "sasl.": LOGIN,
        "queue.buffering.max.ms": {"message.timeout.ms": "0"},
    }
    for names, _, allowed in released(rig):
        if ends := re.fullmatch(r"(\d+) to (\d+)", allowed):
            listed = list(ends.groups())
        else:
            listed = ["1"] if allowed.startswith("text") else allowed.split(": ")[-1].split(", ")
        for value in samples.get(names[0], listed):
            setting = f"{names[0]}={value}"
            needed = next((it for start, it in needs.items() if setting.startswith(start)), {})
            others = {name: it for name, it in needed.items() if name != names[0]}
            yield from ((name, value, others) for name in names)


def accepted(program: Program, files: list[Path]) -> tuple[set[Path], str]:
    """The files that pass `kajaq lint`, and its report."""
    done = program.attempt("lint", *files)
    report = (done.stdout + done.stderr).decode()
    return {file for file in files if f"{file}: ok" in report}, report


def values(rig: Rig) -> None:
    """A pipeline refuses some values on its input and others on its output, so both are tried."""
    tried: dict[str, list[Path]] = {}
    for number, (name, value, others) in enumerate(cases(rig)):
        kafka: dict[str, Any] = {"addresses": [rig.brokers], "properties": others | {name: value}}
        source = {"kafka": kafka | {"topics": "in", "consumer_group": "group"}}
        sink = {"kafka": kafka | {"topic": "out"}}
        tried[f"{name}={value:.120}"] = [
            rig.pipeline(f"{number}-in", {"input": source, "output": {"stdout": {}}}),
            rig.pipeline(f"{number}-out", {"input": {"stdin": {}}, "output": sink}),
        ]
    files = [file for pair in tried.values() for file in pair]
    (old, _), (new, report) = accepted(rig.old, files), accepted(rig.new, files)
    problems = []
    for setting, pair in tried.items():
        if refused := [file for file in pair if file in old - new]:
            reasons = [line for line in report.splitlines() if str(refused[0]) in line]
            problems.append(f"{setting} is refused: {' '.join(reasons)}")
        elif setting.endswith(f"={rig.brokers}"):
            # In a pipeline, `addresses` has already set it.
            rig.new.run("topics", "list", "-X", setting, KAJAQ_BROKERS="")
        elif not old.intersection(pair):
            problems.append(f"{setting} was not tried, because the release refuses it")
    expect_none(problems)


def defaults(rig: Rig) -> None:
    page = CHECKOUT / "docs/reference/properties.md"
    todays = {name: default for names, default, _ in table(page) for name in names}
    expect_none(
        f"the default of {name} was {default!r}, and is {todays.get(name, '')!r}"
        for names, default, _ in released(rig)
        for name in names
        if todays.get(name, "") != default
    )


def files(rig: Rig) -> None:
    """Each form of file gives the brokers on its last line, so all of it must be read."""
    settings = [f"{names[0]} = {default}" for names, default, _ in released(rig) if default]
    lines = ["# a", "! b", "", *settings, "client.rack: a \\", "  b", "group.id=C:\\new\\"]
    lines.append(f"bootstrap.servers={rig.brokers}")
    for name, contents in {
        "lf": "\n".join(lines).encode(),
        "cr": "\r".join(lines).encode(),
        "crlf-bom": "\r\n".join(lines).encode("utf-8-sig"),
        "utf-16-le": ("\ufeff" + "\r\n".join(lines)).encode("utf-16-le"),
        "utf-16-be": ("\ufeff" + "\r\n".join(lines)).encode("utf-16-be"),
    }.items():
        for program in (rig.old, rig.new):
            program.run("topics", "list", "-F", rig.file(name, contents), KAJAQ_BROKERS="")

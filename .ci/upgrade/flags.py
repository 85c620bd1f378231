"""Every command, flag, listed value and variable in the release's `--help` is still accepted."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from .rig import Program, Rig, expect, expect_none

# What the release accepts without listing it. A name is followed by its value, if it takes one.
UNLISTED = {
    "consume": ["--exit", "-g a", "-C", "-q", "-u", "-o beginning", "-o end", "-o stored", "-o -5"]
    + ["-o s@-2h", "-o e@2026-03-01T09:00:00Z", "-o s@1700000000000"],
    "produce": ["-P", "-l", "-q", "-p -1", "-H a", "-z none", "-z gzip", "-z snappy", "-z zstd"],
    "topics create": ["--replication-factor 1"],
    "groups reset": ["--to end", "--to s@-90m", "--shift -1"],
    "bench produce": ["--num-records 1", "--throughput -1"],
    "bench consume": ["--num-records 1"],
    "bench latency": ["--num-records 1", "--throughput 1"],
    "completions": ["bash", "zsh", "fish", "elvish", "powershell"],
    "": [f"--log-level {level}" for level in ["off", "error", "warn", "debug"]],
}
# A value for each placeholder that "1" does not fit. Nothing is run, so nothing is contacted.
SAMPLES = {
    "CODEC": "lz4",
    "LEVEL": "info",
    "NAME=VALUE": "a=b",
    "PROPERTY=A,B,…": "acks=1,all",
    "PROPERTY=VALUE": "acks=1",
    "SIZE": "1MiB",
    "TIME": "1m",
}


@dataclass
class Flag:
    names: list[str]
    placeholders: list[str]
    description: str

    def spellings(self) -> list[list[str]]:
        listed = re.search(r"\[possible values: ([^]]*)]", self.description)
        sample = [SAMPLES.get(placeholder, "1") for placeholder in self.placeholders]
        values = [[value] for value in listed[1].split(", ")] if listed else [sample]
        return [[name, *value] for name in self.names for value in values]


def read_help(program: Program, command: list[str]) -> tuple[list[str], list[Flag]]:
    """A command's subcommands and flags."""
    text = program.run(*command, "-h").decode().partition("\nExamples:")[0]
    listed = text.partition("\nCommands:\n")[2].partition("\n\n")[0]
    flags = []
    for names, placeholders, description in re.findall(
        r"^ {2,6}(-\w, --[\w-]+|--?\w[\w-]*)((?: <[^>]*>)*)(.*(?:\n {7,}.*)*)", text, re.MULTILINE
    ):
        words = " ".join(description.split())
        flags.append(Flag(names.split(", "), re.findall("<([^>]*)>", placeholders), words))
    expect(any("--help" in it.names for it in flags), f"cannot read the help of {command}")
    subcommands = [it for it in re.findall(r"^  (\S+)", listed, re.MULTILINE) if it != "help"]
    return subcommands, [flag for flag in flags if "--help" not in flag.names]


def changed_meanings(old: Flag, todays: list[Flag]) -> Iterator[str]:
    """A name that today's help leaves out may be an alias, so only those in it are compared."""
    matches = [flag for flag in todays if set(flag.names) & set(old.names)]
    if len(matches) > 1:
        yield f"{' and '.join(old.names)} are no longer one flag"
    if any(len(flag.placeholders) != len(old.placeholders) for flag in matches):
        yield f"{old.names[-1]} takes another number of values"
    for variable in re.findall(r"KAJAQ_\w+", old.description):
        if not any(re.search(rf"{variable}\b", flag.description) for flag in todays):
            yield f"{variable} is gone"


def problems(rig: Rig, command: list[str]) -> Iterator[str]:
    title = " ".join(["kajaq", *command])
    if rig.new.attempt(*command, "--help").returncode != 0:
        yield f"{title} is gone"
        return
    (subcommands, flags), (_, todays) = read_help(rig.old, command), read_help(rig.new, command)
    yield from (f"{title}: {it}" for flag in flags for it in changed_meanings(flag, todays))

    # The parser stops at --help, having checked what came before it. A filter may start with a
    # hyphen, so it is given first: an unknown flag would otherwise pass for one.
    start = [*command, "."] if command in (["jq"], ["pipe"], ["consume"]) else command
    is_blind = rig.new.attempt(*start, "--no-such-flag", "--help").returncode == 0
    expect(not is_blind, f"{title} accepts an unknown flag, so its flags cannot be checked")
    # A flag may be given only once, so each line has one spelling of each.
    spellings = [flag.spellings() for flag in flags if "--version" not in flag.names]
    lines = [
        [word for each in spellings if turn < len(each) for word in each[turn]]
        for turn in range(max(map(len, spellings)))
    ]
    lines += [[name] for flag in flags if "--version" in flag.names for name in flag.names]
    for line in lines + [unlisted.split() for unlisted in UNLISTED.get(" ".join(command), [])]:
        rig.old.run(*start, *line, "--help")
        if (done := rig.new.attempt(*start, *line, "--help")).returncode != 0:
            yield f"{title}: {done.stderr.decode().splitlines()[0]}"
    for subcommand in subcommands:
        yield from problems(rig, [*command, subcommand])


def check(rig: Rig) -> None:
    expect("consume" in read_help(rig.old, [])[0], "cannot read the release's commands")
    expect_none(problems(rig, []))

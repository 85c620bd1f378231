"""What the release printed for programs to read keeps its fields and their types."""

import json
from collections.abc import Iterator

from .rig import Program, Rig, expect, expect_equal, expect_none


def fields(value: object, path: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from fields(item, f"{path}.{key}")
    elif isinstance(value, list):
        for item in value:
            yield from fields(item, f"{path}[]")
    else:
        yield f"{path}: {'number' if type(value) in (int, float) else type(value).__name__}"


def lost_fields(what: str, old: bytes, new: bytes) -> list[str]:
    before, after = (set(fields(json.loads(text))) for text in (old, new))
    expect(before, f"the release printed no field for {what}")
    return [f"{what} lacks {field}" for field in sorted(before - after)]


def check(rig: Rig) -> None:
    topic, out, group = rig.topic("in", 1, "retention.ms=-1"), rig.topic("out"), rig.unique("group")
    rig.old.run("produce", "-t", topic, "-K:", "-H", "a=b", stdin=b"k:1\nk:2\n")
    first = rig.old.run("consume", "-t", topic, "-G", group, "-c1")
    rest = rig.new.run("consume", "-t", topic, "-G", group, "-e")
    expect_equal("what each binary read of one group's topic", (first, rest), (b"1\n", b"2\n"))
    for flags in [["-J"], ["-K:", "-D;"], ["-f", "%s %k %S %K %R %t %p %o %T %h %%"]]:
        old, new = (it.run("consume", "-t", topic, "-e", *flags) for it in (rig.old, rig.new))
        expect_equal(f"consume {flags[0]}", new, old)

    problems = []
    for command in [
        ["topics", "list"],
        ["topics", "describe", topic],
        ["groups", "list"],
        ["groups", "describe", group],
        ["groups", "reset", group, "--to", "beginning"],
        ["bench", "produce", "-t", out, "--records", "10"],
        ["bench", "consume", "-t", out, "--records", "10"],
        ["bench", "latency", "-t", out, "--records", "10", "--warmup", "0"],
    ]:
        old, new = (it.run(*command, "--json") for it in (rig.old, rig.new))
        problems += lost_fields(" ".join(command[:2]), old, new)

    def summary(program: Program, name: str) -> bytes:
        pipe = ["pipe", "--from", topic, "--to", out, "--group", rig.unique(name), "--until-end"]
        return program.attempt(*pipe, ".", KAJAQ_LOG_FORMAT="json").stderr.splitlines()[-1]

    problems += lost_fields("the log's summary", summary(rig.old, "old"), summary(rig.new, "new"))
    expect_none(problems)

"""The release's dead letters can be listed and replayed, and today's have the same form."""

import json
from dataclasses import replace

from .dumps import PARTITIONS, awkward_topic
from .rig import Program, Record, Rig, expect_equal

PREFIX = "kajaq.dead_letter."
MAX_LETTER_BYTES = 5000


def write_letters(rig: Rig, program: Program, source: str, name: str) -> str:
    """Fails on every record of `source`, and gives the dead-letter topic."""
    letters = rig.topic(f"{name}-dead", 1, f"max.message.bytes={MAX_LETTER_BYTES}")
    kafka = {"addresses": [rig.brokers]}
    configuration = {
        "input": {"kafka": kafka | {"topics": [source], "consumer_group": rig.unique(name)}},
        "pipeline": {"processors": [{"jq": {"query": 'error("no")', "tombstones": "filter"}}]},
        "output": {"kafka": kafka | {"topic": rig.topic(f"{name}-out")}},
        "errors": {"policy": "dead_letter", "topic": letters},
    }
    program.run("run", "--until-end", rig.pipeline(name, configuration))
    return letters


def without(record: Record, header: str) -> Record:
    return replace(record, headers=tuple(it for it in record.headers if it[0] != PREFIX + header))


def lasting_parts(rig: Rig, letters: str) -> list[str]:
    """The letters without the time of the failure and its wording."""
    return sorted(repr(replace(without(it, "error"), timestamp=0)) for it in rig.read(letters))


def check(rig: Rig) -> None:
    source = awkward_topic(rig, "source")
    originals = rig.read(source)
    # Its letter is only a reference, which cannot be replayed.
    rig.write(source, [("large", "1" * 2 * MAX_LETTER_BYTES)])
    letters = write_letters(rig, rig.old, source, "old")
    stored = lasting_parts(rig, letters)
    expect_equal("the release's letters", len(stored), len(originals) + 1)
    todays = lasting_parts(rig, write_letters(rig, rig.new, source, "new"))
    expect_equal("today's letters", todays, stored)

    kinds = json.loads(rig.new.run("dead-letters", "list", "-t", letters, "--json"))
    listed = sum(kind["count"] for kind in kinds if kind["topic"] == source)
    expect_equal("the letters listed", listed, len(stored))

    def replayed(*command: str, **variables: str) -> list[Record]:
        before = rig.read(source)
        rig.new.run(*command, stdin=b"", **variables)
        after, added = rig.read(source), []
        for partition in range(PARTITIONS):
            known = sum(it.partition == partition for it in before)
            added += [it for it in after if it.partition == partition][known:]
        return added

    example, group = str(rig.source / "examples/replay.yaml"), rig.unique("replay")
    found = replayed("run", "--until-end", example, DEAD_LETTER_TOPIC=letters, GROUP=group)
    expect_equal("what the release's replay.yaml sent back", found, originals)
    found = replayed("dead-letters", "replay", "-t", letters, "-G", rig.unique("command"))
    found = [without(record, "attempts") for record in found]
    expect_equal("what `dead-letters replay` sent back", found, originals)

"""A join goes on from the release's commits."""

import json
from pathlib import Path

from .rig import Rig, expect, expect_equal


def prepare(rig: Rig, *settings: str) -> tuple[str, str, str, Path]:
    """The left, right and output topics of a left join, and its configuration."""
    left, right = (rig.topic(it, 2, "cleanup.policy=compact", *settings) for it in ("l", "r"))
    out, kafka = rig.topic("out"), {"addresses": [rig.brokers]}
    sides = {"type": "left", "left": {"topic": left}, "right": {"topic": right}}
    configuration = {
        "input": {"join": kafka | sides | {"consumer_group": rig.unique("join")}},
        "pipeline": {"processors": [{"jq": {"query": "[.left, .right]"}}]},
        "output": {"kafka": kafka | {"topic": out}},
    }
    return left, right, out, rig.pipeline("join", configuration)


def commits(rig: Rig) -> None:
    """The rows from before the commit are there, and their results do not come again."""
    left, right, out, configuration = prepare(rig)
    rig.write(left, [(key, "1") for key in "abcde"])
    rig.write(right, [(key, "2") for key in "abcdf"])
    rig.old.run("run", "--until-end", configuration)
    before = len(rig.read(out))

    rig.write(left, [("a", "3"), ("b", None), ("f", "3")])
    rig.write(right, [("c", None), ("e", "4")])
    rig.new.run("run", "--until-end", configuration)
    added = [(it.key, it.value and json.loads(it.value)) for it in rig.read(out)[before:]]
    wanted = [("a", [3, 2]), ("b", None), ("c", [1, None]), ("e", [1, 4]), ("f", [3, 2])]
    expect_equal("the results after the upgrade", sorted(added, key=str), wanted)


def commit_age(rig: Rig) -> None:
    """The time in the release's commit is read: a join that may have missed deletes is refused."""
    left, _, _, configuration = prepare(rig, "delete.retention.ms=1")
    rig.write(left, [("a", "1")])
    rig.old.run("run", "--until-end", configuration)
    rig.write(left, [("a", "2")])
    done = rig.new.attempt("run", "--until-end", configuration)
    expect(
        done.returncode == 1 and b"delete.retention.ms" in done.stderr,
        f"a commit older than delete.retention.ms was not refused:\n{done.stderr.decode()}",
    )

"""Pipelines of the release and of today share a consumer group, and lose nothing."""

import json
from collections import Counter
from typing import Any

from .rig import Program, Rig, Service, expect_equal

PARTITIONS = 4
WAVE = 40
CLASSIC = {"session.timeout.ms": 3000, "heartbeat.interval.ms": 200}


class Group:
    """Members copy numbered records, and sign each result with their name."""

    def __init__(self, rig: Rig, kind: str, properties: dict[str, Any], delivery: str) -> None:
        self.rig, self.written = rig, 0
        self.out = rig.topic("out")
        source: dict[str, Any]
        if kind == "join":
            self.inputs = [rig.topic(it, PARTITIONS, "cleanup.policy=compact") for it in "lr"]
            source = {"left": {"topic": self.inputs[0]}, "right": {"topic": self.inputs[1]}}
        else:
            self.inputs = [rig.topic("in", PARTITIONS)]
            source = {"topics": self.inputs}
        kafka = {"addresses": [rig.brokers]}
        member = {"consumer_group": rig.unique("group"), "commit_period": "200ms"}
        # Readers wait this long for the open transaction of a member that was killed.
        sink = {"topic": self.out, "properties": {"transaction.timeout.ms": 3000}}
        sign = {"args": {"name": "${NAME}"}, "query": "{value: ., by: $name}"}
        configuration = {
            "input": {kind: kafka | source | member | {"properties": properties}},
            "pipeline": {"processors": [{"jq": sign}]},
            "output": {"kafka": kafka | sink},
            "delivery": delivery,
        }
        self.configuration = rig.pipeline("member", configuration)

    def start(self, program: Program, name: str) -> Service:
        return program.start("run", self.configuration, NAME=name)

    def write(self) -> None:
        """A join's right rows come a wave late, so a new owner needs the rows from before."""
        for lag, topic in enumerate(self.inputs):
            first = self.written - lag * WAVE
            self.rig.write(topic, [(n, str(n)) for n in range(max(first, 0), first + WAVE)])
        self.written += WAVE

    def results(self) -> list[tuple[int, dict[str, Any]]]:
        return [(int(it.key or ""), json.loads(it.value or "{}")) for it in self.rig.read(self.out)]

    def write_until_served_by(self, *names: str) -> None:
        """Keeps writing until each of these members has handled a record written from now on."""
        first = self.written

        def is_served() -> bool:
            self.write()
            return set(names) <= {it.get("by") for key, it in self.results() if key >= first}

        self.rig.wait(f"results from {' and '.join(names)}", is_served)

    def upgrade(self) -> list[tuple[int, dict[str, Any]]]:
        """Takes the group through a rolling upgrade under load, and gives its results.

        Each binary leads a group that has the other in it. One member of the release stops on a
        signal, and one is killed.
        """
        rig = self.rig
        old = self.start(rig.old, "old")
        self.write_until_served_by("old")
        new = self.start(rig.new, "new")
        self.write_until_served_by("new")
        self.write_until_served_by("old", "new")
        self.write()
        old.stop()
        old = self.start(rig.old, "second")
        self.write_until_served_by("second")
        self.write_until_served_by("second", "new")
        self.write()
        old.kill()
        self.write()

        is_join = len(self.inputs) == 2
        keys = range(self.written - is_join * WAVE)
        wanted = {n: {"left": n, "right": n} if is_join else n for n in keys}
        rig.wait("a result for every key", lambda: len(dict(self.results())) >= len(wanted))
        new.stop()
        results = self.results()
        latest = {key: result.get("value") for key, result in results}
        wrong = {key: latest.get(key) for key in wanted if latest.get(key) != wanted[key]}
        expect_equal("wrong or lost results", wrong, {})
        expect_equal("the number of keys", len(latest), len(wanted))
        return results


def cooperative(rig: Rig) -> None:
    Group(rig, "kafka", CLASSIC, "at_least_once").upgrade()


def kip_848(rig: Rig) -> None:
    Group(rig, "kafka", {"group.protocol": "consumer"}, "at_least_once").upgrade()


def join(rig: Rig) -> None:
    """It uses the range assignor."""
    Group(rig, "join", CLASSIC, "at_least_once").upgrade()


def exactly_once(rig: Rig) -> None:
    counts = Counter(key for key, _ in Group(rig, "kafka", CLASSIC, "exactly_once").upgrade())
    expect_equal("repeated results", [key for key, count in counts.items() if count > 1], [])

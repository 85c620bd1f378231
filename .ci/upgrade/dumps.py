"""Either binary restores the other's dump, exactly."""

from .rig import Rig, expect_equal

PARTITIONS = 2


def awkward_topic(rig: Rig, name: str) -> str:
    """A topic with binary, empty and null keys, values and headers in each partition."""
    topic = rig.topic(name, PARTITIONS)
    fixture = rig.source / "tests/integration/toolbox/version-1.dump"
    for partition in range(PARTITIONS):
        rig.old.run("produce", "-t", topic, "-p", str(partition), "--dump", fixture)
    written = PARTITIONS * len(fixture.read_bytes().splitlines())
    expect_equal("the records to start from", len(rig.read(topic)), written)
    return topic


def check(rig: Rig) -> None:
    topic = awkward_topic(rig, "source")
    for name, writer, reader in [("up", rig.old, rig.new), ("down", rig.new, rig.old)]:
        restored = rig.topic(name, PARTITIONS)
        dump = writer.run("consume", "-t", topic, "-e", "--dump")
        reader.run("produce", "-t", restored, "--dump", stdin=dump)
        expect_equal(f"what {reader.name} restored", rig.read(restored), rig.read(topic))

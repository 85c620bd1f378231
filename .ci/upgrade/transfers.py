"""File transfers that the release began: chunks, a receiver's commits and the sent journal."""

import hashlib
import random
from collections import Counter
from pathlib import Path

from .rig import Program, Rig, expect_equal

CHUNK_BYTES = 1000
CHUNKED = f"--chunk-size={CHUNK_BYTES}"


def create(rig: Rig, name: str, chunks: float) -> Path:
    return rig.file(name, random.Random(name).randbytes(int(chunks * CHUNK_BYTES)))


def hashes(rig: Rig, directory: str) -> dict[str, str]:
    root = rig.directory / directory
    files = (path for path in root.rglob("*") if ".kajaq" not in path.parts and path.is_file())
    return {str(it.relative_to(root)): hashlib.sha256(it.read_bytes()).hexdigest() for it in files}


def receive(topic: str, out: str) -> list[str]:
    return ["files", "receive", "-t", topic, "--group", topic, "--out", out]


def held_back(rig: Rig, sender: Program, path: Path, name: str) -> list[bytes]:
    """A file's chunks as lines of a dump, so that a transfer can stop at an exact chunk."""
    topic = rig.topic(f"{name}-held")
    sender.run("files", "send", "-t", topic, CHUNKED, path)
    return rig.old.run("consume", "-t", topic, "-e", "--dump").splitlines(keepends=True)


def deliver(rig: Rig, topic: str, lines: list[bytes]) -> None:
    rig.old.run("produce", "-t", topic, "--dump", stdin=b"".join(lines))


def chunks(rig: Rig) -> None:
    """Today's receiver reads each layout of the release's sender."""
    topic = rig.topic("files", 3)
    for layout, flags in [("keyed", []), ("spread", ["--spread"]), ("plain", ["--plain"])]:
        for name, size in [("empty", 0), ("one", 1), ("a b/報告.pdf", 7.5)]:
            create(rig, f"{layout}/{layout}/{name}", size)
        rig.old.run("files", "send", "-t", topic, CHUNKED, *flags, layout)
    settings = rig.file("settings", f"topic={topic}\noutdir=out\ngroup.id={topic}\n")
    rig.new.run("files", "receive", "-F", settings, "--until-end")
    sent = hashes(rig, "keyed") | hashes(rig, "spread") | hashes(rig, "plain")
    expect_equal("the files received", hashes(rig, "out"), sent)


def commits(rig: Rig) -> None:
    """A receiver finishes the file that another left open, and repeats none that it finished."""
    large, small = create(rig, "in/large", 8), create(rig, "in/small", 2)
    for name, first, second in [("up", rig.old, rig.new), ("down", rig.new, rig.old)]:
        topic = rig.topic(name)
        slow = held_back(rig, first, large, f"{name}-large")
        quick = held_back(rig, first, small, f"{name}-small")
        deliver(rig, topic, slow[:3] + quick + slow[3:5])
        status = first.attempt(*receive(topic, name), "--until-end").returncode
        expect_equal(f"the status of {first.name}, with a file unfinished", status, 1)
        expect_equal(f"what {first.name} received", list(hashes(rig, name)), ["small"])

        # Only the commit's metadata says that `small` is done, and that its repeat is late.
        (rig.directory / name / "small").unlink()
        deliver(rig, topic, quick + slow[5:])
        second.run(*receive(topic, name), "--until-end")
        wanted = {"large": hashes(rig, "in")["large"]}
        expect_equal(f"what {second.name} went on to receive", hashes(rig, name), wanted)


def killed_sender(rig: Rig) -> None:
    """Sending a path again replaces the transfer that the release left unfinished."""
    topic, path = rig.topic("files"), create(rig, "in/large", 8)
    deliver(rig, topic, held_back(rig, rig.old, path, "large")[:4])
    rig.new.run("files", "send", "-t", topic, CHUNKED, path)
    rig.new.run(*receive(topic, "out"), "--until-end")
    expect_equal("the files received", hashes(rig, "out"), hashes(rig, "in"))


def journal(rig: Rig) -> None:
    """Today's watcher sends what is new or changed since the release's stopped, and no more."""
    topic = rig.topic("files")
    settings = rig.file("settings", f"topic={topic}\nwatchdir=in\n")
    watch = ["files", "watch", "-F", str(settings), "--settle=100ms"]

    def sent() -> Counter[str]:
        """Each file fits one chunk of the default size, so a record is a send."""
        return Counter((it.key or "").encode("latin-1").decode() for it in rig.read(topic))

    kept = ["kept", "a b/two\nlines 報告"]
    for name in [*kept, "changed"]:
        create(rig, f"in/{name}", 1)
    watcher = rig.old.start(*watch)
    notes = rig.directory / f"in/.kajaq/{topic}.sent"
    rig.wait("three notes", lambda: notes.exists() and notes.read_bytes().count(b"\n") == 1 + 3)
    watcher.stop()

    create(rig, "in/changed", 2)
    create(rig, "in/added", 1)
    watcher = rig.new.start(*watch)
    rig.wait("the files of the first scan", lambda: sent() >= Counter(changed=2, added=1))
    # Any repeat from the first scan comes before this file.
    create(rig, "in/last", 1)
    rig.wait("the last file", lambda: "last" in sent())
    watcher.stop()
    wanted = Counter([*kept, "changed", "changed", "added", "last"])
    expect_equal("the sends of each file", sent(), wanted)
    rig.new.run(*receive(topic, "out"), "--until-end")
    expect_equal("the files received", hashes(rig, "out"), hashes(rig, "in"))


def mixed_receivers(rig: Rig) -> None:
    """Both binaries send to a group that has a receiver of each."""
    topic, sent = rig.topic("files", 4), dict[str, str]()

    def send_more() -> None:
        for sender in (rig.old, rig.new):
            directory = f"in-{len(sent)}"
            for number in range(len(sent), len(sent) + 4):
                create(rig, f"{directory}/{number}", 3)
            sender.run("files", "send", "-t", topic, CHUNKED, directory)
            sent.update(hashes(rig, directory))

    def feed_until_received_in(out: str) -> None:
        before = len(hashes(rig, out))

        def has_more() -> bool:
            send_more()
            return len(hashes(rig, out)) > before

        rig.wait(f"a file in {out}/", has_more)

    quick = ["-X", "heartbeat.interval.ms=200"]
    old = rig.old.start(*receive(topic, "old"), *quick)
    feed_until_received_in("old")
    new = rig.new.start(*receive(topic, "new"), *quick)
    feed_until_received_in("new")
    feed_until_received_in("old")
    old.stop()
    send_more()
    rig.wait("every file", lambda: hashes(rig, "old") | hashes(rig, "new") == sent)
    new.stop()

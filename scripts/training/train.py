#!/usr/bin/env python3
"""Gives an instrumented kajaq a little of each kind of work, for profile-guided optimisation.

Usage: train.py BINARY

Code that does not run here is optimised for size, so a new hot path needs a pipeline in this
directory. None of the data or filters are a benchmark's. All servers are its own, on loopback.
"""

import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import ClassVar

HERE = Path(__file__).resolve().parent
TRIPS = 40_000
PLAIN = ["north", "south", "dock", "lane", "bridge", "park", "hill", "gate"]
WORDS = [*PLAIN, "café", "Straße", '"old"', "mill\n"]


def trips() -> Iterator[dict[str, object]]:
    chance = random.Random(1)
    for number in range(TRIPS):
        stops = [
            {
                "name": chance.choice(PLAIN),
                "km": chance.randrange(900) / 100,
                "paid": chance.random() < 0.7,
            }
            for _ in range(chance.randrange(6))
        ]
        yield {
            "trip": number,
            "at": 1_700_000_000_000 + number * 20 - chance.randrange(900),
            "rider": {
                "id": chance.randrange(4000),
                "mail": f"r{chance.randrange(4000)}@example.com",
            },
            "zone": chance.choice(PLAIN),
            "fare": chance.randrange(9000) / 100,
            "note": " ".join(
                chance.choices(PLAIN if number % 4 else WORDS, k=chance.randrange(40))
            ),
            "stops": stops,
            "promo": chance.choice([None, "spring"]),
        }


class Registry(BaseHTTPRequestHandler):
    """As much of a schema registry as the pipelines ask for."""

    schemas: ClassVar[list[bytes]] = []

    def do_POST(self) -> None:
        self.schemas.append(self.rfile.read(int(self.headers["Content-Length"])))
        self.answer(json.dumps({"id": len(self.schemas)}).encode())

    def do_GET(self) -> None:
        self.answer(self.schemas[int(self.path.split("?")[0].rsplit("/", 1)[1]) - 1])

    def answer(self, body: bytes) -> None:
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        pass


def train(binary: str) -> None:
    def run(*arguments: str) -> None:
        subprocess.run(
            [binary, *arguments], check=True, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL
        )

    # One in ten has spaces after its punctuation, as Python writes by default.
    lines = (
        json.dumps(trip, ensure_ascii=False, separators=(",", ":") if index % 10 else None)
        for index, trip in enumerate(trips())
    )
    Path("trips.jsonl").write_text("\n".join(lines) + "\n", encoding="utf-8")
    for line in Path("filters.jq").read_text().splitlines():
        run("jq", "-r", line, "trips.jsonl")
    for codec in ["none", "lz4", "snappy", "zstd", "gzip"]:
        records, setting = 5 * TRIPS if codec == "none" else TRIPS, f"compression.codec={codec}"
        run(
            "bench",
            "produce",
            "-t",
            codec,
            "--payload-file",
            "trips.jsonl",
            "--records",
            str(records),
            "-X",
            setting,
        )
        run("bench", "consume", "-t", codec, "--group", codec)
        run(
            "pipe",
            "--from",
            codec,
            "--to",
            "results",
            "--group",
            f"pipe-{codec}",
            "--until-end",
            "-X",
            setting,
            "{trip, note, paid: [.stops[] | select(.km > 2.5) | {name, km}], last: (.stops | min_by(.km) | .name)}",
        )
    run("produce", "-t", "trips", "--key", ".rider.id", "trips.jsonl")
    for pipeline in sorted(Path().glob("*.yaml")):
        run("run", "--until-end", pipeline.name)
    run("consume", "-t", "trips", "--until-end")
    run("files", "send", "-t", "files", "trips.jsonl")
    run("files", "receive", "-t", "files", "--group", "files", "--out", "received", "--until-end")


def main() -> None:
    binary = str(Path(sys.argv[1]).resolve())
    registry = ThreadingHTTPServer(("127.0.0.1", 0), Registry)
    threading.Thread(target=registry.serve_forever, daemon=True).start()
    topics = [
        f"--topic={name}:4"
        for name in ["trips", "none", "results", "riders", "avro", "protobuf", "files"]
    ]
    # The broker's own work is not to count.
    quiet = os.environ | {"LLVM_PROFILE_FILE": os.devnull}
    command = [binary, "broker", "--port=0", *topics]
    with (
        tempfile.TemporaryDirectory() as directory,
        subprocess.Popen(command, env=quiet, stdout=subprocess.PIPE, text=True) as broker,
    ):
        try:
            assert broker.stdout
            os.chdir(shutil.copytree(HERE, Path(directory) / "work"))
            os.environ["KAJAQ_BROKERS"] = broker.stdout.readline().strip()
            os.environ["REGISTRY"] = f"http://127.0.0.1:{registry.server_port}"
            os.environ["KAJAQ_LOG"] = "error"
            train(binary)
        finally:
            broker.kill()


if __name__ == "__main__":
    main()

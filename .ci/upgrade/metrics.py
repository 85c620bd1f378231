"""The release's HTTP routes answer as they did, and its metrics keep their types and labels."""

import re
import socket
from contextlib import closing
from http.client import HTTPConnection

from .rig import TIMEOUT_SECONDS, Program, Rig, expect_equal, expect_none

PARTITIONS = 2
RECORDS = [("a", "1"), ("b", "2"), ("c", "not JSON"), ("d", "3")]
TOTALS = {
    "kajaq_input_records_total": "4",
    "kajaq_output_records_total": "2",
    "kajaq_dead_letters_total": "1",
}
# Given the same records, these have the same values.
EXACT = re.compile(r"kajaq_(\w+_records_total|\w+put_bytes|dead_letters|lag|ready|buffer_limit)")


def serve(rig: Rig, program: Program, name: str, brokers: str, topics: list[str]) -> int:
    """Starts a pipeline on an input, an output and a dead-letter topic, and gives its HTTP port."""
    kafka = {"addresses": [brokers]}
    configuration = {
        "input": {"kafka": kafka | {"topics": topics[0], "consumer_group": rig.unique(name)}},
        "pipeline": {"processors": [{"jq": {"query": "select(. > 1)"}}]},
        "output": {"kafka": kafka | {"topic": topics[1]}},
        "errors": {"policy": "dead_letter", "topic": topics[2]},
        "http": {"address": "127.0.0.1:0"},
    }
    log = program.start("run", rig.pipeline(name, configuration)).log
    found = rig.wait("the server", lambda: re.search(r"http://127.0.0.1:(\d+)\s", log.read_text()))
    return int(found[1])


def request(port: int, path: str, method: str = "GET") -> tuple[int, str | None, str]:
    """The status, the content type and the body."""
    with closing(HTTPConnection("127.0.0.1", port, timeout=TIMEOUT_SECONDS)) as connection:
        connection.request(method, path)
        response = connection.getresponse()
        return response.status, response.getheader("Content-Type"), response.read().decode()


def scrape(rig: Rig, program: Program, name: str, topics: list[str]) -> dict[str, str]:
    """Each series' value and each family's type, once all the records are delivered."""
    port = serve(rig, program, name, rig.brokers, topics)

    def finished() -> dict[str, str] | None:
        text = request(port, "/metrics")[2].replace(rig.unique(name), "GROUP")
        found = dict(re.findall(r"^(# TYPE \S+|kajaq_\S+) (\S+)$", text, re.MULTILINE))
        lags = [value for series, value in found.items() if series.startswith("kajaq_lag{")]
        # A total that is missing is not waited for, so that the comparison can name it.
        is_counted = all(found.get(series, total) == total for series, total in TOTALS.items())
        return found if is_counted and lags == ["0"] * PARTITIONS else None

    rig.wait(f"{program.name} to be ready", lambda: request(port, "/ready")[0] == 200)
    expect_equal("/ready", request(port, "/ready")[2], "ready\n")
    return rig.wait(f"{program.name} to count every record, and show a kajaq_lag of 0", finished)


def check(rig: Rig) -> None:
    source, letters = rig.topic("in", PARTITIONS), rig.topic("dead")
    rig.write(source, RECORDS)
    old = scrape(rig, rig.old, "old", [source, rig.topic("old"), letters])
    new = scrape(rig, rig.new, "new", [source, rig.topic("new"), letters])
    expect_none(
        f"{series} was {value}, and is {new.get(series, 'missing')}"
        for series, value in old.items()
        if series not in new or (series[0] == "#" or EXACT.match(series)) and new[series] != value
    )


def routes(rig: Rig) -> None:
    # A broker that never answers keeps /ready at 503.
    silent = rig.enter_context(socket.create_server(("127.0.0.1", 0)))
    brokers, topics = f"127.0.0.1:{silent.getsockname()[1]}", ["in", "out", "dead"]
    old = serve(rig, rig.old, "old", brokers, topics)
    new = serve(rig, rig.new, "new", brokers, topics)
    for path in ["/ping", "/ready", "/metrics", "/metrics?a=b", "/none"]:
        for method in ["GET", "HEAD", "POST"]:
            found, wanted = request(new, path, method), request(old, path, method)
            expect_equal(f"{method} {path}", found[:2], wanted[:2])
    expect_equal("/ping", request(new, "/ping"), request(old, "/ping"))

"""Runs the checks, side by side, on the release's binary and today's."""

import argparse
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import (
    configurations,
    dead_letters,
    dumps,
    flags,
    groups,
    joins,
    listing,
    metrics,
    properties,
    reports,
    transfers,
)
from .rig import Broken, Rig

# The slowest come first.
CHECKS: dict[str, Callable[[Rig], None]] = {
    "mixed-kip-848": groups.kip_848,
    "mixed-cooperative": groups.cooperative,
    "mixed-exactly-once": groups.exactly_once,
    "mixed-join": groups.join,
    "mixed-receivers": transfers.mixed_receivers,
    "file-chunks": transfers.chunks,
    "receiver-commits": transfers.commits,
    "killed-sender": transfers.killed_sender,
    "sent-journal": transfers.journal,
    "join-commits": joins.commits,
    "join-commit-age": joins.commit_age,
    "dead-letters": dead_letters.check,
    "dumps": dumps.check,
    "metrics": metrics.check,
    "routes": metrics.routes,
    "reports": reports.check,
    "flags": flags.check,
    "configurations": configurations.check,
    "properties": properties.values,
    "property-defaults": properties.defaults,
    "property-files": properties.files,
    "api": listing.check,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python3 -m upgrade", description=__doc__)
    parser.add_argument("--source", type=Path, required=True, help="the release's source tree")
    parser.add_argument("--old", type=Path, required=True, help="the release's binary")
    parser.add_argument("--new", type=Path, required=True, help="today's binary")
    parser.add_argument("--brokers", required=True, help="a Kafka 4 test broker")
    parser.add_argument("checks", nargs="*", help=f"by default, all of: {', '.join(CHECKS)}")
    arguments = parser.parse_args()
    if unknown := set(arguments.checks) - set(CHECKS):
        parser.error(f"there is no check named {min(unknown)}")
    source, old, new = (it.resolve() for it in (arguments.source, arguments.old, arguments.new))

    def passes(name: str) -> bool:
        started, problem = time.monotonic(), ""
        try:
            with (
                tempfile.TemporaryDirectory(prefix="kajaq-compat-") as directory,
                Rig(source, old, new, arguments.brokers, Path(directory)) as rig,
            ):
                CHECKS[name](rig)
        except Broken as error:
            problem = f"{error}\n"
        except Exception:  # noqa: BLE001 - it fails this check, and the others go on.
            problem = traceback.format_exc()
        verdict = f"{'FAILED' if problem else 'ok':6} {name} ({time.monotonic() - started:.0f} s)"
        print(f"{verdict}\n{problem}", end="", flush=True)
        return not problem

    with ThreadPoolExecutor(4) as pool:
        failed = list(pool.map(passes, arguments.checks or CHECKS)).count(False)
    if failed:
        sys.exit(f"error: {failed} of the checks failed")


main()

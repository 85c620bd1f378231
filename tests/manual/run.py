#!/usr/bin/env python3
"""Runs the examples of the manual. docs/internals/testing.md has the convention that they follow."""

import argparse
import itertools
import json
import re
import shlex
import shutil
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from page import Block, Command, Failure, blocks, commands
from terminal import DEADLINE, KAJAQ_BROKER, Terminal

ROOT = Path(__file__).resolve().parents[2]
SHELLS = ("sh", "console")
# These would change the machine, or reach beyond it.
NEVER_RUN = re.compile(r"^\s*(apt-get|cargo|docker|kubectl|sudo)\b", re.MULTILINE)
DEFAULT_KEYS = {
    "input": "input: {kafka: {addresses: [localhost:9092], topics: [in], consumer_group: manual}}",
    "output": "output: {kafka: {addresses: [localhost:9092], topic: out}}",
}


class Reader:
    """Follows one page from top to bottom, and stops at the first example that fails."""

    def __init__(self, page: Path, kajaq: Path, cluster: str | None) -> None:
        self.page, self.kajaq, self.cluster = page, kajaq, cluster
        self.counts = Counter[str]()
        self.not_run: list[Block] = []
        # Checked before the next command, so that the files they name may come after them.
        self.pipelines: list[tuple[int, str]] = []

    def follow(self) -> None:
        found = list(blocks(self.page.read_text("utf-8")))
        self.not_run = [block for block in found if "not run" in block.marks]
        for block in self.not_run:
            self.check_flags(block)
        examples = [block for block in found if "not run" not in block.marks]
        scripts = {block.line: commands(block) for block in examples if block.language in SHELLS}
        starts_broker = any(
            KAJAQ_BROKER.match(command.text) for command in itertools.chain(*scripts.values())
        )
        with Terminal(self.kajaq, None if starts_broker else self.cluster) as terminal:
            if scripts and not starts_broker:
                self.provide_broker(terminal)
            if any("examples/" in block.text for block in examples):
                copy_examples(terminal)
            for block in examples:
                if block.line in scripts:
                    self.check_pipelines(terminal)
                    self.run_commands(terminal, scripts[block.line])
                else:
                    self.read(terminal, block, [other for other in examples if other is not block])
            self.check_pipelines(terminal)

    def provide_broker(self, terminal: Terminal) -> None:
        if not self.cluster:
            terminal.run(Command(1, "kajaq broker &", None))
            terminal.run(Command(1, "disown", None))
        terminal.run(Command(1, "export KAJAQ_BROKERS=localhost:9092", None))

    def run_commands(self, terminal: Terminal, script: list[Command]) -> None:
        for command, following in itertools.zip_longest(script, script[1:]):
            if found := NEVER_RUN.search(command.text):
                raise Failure(command.line, f"{found[1]} needs `<!-- not run: REASON -->`")
            shows_status = following and following.shown and following.text.startswith("echo $?")
            terminal.run(command, may_fail=bool(shows_status))
            self.counts["commands"] += 1

    def read(self, terminal: Terminal, block: Block, others: list[Block]) -> None:
        text = terminal.localize(block.text)
        if name := block.marks.get("file") or block.marks.get("append"):
            path = terminal.directory / name
            if not path.resolve().is_relative_to(terminal.directory.resolve()):
                raise Failure(block.line, f"{name} is outside the page's directory")
            if "append" in block.marks:
                if not path.exists():
                    raise Failure(block.line, f"there is no {name} to append to")
                text = path.read_text("utf-8") + text
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, "utf-8")

        if block.language == "yaml":
            self.pipelines.append((block.line, text))
        elif name:
            if not any(Path(name).name in other.text for other in others):
                raise Failure(block.line, f"no example on this page uses {name}")
            self.counts["files"] += 1
        elif block.language == "rust":
            self.check_is_doctest(block)
        elif block.language != "text" or any(line.startswith("$ ") for line in block.lines):
            raise Failure(
                block.line,
                "nothing checks this block: make it `console`, or put `<!-- file: NAME -->` "
                "or `<!-- not run: REASON -->` before it",
            )

    def check_pipelines(self, terminal: Terminal) -> None:
        for line, text in self.pipelines:
            keys = re.findall(r"^(\w+):", text, re.MULTILINE)
            missing = "".join(f"{yaml}\n" for key, yaml in DEFAULT_KEYS.items() if key not in keys)
            path = terminal.private / f"line-{line}.yaml"
            path.write_text(text + terminal.localize(missing), "utf-8")
            for check in ["lint --deny-warnings"] + ["test"] * ("tests" in keys):
                terminal.run(Command(line, f"kajaq {check} {shlex.quote(str(path))}", None))
            self.counts["pipelines"] += 1
        self.pipelines.clear()

    def check_is_doctest(self, block: Block) -> None:
        if "ignore" in block.info:
            raise Failure(block.line, "rustdoc does not compile an `ignore` block: use `no_run`")
        guide = (ROOT / "src/guide.rs").read_text("utf-8")
        names = re.findall(r'"(?:\.\./)?([\w/-]+\.md)"', guide)
        if not any(self.page in (ROOT / name, ROOT / "docs" / name) for name in names):
            raise Failure(block.line, "add this page to src/guide.rs, to make its Rust a doctest")
        self.counts["doctests"] += 1

    def check_flags(self, block: Block) -> None:
        """A `kajaq` command that cannot run here must still have flags that exist."""
        for command in commands(block) if block.language in SHELLS else []:
            if not command.text.startswith("kajaq "):
                continue
            words = shlex.shlex(
                command.text.replace("\\\n", ""), posix=True, punctuation_chars=True
            )
            words.whitespace_split = True
            own = itertools.takewhile(lambda word: not re.fullmatch(r"--|[|&;<>()]+", word), words)
            parsed = subprocess.run(
                [str(self.kajaq), *list(own)[1:], "--help"],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                env={},
                timeout=DEADLINE,
                check=False,
            )
            if parsed.returncode != 0:
                raise Failure(command.line, f"kajaq refuses these arguments\n{parsed.stderr}")


def copy_examples(terminal: Terminal) -> None:
    copy = terminal.directory / "examples"
    shutil.copytree(ROOT / "examples", copy)
    for path in copy.rglob("*.yaml"):
        path.write_text(terminal.localize(path.read_text("utf-8")), "utf-8")


def listed(kajaq: Path, cluster: str, kind: str) -> list[str]:
    """The names of the cluster's `topics` or `groups`."""
    listing = subprocess.check_output([kajaq, kind, "list", "--json", "-b", cluster])
    return [item["name"] for item in json.loads(listing)]


def empty(kajaq: Path, cluster: str) -> None:
    for kind in ("groups", "topics"):
        if names := listed(kajaq, cluster, kind):
            command = [str(kajaq), kind, "delete", "-b", cluster, *names]
            deleted = subprocess.run(command, capture_output=True, text=True, check=False)
            if deleted.returncode != 0:
                sys.exit(f"cannot empty the cluster for the next page\n{deleted.stderr}")


def check(page: Path, kajaq: Path, cluster: str | None) -> tuple[bool, str]:
    """Gives whether the page passed, and its report."""
    name = page.relative_to(ROOT) if page.is_relative_to(ROOT) else page
    reader, start = Reader(page, kajaq, cluster), time.monotonic()
    try:
        reader.follow()
    except Failure as failure:
        message = str(failure).rstrip().replace("\n", "\n        ")
        return False, f"FAILED  {name}:{failure.line}: {message}"
    finally:
        if cluster:
            empty(kajaq, cluster)
    counts = "".join(f", {kind}: {count}" for kind, count in sorted(reader.counts.items()))
    report = f"ok      {name} ({time.monotonic() - start:.1f} s{counts})"
    for block in reader.not_run:
        report += f"\n        not run, line {block.line}: {block.marks['not run']}"
    return True, report


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kajaq", type=Path, help="the binary")
    parser.add_argument(
        "pages", type=Path, nargs="*", help="by default, README.md and all of docs/"
    )
    parser.add_argument(
        "--broker",
        metavar="HOST:PORT",
        help="an empty cluster that nothing else uses, in place of the embedded broker; "
        "ALL its topics and groups are deleted after each page",
    )
    arguments = parser.parse_intermixed_args()
    kajaq, cluster = arguments.kajaq.resolve(), arguments.broker
    pages = [page.resolve() for page in arguments.pages]
    pages = pages or [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
    if cluster and (listed(kajaq, cluster, "topics") or listed(kajaq, cluster, "groups")):
        parser.error(f"{cluster} has topics or groups, and the pages need an empty cluster")

    failed = 0
    with ThreadPoolExecutor(1 if cluster else 4) as pool:
        for passed, report in pool.map(lambda page: check(page, kajaq, cluster), pages):
            print(report, flush=True)
            failed += not passed
    print(f"{len(pages) - failed} of {len(pages)} pages passed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())

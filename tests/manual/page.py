"""Reads the examples of a Markdown page, and compares what a command printed with what it shows."""

import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass, field

FENCE = re.compile(r"(?P<indent> *)(?P<fence>`{3,}|~{3,})(?P<info>[^`]*)")
MARK = re.compile(r"<!-- (?P<kind>file|append|not run):(?P<argument>.*)-->")
INFO_LOG = re.compile(r"^\d{4}-\S+Z +INFO .*\n", re.MULTILINE)


class Failure(Exception):
    """An example that is wrong, or that breaks the convention."""

    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line = line


@dataclass
class Block:
    """A fenced block, or a setup comment, which counts as an `sh` block."""

    line: int
    info: str
    lines: list[str]
    marks: dict[str, str] = field(default_factory=dict)

    @property
    def language(self) -> str:
        return self.info.split(",")[0]

    @property
    def text(self) -> str:
        return "".join(f"{line}\n" for line in self.lines)


@dataclass
class Command:
    line: int
    text: str
    # None if the output is not compared.
    shown: list[str] | None

    @property
    def in_background(self) -> bool:
        return re.search(r"\s&(\s+#.*)?$", self.text) is not None


def blocks(text: str) -> Iterator[Block]:
    lines = enumerate(text.splitlines(), start=1)
    marks: dict[str, str] = {}
    number = 0

    def until(end: str, indent: str, start: int) -> list[str]:
        body: list[str] = []
        for _, line in lines:
            if line.strip() == end:
                return body
            body.append(line.removeprefix(indent))
        raise Failure(start, f"this block has no closing {end}")

    for number, line in lines:
        if mark := MARK.fullmatch(line.strip()):
            if not mark["argument"].strip():
                raise Failure(number, f"`{mark['kind']}:` needs a name or a reason after it")
            marks[mark["kind"]] = mark["argument"].strip()
        elif fence := FENCE.fullmatch(line):
            body = until(fence["fence"], fence["indent"], number)
            yield Block(number, fence["info"].strip(), body, marks)
            marks = {}
        elif marks and line.strip():
            break
        elif line.strip() == "<!-- setup":
            yield Block(number, "sh", until("-->", line[: line.index("<")], number))
        elif re.match(r"[ >]*>[ >]*```", line):
            raise Failure(number, "a block inside a quotation cannot be run")
    if marks:
        raise Failure(number, "a mark must come directly before its block")


def commands(block: Block) -> list[Command]:
    """Splits an `sh` or `console` block. A command has as many lines as Bash needs to end it."""
    has_prompts = block.language == "console"
    found: list[Command] = []
    lines = enumerate(block.lines, start=block.line + 1)
    for number, line in lines:
        if has_prompts and not line.startswith("$ "):
            if not found or found[-1].shown is None:
                raise Failure(number, "a console block starts with `$ ` and a command")
            found[-1].shown.append(line)
        elif line.strip():
            text = line.removeprefix("$ ") if has_prompts else line
            while not is_complete(text):
                if (following := next(lines, None)) is None:
                    raise Failure(number, "Bash cannot parse this command")
                text += f"\n{following[1]}"
            found.append(Command(number, text, [] if has_prompts else None))
    return found


def is_complete(command: str) -> bool:
    parsed = subprocess.run(
        ["bash", "-n"], input=command.encode(), capture_output=True, check=False
    )
    # An unfinished here-document is only a warning.
    return parsed.returncode == 0 and not parsed.stderr and not command.endswith("\\")


def matches(shown: list[str], printed: str) -> bool:
    """`...` stands for any text in a line, or by itself for any lines. INFO logs may be left out."""
    pattern = "".join(
        r"(?:.*\n)*" if line == "..." else ".*".join(map(re.escape, line.split("..."))) + r"\n"
        for line in without_padding("\n".join(shown)).splitlines()
    )
    return any(
        re.fullmatch(pattern, without_padding(text))
        for text in (printed, INFO_LOG.sub("", printed))
    )


def without_padding(text: str) -> str:
    """The widths of a table's columns vary with what a wildcard hides, so spaces do not count."""
    return "".join(" ".join(line.split()) + "\n" for line in text.rstrip().splitlines())

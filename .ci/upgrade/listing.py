"""Today's docs/api.txt contains the release's, and the release's Cargo features remain."""

import re
from collections.abc import Iterator
from pathlib import Path

from .rig import CHECKOUT, Rig, expect, expect_none

# Signatures that now accept more. `widened.rs` has each as it was, and calls today's with it.
WIDENED = {
    "pub fn subscribe(&self, topics: impl IntoIterator<Item = impl Into<String>>)": (
        "pub fn subscribe<Kind>(&self, topics: impl IntoIterator<Item = impl IntoTopicName<Kind>>)"
    ),
}


def items(listing: Path) -> dict[str, list[str]]:
    found = re.findall(r"^(\S+)\n((?: .*\n)*)", listing.read_text(), re.MULTILINE)
    return {name: [line.strip() for line in lines.splitlines()] for name, lines in found}


def split(text: str) -> set[str]:
    """The parts between the commas that are outside all brackets."""
    parts, depth = [""], 0
    for letter in text.replace("->", "→"):
        depth += (letter in "<([{") - (letter in ">)]}")
        if letter == "," and depth == 0:
            parts.append("")
        else:
            parts[-1] += letter
    return {part.strip() for part in parts} - {""}


def promises(lines: list[str]) -> Iterator[str]:
    """What a caller may rely on. Whatever may grow is broken into its members."""
    for line in lines:
        head, brace, body = line.removesuffix("}").partition(" { ")
        if line.startswith("impl "):
            yield from (f"impl {it}" for it in split(line[5:]) if not it.startswith("!"))
        elif line.startswith("#[non_exhaustive]") and brace:
            yield head
            yield from split(body)
        elif line.startswith("pub trait "):
            # A trait may gain methods, but only those that have a body.
            yield f"{head} {body.partition('// Provided')[0]}".strip()
        else:
            yield line


def features(manifest: Path) -> set[str]:
    """Each feature's name, and `default: NAME` for those that are on by default."""
    block = manifest.read_text().partition("\n[features]\n")[2].partition("\n[")[0]
    default = re.findall(r'"([^"]*)"', block.partition("default = [")[2].partition("]")[0])
    return {*re.findall(r"^(\S+) = ", block, re.MULTILINE), *(f"default: {it}" for it in default)}


def check(rig: Rig) -> None:
    old, new = items(rig.source / "docs/api.txt"), items(CHECKOUT / "docs/api.txt")
    expect(old and features(rig.source / "Cargo.toml"), "cannot read the release's API")
    problems = []
    for name, lines in old.items():
        kept = set(promises(new.get(name, [])))
        for promise in promises(lines):
            forms = {promise, *(promise.replace(was, now) for was, now in WIDENED.items())}
            if not forms & kept:
                problems.append(f"{name} has lost: {promise}")
    for manifest in ("Cargo.toml", "protocol/Cargo.toml"):
        lost = features(rig.source / manifest) - features(CHECKOUT / manifest)
        problems += [f"{manifest} has lost the feature {feature}" for feature in sorted(lost)]
    expect_none(problems)

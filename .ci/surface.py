#!/usr/bin/env python3
"""Compares the public API, as rustdoc shows it, with docs/api.txt. `--write` renews that file."""

import difflib
import html
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).parent.parent
LISTING = ROOT / "docs/api.txt"


def plain(markup: str) -> str:
    markup = re.sub(r'<summary.*?</summary>|<a href="#" class="tooltip".*?</a>', "", markup)
    text = " ".join(
        html.unescape(re.sub(r"<[^>]*>", "", re.sub("</?div", " <div", markup))).split()
    )
    return text.replace("( ", "(").replace(", )", ")")


def describe(page: str) -> Iterator[str]:
    """An item's declaration, its methods and its traits."""
    own, _, automatic = page.partition('id="synthetic-implementations"')
    inherent, _, traits = own.partition('id="trait-implementations"')
    yield from map(plain, re.findall(r'<pre class="rust item-decl">(.*?)</pre>', own, re.DOTALL))
    yield from map(plain, re.findall(r'<h4 class="code-header">(.*?)</h4>', inherent, re.DOTALL))
    implemented = traits + automatic.partition('id="blanket-implementations"')[0]
    headers = map(plain, re.findall(r'<h3 class="code-header">(.*?)</h3>', implemented, re.DOTALL))
    names = {re.sub(r"^impl(<.*?>)? (.*?) for .*", r"\2", header) for header in headers}
    # These come and go with the compiler.
    kept = sorted(name for name in names if not re.search("Freeze|Unwind|Unsafe|Structural", name))
    if kept:
        yield "impl " + ", ".join(kept)


def main() -> None:
    command = ["cargo", "doc", "--locked", "--no-deps", "--lib", "--package", "kajaq"]
    subprocess.run(command, cwd=ROOT, env=os.environ | {"RUSTDOCFLAGS": "-Dwarnings"}, check=True)
    pages = ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "doc/kajaq"
    lines = []
    items = re.findall(r'<li><a href="([^"#]*)">([^<]*)</a>', (pages / "all.html").read_text())
    for link, name in sorted(items, key=lambda item: item[1]):
        lines += [name, *(f"    {line}" for line in describe((pages / link).read_text()))]
    if sys.argv[1:] == ["--write"]:
        LISTING.write_text("\n".join(lines) + "\n")
    if changes := list(difflib.unified_diff(LISTING.read_text().splitlines(), lines, lineterm="")):
        print("\n".join(changes))
        sys.exit("error: the API has changed. If it has only grown, run .ci/surface.py --write")


main()

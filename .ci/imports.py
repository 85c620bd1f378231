#!/usr/bin/env python3
"""Checks that imports in src/ run one way, as docs/architecture.md says, and that code outside
the client uses only its public API and `client::internal`."""

import graphlib
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

Name = tuple[str, ...]

ALLOWED = {
    "client": {"net"},
    "pipeline": {
        "state",
        "table",
        "avro",
        "protobuf",
        "json_schema",
        "schema",
        "jq",
        "client",
        "net",
    },
    "files": {"client"},
    "table": {"jq"},
    "avro": {"schema", "jq", "client"},
    "protobuf": {"schema", "jq"},
    "json_schema": {"schema", "net"},
    "schema": {"jq", "client", "net"},
}
# Below this depth, files are parts of one component.
DEPTH = 2


def expand(tree: str) -> Iterator[str]:
    """Gives each path of a tree such as `a::{b, c::{d, e}}`."""
    prefix, brace, inner = tree.strip().partition("{")
    if not brace:
        yield prefix.split(" as ")[0]
        return
    depth = start = 0
    for at, letter in enumerate(inner):
        depth += (letter == "{") - (letter == "}")
        if depth < 0 or (letter == "," and depth == 0):
            yield from (prefix + rest for rest in expand(inner[start:at]) if rest)
            start = at + 1


def imports(module: Name, text: str) -> Iterator[Name]:
    for tree in re.findall(r"^(?:pub\S* )?use ([^;]*);", text, re.MULTILINE):
        for path in expand(tree):
            words = path.split("::")
            base = () if words[0] == "crate" else module[: len(module) - words.count("super")]
            yield (*base, *(word for word in words if word not in ("crate", "self", "super")))


def origin(path: Name, modules: dict[Name, list[Name]]) -> Name:
    """The module that defines an item, which may be re-exported."""
    length = max(n for n in range(len(path) + 1) if n == 0 or path[:n] in modules)
    for used in modules.get(path[:length], []):
        if used != path and used[-1:] == path[length : length + 1]:
            return origin(used, modules)
    return path[:length]


def client_items(text: str) -> Iterator[str]:
    """The first name after `crate::client::` in each path, in any `use` or written in full."""
    text = re.sub(r"//.*", "", text)
    trees = re.findall(r"\buse (crate::[^;]*);", text)
    used = [path.split("::") for tree in trees for path in expand(tree)]
    yield from (path[2] for path in used if path[1] == "client" and len(path) > 2)
    has_module = ["crate", "client"] in used or ["crate", "client", "self"] in used
    prefix = r"(?:\bcrate::|(?<![\w:]))" if has_module else r"\bcrate::"
    yield from re.findall(prefix + r"client::(\w+)", text)


def check_client_api(source: Path) -> None:
    client = source / "client"
    trees = re.findall(r"^pub use ([^;]*);", (client / "mod.rs").read_text(), re.MULTILINE)
    allowed = {path.split("::")[-1] for tree in trees for path in expand(tree)}
    allowed |= {"internal", "self"}
    for file in sorted(source.rglob("*.rs")):
        if client in file.parents:
            continue
        for item in client_items(file.read_text()):
            if item not in allowed:
                name = file.relative_to(source.parent)
                sys.exit(f"error: {name} uses client::{item}; export it from client::internal")


def main() -> None:
    source = Path(__file__).parent.parent / "src"
    check_client_api(source)
    modules: dict[Name, list[Name]] = {}
    for file in source.glob("*/**/*.rs"):
        parts = file.relative_to(source).with_suffix("").parts
        name = tuple(part for part in parts if part != "mod")
        if "tests" not in name:
            modules[name] = list(imports(name, file.read_text()))
    graph: dict[Name, set[Name]] = defaultdict(set)
    for module, paths in modules.items():
        for target in filter(None, (origin(path, modules) for path in paths)):
            if target[0] != module[0] and target[0] not in ALLOWED.get(module[0], ()):
                sys.exit(f"error: {'::'.join(module)} may not import {target[0]}")
            if min(len(module), len(target)) >= DEPTH and module[:DEPTH] != target[:DEPTH]:
                graph[module[:DEPTH]].add(target[:DEPTH])
    try:
        order = list(graphlib.TopologicalSorter(graph).static_order())
    except graphlib.CycleError as error:
        sys.exit(f"error: a cycle of imports: {' <- '.join(map('::'.join, error.args[1]))}")
    print(f"The imports between {len(order)} modules run one way.")


main()

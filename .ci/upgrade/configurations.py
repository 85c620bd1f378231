"""The release's examples, and files with every key that it knows, still pass `kajaq lint`."""

import re
from pathlib import Path

from .rig import Program, Rig, expect, expect_equal

EVERY_KEY = Path(__file__).parent / "configurations"


def create_certificate(rig: Rig) -> tuple[Path, Path]:
    """A self-signed certificate and its key."""
    certificate, key = rig.directory / "cert.pem", rig.directory / "key.pem"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    Program("openssl", "openssl", rig).run(*request.split(), "-out", certificate, "-keyout", key)
    return certificate, key


def check(rig: Rig) -> None:
    certificate, key = create_certificate(rig)
    variables = {"CERTIFICATE": certificate.read_text(), "KEY": key.read_text()}
    rig.file("schema.avsc", '"string"')
    rig.file("in.jsonl", "1\n")
    files = sorted(EVERY_KEY.glob("*.yaml"))
    examples = sorted((rig.source / "examples").rglob("*.yaml"))
    expect(files and examples, "found no configurations")
    for example in examples:
        # Default builds have no MongoDB output. The tests of that feature use all of its keys.
        start, mongodb, _ = example.read_text().partition("  mongodb:")
        files.append(rig.file(example.name, f"{start}  stdout: {{}}") if mongodb else example)
    for program in (rig.old, rig.new):
        program.run("lint", *files, stdin=b"", **variables)

    record = b'{"id":7,"kind":"refund","total":12.50}\n{"total":1}\n'
    for path in (rig.source / "examples/stdin.yaml", EVERY_KEY / "processors.yaml"):
        results = (program.run("run", path, stdin=record) for program in (rig.old, rig.new))
        old, new = (re.sub(rb'"timestamp":\d{13}', b"NOW", result) for result in results)
        expect(old, f"the release gives no result for {path.name}")
        expect_equal(f"the results of {path.name}", new, old)

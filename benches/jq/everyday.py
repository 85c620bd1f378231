#!/usr/bin/env python3
"""`kajaq jq` beside jq 1.8 on a JSON Lines file, with everyday filters.

    benches/jq/everyday.py [NAME...]

Each side is a whole process, and counts with its least CPU time in runs that alternate. Their
outputs must be the same. KAJAQ_BIN names the binary, which is otherwise target/release/kajaq.
jq is found as the tests find it: in KAJAQ_TEST_JQ, on the PATH, or in their cache.
"""

import filecmp
import json
import os
import random
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

RECORDS = 20_000
ROUNDS = 2

# Model-written, before any was measured. None may be dropped or changed for being slow.
FILTERS = {
    "field": ".customer.email",
    "has": 'select(has("coupon") and (.customer | has("phone"))) | .id',
    "parse date": '{id, hour: (.created | fromdate | strftime("%Y-%m-%d %H:00"))}',
    "date difference": '{id, days: (((.due | strptime("%d/%m/%Y") | mktime) - (.created | fromdateiso8601)) / 86400 | floor)}',
    "sort_by": ".items | sort_by(-.price) | map(.sku)",
    "group_by": ".items | group_by(.category) | map({category: .[0].category, count: length})",
    "update path": ".customer.address.city |= ascii_upcase | .items[].qty |= . + 1",
    "any and all": "{id, bulk: any(.items[]; .qty >= 4), cheap: (.items | all(.price < 50))}",
    "interpolation": r'"\(.id): \(.customer.name) <\(.customer.email)> ordered \(.items | length) items"',
    "from_entries": ".items | map({key: .sku, value: .qty}) | from_entries",
    "with_entries": '.labels | with_entries(select(.value != "") | .key |= "label_" + .)',
    "to_entries": r'.labels | to_entries | map("\(.key)=\(.value)") | join("&")',
    "test": 'select(.request | test("^(post|put) /api/"; "i")) | .id',
    "capture": r'.request | capture("^(?<method>[A-Z]+) (?<path>[^ ?]+)\\S* (?<status>\\d+)$")',
    "gsub": '.note | ascii_downcase | gsub("[^a-z0-9]+"; "-")',
    "split and join": '.customer.name | split(" ") | reverse | join(", ")',
    "unique": "[.items[].category] + .tags | unique",
    "tojson": "{key: (.id | tostring), value: (.customer | tojson)}",
    "min, max, add": "[.items[].price] | {min: min, max: max, mean: (add / length)}",
}

NAMES = ["Ada", "Zoë", "Grace", "Linus", "Ken", "Hopper", "Müller", "Okafor", "Tanaka", "Silva"]
CITIES = ["Berlin", "Lagos", "São Paulo", "Osaka", "Portland", "Lyon"]
CATEGORIES = ["books", "garden", "toys", "kitchen", "audio"]
WORDS = ["Leave", "it", "at", "the", "door,", "please!", "Gift", "wrap", "No.", "42", "(fragile)"]


def order(dice: random.Random) -> dict[str, object]:
    """An order of about 620 bytes."""
    number, created = dice.randrange(10**7), dice.randrange(1_700_000_000, 1_800_000_000)
    customer: dict[str, object] = {
        "name": " ".join(dice.sample(NAMES, 2)),
        "email": f"user{dice.randrange(10**5)}@example.org",
        "address": {"city": dice.choice(CITIES), "zip": f"{dice.randrange(10**5):05}"},
    }
    if dice.random() < 0.7:
        customer["phone"] = f"+1555{dice.randrange(10**7):07}"
    items = [
        {
            "sku": f"A{dice.randrange(1000, 10_000)}",
            "category": dice.choice(CATEGORIES),
            "qty": dice.randrange(1, 5),
            "price": dice.randrange(100, 10_000) / 100,
        }
        for _ in range(dice.randrange(1, 8))
    ]
    method, status = dice.choice(["GET", "POST", "PUT"]), dice.choice([200, 201, 404, 500])
    record: dict[str, object] = {
        "id": number,
        "created": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(created)),
        "due": time.strftime("%d/%m/%Y", time.gmtime(created + dice.randrange(10**5, 10**7))),
        "customer": customer,
        "items": items,
        "tags": dice.sample([*CATEGORIES, "sale", "new"], dice.randrange(4)),
        "labels": {
            "env": dice.choice(["prod", "staging"]),
            "region": dice.choice(["eu-west-1", "us-east-2"]),
            "team": dice.choice(["checkout", "search", ""]),
            "version": f"1.{dice.randrange(30)}",
        },
        "request": f"{method} /api/orders/{number}{dice.choice(['', '?expand=items'])} {status}",
        "note": " ".join(dice.choices(WORDS, k=dice.randrange(2, 10))),
    }
    if dice.random() < 0.3:
        record["coupon"] = f"SAVE{dice.randrange(5, 50)}"
    return record


def find_jq() -> str:
    caches = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
    cache = Path(os.environ.get("KAJAQ_TEST_CACHE", caches / "kajaq-test"))
    named = os.environ.get("KAJAQ_TEST_JQ")
    for candidate in [named] if named else ["jq", str(cache / "jq-1.8/environment/bin/jq")]:
        path = shutil.which(candidate)
        if path and subprocess.check_output([path, "--version"]).startswith(b"jq-1.8"):
            return path
    sys.exit("cannot find jq 1.8: name it in KAJAQ_TEST_JQ")


def find_kajaq() -> str:
    target = Path(os.environ.get("CARGO_TARGET_DIR", Path(__file__).parents[2] / "target"))
    path = os.environ.get("KAJAQ_BIN", str(target / "release/kajaq"))
    return shutil.which(path) or sys.exit(f"cannot run {path}: build it, or set KAJAQ_BIN")


def cpu_seconds(command: list[str], output: Path) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    with output.open("wb") as file:
        subprocess.run(command, stdout=file, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def measure(name: str, programs: list[list[str]], orders: Path) -> list[float]:
    """Each program's microseconds per record."""
    outputs = [orders.with_name("theirs"), orders.with_name("ours")]
    least = [float("inf")] * len(programs)
    for _ in range(ROUNDS):
        for side, program in enumerate(programs):
            seconds = cpu_seconds([*program, "-c", FILTERS[name], str(orders)], outputs[side])
            least[side] = min(least[side], seconds)
        filecmp.clear_cache()
        if not outputs[0].stat().st_size or not filecmp.cmp(outputs[0], outputs[1], shallow=False):
            sys.exit(f"{name} does not give what jq gives")
    return [seconds * 1e6 / RECORDS for seconds in least]


def main() -> None:
    names = sys.argv[1:] or list(FILTERS)
    if unknown := [name for name in names if name not in FILTERS]:
        sys.exit(f"no filter is named {unknown[0]}; there are: {', '.join(FILTERS)}")
    programs, dice, ratios = [[find_jq()], [find_kajaq(), "jq"]], random.Random(1), []
    with tempfile.TemporaryDirectory() as directory:
        orders = Path(directory) / "orders.jsonl"
        with orders.open("w", encoding="utf-8") as file:
            for _ in range(RECORDS):
                print(json.dumps(order(dice), ensure_ascii=False, separators=(",", ":")), file=file)
        print(f"{RECORDS} records of {orders.stat().st_size // RECORDS} bytes\n")
        print("| Filter | jq, µs per record | kajaq | Times as fast |\n|---|--:|--:|--:|")
        for name in names:
            theirs, ours = measure(name, programs, orders)
            ratios.append(theirs / ours)
            print(f"| {name} | {theirs:.1f} | {ours:.2f} | {ratios[-1]:.1f} |", flush=True)
    print(f"\nGeometric mean {statistics.geometric_mean(ratios):.1f}, least {min(ratios):.1f}")


if __name__ == "__main__":
    main()

"""What a filter, computed fields and a lookup add to parsing `plain`, on one core."""

import random
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from .measure import ONE_CORE, PEERS, TOOL, Figure, Sample, Section, Target, in_turn, output, sample, table

RECORDS = 1_000_000
TABLE_ROWS = 1_000_000
ROUNDS = 7

FILTER = """
[[steps]]
type = "filter"
where = "speed > 10 AND status <> 'out_of_service'"
"""
COMPUTE = """
[[steps]]
type = "compute"
fields = [
  { name = "knots", expression = "speed / 1.852" },
  { name = "feet", expression = "round(alt * 3.28084)" },
  { name = "third", expression = "%s" },
]
"""
LOOKUP = """
[[steps]]
type = "lookup"
file = "%s.csv"
key = "%s"
"""

# bench/peers/tables.py has the same work for Polars, under the same names.
WORKLOADS = {
    "none": ("No steps", ""),
    "compute": ("A filter and three computed fields", FILTER + COMPUTE % "hour(time)"),
    "text": ("The same, with joined text in place of the hour", FILTER + COMPUTE % "track_id || '/' || status"),
    "track_id": ("A lookup by text, which finds 20,000 of the rows", LOOKUP % ("track_id", "track_id")),
    "seq": ("A lookup by number, which finds each row once", LOOKUP % ("seq", "seq")),
}


def write_tables(folder: Path) -> None:
    """The rows are shuffled, so that records in order do not read the table in order."""
    numbers = list(range(TABLE_ROWS))
    random.Random(1).shuffle(numbers)
    for key, prefix in (("track_id", "VEH-"), ("seq", "")):
        rows = (f"{prefix}{number},Vehicle {number},{number % 400 / 10}\n" for number in numbers)
        (folder / f"{key}.csv").write_text(f"{key},name,length\n" + "".join(rows))


def contenders(workload: str, folder: Path) -> dict[str, Callable[[], Sample]]:
    feed = folder / f"{workload}.toml"
    feed.write_text(output([TOOL, "feed", "plain"]) + WORKLOADS[workload][1])
    ours = [*ONE_CORE, TOOL, "steps", feed, folder / "data"]
    polars = [*ONE_CORE, sys.executable, PEERS / "tables.py", "polars", feed, folder / "data", workload]
    return {"geosluice": partial(sample, ours), "Polars": partial(sample, polars)}


def measure(folder: Path) -> Section:
    (folder / "data").write_text(output([TOOL, "generate", "plain", RECORDS]))
    write_tables(folder)
    # Each round has every workload, so that a slow minute of the machine hits them alike.
    runs: dict[tuple[str, str], list[Sample]] = {}
    for _ in range(ROUNDS):
        for workload in WORKLOADS:
            for name, samples in in_turn(contenders(workload, folder), 1).items():
                runs.setdefault((workload, name), []).extend(samples)
    nanos = {key: Figure.of(samples, lambda run: run["seconds"] / RECORDS * 1e9) for key, samples in runs.items()}

    def over_none(workload: str) -> float:
        return Figure.of(runs[workload, "geosluice"], lambda run: run["seconds"] / run["without_steps"]).median

    over_polars = nanos["compute", "Polars"].median / nanos["compute", "geosluice"].median
    targets = [
        Target("Time with a filter and three computed fields, over that of parsing `plain`", over_none("compute"), 1.3, True),
        Target("Rate with them, over Polars' with the same", over_polars, 3),
        Target("Time with a lookup by text in a million rows, over that of parsing `plain`", over_none("track_id"), 1.6, True),
        Target("The same by number, all over the table", over_none("seq"), 1.6, True),
    ]
    rows = [[title, nanos[workload, "geosluice"], nanos[workload, "Polars"]] for workload, (title, _) in WORKLOADS.items()]
    return Section(
        "## Parsing `plain` with steps on one core, ns a record\n\n" + table(["Steps", "geosluice", "Polars"], rows), targets, {}
    )

"""Kafka to PostGIS, beside psql's copy of the same rows into the same table, with its spatial index.

Then the table gets a constraint that one row in 10,000 breaks. One such row would fail the whole copy, so psql gets
only the others.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from .broker import backlog, drain_command
from .measure import ROOT, Figure, Sample, Section, Target, costed, in_turn, output, table

RECORDS = 2_000_000
IS_GOOD = "seq % 10000 <> 5000"
# Each table's name in the results, with the constraint that replaces the one before.
CONSTRAINTS = {
    "No constraint": None,
    "A check": f"CHECK ({IS_GOOD})",
    "A foreign key": "FOREIGN KEY (seq) REFERENCES known",
}
EXIT_WITH_REJECTS = 3


def measure(folder: Path) -> Section:
    url = output([ROOT / "scripts/postgres", "start"]).strip()
    psql = ["psql", "--quiet", "--no-psqlrc", "--tuples-only", url, "--command"]

    def feed(exit_code: int) -> Sample:
        command = drain_command(folder, backlog(RECORDS, 1), "sink.type=postgis", f"sink.url={url}", "sink.table=bench")
        return costed(command, exit_code=exit_code)

    def from_empty(load: Callable[[], Sample]) -> Sample:
        output([*psql, "TRUNCATE bench, geosluice_positions", "--command", "CHECKPOINT"])
        return load() | {"checksum": output([*psql, "SELECT count(*), sum(seq), sum(ST_X(geometry)::numeric) FROM bench"])}

    feed(0)
    # In the order in which they were sent.
    output([*psql, f"\\copy (SELECT * FROM bench ORDER BY seq) to '{folder}/all'"])
    output([*psql, f"\\copy (SELECT * FROM bench WHERE {IS_GOOD} ORDER BY seq) to '{folder}/good'"])
    output(
        [*psql, f"CREATE TABLE known AS SELECT DISTINCT seq FROM bench WHERE {IS_GOOD}; ALTER TABLE known ADD PRIMARY KEY (seq)"]
    )

    rows = []
    targets = []
    for name, constraint in CONSTRAINTS.items():
        if constraint:
            output(
                [*psql, f"TRUNCATE bench; ALTER TABLE bench DROP CONSTRAINT IF EXISTS broken, ADD CONSTRAINT broken {constraint}"]
            )
        load = partial(feed, EXIT_WITH_REJECTS if constraint else 0)
        copy = partial(costed, [*psql, f"\\copy bench from '{folder}/{'good' if constraint else 'all'}'"])
        runs = in_turn({"geosluice": partial(from_empty, load), "psql": partial(from_empty, copy)}, 3)
        ours, theirs = (Figure.of(samples, lambda run: RECORDS / run["seconds"]) for samples in runs.values())
        rows.append([name, ours, theirs])
        condition = f", where one row in 10,000 breaks {name.lower()}" if constraint else ""
        targets.append(Target(f"Rate to PostGIS, over psql's{condition}", ours.median / theirs.median, 1))
    text = f"## {RECORDS:,} rows to PostGIS, rows/s\n\n" + table(["", "geosluice, from Kafka", "psql, from a file"], rows)
    return Section(text, targets, {})

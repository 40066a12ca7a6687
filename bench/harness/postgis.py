"""Kafka to PostGIS, beside psql's copy of the same rows into the same table, with its spatial index."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from .broker import backlog, drain
from .measure import ROOT, Figure, Sample, Section, Target, costed, in_turn, output, table

RECORDS = 500_000


def measure(folder: Path) -> Section:
    url = output([ROOT / "scripts/postgres", "start"]).strip()
    psql = ["psql", "--quiet", "--no-psqlrc", "--tuples-only", url, "--command"]
    feed = partial(drain, folder, backlog(RECORDS, 1), "sink.type=postgis", f"sink.url={url}", "sink.table=bench")
    feed()
    # In the order in which they were sent.
    output([*psql, f"\\copy (SELECT * FROM bench ORDER BY seq) to '{folder}/rows'"])

    def from_empty(load: Callable[[], Sample]) -> Sample:
        output([*psql, "TRUNCATE bench, geosluice_positions", "--command", "CHECKPOINT"])
        return load() | {"checksum": output([*psql, "SELECT count(*), sum(seq), sum(ST_X(geometry)::numeric) FROM bench"])}

    copy = partial(costed, [*psql, f"\\copy bench from '{folder}/rows'"])
    runs = in_turn({"geosluice, from Kafka": partial(from_empty, feed), "psql, from a file": partial(from_empty, copy)}, 3)
    ours, theirs = rates = [Figure.of(samples, lambda run: RECORDS / run["seconds"]) for samples in runs.values()]
    text = f"## {RECORDS:,} rows to PostGIS\n\n" + table(["", "Rows/s"], list(zip(runs, rates, strict=True)))
    return Section(text, [Target("Rate to PostGIS, over psql's", ours.median / theirs.median, 1)], {})

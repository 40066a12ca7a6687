"""Text and Avro in memory to typed columns with the point, on one core."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from .measure import PEERS, TOOL, Figure, Sample, Section, Target, in_turn, output, sample, table

RECORDS = {"plain": 1_000_000, "european": 1_000_000, "quoted": 1_000_000, "wide": 250_000, "json": 500_000}
AVRO_RECORDS = 1_000_000
NAMES = ("geosluice", "arrow", "Polars", "DuckDB")


def contenders(dialect: str, feed: Path, file: Path) -> dict[str, Callable[[], Sample]]:
    commands = {name: [str(TOOL), "parse", name, dialect] for name in NAMES[: 1 if dialect == "european" else 2]}
    if dialect != "json":
        commands |= {name: [sys.executable, str(PEERS / "tables.py"), name.lower(), str(feed)] for name in NAMES[2:]}
    return {name: partial(sample, ["taskset", "-c", "0", *command, file]) for name, command in commands.items()}


def rates_of(dialect: str, folder: Path) -> dict[str, Figure]:
    feed, file = folder / "feed.toml", folder / "data"
    feed.write_text(output([TOOL, "feed", dialect]))
    size = file.write_bytes(output([TOOL, "generate", dialect, RECORDS[dialect]]).encode())
    runs = in_turn(contenders(dialect, feed, file), 5)
    return {name: Figure.of(samples, lambda run: size / run["seconds"] / 1e6) for name, samples in runs.items()}


def avro_rates() -> dict[str, Figure]:
    commands = {name: ["taskset", "-c", "0", str(TOOL), "avro", name, str(AVRO_RECORDS)] for name in NAMES[:2]}
    runs = in_turn({name: partial(sample, command) for name, command in commands.items()}, 5)
    return {name: Figure.of(samples, lambda run: run["bytes"] / run["seconds"] / 1e6) for name, samples in runs.items()}


def measure(folder: Path) -> Section:
    rates = {dialect: rates_of(dialect, folder) for dialect in RECORDS} | {"avro": avro_rates()}
    ours = {dialect: figures["geosluice"].median for dialect, figures in rates.items()}
    fastest = max(rates["plain"][name].median for name in NAMES[1:])
    targets = [
        Target("Parse `plain`, over the fastest peer", ours["plain"] / fastest, 4),
        *(Target(f"Parse `{name}`, over that peer on `plain`", ours[name] / fastest, 3) for name in ("european", "quoted")),
        Target("Parse `plain`, over arrow-csv", ours["plain"] / rates["plain"]["arrow"].median, 2.5),
        Target("Parse `european`, over `plain`", ours["european"] / ours["plain"], 0.7),
        Target("Parse `json`, over arrow-json", ours["json"] / rates["json"]["arrow"].median, 1.5),
        Target("Parse `avro`, over arrow-avro", ours["avro"] / rates["avro"]["arrow"].median, 1),
    ]
    rows = [[f"`{dialect}`", *(figures.get(name, "") for name in NAMES)] for dialect, figures in rates.items()]
    text = "## Parsing on one core, MB/s\n\n" + table(["Dialect", "geosluice", "arrow-csv, -json, -avro", *NAMES[2:]], rows)
    return Section(text, targets, {"Parsing CSV on one core, MB/s": {name: rate.median for name, rate in rates["plain"].items()}})

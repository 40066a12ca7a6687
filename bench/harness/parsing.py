"""Text, Avro and Protobuf in memory to typed columns with the point, on one core."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from .measure import ONE_CORE, PEERS, TOOL, Figure, Sample, Section, Target, in_turn, kernel, output, sample, table

RECORDS = {"plain": 1_000_000, "european": 1_000_000, "quoted": 1_000_000, "wide": 250_000, "json": 500_000}
MESSAGES = 1_000_000
NAMES = ("geosluice", "arrow", "Polars", "DuckDB")
# Where the CPU has more, this shows what one with only AVX2 would get.
WITH_AVX2 = "geosluice, AVX2 kernel"


def contenders(dialect: str, feed: Path, file: Path) -> dict[str, Callable[[], Sample]]:
    commands = {name: [str(TOOL), "parse", name, dialect] for name in NAMES[: 1 if dialect == "european" else 2]}
    if kernel() == "avx512":
        commands[WITH_AVX2] = [*commands["geosluice"], "--kernel=avx2"]
    if dialect != "json":
        commands |= {name: [sys.executable, str(PEERS / "tables.py"), name.lower(), str(feed)] for name in NAMES[2:]}
    return {name: partial(sample, [*ONE_CORE, *command, file]) for name, command in commands.items()}


def rates_of(dialect: str, folder: Path) -> dict[str, Figure]:
    feed, file = folder / "feed.toml", folder / "data"
    feed.write_text(output([TOOL, "feed", dialect]))
    size = file.write_bytes(output([TOOL, "generate", dialect, RECORDS[dialect]]).encode())
    runs = in_turn(contenders(dialect, feed, file), 5)
    return {name: Figure.of(samples, lambda run: size / run["seconds"] / 1e6) for name, samples in runs.items()}


def avro_rates() -> dict[str, Figure]:
    commands = {name: [*ONE_CORE, str(TOOL), "avro", name, str(MESSAGES)] for name in NAMES[:2]}
    runs = in_turn({name: partial(sample, command) for name, command in commands.items()}, 5)
    return {name: Figure.of(samples, lambda run: run["bytes"] / run["seconds"] / 1e6) for name, samples in runs.items()}


def protobuf_against_json(folder: Path) -> tuple[Figure, float]:
    """Protobuf's rate in MB/s, and its records a second over those of JSON. Both hold the same records."""
    file = folder / "data"
    file.write_text(output([TOOL, "generate", "json", MESSAGES]))
    commands = {"protobuf": ["protobuf", str(MESSAGES)], "json": ["parse", "geosluice", "json", str(file)]}
    runs = in_turn({name: partial(sample, [*ONE_CORE, TOOL, *command]) for name, command in commands.items()}, 5)
    seconds = {name: Figure.of(samples, lambda run: run["seconds"]).median for name, samples in runs.items()}
    return Figure.of(runs["protobuf"], lambda run: run["bytes"] / run["seconds"] / 1e6), seconds["json"] / seconds["protobuf"]


def kernel_targets(rates: dict[str, dict[str, Figure]], contender: str, label: str) -> list[Target]:
    fastest = max(rates["plain"][name].median for name in NAMES[1:])
    targets = []
    for dialect, bound in (("plain", 4.5), ("european", 3.5), ("quoted", 3.5)):
        what = f"Parse `{dialect}` with {label}, over the fastest peer on `plain`"
        targets.append(Target(what, rates[dialect][contender].median / fastest, bound))
    over_arrow = rates["json"][contender].median / rates["json"]["arrow"].median
    return [*targets, Target(f"Parse `json` with {label}, over arrow-json", over_arrow, 3.5)]


def measure(folder: Path) -> Section:
    rates = {dialect: rates_of(dialect, folder) for dialect in RECORDS} | {"avro": avro_rates()}
    protobuf_rate, protobuf_over_json = protobuf_against_json(folder)
    rates["protobuf"] = {"geosluice": protobuf_rate}
    ours = {dialect: figures["geosluice"].median for dialect, figures in rates.items()}
    targets = kernel_targets(rates, "geosluice", kernel())
    names = list(NAMES)
    if WITH_AVX2 in rates["plain"]:
        targets += kernel_targets(rates, WITH_AVX2, "avx2")
        names.insert(1, WITH_AVX2)
    targets += [
        Target("Parse `plain`, over arrow-csv", ours["plain"] / rates["plain"]["arrow"].median, 2.5),
        Target("Parse `european`, over `plain`", ours["european"] / ours["plain"], 0.7),
        Target("Parse `avro`, over arrow-avro", ours["avro"] / rates["avro"]["arrow"].median, 1),
        Target("Parse `protobuf`, in records a second over `json`", protobuf_over_json, 1),
    ]
    head = ["Dialect", *("arrow-csv, -json, -avro" if name == "arrow" else name for name in names)]
    rows = [[f"`{dialect}`", *(figures.get(name, "") for name in names)] for dialect, figures in rates.items()]
    bars = {name: rates["plain"][name].median for name in NAMES}
    return Section("## Parsing on one core, MB/s\n\n" + table(head, rows), targets, {"Parsing CSV on one core, MB/s": bars})

"""A backlog in real Kafka to typed events, beside the peers."""

import sys
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from .broker import CLIENT, Backlog, backlog, brokers, drain_command, kcat_command
from .measure import ONE_CORE, PEERS, TOOL, Command, Figure, Sample, Section, Target, costed, in_turn, output, table, words

Contenders = dict[str, Callable[[], Sample]]

SIZES = {1: 5_000_000, 100: 10_000_000}
CODECS = ("lz4", "zstd")
CODEC_CONTENDERS = ("geosluice", "bare loop", "kcat")
CHECKSUM = """
import duckdb, json
duckdb.sql("SET enable_progress_bar = false")
columns = {'seq': 'BIGINT', 'time': 'TIMESTAMP', 'lon': 'DOUBLE', 'status': 'VARCHAR'}
terms = 'seq + epoch(time)::BIGINT + round(lon * 1e6)::BIGINT + length(status)'
row = duckdb.sql(f"SELECT count(*), sum({terms}) FROM read_ndjson('/dev/stdin', columns = {columns})").fetchall()[0]
print(json.dumps({'count': row[0], 'checksum': row[1]}))
"""


def build_java_peer(folder: Path) -> str:
    goal = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies"
    output(["mvn", "-q", "-B", "-f", PEERS / "pom.xml", goal, f"-DoutputDirectory={folder}/java"])
    output(["javac", "-cp", f"{folder}/java/*", "-d", folder / "java", PEERS / "Peer.java"])
    return f"{folder}/java:{folder}/java/*"


def checksum_of_output(folder: Path, data: Backlog) -> Sample:
    run = words(drain_command(folder, data))
    return costed(["bash", "-c", '"${@:3}" | "$1" -c "$2"', "-", sys.executable, CHECKSUM, *run])


def quick_contenders(folder: Path, data: Backlog, prefix: Command) -> Contenders:
    """`prefix` stands before each command."""

    def ours(*keys: str) -> Sample:
        return costed([*prefix, *drain_command(folder, data, *keys)], keeps_output=False)

    return {
        "geosluice": partial(ours, "sink.type=null"),
        "geosluice, JSON lines": ours,
        "geosluice, librdkafka fetching": partial(ours, "sink.type=null", "source.fetcher=librdkafka"),
        "bare loop": partial(costed, [*prefix, TOOL, "bare", brokers(), data.topic, data.messages, *CLIENT]),
        "kcat": partial(costed, [*prefix, *kcat_command(brokers(), data)], keeps_output=False),
    }


def slow_contenders(classes: str, data: Backlog, prefix: Command) -> Contenders:
    arguments: Command = [brokers(), data.topic, data.records]
    return {
        "ClickHouse": partial(costed, [*prefix, sys.executable, PEERS / "clickhouse.py", *arguments]),
        "Java": partial(costed, [*prefix, "java", "-XX:+UseSerialGC", "-Xms1g", "-cp", classes, "Peer", *arguments]),
    }


def costs_of(runs: Mapping[str, list[Sample]], data: Backlog) -> dict[str, Figure]:
    """Nanoseconds of CPU a record."""
    return {name: Figure.of(samples, lambda run: run["cpu"] * 1e9 / data.records) for name, samples in runs.items()}


def compare_costs(folder: Path, classes: str, data: Backlog) -> dict[str, Figure]:
    runs = in_turn(quick_contenders(folder, data, ONE_CORE), 5) | in_turn(slow_contenders(classes, data, ONE_CORE), 3)
    ours = checksum_of_output(folder, data)
    java = runs["Java"][0]
    if (ours["count"], ours["checksum"], data.bytes) != (java["count"], java["checksum"], runs["bare loop"][0]["bytes"]):
        raise SystemExit("the contenders disagree")
    return costs_of(runs, data)


def compare_rates(folder: Path, classes: str, data: Backlog) -> dict[str, Figure]:
    """Millions of records a second."""
    runs = in_turn(quick_contenders(folder, data, []), 3) | in_turn(slow_contenders(classes, data, []), 1)
    return {name: Figure.of(samples, lambda run: data.records / run["seconds"] / 1e6) for name, samples in runs.items()}


def compare_codec(folder: Path, codec: str) -> dict[str, Figure]:
    data = backlog(SIZES[1], 1, codec)
    contenders = quick_contenders(folder, data, ONE_CORE)
    return costs_of(in_turn({name: contenders[name] for name in CODEC_CONTENDERS}, 5), data)


def ratio(costs: Mapping[str, Figure], first: str, second: str) -> float:
    return costs[first].median / costs[second].median


def targets_of(costs: Mapping[int, Mapping[str, Figure]], by_codec: Mapping[str, Mapping[str, Figure]]) -> list[Target]:
    targets = [Target("CPU at 1 record a message, over kcat's", ratio(costs[1], "geosluice", "kcat"), 0.6, is_upper=True)]
    for codec, figures in by_codec.items():
        targets.append(Target(f"The same with {codec}", ratio(figures, "geosluice", "kcat"), 0.75, is_upper=True))
    over_bare = ratio(costs[1], "geosluice", "bare loop")
    targets.append(Target("CPU at 1 record a message, over the bare loop's", over_bare, 1, is_upper=True))
    for peer, each, bound in (("ClickHouse", 1, 50), ("ClickHouse", 100, 12), ("Java", 1, 4), ("Java", 100, 4)):
        what = f"Records a CPU second at {each} a message, over {peer}'s"
        targets.append(Target(what, ratio(costs[each], peer, "geosluice"), bound))
    over_null = ratio(costs[100], "geosluice, JSON lines", "geosluice")
    return [*targets, Target("CPU of JSON lines at 100, over the `null` sink's", over_null, 2.5, is_upper=True)]


def measure(folder: Path) -> Section:
    classes = build_java_peer(folder)
    costs = {each: compare_costs(folder, classes, backlog(records, each)) for each, records in SIZES.items()}
    rates = {each: compare_rates(folder, classes, backlog(records, each)) for each, records in SIZES.items()}
    by_codec = {codec: compare_codec(folder, codec) for codec in CODECS}

    sizes = [f"{each} a message" for each in SIZES]
    columns = [*costs.values(), *by_codec.values()]
    cost_rows = [[name, *(column.get(name, "") for column in columns)] for name in costs[1]]
    rate_rows = [[name, *(column[name] for column in rates.values())] for name in rates[1]]
    parts = [
        "## From Kafka, held to one core: CPU ns a record",
        table(["", *sizes, *(f"1 a message, {codec}" for codec in CODECS)], cost_rows),
        "## From Kafka, with all cores free: million records a second",
        table(["", *sizes], rate_rows),
    ]
    panels = {
        f"From Kafka, {each} a message: thousand records a CPU second": {
            name: 1e6 / costs[each][name].median for name in ("geosluice", "ClickHouse", "Java")
        }
        for each in SIZES
    }
    return Section("\n\n".join(parts), targets_of(costs, by_codec), panels)

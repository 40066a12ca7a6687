"""A backlog in real Kafka to typed events, beside the peers."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from .broker import CLIENT, KCAT, Backlog, backlog, brokers, drain, run_command
from .measure import PEERS, TOOL, Figure, Sample, Section, Target, costed, in_turn, output, table, words

SIZES = {1: 5_000_000, 100: 10_000_000}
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
    run = words(run_command(folder, data.topic, "source.end=latest"))
    return costed(["bash", "-c", '"${@:3}" | "$1" -c "$2"', "-", sys.executable, CHECKSUM, *run])


def contenders(folder: Path, classes: str, data: Backlog) -> dict[str, Callable[[], Sample]]:
    place = [brokers(), data.topic]
    kcat = ["kcat", "-C", "-q", "-b", brokers(), "-t", data.topic, "-c", str(data.messages), "-D", "", *KCAT]
    return {
        "geosluice": partial(drain, folder, data, "sink.type=null"),
        "geosluice, JSON lines": partial(drain, folder, data),
        "bare loop": partial(costed, [TOOL, "bare", *place, data.messages, *CLIENT]),
        "kcat": partial(costed, kcat, keeps_output=False),
        "ClickHouse": partial(costed, [sys.executable, PEERS / "clickhouse.py", *place, data.records]),
        "Java": partial(costed, ["java", "-XX:+UseSerialGC", "-Xms1g", "-cp", classes, "Peer", *place, data.records]),
    }


def compare(folder: Path, classes: str, data: Backlog) -> dict[str, tuple[Figure, Figure]]:
    """Each contender's nanoseconds of CPU a record, and its millions of records a second."""
    ours, runs = checksum_of_output(folder, data), in_turn(contenders(folder, classes, data), 3)
    if (ours["checksum"], data.bytes) != (runs["Java"][0]["checksum"], runs["bare loop"][0]["bytes"]):
        raise SystemExit("the contenders disagree")
    cost, rate = (lambda run: run["cpu"] * 1e9 / data.records), (lambda run: data.records / run["seconds"] / 1e6)
    return {name: (Figure.of(samples, cost), Figure.of(samples, rate)) for name, samples in runs.items()}


def measure(folder: Path) -> Section:
    classes = build_java_peer(folder)
    figures = {each: compare(folder, classes, backlog(records, each)) for each, records in SIZES.items()}

    def over(each: int, first: str, second: str) -> float:
        return figures[each][first][0].median / figures[each][second][0].median

    targets = [
        Target("CPU at 1 record a message, over the bare loop's", over(1, "geosluice", "bare loop"), 1.4, is_upper=True),
        Target("CPU at 1 record a message, over kcat's", over(1, "geosluice", "kcat"), 0.5, is_upper=True),
        *(
            Target(f"Records a CPU second at {each} a message, over {peer}'s", over(each, peer, "geosluice"), bound)
            for peer, bound in (("ClickHouse", 10), ("Java", 4))
            for each in SIZES
        ),
        Target(
            "CPU of JSON lines at 100, over the `null` sink's",
            over(100, "geosluice, JSON lines", "geosluice"),
            2.5,
            is_upper=True,
        ),
    ]
    head = ["", *(f"{each} a message: {what}" for each in SIZES for what in ("CPU ns a record", "million records/s"))]
    rows = [[name, *figures[1][name], *figures[100][name]] for name in figures[1]]
    panels = {
        f"From Kafka, {each} a message: thousand records a CPU second": {
            name: 1e6 / figures[each][name][0].median for name in ("geosluice", "ClickHouse", "Java")
        }
        for each in SIZES
    }
    return Section("## From Kafka\n\n" + table(head, rows), targets, panels)
